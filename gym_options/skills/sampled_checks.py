"""What options do in random play, for an env or options that have no model."""

from __future__ import annotations

import copy
import hashlib
import pickle
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gym_options.interfaces.stack import known_observations
from gym_options.mdp.env_masks import current_mask, mask_method
from gym_options.options import BaseOption, macro
from gym_options.options.action_set import ActionSet
from gym_options.options.combinators import Script
from gym_options.options.env_actions import EnvActions
from gym_options.options.family import OptionFamily
from gym_options.options.protocol import Moves, with_descendants
from gym_options.options.runner import OptionRunner
from gym_options.options.starts import StartIndex
from gym_options.skills.exact_checks import DIGITS, OptionRuns

# A run is cut here, so that an endless option cannot use up all the steps.
_STEP_LIMIT = 2000
# A run that is cut short before this many steps may simply have been too slow.
_LEAST_ENDLESS = 50
# Comparing asks every option, so it is done during only the first few runs of each, and at so many
# decisions spread over the rest.
_COMPARED_RUNS, _COMPARED_DECISIONS = 5, 100
# Past this, the observations where no option can start are only counted. They may be images.
_MAX_KEPT_BYTES = 2**25


class _Run(NamedTuple):
    arrived: bool
    steps: int
    is_endless: bool
    #: Whether a time limit cut it too early to tell what it would have done.
    is_inconclusive: bool


class SeenObservations:
    """Counts distinct observations, and keeps the first of them."""

    def __init__(self) -> None:
        self.kept: list[Any] = []
        self._digests: set[bytes] = set()
        self._bytes_left = _MAX_KEPT_BYTES

    def __len__(self) -> int:
        return len(self._digests)

    def add(self, observation: Any) -> None:
        data = pickle.dumps(
            int(observation) if isinstance(observation, np.integer) else observation
        )
        digest = hashlib.blake2b(data, digest_size=16).digest()
        if digest not in self._digests and self._bytes_left > 0:
            # The env may write its next observation into the same array.
            self.kept.append(copy.deepcopy(observation))
            self._bytes_left -= len(data)
        self._digests.add(digest)


class RandomPlay:
    """Steps an env with evenly drawn actions, and keeps what the options did.

    Attributes:
        uncovered: the observations where no option could start.
    """

    def __init__(self, env: gym.Env, actions: ActionSet, seed: int) -> None:
        self._env = env
        self._options = actions.options
        self._random = np.random.default_rng(seed).spawn(1)[0]
        env_actions = EnvActions(env.action_space, actions.env_action_names)
        numbers = env_actions.numbers
        self._primitives = [macro([numbers[x] if numbers else x]) for x in actions.primitives]
        self._masked = list(actions.primitives) if numbers else []
        self._mask_method = mask_method(env)
        observations = known_observations(env)
        self._starts = StartIndex(self._options, observations)
        self._runner = OptionRunner(
            env.action_space,
            gamma=1,
            max_steps=_STEP_LIMIT,
            seed=int(self._random.integers(2**62)),
            observations=observations,
            action_names=actions.env_action_names,
        )
        self._comparison = _Comparison(self._options, env_actions)
        self._runs: list[list[_Run]] = [[] for _ in self._options]
        self.uncovered = SeenObservations()
        self._reset(seed)

    def runs(self, steps: int) -> list[OptionRuns]:
        """The options' runs in so many steps."""
        taken = next_comparison = 0
        while taken < steps:
            is_compared = taken >= next_comparison
            if is_compared:
                next_comparison = taken + steps // _COMPARED_DECISIONS
            taken += self._decide(is_compared)
        return list(map(_summary, self._runs, self._comparison.behaviours()))

    def family_runs(self, family: OptionFamily, steps: int) -> OptionRuns:
        """The runs of a family in so many steps, each with a parameter of its own."""
        runs = []
        while steps > 0:
            option = family(family.draw_parameter(self._random))
            self._run(option, [])
            runs.append(self._judged(option))
            steps -= self._runner.steps
            if self._runner.stop_reason != "finished":
                self._reset()
        return _summary(runs, behaviour=family.name)

    def _reset(self, seed: int | None = None) -> None:
        self._observation, self._runner.info = self._env.reset(seed=seed)
        self._episode_steps = 0

    def _decide(self, is_compared: bool) -> int:
        """Draw an action and run it. Gives the steps that it took, and 1 for a dead end."""
        runner = self._runner
        startable = np.flatnonzero(runner.call(self._starts.mask, self._observation)).tolist()
        if not startable:
            self.uncovered.add(self._observation)
        primitives = self._available_primitives()
        if not startable and not primitives:
            self._reset()
            return 1
        pick = int(self._random.integers(len(startable) + len(primitives)))
        if pick >= len(startable):
            self._run(primitives[pick - len(startable)], startable if is_compared else [])
        else:
            option = self._options[startable[pick]]
            runs = self._runs[startable[pick]]
            self._run(option, startable if is_compared or len(runs) < _COMPARED_RUNS else [])
            runs.append(self._judged(option))
        if runner.stop_reason != "finished":
            self._reset()
        return runner.steps

    def _available_primitives(self) -> list[BaseOption]:
        mask = current_mask(self._runner.info, self._mask_method) if self._masked else None
        if mask is None:
            return list(self._primitives)
        return [x for x, i in zip(self._primitives, self._masked, strict=True) if mask[i]]

    def _run(self, option: BaseOption, compared: list[int]) -> None:
        runner = self._runner
        runner.call(self._comparison.begin, compared, self._observation)
        runner.start(option, self._observation, runner.info)
        while runner.stop_reason is None and self._comparison.is_following:
            action = runner.step(self._env).action
            if not (runner.terminated or runner.truncated):
                runner.call(self._comparison.follow, action, runner.observation)
        if runner.stop_reason is None:
            runner.finish(self._env)
        self._observation = runner.observation
        self._episode_steps += runner.steps

    def _judged(self, option: BaseOption) -> _Run:
        runner = self._runner
        arrived = option.subgoal is not None and runner.call(option.subgoal, runner.observation)
        is_cut = runner.stop_reason in ("truncated", "step_limit")
        # Being cut near the end of an episode says nothing. Running through most of one does.
        is_long = runner.steps >= _LEAST_ENDLESS
        is_endless = is_cut and is_long and 2 * runner.steps > min(self._episode_steps, _STEP_LIMIT)
        return _Run(bool(arrived), runner.steps, is_endless, is_cut and not is_endless)


