"""Runs a rule on a source of steps: budgets, schedules, progress, Ctrl-C and resuming."""

from __future__ import annotations

import contextlib
import warnings
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from gym_options.learning.acting import ACTOR, NONE, Actor
from gym_options.learning.cancellation import check_cancellation, is_in_experiment
from gym_options.learning.endless import REMEDY
from gym_options.learning.episodes import Episodes
from gym_options.learning.experience import Needs
from gym_options.learning.loop import CACHED_KERNELS, Kernels, Learner
from gym_options.learning.rule import Result, Rule, check_same
from gym_options.learning.runs import Run, first_action_of
from gym_options.learning.schedules import EXPLORATION, WARM_UP, Schedule, line_of
from gym_options.learning.step_sizes import FLOOR
from gym_options.learning.stepping import experience_of
from gym_options.mdp.draws import random_streams
from gym_options.tasks import as_env
from gym_options.tasks.identity import origin_of
from gym_options.tasks.reading import UNLIMITED
from gym_options.validation import NoModelError, as_count

# A function's schedule is read about this often in a run, but at most once in so many steps.
_SCHEDULE_POINTS = 1000
_SHORTEST_STRETCH = 100
_LOGGED_AT_ONCE = 16_384
# An episode that has outlasted this many stretches of steps has taken about a second.
_STRETCHES_OF_A_LONG_EPISODE = 40
# What follows `max_option_steps` matters less than any step size's noise if it weighs under this.
_NEGLIGIBLE_DISCOUNT = 1e-4


@dataclass(frozen=True)
class Settings:
    """The arguments that every learner takes."""

    steps: int | None
    episodes: int | None
    seed: int | None
    gamma: float | None
    #: None is the floor under a rule's `StepSizes`.
    alpha: Schedule | None
    #: None is `EXPLORATION` after a `WARM_UP`.
    epsilon: Schedule | None
    resume: Run | None
    progress: bool
    #: Whether the rule has `StepSizes`.
    can_adapt: bool = False


