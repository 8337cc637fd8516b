"""The learner that plans with the models that it learns."""

from __future__ import annotations

import gymnasium as gym

from gym_options.learning.dyna_rule import Dyna, DynaRun
from gym_options.learning.experience import ModelExperience, Needs
from gym_options.learning.runs import Run
from gym_options.learning.schedules import Schedule
from gym_options.learning.training import Settings, Training
from gym_options.validation import as_count, as_number


def smdp_dyna(
    env: gym.Env | str,
    planning_steps: int = 10,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule = 1.0,
    epsilon: Schedule | None = None,
    resume: Run | None = None,
    progress: bool = True,
    initial_q: float = 0.0,
) -> DynaRun:
    """Dyna-Q over primitives and options: learn a model of each, and plan with it while acting.

    The model counts what has followed each choice in each state, so it is right in stochastic
    worlds too. The steps inside an option also teach the models of the primitives. After each
    decision, the learner updates the value of that choice and of some earlier choices, drawn at
    random. Each update takes the expectation over all the outcomes in the model.

    When a time limit cuts an option short, the rest of its run is drawn from the learned models of
    the primitives. When a run is resumed in a changed env, the old model weighs as much as one new
    try of each choice. The model can hold 10,000,000 outcomes.

    Args:
        env, steps, episodes, seed, gamma, epsilon, resume, progress: as for `smdp_q_learning`.
        planning_steps: how many earlier choices are updated after each decision.
        alpha: the step size. The model has already averaged out the noise, so 1 is best.
        initial_q: the value of an action until it has been tried.

    Returns:
        The `DynaRun`, with `q`, `values`, `policy`, `predict` and the learned `models`.

    Raises:
        ValueError: if the model outgrows its limit, and as `smdp_q_learning` does.

    Examples:
        >>> from gym_options import smdp_dyna
        >>> run = smdp_dyna("DynaMaze", planning_steps=50, episodes=30, seed=0)
        >>> print(run.episodes.length[0] > 100, run.episodes.length[-1] < 20)
        True True
    """
    planning_steps = as_count("planning_steps", planning_steps, minimum=0)
    settings = Settings(steps, episodes, seed, gamma, alpha, epsilon, resume, progress)
    training = Training("smdp_dyna", env, Needs.STEPS_IF_POSSIBLE, settings)
    experience = training.experience
    # Ctrl-C must be seen as often as without planning.
    at_most = 1 + ModelExperience.steps_at_once // (1 + planning_steps)
    experience.steps_at_once = min(experience.steps_at_once, at_most)
    rule = Dyna.fresh(experience, as_number("initial_q", initial_q), planning_steps)
    training.restore(rule)
    if training.resumes_in_a_changed_env:
        rule.model.doubt()
    return training.learn(rule)
