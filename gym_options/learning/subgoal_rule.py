"""The update rule for many subgoal policies at once (Sutton, Precup and Singh, 1999, section 7)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gym_options.learning.walk import Step
from gym_options.options.tables import OptionTables

OUTSIDE, SUBGOAL, ENTRY, INSIDE = range(4)
# Undiscounted, every way to a subgoal is as good as any other, however slow.
_HASTE = 0.99


class SubgoalRule(NamedTuple):
    """Q-learning of the discounted chance of arriving, for each subgoal, from the same steps."""

    values: np.ndarray
    #: (S, subgoals): what each state is to each subgoal.
    roles: np.ndarray
    #: (S, subgoals, A).
    q: np.ndarray
    available: np.ndarray

    def learn(self, tables: OptionTables, walk: Any, step: Step, streams: np.ndarray) -> None:
        state, action, reached = walk.state, tables.primitive[walk.move], step.next_state
        for goal in range(self.roles.shape[1]):
            if self.roles[state, goal] >= ENTRY:
                after = 1.0 if self.roles[reached, goal] == SUBGOAL else 0.0
                if self.roles[reached, goal] == INSIDE and not step.terminated:
                    for other in range(self.q.shape[2]):
                        after = max(
                            after, self.q[reached, goal, other] * self.available[reached, other]
                        )
                change = (step.discount if walk.gamma < 1 else _HASTE) * after - self.q[
                    state, goal, action
                ]
                self.q[state, goal, action] += walk.alpha * change
