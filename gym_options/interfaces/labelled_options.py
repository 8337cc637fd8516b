"""Options that were written with labels and action names, in the numbers of one env."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import gymnasium as gym

from gym_options.interfaces.places import predicate_of, reads_as_label
from gym_options.interfaces.stack import action_names_of, known_observations
from gym_options.options import BaseOption, Option
from gym_options.options.combinators import Macro, Script, Sequence, Timeout
from gym_options.options.env_actions import EnvActions
from gym_options.options.parts import Constant, Membership, Table, is_mapping
from gym_options.options.protocol import with_descendants


def in_numbers(options: Iterable[BaseOption], env: gym.Env) -> list[BaseOption]:
    """The options as the env runs them. One that holds no label is returned as it is."""
    options = list(options)
    numbering = _Numbering(env)
    for option in with_descendants(options):
        try:
            numbering.add(option)
        except ValueError as error:
            raise ValueError(f"in {option.name!r}, {error}") from None
    return [numbering.choice(option) for option in options]


class _Numbering:
    """Each method gives back the very object that it was given, unless that holds a label."""

    def __init__(self, env: gym.Env) -> None:
        self._env = env
        self._actions = EnvActions(env.action_space, action_names_of(env)).names
        self._observations = known_observations(env)
        self._rebuilt: dict[int, BaseOption] = {}

    def add(self, option: BaseOption) -> None:
        """Rebuild an option that holds labels. Its children must have been added."""
        name = option.name
        children = self._choices(option.children)
        if type(option) is Sequence and children is not option.children:
            self._rebuilt[id(option)] = Sequence(children, name)
        elif type(option) is Timeout and children is not option.children:
            self._rebuilt[id(option)] = Timeout(children[0], option.steps, name)
        elif type(option) is Macro:
            actions = self._choices(option.actions)
            initiation = self._place("initiation", option.initiation)
            if actions is not option.actions or initiation is not option.initiation:
                self._rebuilt[id(option)] = Macro(actions, initiation, name)
        elif type(option) is Script:
            initiation = self._place("initiation", option.initiation)
            if initiation is not option.initiation:
                self._rebuilt[id(option)] = Script(option.function, initiation, name, option.model)
        elif type(option) is Option:
            parts = {"policy": self._policy(option.policy)}
            for role in ("termination", "initiation", "subgoal"):
                parts[role] = self._place(role, vars(option)[role])
            if any(part is not vars(option)[role] for role, part in parts.items()):
                self._rebuilt[id(option)] = Option(**parts, name=name, model=option.model)

    def choice(self, choice: Any) -> Any:
        if isinstance(choice, BaseOption):
            return self._rebuilt.get(id(choice), choice)
        return self._actions.numbered(choice)

    def _choices(self, choices: tuple[Any, ...]) -> tuple[Any, ...]:
        numbered = tuple(map(self.choice, choices))
        return choices if all(x is y for x, y in zip(choices, numbered, strict=True)) else numbered

    def _policy(self, policy: Any) -> Any:
        if isinstance(policy, Table) and (menu := self._choices(policy.menu)) is not policy.menu:
            return Table(policy.values, policy.states, policy.default, policy.observations, menu)
        if not isinstance(policy, Constant):
            return policy
        chances = policy.value if is_mapping(policy.value) else None
        given = (policy.value,) if chances is None else tuple(chances)
        numbered = self._choices(given)
        if numbered is given:
            return policy
        if chances is None:
            return Constant(numbered[0])
        summed = dict.fromkeys(numbered, 0.0)
        for choice, chance in zip(numbered, chances.values(), strict=True):
            summed[choice] += chance
        return Constant(summed)

    def _place(self, role: str, part: Any) -> Any:
        if not isinstance(part, Membership) or self._observations is None:
            return part
        if not any(reads_as_label(member, self._observations) for member in part.members):
            return part
        return predicate_of(f"the {role}", set(part.members), self._env)
