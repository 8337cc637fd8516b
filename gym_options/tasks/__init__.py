"""The finite problem that an env poses. An env is read once, and only its `Task` is passed on."""

from gym_options.interfaces.stack import as_env
from gym_options.tasks.reading import (
    can_compile,
    final_gamma,
    lasting_model,
    option_wrapper_of,
    read_gamma,
    read_model,
    read_simulation,
    read_task,
    without_options,
)
from gym_options.tasks.task import Task

__all__ = [
    "Task",
    "as_env",
    "can_compile",
    "final_gamma",
    "lasting_model",
    "option_wrapper_of",
    "read_gamma",
    "read_model",
    "read_simulation",
    "read_task",
    "without_options",
]
