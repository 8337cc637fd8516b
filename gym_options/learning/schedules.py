"""How α and ε change in the course of a run."""

from __future__ import annotations

from collections.abc import Callable

from gym_options.compiling import inline
from gym_options.learning.acting import Actor
from gym_options.validation import as_probability

#: A number, a pair that goes linearly over the budget, or a function of the steps so far.
Schedule = float | tuple[float, float] | Callable[[int], float]

#: The default ε. It ends at 0, so that a learning curve ends at the greedy policy's own result.
EXPLORATION = (0.3, 0.0)
#: By default, a Q-learner's ε falls from 1 over this share of a budget in steps. Otherwise one run
#: in five on Rooms never finds the shortest route. Random episodes can be very long, so a budget in
#: episodes alone has no warm-up.
WARM_UP = 0.15


def line_of(name: str, schedule: Schedule, step: int) -> tuple[float, float]:
    """The value at the start of the budget, and its change by the end. A function is held level."""
    if callable(schedule):
        return as_probability(f"{name}({step})", schedule(step)), 0.0
    if isinstance(schedule, (tuple, list)) and len(schedule) == 2:
        start, end = (as_probability(name, value) for value in schedule)
        return start, end - start
    return as_probability(name, schedule), 0.0


@inline
def follow_schedules(actor: Actor) -> None:
    by_steps = (actor.steps - actor.first_step) * actor.share_of_a_step
    by_episodes = actor.episodes * actor.share_of_an_episode
    spent = min(max(by_steps, by_episodes), 1.0)
    actor.alpha = actor.first_alpha + spent * actor.alpha_change
    actor.epsilon = actor.first_epsilon + spent * actor.epsilon_change
    if actor.steps < actor.warm_up_steps:
        actor.epsilon = max(actor.epsilon, 1 - actor.steps / actor.warm_up_steps)
