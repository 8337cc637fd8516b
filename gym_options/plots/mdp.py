"""The state diagram of a small model."""

from __future__ import annotations

import math

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from gym_options.planning.policies import PolicyLike
from gym_options.plots.diagram import Box, Diagram, spread_out
from gym_options.plots.sketch import Sketch, half_size
from gym_options.plots.solutions import Choices, Solution, choices_of, values_of
from gym_options.plots.style import (
    BLUE,
    GREEN,
    INK,
    LINE,
    MUTED,
    ORANGE,
    PAPER,
    PINK,
    RED,
    VALUE_SHADES,
    WALL,
    closing_figures_on_error,
    number_text,
    wrapped,
)
from gym_options.plots.transitions import Fork, forks_of
from gym_options.tasks import Task, read_task

MAX_STATES = 110
MAX_ARROWS = 2000
# With more arrows than this, their labels would hide the diagram.
_MAX_LABELLED = 64
# If more states than this can start an episode, marks on them tell the reader nothing.
_MAX_MARKED_STARTS = 3
# If more actions than this share one box of a state, the box does not list them.
_MAX_LISTED_ACTIONS = 2
# The rest are in points: sizes of type, and the room that an arrow needs between two states.
_STATE_TYPE = 10.5
_LABEL_TYPE = 9.0
_PLAIN_ROOM = 32.0
_LABELLED_ROOM = 60.0
_FORKED_ROOM = 50.0
_LEAST_RADIUS = 17.0
_PADDING = np.array([4.0, 2.0])
_THIN = 1.2
_CHOSEN_FILL = "#fbe3ae"
_ACTION_COLOURS = (BLUE, RED, GREEN, PINK, INK)

#: The colour and the width of a line.
Stroke = tuple[str, float]