class Training:
    """One call of a learner, which makes its rule to fit `experience` and hands it to `run`."""

    def __init__(self, name: str, env: gym.Env | str, needs: Needs, settings: Settings) -> None:
        if settings.steps is None and settings.episodes is None:
            raise ValueError("give the learner a budget: steps=, episodes= or both")
        earlier = settings.resume
        if earlier is not None and not (isinstance(earlier, Run) and earlier.learner == name):
            raise ValueError(f"resume must be a run of {name}, not {earlier!r}")
        if settings.alpha is None and not settings.can_adapt:
            raise ValueError(
                f"{name} has no adaptive step sizes, so alpha cannot be None: give a number, a "
                "pair or a function, or leave alpha out"
            )
        self._name = name
        self._needs = needs
        self._settings = settings
        self._steps = _budget("steps", settings.steps)
        self._episodes = _budget("episodes", settings.episodes)
        self._seed = None if settings.seed is None else as_count("seed", settings.seed, minimum=0)
        self._alpha = FLOOR if settings.alpha is None else settings.alpha
        self._epsilon = EXPLORATION if settings.epsilon is None else settings.epsilon
        self._first_step = 0 if earlier is None else earlier.steps
        self.env = as_env(env)
        self.experience = experience_of(self.env, settings.gamma, self._seed, needs)
        self._origin = origin_of(self.env)

    @property
    def first_epsilon(self) -> float:
        return line_of("epsilon", self._epsilon, self._first_step)[0]

    @property
    def resumes_in_a_changed_env(self) -> bool:
        earlier = self._settings.resume
        return earlier is not None and earlier.origin != self._origin

    def run(
        self,
        rule: Rule[Result],
        interrupt_by: np.ndarray | None = None,
        kernels: Kernels = CACHED_KERNELS,
    ) -> Result:
        self.restore(rule)
        return self.learn(rule, interrupt_by, kernels)

    def restore(self, rule: Rule) -> None:
        """Take up what the run that is resumed has learned."""
        earlier = self._settings.resume
        if earlier is not None:
            check_same(earlier.arrays, **self._layout())
            self.experience.restore(earlier.arrays)
            rule.restore(earlier.arrays)

    def learn(
        self,
        rule: Rule[Result],
        interrupt_by: np.ndarray | None = None,
        kernels: Kernels = CACHED_KERNELS,
    ) -> Result:
        experience, earlier = self.experience, self._settings.resume
        interrupts = interrupt_by is not None
        if self._settings.steps is None and self._episodes > 0:
            experience.check_episodes_end(interrupts)

        record = np.zeros(1, ACTOR)
        actor = record[0]
        actor["state"] = NONE
        actor["steps"] = actor["first_step"] = self._first_step
        actor["share_of_a_step"] = 1 / max(self._steps, 1)
        actor["share_of_an_episode"] = 1 / max(self._episodes, 1)
        if self._settings.epsilon is None and self._settings.steps is not None:
            actor["warm_up_steps"] = int(WARM_UP * self._steps)
        actor["max_option_steps"] = experience.actions.max_steps
        actor["interrupts"] = interrupts
        streams = random_streams(None if self._seed is None else [self._seed, self._first_step], 1)
        log = np.empty((_LOGGED_AT_ONCE, len(Episodes._fields)))
        interrupt_by = np.zeros(0) if interrupt_by is None else interrupt_by
        learner = Learner(rule, experience.tables, record, streams, log, interrupt_by)

        logs = [] if earlier is None else [np.column_stack(earlier.episodes)]
        interrupted = True
        with contextlib.suppress(KeyboardInterrupt):
            self._spend_budget(kernels, learner, logs)
            interrupted = False
        logs.append(log[: actor["n_logged"]])
        episodes = Episodes.from_rows(np.concatenate(logs))
        return rule.result(self._run_so_far(int(actor["steps"]), episodes, interrupted))

    def _spend_budget(self, kernels: Kernels, learner: Learner, logs: list[np.ndarray]) -> None:
        actor, settings = learner.record[0], self._settings
        last_step = self._first_step + self._steps
        stretch = self._stretch()
        long_episode = _STRETCHES_OF_A_LONG_EPISODE * self.experience.steps_at_once
        with self._progress_bar() as bar:
            while actor["steps"] < last_step and actor["episodes"] < self._episodes:
                check_cancellation()
                step, episode = int(actor["steps"]), int(actor["episodes"])
                self._read_schedules(actor)
                until_step = min(last_step, step + stretch)
                until_episode = min(self._episodes, episode + _LOGGED_AT_ONCE)
                if not self.experience.run(kernels, learner, until_step, until_episode):
                    raise self._nothing_to_choose(int(actor["state"]))
                self._check_step_limit(actor)
                logged = learner.log[: actor["n_logged"]].copy()
                actor["n_logged"] = 0
                logs.append(logged)
                if settings.steps is None and actor["episode_steps"] >= long_episode:
                    self._warn_of_long_episode(int(actor["episode_steps"]))
                    long_episode = UNLIMITED
                if bar is not None:
                    self._show_progress(bar, actor)

    def _read_schedules(self, actor: Actor) -> None:
        step = int(actor["steps"])
        actor["first_alpha"], actor["alpha_change"] = line_of("alpha", self._alpha, step)
        actor["first_epsilon"], actor["epsilon_change"] = line_of("epsilon", self._epsilon, step)

    def _stretch(self) -> int:
        """How many steps are taken between two readings of the schedules."""
        settings, longest = self._settings, self.experience.steps_at_once
        if not (callable(settings.alpha) or callable(settings.epsilon)):
            return longest
        if settings.steps is None:
            return _SHORTEST_STRETCH
        return min(longest, max(_SHORTEST_STRETCH, self._steps // _SCHEDULE_POINTS))

    def _progress_bar(self) -> contextlib.AbstractContextManager[tqdm | None]:
        if not self._settings.progress or is_in_experiment():
            return contextlib.nullcontext()
        by_steps = self._settings.steps is not None
        return tqdm(
            desc=self._name,
            total=self._steps if by_steps else self._episodes,
            unit="step" if by_steps else "episode",
            unit_scale=True,
            miniters=0,
            delay=1,
            leave=False,
        )

    def _show_progress(self, bar: tqdm, actor: Actor) -> None:
        taken = int(actor["steps"]) - self._first_step
        if self._settings.steps is None:
            bar.set_postfix_str(f"{taken:,} steps", refresh=False)
            bar.update(int(actor["episodes"]) - bar.n)
        else:
            bar.update(taken - bar.n)

    def _warn_of_long_episode(self, steps: int) -> None:
        warnings.warn(
            f"{self._name} is {steps:,} steps into one episode, which may never end. Ctrl-C "
            f"keeps what has been learned. To be sure of an end, {REMEDY}",
            RuntimeWarning,
            stacklevel=5,
        )

    def _nothing_to_choose(self, state: int) -> ValueError:
        tables, mdp = self.experience.tables, self.experience.mdp
        observation = self.experience.observations.of(state)
        place = f"state {observation!r}" if mdp is None else mdp.describe(state)
        if tables.startable[tables.state == state].any():
            return ValueError(f"the learned values in {place} are not finite")
        return ValueError(f"no action is available in {place}")

    def _check_step_limit(self, actor: Actor) -> None:
        if not (actor["met_step_limit"] and self._needs is Needs.STEPS):
            return
        actions = self.experience.actions
        if actions.options and self.experience.gamma**actions.max_steps > _NEGLIGIBLE_DISCOUNT:
            raise NoModelError(
                f"an option ran into max_option_steps={actions.max_steps:,}, and this learner must "
                "see inside the options, whose tables would be too large with that limit in them. "
                "Give the option a termination, or use an SMDP learner"
            )

    def _layout(self) -> dict[str, np.ndarray]:
        """What the nodes and moves stand for, which must be the same in a run that is resumed."""
        tables = self.experience.tables
        return {
            "state": tables.state,
            "key": tables.key,
            "action": tables.action,
            "first_move": tables.first_move,
            "primitive": tables.primitive,
        }

    def _run_so_far(self, steps: int, episodes: Episodes, interrupted: bool) -> Run:
        experience = self.experience
        arrays = {
            **self._layout(),
            "startable": experience.tables.startable,
            "stop": experience.tables.stop,
            "probability": experience.tables.probability,
            "available": experience.available,
            "terminal": experience.terminal,
        }
        return Run(
            learner=self._name,
            observations=experience.observations,
            action_space=self.env.action_space,
            first_primitive=first_action_of(self.env),
            n_actions=experience.tables.n_actions,
            gamma=experience.gamma,
            steps=steps,
            episodes=episodes,
            arrays=arrays,
            interrupted=interrupted,
            origin=self._origin,
        )


def _budget(name: str, given: int | None) -> int:
    return UNLIMITED if given is None else as_count(name, given, minimum=0)
