"""Remembers the answers of options that are all data, so that running one is a look-up."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from gym_options.mdp.observations import Observations
from gym_options.options.combinators import Macro
from gym_options.options.option import Arrival, Moves, Option

_REMEMBERED = 20_000
_MAX_OPTIONS = 256

Protocol = tuple[Callable[[Any], Moves], Callable[[Any, Any], Arrival]]


class Recall(dict[Option, Protocol]):
    """``recall[option]`` is its `begin` and its `resume`. Users' functions are never cached."""

    def __init__(self, observations: Observations | None) -> None:
        self._observations = observations

    def __missing__(self, option: Option) -> Protocol:
        if len(self) >= _MAX_OPTIONS:
            self.clear()
        numbering, cached = self._observations, lru_cache(_REMEMBERED)
        protocol: Protocol = option.begin, option.resume
        if numbering is not None and option.is_data and not isinstance(option, Macro):
            of, state_of = numbering.of, numbering.state_of
            begin = cached(lambda state: option.begin(of(state)))
            resume = cached(lambda state, memory: option.resume(of(state), memory))
            protocol = begin, resume
            if not numbering.is_index:
                protocol = (
                    lambda x: begin(state_of(x)),
                    lambda x, memory: resume(state_of(x), memory),
                )
        self[option] = protocol
        return protocol

    def __reduce__(self) -> tuple[Any, ...]:
        return Recall, (self._observations,)
