"""Models from rules over any hashable states."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from gym_options.mdp.outcomes import ModelArrays, assemble, outcomes_from
from gym_options.validation import as_count, suggestion

MAX_RULE_OUTCOMES = 20_000_000

Choices = Mapping[Any, Iterable[Sequence[Any]]]
Rules = Callable[[Any], Choices | None] | Mapping[Any, Choices | None]
#: One state, a collection of states that is no tuple, or a predicate.
Terminal = Hashable | Iterable[Hashable] | Callable[[Any], bool]


def explore_rules(
    initial: Any, rules: Rules, terminal: Terminal, max_states: int
) -> tuple[ModelArrays, tuple[Hashable, ...], list[Hashable]]:
    """The model, with its states and actions in the order that a breadth-first search meets."""
    max_states = as_count("max_states", max_states)
    if isinstance(initial, (list, set)):
        raise ValueError("initial must be one hashable state or {state: probability}")
    if not callable(rules) and not isinstance(rules, Mapping):
        raise ValueError(f"outcomes must be a function or a dict, not {type(rules).__name__}")
    choices_in = rules.get if isinstance(rules, Mapping) else rules
    named_ends = _named_states(terminal)
    is_terminal = terminal if callable(terminal) else named_ends.__contains__
    starts = dict(initial) if isinstance(initial, Mapping) else {initial: 1.0}
    labels = list(starts)
    numbers = {label: state for state, label in enumerate(labels)}
    actions: dict[Hashable, int] = {}
    listed: list[tuple[float, int, float, bool]] = []
    pairs, lengths, live = [], [], []
    # A state that only endings lead to is never asked about, and is terminal.
    queue = list(labels)
    #: For each queued state, the state and the action that first led to it.
    origins: dict[Hashable, tuple[Hashable, Hashable] | None] = dict.fromkeys(labels)

    for label in queue:  # The list grows as states are found.
        if is_terminal(label):
            continue
        state = numbers[label]
        choices = choices_in(label) or {}
        if not isinstance(choices, Mapping):
            raise ValueError(
                f"outcomes({label!r}) must give {{action: [(probability, next_state, reward)]}}, "
                f"not {choices!r}"
            )
        if choices:
            live.append(state)
        elif terminal is not None:
            known = [*named_ends, *(rules if isinstance(rules, Mapping) else labels)]
            raise _dead_end(label, origins[label], terminal, known)
        for action, outcomes in choices.items():
            before = len(listed)
            for outcome in outcomes:
                probability, successor, reward, ends = _unpack(outcome, label, action)
                if probability != 0:
                    if successor not in numbers:
                        numbers[successor] = len(labels)
                        labels.append(successor)
                    if not ends and successor not in origins:
                        origins[successor] = label, action
                        queue.append(successor)
                    listed.append((probability, numbers[successor], reward, ends))
            if len(listed) == before:
                raise ValueError(f"outcomes({label!r})[{action!r}] sums to 0, not 1")
            pairs.append((state, actions.setdefault(action, len(actions))))
            lengths.append(len(listed) - before)
        if len(labels) > max_states or len(listed) > MAX_RULE_OUTCOMES:
            raise ValueError(
                f"the rules go past max_states={max_states:,} or {MAX_RULE_OUTCOMES:,} outcomes, "
                f"at state {label!r}: does some part of the state grow without end?"
            )
    if not actions:
        raise ValueError(
            f"the start {labels[0]!r} is terminal or has no action, so there is nothing to do"
        )
    _check_reached(named_ends, numbers)

    names = list(actions)
    arrays = assemble(
        (len(labels), len(names)),
        np.repeat(np.array(pairs) @ [len(names), 1], lengths),
        outcomes_from(listed),
        initial=np.pad(np.array(list(starts.values()), float), (0, len(labels) - len(starts))),
        terminal=~np.isin(np.arange(len(labels)), live),
        name_row=lambda state, action: f"outcomes({labels[state]!r})[{names[action]!r}]",
    )
    return arrays, tuple(labels), names


def _named_states(terminal: Terminal) -> set[Hashable]:
    if terminal is None or callable(terminal):
        return set()
    is_one = isinstance(terminal, (str, bytes, tuple)) or not isinstance(terminal, Iterable)
    if isinstance(terminal, frozenset):
        raise ValueError(
            "terminal is a frozenset, which could be one state or several: write {state} for one, "
            "or set(states) for several"
        )
    try:
        return {terminal} if is_one else set(terminal)  # type: ignore[arg-type]
    except TypeError:
        raise ValueError(f"terminal must hold hashable states, not {terminal!r}") from None


def _dead_end(
    label: Hashable,
    origin: tuple[Hashable, Hashable] | None,
    terminal: Terminal,
    known: list[Hashable],
) -> ValueError:
    how = "initial holds" if origin is None else "outcomes({!r})[{!r}] leads to".format(*origin)
    hint = suggestion(label, (x for x in known if x != label))
    if isinstance(terminal, tuple) and label in terminal:
        hint = ". A tuple is one state, so give several terminal states as a set"
    return ValueError(f"{how} {label!r}, which has no actions and is not terminal{hint}")


def _check_reached(named_ends: set[Hashable], reached: Mapping[Hashable, int]) -> None:
    """Where the rules give actions in every state, nothing else would show a mistyped end."""
    missed = sorted(named_ends - reached.keys(), key=repr)
    if not missed:
        return
    message = f"terminal holds {missed[0]!r}, which no episode can reach"
    message += suggestion(missed[0], reached)
    if len(missed) == len(named_ends):
        raise ValueError(message)
    warnings.warn(message, stacklevel=4)


def _unpack(outcome: Any, label: Hashable, action: Hashable) -> tuple[float, Any, float, bool]:
    try:
        probability, successor, reward, ends = (*outcome, False) if len(outcome) == 3 else outcome
        hash(successor)
        return float(probability), successor, float(reward), bool(ends)
    except (TypeError, ValueError):
        raise ValueError(
            f"outcomes({label!r})[{action!r}] holds {outcome!r}, "
            "not (probability, hashable next state, reward)"
        ) from None
