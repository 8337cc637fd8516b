"""Which option ran when in an episode."""

from __future__ import annotations

from collections import defaultdict
from itertools import cycle

import gymnasium as gym
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gym_options.interfaces.stack import action_names_of
from gym_options.planning.policies import PolicyLike
from gym_options.plots.playing import Decision, decisions
from gym_options.plots.style import (
    LINE,
    MUTED,
    axes_or_new,
    closing_figures_on_error,
    hex_of,
    literal,
    number_text,
    wrapped,
)
from gym_options.rendering.scenes import OPTION_COLOURS
from gym_options.tasks import as_env, option_wrapper_of
from gym_options.validation import as_count

# The row of all the primitives of an env that has options.
_PRIMITIVES = -1
# With more rows their names would overlap, so the options that ran least share a row.
_MAX_ROWS = 30
_OTHERS = -2
_ROW_INCHES = 0.34
_MARGIN_INCHES = 1.1
# In a longer episode, a white edge would be wider than the bar of one step.
_MAX_EDGED_STEPS = 250

#: The first primitive step of a decision, and how many it lasted.
Span = tuple[int, int]


@closing_figures_on_error()
def plot_timeline(
    env: gym.Env | str,
    policy: PolicyLike,
    *,
    seed: int | None = None,
    max_steps: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """Play one episode, and draw which option ran when.

    Each option that ran has a row, with a bar for each time that it was chosen. The primitives
    share one grey row. In an env without options, each action has a row. The env is reset and
    stepped, and needs no model and no pictures.

    Args:
        env: an env or its id, with options or with Discrete actions.
        policy: any policy that `watch` takes.
        seed: for the reset, and for a policy that gives probabilities.
        max_steps: no option starts after so many primitive steps.
        ax: where to draw. By default a new figure is made.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: if the env has neither options nor Discrete actions.

    Example:
        >>> from gym_options import GridWorld, OptionWrapper, macro, plot_timeline
        >>> env = OptionWrapper(GridWorld(["S...G"]), [macro([1, 1], name="dash")])
        >>> plot_timeline(env, lambda observation: 4).get_title()
        '2 decisions, 4 primitive steps, return 1'
    """
    env = as_env(env)
    max_steps = as_count("max_steps", max_steps)
    rows = _Rows(env)
    steps = 0
    total_reward = 0.0
    for decision in decisions(policy, env, seed):
        length, reward = rows.length_and_reward(decision)
        rows.spans[rows.row_of(decision)].append((steps, length))
        steps += length
        total_reward += reward
        if decision.ends_episode or steps >= max_steps:
            break

    spans = _within_limit(rows.spans)
    ax = axes_or_new(ax, 8, _MARGIN_INCHES + _ROW_INCHES * len(spans))
    colours = cycle(map(hex_of, OPTION_COLOURS))
    edge = {"edgecolor": "white", "linewidth": 1 if steps <= _MAX_EDGED_STEPS else 0}
    for position, (row, bars) in enumerate(spans.items()):
        colour = MUTED if row < 0 else next(colours)
        ax.broken_barh(bars, (position - 0.35, 0.7), facecolor=colour, **edge)  # type: ignore[arg-type]
    ax.set_yticks(range(len(spans)), [literal(wrapped(rows.names[row], 40)) for row in spans])
    ax.set(xlim=(0, steps), ylim=(len(spans) - 0.5, -0.5), xlabel="primitive step")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.grid(axis="y", color=LINE)
    ax.set_axisbelow(True)

    counts = _counted(sum(map(len, spans.values())), "decision"), _counted(steps, "primitive step")
    unfinished = "" if decision.ends_episode else " (stopped by max_steps)"
    title = f"{', '.join(counts)}, return {number_text(total_reward)}{unfinished}"
    ax.set_title(title, size="medium")
    return ax


class _Rows:
    """The rows of a timeline, by the env's action, in the order in which they first ran."""

    def __init__(self, env: gym.Env) -> None:
        self.spans: dict[int, list[Span]] = defaultdict(list)
        self.names = {_PRIMITIVES: "primitives", _OTHERS: "others"}
        self._wrapper = option_wrapper_of(env)
        self._space = env.action_space
        if self._wrapper is not None and self._wrapper.family is not None:
            self.names[0] = self._wrapper.family.name
        elif self._wrapper is not None:
            self.names |= dict(enumerate(self._wrapper.action_names))
        elif isinstance(self._space, gym.spaces.Discrete):
            self.names |= dict(enumerate(action_names_of(env)))
        else:
            raise ValueError(f"a timeline needs options or Discrete actions, not {self._space}")

    def row_of(self, decision: Decision) -> int:
        if self._wrapper is None:
            assert isinstance(self._space, gym.spaces.Discrete)
            return int(decision.action - self._space.start)
        if self._wrapper.family is not None:
            return 0
        # The wrapper replaces an option that cannot start.
        action = decision.info["executed_action"]
        return _PRIMITIVES if action < len(self._wrapper.actions.primitives) else action

    def length_and_reward(self, decision: Decision) -> tuple[int, float]:
        if self._wrapper is None:
            return 1, decision.reward
        return decision.info["steps"], decision.info["undiscounted_reward"]


def _within_limit(spans: dict[int, list[Span]]) -> dict[int, list[Span]]:
    """At most `_MAX_ROWS` rows, with the shared ones last."""
    longest_first = sorted(spans, key=lambda row: -sum(length for _, length in spans[row]))
    merged = longest_first[_MAX_ROWS - 1 :] if len(spans) > _MAX_ROWS else []
    rows: dict[int, list[Span]] = defaultdict(list)
    for row, bars in spans.items():
        rows[_OTHERS if row in merged else row] += bars
    return dict(sorted(rows.items(), key=lambda item: item[0] < 0))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
