"""The names of actions, and finding an action by its name."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import gymnasium as gym

from gym_options.mdp.labels import is_bare_integer, may_be_label
from gym_options.validation import suggestion

#: Gymnasium gives these only in its manual.
_TOY_TEXT_NAMES = {
    "blackjack": ("stick", "hit"),
    "cliffwalking": ("up", "right", "down", "left"),
    "frozen_lake": ("left", "down", "right", "up"),
    "taxi": ("south", "north", "east", "west", "pick up", "drop off"),
}
_LISTED_IN_ERRORS = 12


def toy_text_names(env: gym.Env) -> tuple[str, ...] | None:
    """The actions of one of Gymnasium's own toy-text envs, or None for any other env."""
    module = type(env).__module__.removeprefix("gymnasium.envs.toy_text.")
    return _TOY_TEXT_NAMES.get(module) if module != type(env).__module__ else None


class ActionNames:
    """Finds actions by their names. A name is also known by its text, as a wrapper keeps it."""

    def __init__(self, names: Sequence[Hashable], first_action: int = 0) -> None:
        self.names = tuple(names)
        self.numbers = range(first_action, first_action + len(names))
        self._actions: dict[Hashable, list[int]] = {}
        for action, name in zip(self.numbers, names, strict=True):
            # An integer name is known only by its text, so that neither 1 nor True finds it.
            key = str(name) if is_bare_integer(name) else name
            self._actions.setdefault(key, []).append(action)

    def find(self, name: Hashable) -> int | None:
        """The action with this name, or None."""
        try:
            actions = self._actions.get(name) or self._actions.get(str(name), [])
        except TypeError:  # It is a tuple that holds a list or an array.
            return None
        if len(actions) > 1:
            raise ValueError(f"the actions {actions} are all named {name!r}: give a number")
        return actions[0] if actions else None

    def number_of(self, name: Hashable) -> int:
        """The action with this name."""
        action = self.find(name)
        if action is None:
            listed = ", ".join(map(repr, self.names[:_LISTED_IN_ERRORS]))
            more = ", …" if len(self.names) > _LISTED_IN_ERRORS else ""
            hint = suggestion(name, self.names) or f". The actions are {listed}{more}"
            raise ValueError(f"no action is named {name!r}{hint}")
        return action

    def hint_for(self, given: Any) -> str:
        """The end of an error about something that is no action."""
        if is_bare_integer(given) and str(given) in self._actions:
            return f". A bare integer is never a name: write {str(given)!r}"
        return suggestion(given, self.names)

    def numbered(self, choice: Any) -> Any:
        """The action's number in place of a name. Anything else but unknown text stays as it is."""
        if not self.names or not may_be_label(choice):
            return choice
        action = self.number_of(choice) if isinstance(choice, str) else self.find(choice)
        return choice if action is None else action
