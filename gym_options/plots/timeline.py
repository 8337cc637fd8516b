"""Which option ran when in an episode."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import gymnasium as gym
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gym_options.displays import counted
from gym_options.interfaces.stack import action_names_of
from gym_options.planning.policies import PolicyLike
from gym_options.plots.playing import Decision, decisions
from gym_options.plots.style import (
    LINE,
    MUTED,
    ORANGE,
    WALL,
    axes_or_new,
    closing_figures_on_error,
    literal,
    number_text,
    wrapped,
)
from gym_options.tasks import as_env, option_wrapper_of
from gym_options.validation import as_count

# If more kinds of primitive ran beside options, they share a row.
_MAX_PRIMITIVE_ROWS = 3
# With more rows their names would overlap, so the actions that ran least share a row.
_MAX_ROWS = 30
_ROW_INCHES = 0.34
_MARGIN_INCHES = 1.1
# In a longer episode, a white edge would be wider than the bar of one step.
_MAX_EDGED_STEPS = 250

#: The first primitive step of a decision, and how many it lasted.
Span = tuple[int, int]


class _Row(NamedTuple):
    name: str
    colour: str
    spans: list[Span]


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

    Each action that ran has a row, with a bar for each time that it was chosen. Options are orange
    and primitives are grey. Beside options, more than three kinds of primitive share one row. The
    env is reset and stepped, and needs no model and no pictures.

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

    Examples:
        >>> from gym_options import GridWorld, OptionWrapper, macro, plot_timeline
        >>> env = OptionWrapper(GridWorld(["S...G"]), [macro([1, 1], name="dash")])
        >>> plot_timeline(env, lambda observation: 4).get_title()
        '2 decisions, 4 primitive steps, return 1'
    """
    env = as_env(env)
    max_steps = as_count("max_steps", max_steps)
    log = _ActionLog(env)
    steps = 0
    total_reward = 0.0
    for decision in decisions(policy, env, seed):
        action, length, reward = log.read(decision)
        log.spans[action].append((steps, length))
        steps += length
        total_reward += reward
        if decision.ends_episode or steps >= max_steps:
            break

    rows = _within_limit(log.rows())
    ax = axes_or_new(ax, 8, _MARGIN_INCHES + _ROW_INCHES * len(rows))
    edge = {"edgecolor": "white", "linewidth": 1 if steps <= _MAX_EDGED_STEPS else 0}
    for position, row in enumerate(rows):
        ax.broken_barh(row.spans, (position - 0.35, 0.7), facecolor=row.colour, **edge)  # type: ignore[arg-type]
    ax.set_yticks(range(len(rows)), [literal(wrapped(row.name, 40)) for row in rows])
    ax.set(xlim=(0, steps), ylim=(len(rows) - 0.5, -0.5), xlabel="primitive step")
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.grid(axis="y", color=LINE)
    ax.set_axisbelow(True)

    n_decisions = sum(len(row.spans) for row in rows)
    counts = counted(n_decisions, "decision"), counted(steps, "primitive step")
    unfinished = "" if decision.ends_episode else " (stopped by max_steps)"
    title = f"{', '.join(counts)}, return {number_text(total_reward)}{unfinished}"
    ax.set_title(title, size="medium")
    return ax


class _ActionLog:
    """When each action ran. The actions are in the order in which they first ran."""

    def __init__(self, env: gym.Env) -> None:
        self.spans: dict[int, list[Span]] = defaultdict(list)
        self._wrapper = wrapper = option_wrapper_of(env)
        if wrapper is not None:
            self._names = (
                [wrapper.family.name] if wrapper.family is not None else list(wrapper.action_names)
            )
            self._n_primitives = len(wrapper.actions.primitives)
        elif isinstance(env.action_space, gym.spaces.Discrete):
            self._names = action_names_of(env)
            self._n_primitives = len(self._names)
            self._first_action = int(env.action_space.start)
        else:
            raise ValueError(
                f"a timeline needs options or Discrete actions, not {env.action_space}"
            )

    def read(self, decision: Decision) -> tuple[int, int, float]:
        """The position of the action that ran, its primitive steps and their summed rewards."""
        if self._wrapper is None:
            return int(decision.action) - self._first_action, 1, decision.reward
        info = decision.info
        # The wrapper replaces an option that cannot start.
        action = 0 if self._wrapper.family is not None else info["executed_action"]
        return action, info["steps"], info["undiscounted_reward"]

    def rows(self) -> list[_Row]:
        options = []
        primitives = []
        for action, spans in self.spans.items():
            if action < self._n_primitives:
                primitives.append(_Row(self._names[action], MUTED, spans))
            else:
                options.append(_Row(self._names[action], ORANGE, spans))
        if options and len(primitives) > _MAX_PRIMITIVE_ROWS:
            primitives = [_merged("primitives", MUTED, primitives)]
        return options + primitives


def _within_limit(rows: list[_Row]) -> list[_Row]:
    if len(rows) <= _MAX_ROWS:
        return rows
    longest_first = sorted(rows, key=lambda row: -sum(length for _, length in row.spans))
    others = longest_first[_MAX_ROWS - 1 :]
    return [*(row for row in rows if row not in others), _merged("others", WALL, others)]


def _merged(name: str, colour: str, rows: list[_Row]) -> _Row:
    return _Row(name, colour, sorted(span for row in rows for span in row.spans))
