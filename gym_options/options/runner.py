"""The one loop that runs an option in a real env."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym

from gym_options.mdp.observations import Observations
from gym_options.options.answer_cache import AnswerCache
from gym_options.options.env_actions import EnvActions
from gym_options.options.markers import InfoSource
from gym_options.options.parts import Column
from gym_options.options.protocol import BaseOption
from gym_options.validation import OptionError, as_count, as_probability

MAX_OPTION_STEPS = 100_000
STOP_REASONS = ("finished", "terminated", "truncated", "interrupted", "step_limit")
STOP_REASON_NUMBERS = {reason: number for number, reason in enumerate(STOP_REASONS)}
_NOT_RUNNING = "no option is running: call start() first"


class Transition(NamedTuple):
    """One primitive step in ``info["trajectory"]``."""

    observation: Any
    action: Any
    reward: float
    next_observation: Any


class OptionRunner(InfoSource):
    """Runs options in an env, one at a time: to the end, or one primitive step at a time.

    `OptionWrapper` is built on it. Use it directly for a loop of your own that must see each
    primitive step.

    Args:
        action_space: the env's, against which the option's actions are checked.
        gamma: the discount of each primitive step.
        max_steps: stops an option that would otherwise never return.
        record_trajectory: whether to keep a `Transition` for each step in `trajectory`.
        seed: for the draws of actions and terminations.
        observations: the numbering of the env's observations, if it has one. The answers of
            tabular options are then remembered.
        action_names: the env's, if options may give actions by name.

    Attributes:
        stop_reason: None while an option runs, and then one of `STOP_REASONS`.
        steps, discount: k and γᵏ, for the k primitive steps that the option has taken.
        discounted_reward, undiscounted_reward: the two sums over those steps.
        observation, terminated, truncated, info: what the env gave last.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionRunner, macro
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"])
        >>> runner = OptionRunner(env.action_space, gamma=0.5)
        >>> runner.start(macro([1, 1, 1]), *env.reset())
        >>> while runner.stop_reason is None:
        ...     transition = runner.step(env)
        ...     print(transition.next_observation, runner.discounted_reward)
        1 0.0
        2 0.0
        3 0.25
    """

    def __init__(
        self,
        action_space: gym.Space,
        gamma: float,
        *,
        max_steps: int = MAX_OPTION_STEPS,
        record_trajectory: bool = False,
        seed: int | None = None,
        observations: Observations | None = None,
        action_names: Sequence[Hashable] = (),
    ) -> None:
        self.gamma = as_probability("gamma", gamma)
        self.max_steps = as_count("max_steps", max_steps)
        self.record_trajectory = record_trajectory
        self.random = random.Random(seed)
        self.stop_reason: str | None = "finished"
        self.info = {}
        self._actions = EnvActions(action_space, action_names)
        self._first_action = self._actions.numbers.start
        self._end_of_actions = self._actions.numbers.stop
        self._answers = AnswerCache(observations, self._actions)

    def start(
        self,
        option: BaseOption,
        observation: Any,
        info: dict[str, Any] | None = None,
        interrupt: Callable[[Any], bool] | None = None,
    ) -> None:
        """Begin an option where the env stands. No step is taken yet.

        Args:
            option: one that can start at the observation.
            observation, info: what the env gave last.
            interrupt: a predicate on observations, which is true where the option must stop.
        """
        self.info = {} if info is None else info
        begin, self._resume, self._runs_code = self._answers[option]
        moves = self.call(begin, observation) if self._runs_code else begin(observation)
        if not moves:
            raise OptionError(f"{option.name!r} has no child that can start at {observation!r}")
        self._moves = moves
        self._interrupt = interrupt
        self.option = option
        self.observation = observation
        self.stop_reason = None
        self.steps = 0
        self.discount = 1.0
        self.discounted_reward = self.undiscounted_reward = 0.0
        self.trajectory: list[Transition] | None = [] if self.record_trajectory else None

    def step(self, env: gym.Env) -> Transition:
        """Take the running option's next primitive step."""
        if self.stop_reason is not None:
            raise ValueError(_NOT_RUNNING)
        taken: list[Transition] = []
        self.call(self._advance, env, self.steps + 1, taken)
        if self.trajectory is not None:
            self.trajectory += taken
        return taken[0]

    def finish(self, env: gym.Env) -> None:
        """Take primitive steps until the running option stops."""
        if self.stop_reason is not None:
            raise ValueError(_NOT_RUNNING)
        if self._runs_code or self._interrupt is not None:
            self.call(self._advance, env, self.max_steps, self.trajectory)
        else:
            self._advance(env, self.max_steps, self.trajectory)

    def _advance(self, env: gym.Env, last_step: int, trajectory: list[Transition] | None) -> None:
        # The loop works on local names, which are about twice as fast as attributes.
        step, resume, interrupt = env.step, self._resume, self._interrupt
        low, high = self._first_action, self._end_of_actions
        gamma, discount = self.gamma, self.discount
        discounted, undiscounted = self.discounted_reward, self.undiscounted_reward
        observation, moves, steps = self.observation, self._moves, self.steps
        while True:
            _, action, memory = moves[0] if len(moves) == 1 else self._draw(moves)
            if type(action) is not int or not low <= action < high:
                action = self._checked(action)
            if trajectory is not None:
                before = copy.deepcopy(observation)
            observation, reward, terminated, truncated, self.info = step(action)
            reward = float(reward)
            steps += 1
            discounted += discount * reward
            undiscounted += reward
            discount *= gamma
            if trajectory is not None:
                trajectory.append(Transition(before, action, reward, copy.deepcopy(observation)))
            if terminated or truncated:
                self.stop_reason = "terminated" if terminated else "truncated"
                break
            stop, moves = resume(observation, memory)
            if stop and (stop >= 1 or self.random.random() < stop):
                self.stop_reason = "finished"
                break
            if interrupt is not None and interrupt(observation):
                self.stop_reason = "interrupted"
                break
            if steps >= last_step:
                self.stop_reason = "step_limit" if steps >= self.max_steps else None
                self._moves = moves
                break
        self.observation, self.terminated, self.truncated = observation, terminated, truncated
        self.steps, self.discount = steps, discount
        self.discounted_reward, self.undiscounted_reward = discounted, undiscounted

    def _checked(self, action: Any) -> Any:
        if type(action) is Column and self._first_action + action < self._end_of_actions:
            return self._first_action + action
        chances = self._actions.chances(action, self.option.name)
        return chances[0][1] if len(chances) == 1 else self._draw(chances)[1]

    def _draw(self, choices: Sequence[Any]) -> Any:
        """One of the tuples, whose first items are their probabilities."""
        draw = self.random.random()
        for choice in choices:
            draw -= choice[0]
            if draw < 0:
                return choice
        return max(choices, key=lambda choice: choice[0])  # Rounding left a gap.

    def __getstate__(self) -> dict[str, Any]:
        # Cached functions cannot be pickled.
        return {**vars(self), "_resume": None if self.stop_reason else self.option.resume}