def _summary(runs: list[_Run], behaviour: Hashable) -> OptionRuns:
    counted = [run for run in runs if not run.is_inconclusive] or runs
    return OptionRuns(
        success=np.array([run.arrived for run in counted], float),
        duration=np.array([run.steps for run in counted], float),
        may_never_stop=any(run.is_endless for run in counted),
        behaviour=behaviour,
    )


class _Comparison:
    """Records what options would do beside the one that runs, for as long as they agree with it.

    They are asked while the env stands there, so those that read it or its info answer truly.
    """

    def __init__(self, options: Sequence[BaseOption], actions: EnvActions) -> None:
        self._options = options
        self._actions = actions
        # A script may have side effects, so it is known by its function and never asked.
        self._is_scripted = [
            any(isinstance(member, Script) for member in with_descendants([option]))
            for option in options
        ]
        self._answers: list[list[Hashable]] = [[] for _ in options]
        #: For each option that still agrees: the memory that it would have after each action.
        self._following: dict[int, dict[Hashable, Any]] = {}
        self._n_decisions = 0

    @property
    def is_following(self) -> bool:
        return bool(self._following)

    def begin(self, startable: list[int], observation: Any) -> None:
        self._following = {}
        self._n_decisions += 1
        for i in startable:
            self._answers[i].append(self._n_decisions)
            if not self._is_scripted[i]:
                self._record(i, 0.0, self._options[i].begin(observation))

    def follow(self, action: Any, observation: Any) -> None:
        taken = self._key(action)
        before = self._following
        self._following = {}
        for i, memories in before.items():
            if taken in memories:
                self._record(i, *self._options[i].resume(observation, memories[taken]))

    def behaviours(self) -> list[Hashable]:
        """Equal for options that gave the same answers."""
        behaviours: list[Hashable] = []
        for option, is_scripted, answers in zip(
            self._options, self._is_scripted, self._answers, strict=True
        ):
            code = option.function if isinstance(option, Script) else option
            behaviours.append((code if is_scripted else None, *answers))
        return behaviours

    def _record(self, i: int, stop: float, moves: Moves) -> None:
        chances: dict[Hashable, float] = {}
        for probability, given, memory in moves if stop < 1 else ():
            for share, action in self._actions.chances(given, self._options[i].name):
                if probability > 0:
                    key = self._key(action)
                    chances[key] = chances.get(key, 0) + probability * share
                    self._following.setdefault(i, {}).setdefault(key, memory)
        rounded = frozenset((key, round(chance, DIGITS)) for key, chance in chances.items())
        self._answers[i].append((round(float(stop), DIGITS), rounded))

    def _key(self, action: Any) -> Hashable:
        return int(action) if self._actions.numbers else pickle.dumps(action)
