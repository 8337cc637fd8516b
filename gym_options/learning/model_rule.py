"""The update rules for option models (Sutton, Precup and Singh, 1999, section 5)."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gym_options.compiling import Index, inline
from gym_options.learning.acting import Actor, Step, random_choice, stop_chance
from gym_options.learning.rule import check_same, copy_from, follows_a_cut
from gym_options.learning.runs import Run, extended
from gym_options.mdp import FiniteMDP
from gym_options.mdp.graphs import matrix_of
from gym_options.mdp.ragged import offsets_of, owners_of, spans
from gym_options.options.chain import chain_of
from gym_options.options.compiled_steps import moves_of, node_at, nodes_of
from gym_options.options.tables import OptionTables
from gym_options.planning.option_model import OptionModel

MAX_MODEL_CELLS = 200_000_000
#: The columns of a move's row.
REWARD, DURATION, FIRST_EXIT = range(3)


class Layout(NamedTuple):
    """Each move has a row of cells: its reward, its duration and a transition to each exit.

    The nodes of an option form a group that shares one list of exits, filled as they are seen.
    Each node of a primitive is a group of its own.
    """

    group: np.ndarray
    first_exit: np.ndarray
    n_exits: np.ndarray
    exits: np.ndarray
    first_cell: np.ndarray

    @classmethod
    def fresh(cls, tables: OptionTables, n_primitives: int, mdp: FiniteMDP | None) -> Layout:
        n_states = len(tables.first_node) - 1
        own_group = tables.n_actions + np.arange(len(tables.state))
        owner = np.where(tables.action < n_primitives, own_group, tables.action)
        owners, group = np.unique(owner, return_inverse=True)
        widths = np.full(len(owners), n_states)
        if mdp is not None:
            # The model only sizes the lists. What is in them is learned.
            stops = chain_of(tables, mdp).stops.tocoo()
            pairs = np.unique(group[stops.row] * n_states + stops.col)
            widths = np.bincount(pairs // n_states, minlength=len(owners))
        group_of_move = group[owners_of(tables.first_move.astype(int))]
        first_cell = offsets_of(FIRST_EXIT + widths[group_of_move])
        if first_cell[-1] > MAX_MODEL_CELLS:
            raise ValueError(
                f"the models would need more than the limit of {MAX_MODEL_CELLS:,} numbers"
            )
        n_exits = np.zeros(len(owners), np.int64)
        return cls(group, offsets_of(widths), n_exits, np.zeros(widths.sum(), np.int32), first_cell)

    def empty_cells(self) -> np.ndarray:
        return np.zeros(self.first_cell[-1])

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        check_same(arrays, group=self.group, first_exit=self.first_exit, first_cell=self.first_cell)
        copy_from(arrays, n_exits=self.n_exits, exits=self.exits)
        # Compiled code checks no bounds, and these may come from a file.
        np.clip(self.n_exits, 0, np.diff(self.first_exit), out=self.n_exits)


class _Stretch(NamedTuple):
    """One step or a whole run from a node's move, and how the option may go on after it."""

    node: int
    move: int
    reward: float
    duration: int
    discount: float
    next_node: int
    stop_chance: float


class IntraOptionModel(NamedTuple):
    """Every option that could have taken the step learns from it."""

    layout: Layout
    cells: np.ndarray

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        return random_choice(tables, actor.state, streams)

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        _update_all_options(self.layout, self.cells, tables, actor, step)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.layout.restore(arrays)
        copy_from(arrays, cells=self.cells)

    def result(self, run: Run) -> ModelRun:
        return extended(run, ModelRun, cells=self.cells, **self.layout._asdict())


class SmdpModel(NamedTuple):
    """Each whole run teaches the model of its option in the state where it began."""

    layout: Layout
    cells: np.ndarray
    #: Models that are learned step by step, for the rest of a run that a time limit cuts.
    ongoing_cells: np.ndarray
    episodes_left: np.ndarray

    def choose(self, tables: OptionTables, actor: Actor, streams: np.ndarray) -> Index:
        return random_choice(tables, actor.state, streams)

    @classmethod
    def fresh(cls, layout: Layout, has_options: bool) -> SmdpModel:
        ongoing_cells = layout.empty_cells() if has_options else np.zeros(0)
        return cls(layout, layout.empty_cells(), ongoing_cells, np.zeros(1, np.int64))

    def learn(self, tables: OptionTables, actor: Actor, step: Step, streams: np.ndarray) -> None:
        if follows_a_cut(self.episodes_left, step, step.truncated and not step.stopped):
            _update_all_options(self.layout, self.ongoing_cells, tables, actor, step)
        if step.stopped or step.truncated:
            run = _Stretch(
                node=actor.first_node,
                move=actor.first_move,
                reward=actor.option_reward,
                duration=actor.option_steps,
                discount=actor.option_discount,
                next_node=step.next_node,
                stop_chance=1.0 if step.stopped else 0.0,
            )
            _update(self.layout, self.cells, self.ongoing_cells, tables, actor, step, run)

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.layout.restore(arrays)
        copy_from(arrays, cells=self.cells)
        if "ongoing_cells" in arrays:
            copy_from(arrays, ongoing_cells=self.ongoing_cells, episodes_left=self.episodes_left)
        elif len(self.ongoing_cells):  # Release 0.1.0 kept none.
            self.ongoing_cells[:] = self.cells

    def result(self, run: Run) -> ModelRun:
        return extended(
            run,
            ModelRun,
            cells=self.cells,
            ongoing_cells=self.ongoing_cells,
            episodes_left=self.episodes_left,
            **self.layout._asdict(),
        )


