"""The wrapper that makes options the actions of an env."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.displays import DisplayedEnv, SummaryTable, env_html
from gym_options.interfaces.description import Described, Description, step_limit
from gym_options.interfaces.masks import MaskRule
from gym_options.interfaces.places import label_of
from gym_options.interfaces.stack import (
    action_names_of,
    as_env,
    known_observations,
    own_gamma,
)
from gym_options.interfaces.worlds import World
from gym_options.mdp.env_masks import current_mask
from gym_options.options import BaseOption, macro
from gym_options.options.action_set import ActionSet
from gym_options.options.env_actions import EnvActions
from gym_options.options.interruption import Interrupt
from gym_options.options.runner import MAX_OPTION_STEPS, OptionRunner
from gym_options.options.starts import StartIndex
from gym_options.validation import OptionError, as_count, as_index, check_choice
from gym_options.wrappers.inner_masks import mask_function, useful_mask_method
from gym_options.wrappers.option_arguments import OptionsLike, check_inner_wrappers, read_options
from gym_options.wrappers.side_stream import SideStream


class OptionWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs, Described, DisplayedEnv):
    """Adds options to an env's actions. One `step` runs one action to its end.

    The actions count from 0: first the primitives, and then the options in the order given. The
    options themselves use the inner env's own actions, so under ``Discrete(3, start=-1)`` they give
    −1, 0 or 1.

    The reward of a step is r₁ + γr₂ + … + γᵏ⁻¹rₖ. The info holds the inner env's last info, and
    `steps` (k), `discount` (γᵏ), `discounted_reward`, `undiscounted_reward`, `episode_steps`,
    `episode_return`, `stop_reason`, `unavailable`, `executed_action` and `action_mask`.

    - Every action takes at least one primitive step, and every primitive step is rendered.
    - An option tests its termination on arriving in a state or, if it runs other options, when one
      of those ends. Timeouts, interruption and the end of the episode act at once.
    - The action mask includes the inner env's own. It is all ones once the episode has terminated,
      and is the true mask after a truncation. A live state with no available action is an error.
    - A primitive always reaches the inner env, even if it is masked.
    - The wrapper's random draws follow the env's seed, or a generator that you assign to
      `np_random`. They do not disturb the env's own draws.

    Args:
        env: any env, or its id. Time limits and reward wrappers belong inside this wrapper.
        options: a list of options and families, or a function of the env that returns such a list.
            The function can be named as ``"module:name"``, which keeps the env's spec plain JSON.
        gamma: by default the env's own. It is part of the rewards, so a planner or agent that is
            given another γ raises an error.
        primitives: True for all the env's actions, False for none, or a list of their numbers or
            names. Continuous actions need False or a list.
        unavailable: what happens if the chosen option cannot start. With "random", a random
            available primitive runs instead, or a random available option if there is none. The
            agent could have chosen that itself, so it cannot beat the optimum this way. With
            "raise", it is an error.
        max_option_steps: stops an option that would otherwise never return.
        interrupt: ``interrupt(observation, action)`` is true where the running option must stop.
        record_trajectory: adds ``info["trajectory"]``, which has ``(observation, action, reward,
            next_observation)`` for each primitive step. It is off by default, because vector envs
            copy every info.

    Attributes:
        action_names: a name for each action.

    Raises:
        ValueError: if there is no γ, an option does not fit the env, or the env already has
            options, `TimedActions` or `Autoreset`.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro
        >>> env = OptionWrapper(gym.make("MountainCar-v0"), [macro([2, 2, 2])], gamma=0.5)
        >>> _ = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step(3)
        >>> reward, info["steps"], info["discount"]
        (-1.75, 3, 0.125)
    """

    def __init__(
        self,
        env: gym.Env | str,
        options: OptionsLike,
        *,
        gamma: float | None = None,
        primitives: bool | Iterable[Any] = True,
        unavailable: str = "random",
        max_option_steps: int = MAX_OPTION_STEPS,
        interrupt: Interrupt | None = None,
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
        env = as_env(env)
        gym.Wrapper.__init__(self, env)
        check_inner_wrappers(env)
        check_choice("unavailable", unavailable, ("random", "raise"))
        if interrupt is not None and not callable(interrupt):
            raise ValueError("interrupt must be a function of (observation, action)")
        names = tuple(action_names_of(env))
        inner = EnvActions(env.action_space, names)
        listed = inner.primitives(primitives)
        gamma = own_gamma(env) if gamma is None else gamma
        if gamma is None:
            raise ValueError(f"{env.unwrapped} has no gamma of its own: pass gamma= to the wrapper")
        #: `family` is the `OptionFamily` whose continuous parameter is the action, or None.
        chosen, self.family = read_options(options, env, has_primitives=bool(listed))
        positions = tuple(map(inner.numbers.index, listed)) if inner.numbers else listed
        limit = as_count("max_option_steps", max_option_steps)
        self.actions = ActionSet(positions, chosen, interrupt, limit, inner.numbers.start, names)
        self.unavailable = unavailable

        world = env.unwrapped
        self._world = world if isinstance(world, World) else None
        steps = [
            macro([x], name=names[position] if names else str(x))
            for x, position in zip(listed, positions, strict=True)
        ]
        self._choices = (*steps, *chosen)
        self._n_primitives = len(listed)
        self.action_names = tuple(
            f"option {action}" if choice.name == "option" else choice.name
            for action, choice in enumerate(self._choices)
        )
        if self.family is None:
            self.action_space = gym.spaces.Discrete(len(self._choices))
        else:
            self.action_space = copy.deepcopy(self.family.space)

        numbering = known_observations(env)
        self._runner = OptionRunner(
            env.action_space,
            gamma,
            max_steps=limit,
            record_trajectory=record_trajectory,
            observations=numbering,
            action_names=names,
        )
        self._stream = SideStream("options", self._runner.random)
        self._starts = StartIndex(self._choices, numbering)
        self._mask_method = useful_mask_method(env)
        self._masked = np.array(positions if inner.numbers else [], int)
        self._has_inner_mask = self._mask_method is not None and len(self._masked) > 0
        self._observation: Any = None
        self._mask: np.ndarray | None = None
        self._is_over = False
        self._episode_steps = 0
        self._episode_return = 0.0

    @property
    def gamma(self) -> float:
        """The discount of one primitive step."""
        return self._runner.gamma

    @property
    def options(self) -> tuple[BaseOption, ...]:
        """The options in the order of their actions, with a finite family as its members."""
        return self.actions.options

    @property
    def record_trajectory(self) -> bool:
        return self._runner.record_trajectory

    @property
    def np_random(self) -> np.random.Generator:
        return self.env.np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.env.np_random = generator
        self._stream.follow(generator)

    def action_masks(self) -> np.ndarray:
        """Which actions are available now, as int8. It is empty for a continuous family."""
        if self._mask is None:
            raise gym.error.ResetNeeded("call reset() before action_masks()")
        return self._mask.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._stream.follow(self.np_random, seed)
        self._runner.info = info
        self._episode_steps = 0
        self._episode_return = 0.0
        summary = {**info, "action_mask": self._arrive(observation, False, False)}
        if self.family is not None:
            del summary["action_mask"]
        return observation, summary

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._mask is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        if self.family is None:
            if type(action) is not int or not 0 <= action < len(self._choices):
                action = as_index("action", action, len(self._choices))
            unavailable = action >= self._n_primitives and (
                self._is_over or not self._mask.item(action)
            )
            if unavailable:
                action = self._replacement(action)
            option = self._choices[action]
        else:
            unavailable = False
            action = self.family.checked(action)
            option = self.family(action)
        if self._world is not None and self._world.render_mode is not None:
            self._world.show_option(
                None if option in self._choices[: self._n_primitives] else option
            )

        runner, rule = self._runner, self.actions.interrupt
        try:
            interrupt = None if rule is None else _Interrupting(rule, action)
            runner.start(option, self._observation, runner.info, interrupt)
            runner.finish(self.env)
        except OptionError as error:
            raise OptionError(f"action {action}: {error}") from error.__cause__
        except RecursionError as error:
            raise RecursionError(f"{option.name!r} nests without end") from error

        observation, reward = runner.observation, runner.discounted_reward
        terminated, truncated = bool(runner.terminated), bool(runner.truncated)
        self._episode_steps += runner.steps
        self._episode_return += runner.undiscounted_reward
        summary = {
            "steps": runner.steps,
            "discounted_reward": reward,
            "undiscounted_reward": runner.undiscounted_reward,
            "discount": runner.discount,
            "episode_steps": self._episode_steps,
            "episode_return": self._episode_return,
            "stop_reason": runner.stop_reason,
            "unavailable": unavailable,
            "executed_action": action,
            "action_mask": self._arrive(observation, terminated, truncated),
        }
        if runner.info:
            summary = {**runner.info, **summary}
        if runner.trajectory is not None:
            summary["trajectory"] = tuple(runner.trajectory)
        if self.family is not None:
            del summary["action_mask"]
        return observation, reward, terminated, truncated, summary

    def _arrive(self, observation: Any, terminated: bool, truncated: bool) -> np.ndarray:
        """Get ready for the next decision, and return a copy of its mask."""
        # Whatever is outside may change the observation in place.
        is_mutable = type(observation) is not int and isinstance(observation, (np.ndarray, dict))
        self._observation = observation.copy() if is_mutable else observation
        self._is_over = terminated
        if terminated or self.family is not None:
            self._mask = np.ones(len(self._choices), np.int8)
            return self._mask.copy()
        if self._starts.asks_functions:
            mask = self._runner.call(self._starts.mask, observation)
        else:
            mask = self._starts.mask(observation)
        info = self._runner.info
        inner = current_mask(info, self._mask_method) if info or self._mask_method else None
        has_primitives = self._n_primitives > 0
        if inner is not None and len(self._masked):
            self._has_inner_mask = True
            has_primitives = False
            mask = mask.copy()
            mask[: len(self._masked)] = np.asarray(inner).take(self._masked)
        self._mask = mask
        if not (has_primitives or truncated or 1 in mask.tobytes()):
            raise ValueError(
                f"no action is available in state {self._shown(observation)}: add primitives, or "
                "an option that can start there"
            )
        return mask.copy()

    def _replacement(self, action: int) -> int:
        assert self._mask is not None
        if self.unavailable == "raise":
            name = self.action_names[action]
            place = self._shown(self._observation)
            raise ValueError(f"{name!r} (action {action}) cannot start at {place}")
        available = self._mask[: self._n_primitives].nonzero()[0]
        if not len(available) and not self._is_over:
            available = self._mask.nonzero()[0]
        if not len(available):
            raise gym.error.ResetNeeded("the episode is over: call reset()")
        return operator.index(available[int(self._runner.random.random() * len(available))])

    def _repr_html_(self) -> str:
        inner = env_html(self.env) or ""
        if self.family is not None:
            return inner + self.family._repr_html_()
        title = (
            f"{self._n_primitives} primitives and {len(self.options)} options, γ = {self.gamma:g}"
        )
        rows = (
            (action, name, "primitive" if action < self._n_primitives else "option")
            for action, name in enumerate(self.action_names)
        )
        return inner + SummaryTable(title, ("action", "name", "kind"), rows)._repr_html_()

    def _shown(self, observation: Any) -> str:
        """An observation as errors name it, with its label if it is a number that has one."""
        numbering = known_observations(self.env)
        if numbering is None or not numbering.is_index:
            return repr(observation)
        label = label_of(self.env, observation)
        return f"{observation}" if label == observation else f"{observation} ({label!r})"

    def describe_to_agents(self) -> Description:
        """For agents. An inner mask that only the infos hold is known after the first reset."""
        limit = self.actions.max_steps
        if self.family is not None:
            limit = min(limit, self.family.max_steps or limit)
            names = (self.family.name,)
            return Description(self.gamma, True, action_names=names, step_limits=(limit,))
        inner = mask_function(self.env) if len(self._masked) else None
        is_known = inner is not None or not self._has_inner_mask
        rule = MaskRule(self.actions.primitives, inner, self.options, known_observations(self.env))
        return Description(
            self.gamma,
            has_discounts=True,
            has_masks=True,
            mask_rule=rule if is_known else None,
            action_names=self.action_names,
            step_limits=tuple(step_limit(choice, limit) for choice in self._choices),
        )


class _Interrupting:
    """The wrapper's rule for one running action, as a predicate that can be pickled."""

    def __init__(self, rule: Interrupt, action: Any) -> None:
        self._rule = rule
        self._action = action

    def __call__(self, observation: Any) -> bool:
        return self._rule(observation, self._action)
