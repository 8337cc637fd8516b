"""What a row of the table is, and the tuning that all its agents share."""

from collections.abc import Callable
from typing import NamedTuple

LEARNED, FLAT, HINTS, REPEATS = COLUMNS = (
    "Learned options",
    "Flat PPO",
    "Flat PPO with the hints as bonuses",
    "PPO with `repeat_options`",
)
N_ENVS = 32
PPO_SETTINGS = {
    "n_steps": 64,
    "batch_size": 256,
    "n_epochs": 4,
    "learning_rate": 1e-3,
    "ent_coef": 0.01,
    "device": "cpu",
}
#: What a flat agent is paid for each event that an option has as its subgoal.
BONUS = 0.2


class Result(NamedTuple):
    """One run, which ended when it reached the row's target or had spent its budget."""

    #: Primitive steps in all, with any pre-training.
    steps: int
    #: From 0 to 1, by the row's own measure.
    score: float
    reached: bool
    #: How many of the steps were pre-training.
    pretraining: int = 0


class Row(NamedTuple):
    #: Names the row on the command line and in the file of results.
    key: str
    title: str
    seeds: int
    #: For each column, a function of the seed, or the text of a cell that has no runs.
    methods: dict[str, Callable[[int], Result] | str]