@inline
def _update_all_options(
    layout: Layout, cells: np.ndarray, tables: OptionTables, actor: Actor, step: Step
) -> None:
    first_node, last_node = nodes_of(tables, actor.state)
    for node in range(np.int64(first_node), np.int64(last_node)):
        first_move, last_move = moves_of(tables, node)
        for move in range(np.int64(first_move), np.int64(last_move)):
            if tables.primitive[move] == tables.primitive[actor.move]:
                following = node_at(tables, step.next_state, tables.next_key[move])
                stop = stop_chance(tables, following)
                one_step = _Stretch(
                    node, move, step.reward, step.duration, step.discount, following, stop
                )
                _update(layout, cells, cells, tables, actor, step, one_step)


@inline
def _update(
    layout: Layout,
    cells: np.ndarray,
    later_cells: np.ndarray,
    tables: OptionTables,
    actor: Actor,
    step: Step,
    seen: _Stretch,
) -> None:
    """Move a row toward what was `seen`, and then a stop or the next node's `later_cells`."""
    stops = 0.0 if step.terminated else seen.stop_chance
    goes_on = 0.0 if step.terminated else 1 - seen.stop_chance
    group = layout.group[seen.node]
    exit_column = _column_of(layout, group, step.next_state) if stops > 0 else -1
    first, last = moves_of(tables, seen.next_node if goes_on > 0 else seen.node)
    for column in range(FIRST_EXIT + layout.n_exits[group]):
        later = 0.0
        if goes_on > 0:
            for move in range(first, last):
                later += tables.probability[move] * later_cells[layout.first_cell[move] + column]
        if column == REWARD:
            target = seen.reward + seen.discount * goes_on * later
        elif column == DURATION:
            target = seen.duration + goes_on * later
        else:
            now = stops if column == exit_column else 0.0
            target = seen.discount * (now + goes_on * later)
        cell = layout.first_cell[seen.move] + column
        cells[cell] += actor.alpha * (target - cells[cell])


@inline
def _column_of(layout: Layout, group: int, state: int) -> int:
    """The column of an exit, which is added to the group's list if it is new."""
    first, count = layout.first_exit[group], layout.n_exits[group]
    for position in range(count):
        if layout.exits[first + position] == state:
            return FIRST_EXIT + position
    if first + count == layout.first_exit[group + 1]:
        return -1
    layout.exits[first + count] = state
    layout.n_exits[group] = count + 1
    return FIRST_EXIT + count


class ModelRun(Run):
    """A run that has learned a model of each action.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro, smdp_model_learning
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S...G"], gamma=0.5)
        >>> run = smdp_model_learning(OptionWrapper(world, [macro([1, 1])]), steps=5000, seed=0)
        >>> run.models[4].transition.toarray()[0].round(3)
        array([0.  , 0.  , 0.25, 0.  , 0.  ])
    """

    @cached_property
    def models(self) -> tuple[OptionModel, ...]:
        """The learned model of each action, in the form of `option_models`."""
        arrays = self.arrays
        layout = Layout(*(arrays[name] for name in Layout._fields))
        cells, chance = arrays["cells"], arrays["probability"]
        node_of_move = owners_of(arrays["first_move"].astype(int))
        first_cell = layout.first_cell[:-1]
        reward = np.bincount(node_of_move, chance * cells[first_cell + REWARD])
        duration = np.bincount(node_of_move, chance * cells[first_cell + DURATION])

        group = layout.group[node_of_move]
        move, column = spans(np.zeros_like(first_cell), layout.n_exits[group])
        transition = matrix_of(
            chance[move] * cells[first_cell[move] + FIRST_EXIT + column],
            node_of_move[move],
            layout.exits[layout.first_exit[group[move]] + column],
            (len(reward), self.observations.n_states),
        )
        return models_by_action(self, reward, duration, transition)


def models_by_action(
    run: Run, reward: np.ndarray, duration: np.ndarray, transition: sparse.csr_array
) -> tuple[OptionModel, ...]:
    """Each action's model, from arrays with a row for each node."""
    arrays = run.arrays
    can_start = arrays["startable"] & ~arrays["terminal"][arrays["state"]]
    models = []
    for action in range(run.n_actions):
        nodes = np.flatnonzero(can_start & (arrays["action"] == action))
        states = arrays["state"][nodes]
        models.append(OptionModel(states, reward[nodes], duration[nodes], transition[nodes]))
    return tuple(models)