@closing_figures_on_error()
def plot_mdp(
    env: gym.Env | str, policy: PolicyLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the state diagram of a small model, with its labels.

    Each state is an ellipse, and a terminal state has a double rim. Each action is a box. An action
    with one outcome lies on its arrow. From any other action an arrow leads to each outcome, with
    its probability. Rewards have a sign, and a reward of 0 is left out. Actions of one state that
    have the same outcomes share a box.

    With more than 64 arrows there is no room for boxes. Lines then show only which other states
    can follow each, and a policy's arrows lead to the likeliest next state.

    Args:
        env: a finite env or its id, with at most 110 states and 2,000 outcomes.
        policy: any policy that `evaluate` takes. Its actions are drawn in orange. A plan or a run
            also shows its values, and all its tied actions. An option shows as its first move, with
            its name beside the state.
        ax: where to draw. By default a new figure is made, of a size that suits the diagram.

    Returns:
        The axes that were drawn on.

    Raises:
        ValueError: if the env has no finite model, the model is too large, or the policy does not
            fit it.

    Examples:
        >>> from gym_options import FiniteMDP, FiniteMDPEnv, plot_mdp
        >>> rules = {"awake": {"study": [(0.8, "done", 5), (0.2, "awake", 0)]}}
        >>> mdp = FiniteMDP.from_rules("awake", rules, terminal={"done"})
        >>> ax = plot_mdp(FiniteMDPEnv(mdp, gamma=0.9))
        >>> sorted(text.get_text() for text in ax.texts)
        ['0.2', '0.8, +5', 'awake', 'done', 'start', 'study']
    """
    # The diagram does not depend on γ.
    task = read_task(env, None, default=1.0)
    if task.mdp.n_states > MAX_STATES or len(task.mdp.outcomes.reward) > MAX_ARROWS:
        raise ValueError(
            f"plot_mdp draws at most {MAX_STATES} states and {MAX_ARROWS:,} outcomes, but this "
            f"model has {task.mdp.n_states:,} and {len(task.mdp.outcomes.reward):,}. "
            "plot_values draws a gridworld of any size"
        )
    choices = None if policy is None else choices_of(task, policy)
    values = values_of(task, policy) if isinstance(policy, Solution) else None
    return _StateDiagram(task, choices, values).draw(ax)


class _StateDiagram:
    def __init__(self, task: Task, choices: Choices | None, values: np.ndarray | None) -> None:
        self._task = task
        self._choices = choices
        self._values = values
        self._forks = forks_of(task, choices)
        rewards = [branch.reward for fork in self._forks for branch in fork.branches]
        self._is_labelled = len(rewards) <= _MAX_LABELLED
        self._has_one_reward = len(set(rewards)) == 1
        #: The caption gives it, and the arrows leave it out.
        self._usual_reward = rewards[0] if self._has_one_reward else 0.0

        self._names = _state_names(task, values)
        if any(x.target == task.mdp.n_states for fork in self._forks for x in fork.branches):
            self._names.append("end")
        links = np.zeros((len(self._names),) * 2, bool)
        for fork in self._forks:
            links[fork.state, [branch.target for branch in fork.branches]] = True
        # An ellipse that holds a text is about √2 times as large.
        halves = np.array([1.3 * half_size(name, _STATE_TYPE) + 3 for name in self._names])
        self._diagram = Diagram(spread_out(links), halves.clip(min=_LEAST_RADIUS), self._room())
        self._sketch = Sketch()

    def draw(self, ax: Axes | None) -> Axes:
        self._draw_states()
        if self._is_labelled:
            self._draw_forks()
        else:
            self._draw_links()
        self._draw_notes()
        ax = self._sketch.draw(self._diagram.bounds, ax)
        ax.set_xlabel(self._caption(), size="small", color=WALL, wrap=True)
        return ax

    def _room(self) -> float:
        if not self._is_labelled:
            return _PLAIN_ROOM
        widths = [2 * half_size(self._fork_text(fork), _LABEL_TYPE)[0] for fork in self._forks]
        n_branches = sum(len(fork.branches) for fork in self._forks if len(fork.branches) > 1)
        # Each state that has more branches around it needs more room for their labels.
        crowding = math.sqrt(n_branches / len(self._names))
        return max(widths, default=0) + _LABELLED_ROOM + _FORKED_ROOM * crowding

    def _draw_states(self) -> None:
        fills = [PAPER] * len(self._names)
        is_terminal = np.append(self._task.mdp.terminal, True)
        if self._values is not None:
            is_shaded = np.isfinite(self._values) & ~self._task.mdp.terminal
            shades = Normalize()(np.ma.array(self._values, mask=~is_shaded))
            for state in np.flatnonzero(is_shaded).tolist():
                fills[state] = VALUE_SHADES(0.8 * shades[state])
        for state, box in enumerate(self._diagram.nodes):
            fill = LINE if is_terminal[state] else fills[state]
            self._sketch.ellipse(box, facecolor=fill, edgecolor=INK, linewidth=1.2)
            if is_terminal[state]:
                inner = Box(box.centre, box.half - 2.5)
                self._sketch.ellipse(inner, fill=False, edgecolor=INK, linewidth=0.8)
            self._sketch.text(box.centre, self._names[state], _STATE_TYPE, color=INK)

    def _draw_forks(self) -> None:
        """Straight arrows have the least freedom, so they take their room first, and loops last."""
        nodes = self._diagram.nodes
        sure = [fork for fork in self._forks if len(fork.branches) == 1]
        loops = [fork for fork in sure if fork.branches[0].target == fork.state]
        for fork in sure:
            if fork not in loops:
                self._draw_sure(fork)
        hubs = []
        for fork in self._forks:
            if len(fork.branches) > 1:
                targets = [nodes[branch.target] for branch in fork.branches]
                hub = self._diagram.satellite(nodes[fork.state], self._fork_half(fork), targets)
                stem = self._diagram.stem(nodes[fork.state], hub)
                self._sketch.line(stem, *self._fork_stroke(fork))
                self._draw_action(hub, fork)
                hubs.append((hub, fork))
        for hub, fork in hubs:
            self._draw_branches(hub, fork)
        for fork in loops:
            self._draw_sure(fork)

    def _draw_sure(self, fork: Fork) -> None:
        nodes = self._diagram.nodes
        curve = self._diagram.arrow(nodes[fork.state], nodes[fork.branches[0].target])
        self._draw_action(self._diagram.label(curve, self._fork_half(fork)), fork)
        self._draw_arrow(curve, self._fork_stroke(fork))

    def _draw_branches(self, hub: Box, fork: Fork) -> None:
        ink = self._fork_stroke(fork)[0] if self._choices is None else INK
        for branch in fork.branches:
            text = number_text(branch.probability)
            if _shared_reward(fork) is None and branch.reward != self._usual_reward:
                text += f", {number_text(branch.reward, '+')}"
            curve = self._diagram.arrow(hub, self._diagram.nodes[branch.target])
            box = self._diagram.label(curve, half_size(text, _LABEL_TYPE) + np.array([1.5, 0]))
            self._sketch.rounded(box, facecolor="white", linewidth=0)
            self._sketch.text(box.centre, text, _LABEL_TYPE, color=ink)
            self._draw_arrow(curve, self._fork_stroke(fork))

    def _draw_links(self) -> None:
        """One line for each pair of states, without labels."""
        weights: dict[tuple[int, int], float] = {}
        for fork in self._forks:
            likeliest = max(branch.probability for branch in fork.branches)
            for branch in fork.branches:
                link = fork.state, branch.target
                weight = fork.weight if math.isclose(branch.probability, likeliest) else 0
                weights[link] = max(weights.get(link, 0), weight)
        nodes = self._diagram.nodes
        curves: dict[tuple[int, int], np.ndarray] = {}
        for (source, target), weight in sorted(weights.items(), key=lambda item: item[1]):
            if source == target and not weight:
                continue
            if (target, source) in curves:
                curves[source, target] = curves[target, source][::-1]
            else:
                curves[source, target] = self._diagram.arrow(nodes[source], nodes[target])
            if weight or (target, source) not in weights:
                self._draw_arrow(curves[source, target], self._stroke(weight))
            elif source < target and not weights[target, source]:
                self._sketch.line(curves[source, target], *self._stroke(weight))

    def _draw_notes(self) -> None:
        """The starts, and the names of the options that the policy chooses."""
        mdp = self._task.mdp
        starts = np.flatnonzero(mdp.initial).tolist()
        for state in starts if len(starts) <= _MAX_MARKED_STARTS else ():
            chance = f" {number_text(mdp.initial[state])}" if len(starts) > 1 else ""
            self._draw_note(state, f"start{chance}", INK)
        if self._choices is not None and self._is_labelled:
            options = self._choices.where(
                self._choices.action >= len(self._task.actions.primitives)
            )
            for state in np.unique(options.state):
                names = [self._task.action_names[x] for x in options.action[options.state == state]]
                self._draw_note(state, wrapped(", ".join(map(str, names)), 20), RED)

    def _draw_note(self, state: int, text: str, colour: str) -> None:
        node = self._diagram.nodes[state]
        box = self._diagram.satellite(node, half_size(text, _LABEL_TYPE) + _PADDING)
        self._sketch.text(box.centre, text, _LABEL_TYPE, color=colour, style="italic")
        self._sketch.arrow(self._diagram.stem(box, node), colour, _THIN)

    def _draw_action(self, box: Box, fork: Fork) -> None:
        fill = _CHOSEN_FILL if fork.weight else "white"
        colour, _ = self._fork_stroke(fork)
        self._sketch.rounded(box, facecolor=fill, edgecolor=colour, linewidth=0.9)
        self._sketch.text(box.centre, self._fork_text(fork), _LABEL_TYPE, color=INK)

    def _draw_arrow(self, curve: np.ndarray, stroke: Stroke) -> None:
        self._diagram.add_line(curve)
        self._sketch.arrow(curve, *stroke)

    def _fork_stroke(self, fork: Fork) -> Stroke:
        """Without a policy, colours tell a few actions apart where their arrows cross."""
        is_coloured = self._choices is None and self._task.mdp.n_actions <= len(_ACTION_COLOURS)
        if is_coloured and len(fork.actions) == 1:
            return _ACTION_COLOURS[fork.actions[0]], _THIN
        return self._stroke(fork.weight)

    def _stroke(self, weight: float) -> Stroke:
        if weight:
            return ORANGE, _THIN * (1 + weight)
        return (WALL if self._choices is None else MUTED), _THIN

    def _fork_text(self, fork: Fork) -> str:
        text = self._fork_name(fork)
        if 0 < fork.weight < 1:
            text += f" ({fork.weight:.0%})"
        reward = _shared_reward(fork)
        if reward is not None and reward != self._usual_reward:
            text += f", {number_text(reward, '+')}"
        return text

    def _fork_name(self, fork: Fork) -> str:
        counts = [len(other.actions) for other in self._forks if other.state == fork.state]
        if [count for count in counts if count > _MAX_LISTED_ACTIONS] == [len(fork.actions)]:
            return "other actions" if len(counts) > 1 else "any action"
        names = ", ".join(str(self._task.mdp.action_names[action]) for action in fork.actions)
        # A bare number would look like a probability.
        return wrapped(f"action {names}" if names.replace(", ", "").isdigit() else names, 16)

    def _fork_half(self, fork: Fork) -> np.ndarray:
        return half_size(self._fork_text(fork), _LABEL_TYPE) + _PADDING

    def _caption(self) -> str:
        sentences = []
        if self._choices is not None:
            sentences.append("The policy is orange.")
        if not self._is_labelled:
            sentences.append("A line with no arrowhead goes both ways.")
        elif any(len(fork.branches) > 1 for fork in self._forks):
            sentences.append("Numbers on arrows are probabilities.")
        if self._has_one_reward:
            sign = "+" if self._usual_reward else ""
            sentences.append(f"Every step pays {number_text(self._usual_reward, sign)}.")
        elif self._is_labelled:
            sentences.append("Rewards have a sign, and are 0 if not shown.")
        return " ".join(sentences)


def _state_names(task: Task, values: np.ndarray | None) -> list[str]:
    mdp = task.mdp
    names = [wrapped(task.label_of(state), 14) for state in range(mdp.n_states)]
    if values is not None:
        for state in np.flatnonzero(~mdp.terminal & ~np.isnan(values)):
            names[state] += f"\nv = {number_text(values[state])}"
    return names


def _shared_reward(fork: Fork) -> float | None:
    """The reward of an action whose outcomes all pay the same."""
    rewards = {branch.reward for branch in fork.branches}
    return rewards.pop() if len(rewards) == 1 else None
