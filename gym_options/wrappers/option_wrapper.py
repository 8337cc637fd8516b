"""The wrapper that makes options the actions of an env."""

from __future__ import annotations

import copy
import operator
import pkgutil
import random
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from gym_options.mdp.samples import current_mask, mask_method
from gym_options.options.action_set import MAX_OPTION_STEPS, ActionSet
from gym_options.options.combinators import Macro
from gym_options.options.fitting import check_fit
from gym_options.options.option import Moves, Option, OptionError
from gym_options.options.recall import Recall
from gym_options.options.starts import StartIndex
from gym_options.validation import as_count, as_index, as_probability, check_choice
from gym_options.wrappers.masks import MaskRule, Terms
from gym_options.wrappers.primitives import InnerActions
from gym_options.wrappers.stack import is_transparent, known_observations, own_gamma, wrappers_of

STOP_REASONS = ("finished", "terminated", "truncated", "interrupted", "step_limit")


class Transition(NamedTuple):
    observation: Any
    action: Any
    reward: float
    next_observation: Any


class OptionWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """The actions are the primitives and then the options. One `step` runs one to its end.

    Its reward is r₁ + γr₂ + … + γᵏ⁻¹rₖ, and ``info["discount"]`` is γᵏ.

    Args:
        options: a list, a function of the env that gives one, or its ``"module:name"``.
        gamma: by default the env's own.
        primitives: True for all the env's actions, False for none, or a list of them.
        unavailable: what an option that cannot start is met with: a "random" available primitive
            in its place, or "raise".
        max_option_steps: stops an option that would otherwise never return.
        interrupt: ``interrupt(observation, action)`` is true where the running option must stop.
        record_trajectory: adds ``info["trajectory"]``, a `Transition` for each primitive step.
    """

    def __init__(
        self,
        env: gym.Env,
        options: Iterable[Option] | Callable[[gym.Env], Iterable[Option]] | str,
        *,
        gamma: float | None = None,
        primitives: bool | Iterable[Any] = True,
        unavailable: str = "random",
        max_option_steps: int = MAX_OPTION_STEPS,
        interrupt: Callable[[Any, int], bool] | None = None,
        record_trajectory: bool = False,
    ) -> None:
        if isinstance(options, Iterable) and not isinstance(options, str):
            options = list(options)
        gym.utils.RecordConstructorArgs.__init__(
            self,
            _disable_deepcopy=True,
            options=options,
            gamma=gamma,
            primitives=primitives,
            unavailable=unavailable,
            max_option_steps=max_option_steps,
            interrupt=interrupt,
            record_trajectory=record_trajectory,
        )
        gym.Wrapper.__init__(self, env)
        _check_inner_wrappers(env)
        check_choice("unavailable", unavailable, ("random", "raise"))
        if interrupt is not None and not callable(interrupt):
            raise ValueError("interrupt must be a function of (observation, action)")
        self._inner = InnerActions(env.action_space)
        listed = self._inner.primitives(primitives)
        gamma = own_gamma(env) if gamma is None else gamma
        if gamma is None:
            raise ValueError(f"{env.unwrapped} has no gamma of its own: pass gamma= to the wrapper")
        self._gamma = as_probability("gamma", gamma)
        self.actions = ActionSet(
            listed,
            _read_options(options, env),
            interrupt,
            as_count("max_option_steps", max_option_steps),
        )
        if not len(self.actions):
            raise ValueError("with no primitives and no options there is nothing to choose")
        self.unavailable, self.record_trajectory = unavailable, record_trajectory

        names = getattr(env.unwrapped, "action_names", ())
        is_named = 0 < self._inner.n == len(names)
        steps = [Macro((x,), None, str(names[x] if is_named else x)) for x in listed]
        self._choices = (*steps, *self.actions.options)
        numbering = known_observations(env)
        self._starts, self._recall = StartIndex(self._choices, numbering), Recall(numbering)
        self._n_primitives = len(listed)
        self.action_space = gym.spaces.Discrete(len(self._choices))
        self.action_names = tuple(
            f"option {action}" if choice.name == "option" else choice.name
            for action, choice in enumerate(self._choices)
        )
        method = mask_method(env)
        owner = getattr(method, "__self__", None)
        self._mask_method = None if getattr(owner, "allows_every_action", False) else method
        self._masked = np.array(listed if self._inner.n else [], int)
        self._has_inner_mask = False
        self._view = (
            getattr(env.unwrapped, "view", None) if hasattr(env.unwrapped, "agent_terms") else None
        )
        self._random: random.Random | None = None
        self._observation: Any = None
        self._mask: np.ndarray | None = None
        self._is_over = False
        self._episode_steps, self._episode_return = 0, 0.0

    @property
    def gamma(self) -> float:
        return self._gamma

    @property
    def options(self) -> tuple[Option, ...]:
        return self.actions.options

    def action_masks(self) -> np.ndarray:
        """Which actions are available now, as int8."""
        if self._mask is None:
            raise gym.error.ResetNeeded("call reset() before action_masks()")
        return self._mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        if seed is not None or self._random is None:
            # Another algorithm than the env's, so that the same seed gives unrelated draws.
            self._random = random.Random(self.np_random_seed if seed is None else seed)
        self._episode_steps, self._episode_return = 0, 0.0
        return observation, {**info, "action_mask": self._arrive(observation, info, False, False)}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._mask is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        if type(action) is not int or not 0 <= action < len(self._choices):
            action = as_index("action", action, len(self._choices))
        is_option = action >= self._n_primitives
        unavailable = is_option and (self._is_over or not self._mask[action])
        if unavailable:
            action = self._replacement(action)
        try:
            return self._run(action, unavailable)
        except OptionError as error:
            raise OptionError(f"action {action}: {error}") from None
        except RecursionError as error:
            raise RecursionError(f"{self.action_names[action]!r} nests without end") from error

    def _run(self, action: int, unavailable: bool) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        option, observation = self._choices[action], self._observation
        step, gamma, (begin, resume) = self.env.step, self._gamma, self._recall[option]
        n_inner, start = self._inner.n, self._inner.start
        interrupt, limit = self.actions.interrupt, self.actions.max_steps
        trajectory: list[Transition] | None = [] if self.record_trajectory else None
        if self._view is not None and self.unwrapped.render_mode is not None:
            self._view.begin_action(option if action >= self._n_primitives else None)

        moves = begin(observation)
        if not moves:
            raise OptionError(f"{option.name!r} has no child that can start at {observation!r}")
        steps, discount, discounted, undiscounted = 0, 1.0, 0.0, 0.0
        while True:
            _, primitive, memory = moves[0] if len(moves) == 1 else self._draw(moves)
            if type(primitive) is int and 0 <= primitive < n_inner:
                primitive += start
            else:
                primitive = self._inner.convert(primitive, option)
            if trajectory is not None:
                before = copy.deepcopy(observation)
            observation, reward, terminated, truncated, info = step(primitive)
            reward = float(reward)
            steps += 1
            discounted += discount * reward
            undiscounted += reward
            discount *= gamma
            if trajectory is not None:
                trajectory.append(Transition(before, primitive, reward, copy.deepcopy(observation)))
            if terminated or truncated:
                reason = "terminated" if terminated else "truncated"
                break
            stop, moves = resume(observation, memory)
            if stop and (stop >= 1 or self._random.random() < stop):  # type: ignore[union-attr]
                reason = "finished"
                break
            if interrupt is not None and interrupt(observation, action):
                reason = "interrupted"
                break
            if steps >= limit:
                reason = "step_limit"
                break

        self._episode_steps += steps
        self._episode_return += undiscounted
        summary = {
            **info,
            "steps": steps,
            "discounted_reward": discounted,
            "undiscounted_reward": undiscounted,
            "discount": discount,
            "episode_steps": self._episode_steps,
            "episode_return": self._episode_return,
            "stop_reason": reason,
            "unavailable": unavailable,
            "action_mask": self._arrive(observation, info, terminated, truncated),
        }
        if trajectory is not None:
            summary["trajectory"] = tuple(trajectory)
        return observation, discounted, bool(terminated), bool(truncated), summary

    def _arrive(
        self, observation: Any, info: dict[str, Any], terminated: bool, truncated: bool
    ) -> np.ndarray:
        """Get ready for the next decision, and return a copy of its mask."""
        # Whatever is outside may change the observation in place.
        is_mutable = type(observation) is not int and isinstance(observation, (np.ndarray, dict))
        self._observation = observation.copy() if is_mutable else observation
        self._is_over = bool(terminated)
        if terminated:
            self._mask = np.ones(len(self._choices), np.int8)
            return self._mask.copy()
        mask = self._starts.mask(observation)
        inner = current_mask(info, self._mask_method) if info or self._mask_method else None
        has_primitives = self._n_primitives > 0
        if inner is not None and len(self._masked):
            self._has_inner_mask, has_primitives = True, False
            mask = mask.copy()
            mask[: len(self._masked)] = np.asarray(inner).take(self._masked)
        self._mask = mask
        if not (has_primitives or truncated or 1 in mask.tobytes()):
            raise ValueError(
                f"no action is available in state {observation!r}: add primitives, or an option "
                "that can start there"
            )
        return mask.copy()

    def _replacement(self, action: int) -> int:
        assert self._mask is not None and self._random is not None
        if self.unavailable == "raise":
            name = self.action_names[action]
            raise ValueError(f"{name!r} (action {action}) cannot start at {self._observation!r}")
        available = self._mask[: self._n_primitives].nonzero()[0]
        if not len(available) and not self._is_over:
            available = self._mask.nonzero()[0]
        if not len(available):
            raise gym.error.ResetNeeded("the episode is over: call reset()")
        return operator.index(available[int(self._random.random() * len(available))])

    def _draw(self, moves: Moves) -> tuple[float, Any, Any]:
        draw = self._random.random()  # type: ignore[union-attr]
        for move in moves:
            draw -= move[0]
            if draw < 0:
                break
        return move

    def agent_terms(self) -> Terms:
        """For agents. An env that was never reset is reset, to see whether it has a mask."""
        if self._mask is None:
            self.reset()
        inner = getattr(self.unwrapped, "action_mask", None) if self._has_inner_mask else None
        is_known = callable(inner) and all(map(is_transparent, wrappers_of(self.env)))
        rule = MaskRule(self.actions.primitives, inner, self._starts)
        is_derivable = is_known or not self._has_inner_mask
        return Terms(self._gamma, True, True, rule if is_derivable else None, str(self))


def _check_inner_wrappers(env: gym.Env) -> None:
    for wrapper in wrappers_of(env):
        if isinstance(wrapper, OptionWrapper):
            raise ValueError("the env already has an OptionWrapper: nest the options instead")
        if isinstance(wrapper, gym.wrappers.Autoreset):
            raise ValueError("Autoreset would spend an option's step on a reset: put it outside")


def _read_options(given: Any, env: gym.Env) -> tuple[Option, ...]:
    if isinstance(given, str):
        given = pkgutil.resolve_name(given)
    if callable(given):
        given = given(env)
    options = tuple(given) if isinstance(given, Iterable) else (given,)
    for position, option in enumerate(options):
        if not isinstance(option, Option):
            raise ValueError(f"options[{position}] is {option!r}, not an Option")
    check_fit(options, env.observation_space, env.action_space)
    return options
