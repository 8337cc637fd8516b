"""The episodes of a run, and the run of a learner that is not one of ours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gym_options.displays import SummaryTable
from gym_options.validation import check_choice

METRICS = ("length", "total_reward", "discounted_reward")
# A run is summed up in this many stages, and the last of them gives its final results.
_N_STAGES = 10


class Episodes(NamedTuple):
    """The finished episodes of a run, as arrays with one entry for each, in the order they ended.

    Attributes:
        end_step: the primitive steps that the run had taken when the episode ended.
        length: the episode's own primitive steps.
        total_reward: the undiscounted return.
        discounted_reward: the discounted return.
        terminated: False if the episode was cut short, as by a time limit.

    Examples:
        >>> from gym_options import Episodes
        >>> Episodes.from_rows([(3, 3, 1.0, 0.25, True), (8, 5, 0.0, 0.0, False)]).length
        array([3, 5])
    """

    end_step: np.ndarray
    length: np.ndarray
    total_reward: np.ndarray
    discounted_reward: np.ndarray
    terminated: np.ndarray

    @classmethod
    def from_rows(cls, rows: ArrayLike) -> Episodes:
        """From a row for each episode, which holds the five fields in their order."""
        table = np.array(rows, float)
        if table.size and table.shape[1:] != (len(cls._fields),):
            raise ValueError(f"each row must hold {', '.join(cls._fields)}")
        end_step, length, total, discounted, terminated = table.reshape(-1, len(cls._fields)).T
        if (np.diff(end_step) < 0).any():
            raise ValueError("the rows must be in the order of their end_step")
        return cls(end_step.astype(int), length.astype(int), total, discounted, terminated != 0)

    def final_mean(self, metric: str) -> float:
        """The mean of a metric over the last tenth of the episodes. NaN if there are none."""
        check_choice("metric", metric, METRICS)
        stages = self._stages()
        return float(getattr(self, metric)[stages[-1]].mean()) if stages else np.nan

    def table(self, title: str = "Episodes") -> SummaryTable:
        """The mean length and returns in each tenth of the episodes."""
        rows = []
        for stage in self._stages():
            means = [getattr(self, metric)[stage].mean() for metric in METRICS]
            rows.append((f"{stage[0] + 1:,} to {stage[-1] + 1:,}", *means))
        return SummaryTable(title, ("episodes", *METRICS), rows)

    def _stages(self) -> list[np.ndarray]:
        stages = np.array_split(np.arange(len(self.length)), _N_STAGES)
        return [stage for stage in stages if len(stage)]

    def __repr__(self) -> str:
        return repr(self.table(f"Episodes, with the arrays {', '.join(self._fields)}"))


def describe_progress(steps: int, episodes: Episodes) -> str:
    """How far a run has come, for its repr."""
    text = f"{steps:,} steps, {len(episodes.length):,} episodes"
    if len(episodes.length):
        length, total = episodes.final_mean("length"), episodes.final_mean("total_reward")
        text += f", final length {length:.4g}, final return {total:.4g}"
    return text


@dataclass(eq=False, repr=False)
class RecordedRun:
    """What `run_experiment` keeps of a learner of your own: its episodes and what it returned.

    A learner that steps the env it is given gets one made for it. A learner that steps copies of
    the env counts their episodes itself, and returns one.

    Args:
        episodes: the finished episodes. With several copies, `end_step` counts the steps of all.
        steps: the primitive steps that were taken in all, within the experiment's budget.
        result: whatever was learned, such as a table or a model.

    Examples:
        >>> from gym_options import Episodes, RecordedRun
        >>> RecordedRun(Episodes.from_rows([(3, 3, 1.0, 0.25, True)]), steps=4, result="a model")
        RecordedRun(4 steps, 1 episodes, final length 3, final return 1)
    """

    episodes: Episodes
    steps: int
    result: Any = None

    def __repr__(self) -> str:
        return f"RecordedRun({describe_progress(self.steps, self.episodes)})"

    def _repr_html_(self) -> str:
        return self.episodes.table(repr(self))._repr_html_()
