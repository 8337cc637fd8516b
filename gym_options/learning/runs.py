"""What the learners return."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

import gymnasium as gym
import numpy as np

from gym_options.learning.episodes import Episodes, describe_progress
from gym_options.mdp.observations import Observations
from gym_options.options.env_actions import EnvActions
from gym_options.planning.agent import TableAgent
from gym_options.tasks import without_options

Kind = TypeVar("Kind", bound="Run")


@dataclass(eq=False, repr=False)
class Run:
    """What a learner has learned so far. Pass it back as `resume=` to go on, or to `save`.

    Each learner returns a subclass that adds its results: `ValueRun`, `DynaRun`, `ModelRun`,
    `SubgoalRun`, `OptionCriticRun` or `RuleRun`. A table's columns count actions from 0, while
    policies and options speak in the env's own actions.

    Attributes:
        learner: the name of the function that made it.
        action_space: the env's.
        gamma: the discount that it learned with.
        steps: the primitive steps so far, resumed ones included.
        episodes: the finished episodes, as `Episodes`.
        interrupted: whether Ctrl-C ended it early.

    Examples:
        >>> from gym_options import smdp_q_learning
        >>> env = "gym_options/FourRoomsOptions-v0"
        >>> run = smdp_q_learning(env, steps=1000, seed=0)
        >>> smdp_q_learning(env, steps=500, resume=run).steps
        1500
    """

    learner: str
    observations: Observations
    action_space: gym.Space
    #: The lowest action of the env that options act in.
    first_primitive: int
    #: How many choices there are at a decision. For option-critic, they are its options.
    n_actions: int
    gamma: float
    steps: int
    episodes: Episodes
    #: The nodes that were learned about, and the rule's own arrays.
    arrays: dict[str, np.ndarray]
    interrupted: bool = False
    #: The identity of the env that it learned in.
    origin: str | None = None

    def __repr__(self) -> str:
        progress = describe_progress(self.steps, self.episodes)
        return f"{type(self).__name__}({self.learner}, {progress})"

    def _repr_html_(self) -> str:
        return self.episodes.table(repr(self))._repr_html_()


def extended(run: Run, kind: type[Kind], **arrays: np.ndarray) -> Kind:
    """The run as one of this kind, with a rule's arrays added."""
    values = {field.name: getattr(run, field.name) for field in fields(run)}
    values["arrays"] = run.arrays | arrays
    return kind(**values)


def first_action_of(env: gym.Env) -> int:
    """The lowest action of the env that options act in."""
    return EnvActions(without_options(env).action_space).numbers.start


class ValueRun(Run, TableAgent):
    """A run that has learned action values.

    It holds the values `q`, and the greedy `policy`. Its `predict` plays that policy as an SB3
    model's does, so the run can be passed to `evaluate`, `watch` and `record`.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import smdp_q_learning
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> run = smdp_q_learning(env, steps=5000, seed=0)
        >>> run.values.round(3), run.predict(0)
        (array([0.25, 0.5 , 1.  , 0.  ]), (1, None))
    """

    @cached_property
    def q(self) -> np.ndarray:
        """(S, A): −inf where an action is unavailable, and 0 in terminal states."""
        return self._by_state(self.arrays["startable"], -np.inf)

    @cached_property
    def q_running(self) -> np.ndarray:
        """(S, A): as `q`, but also where a Markov option can only go on. NaN elsewhere."""
        remembers_nothing = self.arrays["key"] < self.n_actions
        can_act = self.arrays["startable"] | (self.arrays["stop"] < 1)
        return self._by_state(remembers_nothing & can_act, np.nan)

    @cached_property
    def policy(self) -> np.ndarray:  # type: ignore[override]
        """(S,): the available action with the highest value."""
        state, action, values = (self.arrays[name] for name in ("state", "action", "values"))
        # This goes by the nodes, since `q` can be far larger than they are.
        nodes = np.flatnonzero(self.arrays["startable"] & ~self.arrays["terminal"][state])
        best_first = nodes[np.lexsort((-values[nodes], state[nodes]))]
        states, first = np.unique(state[best_first], return_index=True)
        positions = np.zeros(self.observations.n_states, np.int64)
        positions[states] = action[best_first[first]]
        return EnvActions(self.action_space).numbers.start + positions

    @cached_property
    def values(self) -> np.ndarray:
        """(S,): the highest `q` in each state."""
        return self.q.max(axis=1)

    def _by_state(self, nodes: np.ndarray, fill: float) -> np.ndarray:
        arrays = self.arrays
        table = np.full((self.observations.n_states, self.n_actions), fill)
        table[arrays["state"][nodes], arrays["action"][nodes]] = arrays["values"][nodes]
        table[arrays["terminal"]] = 0
        return table


class WholeRunValues(ValueRun):
    """A `ValueRun` whose learner knows an option's value only where the option can start."""

    @cached_property
    def q_running(self) -> np.ndarray:
        """As `q`, with NaN where an action cannot start."""
        return self._by_state(self.arrays["startable"], np.nan)
