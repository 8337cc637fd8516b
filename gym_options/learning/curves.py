"""The runs of an experiment, and their learning curves."""

from __future__ import annotations

import csv
import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from gym_options.displays import SummaryTable
from gym_options.learning.episodes import METRICS, Episodes, RecordedRun
from gym_options.learning.runs import Run
from gym_options.validation import as_count, as_probability, check_choice

_COLUMNS = ("agent", "seed", "episode", *Episodes._fields)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Curve(NamedTuple):
    """One agent's learning curve, as `Experiment.curves` gives it.

    Attributes:
        x: the episodes or the primitive steps.
        mean: the mean over the seeds.
        low, high: a confidence band for the mean, by Student's t. NaN if there is one seed.

    Examples:
        >>> from gym_options import run_experiment, smdp_q_learning
        >>> env = "gym_options/FourRoomsOptions-v0"
        >>> experiment = run_experiment(env, {"Q": smdp_q_learning}, episodes=3, seeds=2)
        >>> experiment.curves()["Q"].x
        array([1, 2, 3])
    """

    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(eq=False, repr=False)
class Experiment:
    """The runs of several agents over several seeds, as `run_experiment` returns them.

    Args:
        runs: ``runs[agent][seed]`` is a `Run`, or a `RecordedRun` for a learner of your own.
        interrupted: whether Ctrl-C ended it early, so that only the finished runs are here.

    Examples:
        >>> from gym_options import Experiment, smdp_q_learning
        >>> run = smdp_q_learning("gym_options/FourRoomsOptions-v0", episodes=3, seed=0)
        >>> [row["episode"] for row in Experiment({"Q": {0: run}}).rows()]
        [1, 2, 3]
    """

    runs: dict[str, dict[int, Run | RecordedRun]]
    interrupted: bool = False

    def curves(
        self,
        metric: str = "length",
        by: str = "episode",
        *,
        points: int = 100,
        confidence: float = 0.95,
        smooth: int = 1,
    ) -> dict[str, Curve]:
        """A curve for each agent, by "episode" or at `points` even marks by primitive "step".

        By episode it ends with the seed that finished the fewest. `smooth` is the width, in points,
        of a centred moving average that each seed gets before the mean and the band are found.
        """
        check_choice("metric", metric, METRICS)
        check_choice("by", by, ("episode", "step"))
        points = as_count("points", points)
        confidence = as_probability("confidence", confidence)
        smooth = as_count("smooth", smooth)
        curves = {}
        for agent, by_seed in self.runs.items():
            runs = list(by_seed.values())
            shortest = min(len(run.episodes.length) for run in runs)
            if not shortest:
                raise ValueError(f"a run of {agent!r} finished no episode: give it more steps")
            if by == "episode":
                x: np.ndarray = np.arange(1, shortest + 1)
                table = [getattr(run.episodes, metric)[:shortest] for run in runs]
            else:
                last_step = min(run.steps for run in runs)
                x = np.linspace(0, last_step, points + 1)[1:]
                table = [_by_step(run.episodes, metric, x) for run in runs]
            curves[agent] = _curve(x, _moving_average(np.array(table), smooth), confidence)
        return curves

    def table(self, confidence: float = 0.95) -> SummaryTable:
        """How each agent ended, with a row for each agent. An experiment prints as this table.

        A metric is averaged over the last tenth of each run's episodes, and then over the seeds.
        Beside it stands its margin of error, by Student's t. The table's `columns` and `rows` hold
        the headings and the numbers.
        """
        confidence = as_probability("confidence", confidence)
        rows = []
        for agent, by_seed in self.runs.items():
            runs = by_seed.values()
            finals = np.array([[run.episodes.final_mean(x) for x in METRICS] for run in runs])
            figures = np.column_stack(_mean_and_margin(finals, confidence))
            rows.append((agent, len(runs), *figures.ravel().tolist()))
        title = f"Means over the last tenth of the episodes, ± their {confidence:.0%} margins"
        if self.interrupted:
            title += " (interrupted)"
        columns = ("agent", "seeds", *(name for metric in METRICS for name in (metric, "±")))
        return SummaryTable(title, columns, rows, max_rows=len(rows))

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()

    def rows(self) -> list[dict[str, Any]]:
        """One for each episode, ready for ``pandas.DataFrame``."""
        rows = []
        for agent, by_seed in self.runs.items():
            for seed, run in by_seed.items():
                episodes = zip(*(column.tolist() for column in run.episodes), strict=True)
                for number, episode in enumerate(episodes, 1):
                    rows.append(dict(zip(_COLUMNS, (agent, seed, number, *episode), strict=True)))
        return rows

    def to_csv(self, path: str | os.PathLike[str]) -> None:
        """Write the `rows` to a file, under a header.

        A name that a spreadsheet would take for a formula gets an apostrophe in front.
        """
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, _COLUMNS)
            writer.writeheader()
            for row in self.rows():
                if row["agent"].lstrip(" ").startswith(_FORMULA_STARTS):
                    row["agent"] = "'" + row["agent"]
                writer.writerow(row)


def _curve(x: np.ndarray, by_seed: np.ndarray, confidence: float) -> Curve:
    mean, margin = _mean_and_margin(by_seed, confidence)
    return Curve(x, mean, mean - margin, mean + margin)


def _mean_and_margin(by_seed: np.ndarray, confidence: float) -> tuple[np.ndarray, np.ndarray]:
    n_seeds = len(by_seed)
    mean = by_seed.mean(axis=0)
    margin = np.full(len(mean), np.nan)
    if n_seeds > 1:
        standard_error = by_seed.std(axis=0, ddof=1) / n_seeds**0.5
        margin = special.stdtrit(n_seeds - 1, (1 + confidence) / 2) * standard_error
    return mean, margin


def _moving_average(by_seed: np.ndarray, width: int) -> np.ndarray:
    """The window narrows at the start, where a curve is steep, so that it stays centred there."""
    if width == 1:
        return by_seed
    position = np.arange(by_seed.shape[1])
    first = position - np.minimum(width // 2, position)
    end = np.minimum(position + np.minimum((width - 1) // 2, position) + 1, len(position))
    sums = np.pad(by_seed.cumsum(axis=1), ((0, 0), (1, 0)))
    return (sums[:, end] - sums[:, first]) / (end - first)


def _by_step(episodes: Episodes, metric: str, marks: np.ndarray) -> np.ndarray:
    """The mean of the episodes that ended since the last mark, or else the one under way."""
    values = getattr(episodes, metric)
    ended = np.append(0, episodes.end_step.searchsorted(marks, side="right"))
    sums = np.diff(np.append(0, np.cumsum(values))[ended])
    counts = np.diff(ended)
    under_way = values[np.minimum(ended[1:], len(values) - 1)]
    return np.where(counts > 0, sums / np.maximum(counts, 1), under_way)
