"""Learning curves."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from gym_options.learning.curves import Curve, Experiment
from gym_options.learning.episodes import RecordedRun
from gym_options.learning.runs import Run
from gym_options.plots.style import (
    BLUE,
    GREEN,
    INK,
    LINE,
    ORANGE,
    RED,
    SKY,
    axes_or_new,
    closing_figures_on_error,
    literal,
    number_text,
)

AnyRun = Run | RecordedRun
Results = Experiment | AnyRun | Mapping[str, AnyRun | Sequence[AnyRun]]

_LABELS = {
    "length": "primitive steps per episode",
    "total_reward": "return",
    "discounted_reward": "discounted return",
}
# By default a window spans this share of the points: enough to calm a curve and keep its shape.
_WINDOW_SHARE = 0.05
# The axes are not this many pixels wide, so more points would only take longer to draw.
_MAX_POINTS = 2000
# Lengths that span a smaller ratio than this read better on a linear scale.
_LEAST_LOG_RATIO = 10
# Beyond this ratio there is no room for ticks at 2 and 5 between the powers of ten.
_MOST_FINELY_TICKED_RATIO = 3000
# The limits show at least this share of the whole range, lest they magnify noise about zero.
_LEAST_SHOWN_SHARE = 0.02
# The room above the highest mean, as a share of the limits, for its band and the legend.
_HEADROOM = 0.15


def line_styles() -> itertools.cycle[dict[str, str]]:
    """Lines differ in their dashes as well as in their colour."""
    colours, dashes = (BLUE, ORANGE, GREEN, RED, SKY, INK), ("-", "--", "-.", ":")
    pairs = zip(colours * 2, dashes * 3, strict=True)
    return itertools.cycle({"color": colour, "linestyle": dash} for colour, dash in pairs)


@closing_figures_on_error()
def plot_curves(
    experiment: Results,
    metric: str = "length",
    by: str = "episode",
    *,
    smooth: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot learning curves: the mean of each agent over its seeds, with a 95% confidence band.

    The first episodes of a learner are often far worse than the rest. So that they do not hide the
    gaps between the agents, lengths get a logarithmic scale, and the limits of a plot of returns
    fit the second half of the curves. Call `set_ylim` on the result for other limits.

    Args:
        experiment: the result of `run_experiment`, a single run, or a dict that gives a run or a
            list of runs for each name. A single run has no band.
        metric: "length" for the primitive steps of an episode, "total_reward" for its return, or
            "discounted_reward".
        by: what the x axis counts: "episode", or "step" for primitive steps.
        smooth: the width of a centred moving average, in points of the curve. 1 turns it off. By
            default it is a twentieth of the points. A curve by step has 100 points.
        ax: where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: if a run finished no episode.

    Examples:
        >>> from gym_options import plot_curves, smdp_q_learning
        >>> run = smdp_q_learning("gym_options/FourRoomsOptions-v0", episodes=100, seed=0)
        >>> plot_curves(run, "total_reward", smooth=9).get_xlabel()
        'episode (moving average of 9)'
    """
    experiment = _as_experiment(experiment)
    if smooth is None:
        smooth = _usual_window(experiment, by)
    curves = experiment.curves(metric, by, smooth=smooth)

    ax = axes_or_new(ax, 7, 4.2)
    lines = []
    for curve, style in zip(curves.values(), line_styles(), strict=False):
        x, mean, low, high = _thinned(curve)
        marker = "o" if len(x) == 1 else ""
        lines += ax.plot(x, mean, linewidth=1.6, marker=marker, **style)  # type: ignore[arg-type]
        # An episode has at least one step, though Student's t does not know it.
        low = low.clip(min=1) if metric == "length" else low
        ax.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)

    averaged = f" (moving average of {smooth:,})" if smooth > 1 else ""
    ax.set_xlabel(f"episode{averaged}" if by == "episode" else "primitive steps")
    ax.set_ylabel(_LABELS[metric])
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    if metric == "length":
        _scale_lengths(ax, curves.values())
    else:
        _scale_returns(ax, curves.values())
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color=LINE, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.legend(lines, [literal(name) for name in curves], frameon=False)
    return ax


def _as_experiment(results: Results) -> Experiment:
    if isinstance(results, Experiment):
        return results
    if isinstance(results, AnyRun):
        results = {results.learner if isinstance(results, Run) else "run": results}
    if not isinstance(results, Mapping) or not results:
        raise ValueError(
            "plot_curves takes the result of run_experiment, a run, or a dict of runs by name, "
            f"not {type(results).__name__}"
        )
    runs = {}
    for name, given in results.items():
        seeds = list(given) if isinstance(given, Sequence) else [given]
        if not seeds or not all(isinstance(run, AnyRun) for run in seeds):
            raise ValueError(f"{name!r} must have a run or a list of runs, as the learners return")
        runs[name] = dict(enumerate(seeds))
    return Experiment(runs)


def _usual_window(experiment: Experiment, by: str) -> int:
    fewest = min((len(curve.x) for curve in experiment.curves(by=by).values()), default=0)
    return max(1, int(fewest * _WINDOW_SHARE))


def _thinned(curve: Curve) -> Curve:
    """Every point of the steep start, and evenly spaced points after it."""
    count = len(curve.x)
    evenly = np.linspace(0, count - 1, _MAX_POINTS).astype(int)
    kept = np.union1d(np.arange(min(count, _MAX_POINTS)), evenly)
    return Curve(*(column[kept] for column in curve))


def _scale_lengths(ax: Axes, curves: Iterable[Curve]) -> None:
    means = np.concatenate([curve.mean for curve in curves])
    ratio = means.max() / max(means.min(), 1)
    if ratio < _LEAST_LOG_RATIO:
        ax.set_ylim(bottom=0)
        return
    ax.set_yscale("log")
    # The limits follow the means, since a band of few seeds can reach down to 1.
    ax.set_ylim(means.min() / 1.3, means.max() * 1.3)
    multiples = (1, 2, 5) if ratio < _MOST_FINELY_TICKED_RATIO else (1,)
    ax.yaxis.set_major_locator(LogLocator(subs=multiples))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: number_text(value)))
    ax.yaxis.set_minor_formatter(NullFormatter())


def _scale_returns(ax: Axes, curves: Collection[Curve]) -> None:
    """Show where the curves settle, and as far again on each side as those returns are large."""
    late = np.concatenate([curve.mean[len(curve.mean) // 2 :] for curve in curves])
    bottom, top = ax.get_ylim()
    margin = max(np.ptp(late), abs(late).max(), _LEAST_SHOWN_SHARE * (top - bottom))
    bottom = max(bottom, late.min() - margin)
    highest = min(max(curve.mean.max() for curve in curves), late.max() + margin)
    ax.set_ylim(bottom, min(top, highest + _HEADROOM * (highest - bottom)))
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
