"""An option's parts in a few words each, for its display. No function is called."""

from __future__ import annotations

import numpy as np

from gym_options.displays import counted
from gym_options.options.parts import Constant, Membership, Part, Table, is_sure


def policy_in_words(policy: Part) -> str:
    if isinstance(policy, Constant):
        return f"always {policy.value!r}"
    if isinstance(policy, Table):
        kind = "probabilities" if policy.values.ndim == 2 else "choices"
        return f"a table of {kind} for {counted(len(policy.values), 'state')}"
    return "a function"


def place_in_words(part: Part) -> str:
    """Where an initiation, a termination or a subgoal holds."""
    if isinstance(part, Constant):
        sure = {0: "nowhere", 1: "everywhere"}
        return sure.get(part.value, f"everywhere, with probability {part.value:g}")
    if isinstance(part, Membership):
        return counted(len(part.members), "state")
    if not isinstance(part, Table):
        return "a function"
    if not is_sure(part):
        return "a table of probabilities"
    n_true = int(np.count_nonzero(part.values))
    if part.states is not None and part.default:
        return f"all but {counted(len(part.values) - n_true, 'state')}"
    return counted(n_true, "state")
