"""How an experiment calls a learner, whose signature and habits may be a student's own."""

from __future__ import annotations

import contextlib
import inspect
import random
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from gym_options.validation import suggestion

#: Called as ``learner(env, seed=..., steps=...)``, or with `episodes`.
Learner = Callable[..., Any]

_BUDGETS = ("steps", "episodes")
# Threads share the global generators, so the runs that may draw from those take turns.
_using_global_generators = threading.RLock()


def _takes(learner: Learner, name: str) -> bool:
    parameters = inspect.signature(learner).parameters
    return name in parameters or any(x.kind is x.VAR_KEYWORD for x in parameters.values())


def fixed_arguments(learner: Learner) -> dict[str, Any]:
    return learner.keywords if isinstance(learner, partial) else {}


def function_of(learner: Learner) -> Learner:
    return learner.func if isinstance(learner, partial) else learner


def check_arguments(learners: Mapping[str, Learner], arguments: dict[str, Any]) -> None:
    """Each learner must take a budget that is given, and each argument must serve some learner."""
    given = [name for name in _BUDGETS if name in arguments]
    for agent, learner in learners.items():
        if any(_takes(learner, name) for name in given):
            continue
        others = [f"{name}=" for name in _BUDGETS if _takes(learner, name)]
        remedy = f"give the experiment {others[0]}" if others else "add that parameter to it"
        raise ValueError(f"the agent {agent!r} takes no {' or '.join(given)}: {remedy}")
    # The experiment itself uses the budgets and γ.
    for name in arguments.keys() - {*_BUDGETS, "gamma"}:
        if not any(_takes(learner, name) for learner in learners.values()):
            known = [x for one in learners.values() for x in inspect.signature(one).parameters]
            raise ValueError(f"no agent takes the argument {name!r}{suggestion(name, known)}")


def arguments_for(learner: Learner, arguments: dict[str, Any], seed: int) -> dict[str, Any]:
    """Those that the learner takes, unless `functools.partial` has given it its own."""
    fixed = fixed_arguments(learner)
    offered = {name: value for name, value in arguments.items() if name not in fixed}
    offered["seed"] = seed
    if "progress" in inspect.signature(learner).parameters:
        offered["progress"] = False
    return {name: value for name, value in offered.items() if _takes(learner, name)}


@contextlib.contextmanager
def global_generators_seeded(seed: int) -> Iterator[None]:
    """Seed `random` and `np.random`, and put the user's own streams back afterwards."""
    with _using_global_generators:
        python_state = random.getstate()
        numpy_state = np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
