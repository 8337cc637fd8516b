"""The tabular learners."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import gymnasium as gym
import numpy as np

from gym_options.interfaces.places import Place
from gym_options.learning.critic_rule import (
    OptionCritic,
    OptionCriticRun,
    blank_options,
    write_options,
)
from gym_options.learning.experience import Experience, Needs
from gym_options.learning.model_rule import IntraOptionModel, Layout, ModelRun, SmdpModel
from gym_options.learning.runs import Run, ValueRun, extended
from gym_options.learning.schedules import Schedule
from gym_options.learning.stepping import EnvExperience
from gym_options.learning.subgoal_rule import SubgoalRule, SubgoalRun, name_for, roles_for
from gym_options.learning.training import Settings, Training
from gym_options.learning.user_rule import RuleRun, UserFunction
from gym_options.learning.value_rules import IntraOptionQ, SmdpQ, SmdpSarsa, SmdpValues, StepValues
from gym_options.options import BaseOption
from gym_options.tasks import as_env, option_wrapper_of, without_options
from gym_options.validation import as_count, as_number, as_probability


def smdp_q_learning(
    env: gym.Env | str,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule | None = None,
    epsilon: Schedule | None = None,
    resume: Run | None = None,
    progress: bool = True,
    interrupt: bool = False,
    initial_q: float = 0.0,
) -> ValueRun:
    """Q-learning over whole options, which is plain Q-learning if there are none.

    When an option stops after k steps, its value moves toward the discounted rewards on the way
    plus γᵏ times the best value in the new state. The learner never picks an unavailable action,
    and leaves such actions out of that maximum. Ctrl-C returns what has been learned so far.

    On an env with a finite model, learning runs in compiled code, and the env is not stepped. Any
    other env with `Discrete`, `MultiDiscrete` or tuple observations is stepped. That includes a
    subclass with its own `step`, and `TimedActions`, whose ``info["discount"]`` is used. Each call
    asks the options about every observation, so it sees any change to their functions. Options are
    *opaque*, and are seen only as whole runs, in these cases:

    - An option runs a script, draws at random, reads the info or reads the env's own state.
    - A wrapper outside the `OptionWrapper` changes the problem, or a subclass of `OptionWrapper`
      has its own `step` or `reset`.
    - `max_option_steps` matters, and counting steps up to it would make the tables too large.

    The learned values are those of the task without its time limit. When the limit cuts an option
    short, the value of the rest of the run comes from a second table. That table is learned by
    intra-option updates for 50 episodes after each cut, which makes those steps slower. A cut run
    of an opaque option is replaced by a recent run from the same state that got further. If there
    is none, the option is taken to be Markov, and the rest is pieced together from its other runs.
    Under an outer wrapper or a subclass, only the states where it has started are known. A state in
    which the limit never leaves time to act keeps its initial value.

    At γ = 1, walking into a wall would tie with the best move, so updates discount by 1 − 10⁻¹⁰.

    Args:
        env: an env, with or without options, or its id.
        steps, episodes: the budget, in primitive steps or in episodes. At least one is needed, and
            learning ends at whichever comes first.
        seed: the same seed gives the same run in any process.
        gamma: by default the env's own.
        alpha: the step size. It is a number, a pair that goes linearly from start to end over the
            budget, or a function of the primitive steps so far, which is read about 1,000 times.
            By default each value has a step size of its own. That starts at 1 and shrinks whenever
            the value's error changes sign, down to a floor that falls from 0.02 to 0.
        epsilon: the chance of a random choice: a number, a pair or a function, as for `alpha`. By
            default it falls from 0.3 to 0. With a budget in steps, it first falls from 1, until
            the steps so far, resumed ones included, are about a tenth of that budget.
        resume: an earlier run of this learner to go on from, in a new episode. The env's rewards
            and goal may have changed. A pair starts again, and spans the new budget.
        progress: whether to show a bar once a second has passed.
        interrupt: whether a running option stops wherever another choice has a higher value.
        initial_q: the value that every action starts with.

    Returns:
        The `ValueRun`, with `q`, `values`, `policy` and `predict`.

    Raises:
        ValueError: if there is no budget or no γ, the env is not discrete, or the budget is in
            episodes alone and the model shows that an episode may never end.
        NoModelError: if `interrupt` is set and an option is opaque, as a script is.

    Warns:
        RuntimeWarning: if the budget is in episodes alone, and one has taken about a second.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro, smdp_q_learning
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> run = smdp_q_learning(OptionWrapper(world, [macro([1, 1])]), steps=20_000, seed=0)
        >>> run.q[0].round(3)
        array([0.125, 0.25 , 0.125, 0.125, 0.25 ])
    """
    settings = Settings(
        steps, episodes, seed, gamma, alpha, epsilon, resume, progress, can_adapt=True
    )
    needs = Needs.STEPS if interrupt else Needs.STEPS_IF_POSSIBLE
    training = Training("smdp_q_learning", env, needs, settings)
    learned = _smdp_values(training.experience, initial_q, alpha)
    return training.run(SmdpQ(learned), interrupt_by=learned.values if interrupt else None)


def smdp_sarsa(
    env: gym.Env | str,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule | None = None,
    epsilon: Schedule = (0.3, 0.0),
    resume: Run | None = None,
    progress: bool = True,
    trace_decay: float = 0.0,
    interrupt: bool = False,
    initial_q: float = 0.0,
) -> ValueRun:
    """Sarsa(λ) over whole options, which learns the values of its own ε-greedy policy.

    By default ε falls to 0, so that policy ends up greedy. For the textbook's comparison with
    Q-learning on the cliff, give both a constant `epsilon`.

    Args:
        env, steps, episodes, seed, gamma, alpha, epsilon, resume, progress: as for
            `smdp_q_learning`.
        trace_decay: λ. Traces are replacing ones, and fade by γᵏλ at each decision.
        interrupt: whether a running option stops wherever another choice has a higher value.
        initial_q: the value that every action starts with.

    Returns:
        The `ValueRun`, with `q`, `values`, `policy` and `predict`.

    Raises:
        ValueError: as `smdp_q_learning` does.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import smdp_sarsa
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> smdp_sarsa(env, steps=5000, trace_decay=0.5, seed=0).policy[:3]
        array([1, 1, 1])
    """
    settings = Settings(
        steps, episodes, seed, gamma, alpha, epsilon, resume, progress, can_adapt=True
    )
    needs = Needs.STEPS if interrupt else Needs.STEPS_IF_POSSIBLE
    training = Training("smdp_sarsa", env, needs, settings)
    learned = _smdp_values(training.experience, initial_q, alpha)
    rule = SmdpSarsa.fresh(learned, as_probability("trace_decay", trace_decay))
    return training.run(rule, interrupt_by=learned.values if interrupt else None)


def _smdp_values(experience: Experience, initial_q: float, alpha: Schedule | None) -> SmdpValues:
    has_options = bool(experience.actions.options)
    initial_q = as_number("initial_q", initial_q)
    return SmdpValues.fresh(experience.tables, has_options, initial_q, adapts=alpha is None)


def intra_option_q_learning(
    env: gym.Env | str,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule | None = None,
    epsilon: Schedule | None = None,
    resume: Run | None = None,
    progress: bool = True,
    interrupt: bool = False,
    initial_q: float = 0.0,
) -> ValueRun:
    """Q-learning in which each primitive step teaches every option that could have taken it.

    It learns the values of options that it seldom or never runs, which `smdp_q_learning` cannot.
    For that it must see inside the options.

    Args:
        env, steps, episodes, seed, gamma, alpha, epsilon, resume, progress: as for
            `smdp_q_learning`.
        interrupt: whether a running option stops wherever another choice has a higher value.
        initial_q: the value that every action starts with.

    Returns:
        The `ValueRun`, with `q`, `values`, `policy` and `predict`.

    Raises:
        ValueError: as `smdp_q_learning` does.
        NoModelError: if an option is opaque, as a script is.

    Examples:
        >>> from gym_options import evaluate, intra_option_q_learning
        >>> env = "gym_options/FourRoomsOptions-v0"
        >>> run = intra_option_q_learning(env, steps=200_000, seed=0)
        >>> print(evaluate(env, run)[0] > 0.7)
        True
    """
    settings = Settings(
        steps, episodes, seed, gamma, alpha, epsilon, resume, progress, can_adapt=True
    )
    training = Training("intra_option_q_learning", env, Needs.STEPS, settings)
    tables = training.experience.tables
    initial_q = as_number("initial_q", initial_q)
    learned = StepValues.fresh(len(tables.state), len(tables.primitive), initial_q, alpha is None)
    return training.run(IntraOptionQ(learned), interrupt_by=learned.values if interrupt else None)


def learn_with_rule(
    env: gym.Env | str,
    rule: Callable[..., None],
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule = (0.3, 0.0),
    epsilon: Schedule = (0.3, 0.0),
    resume: Run | None = None,
    progress: bool = True,
    initial_q: float = 0.0,
) -> RuleRun:
    """Learn with an update rule of your own, in the same compiled loop as the other learners.

    The rule is called as ``rule(step, q, ...)`` each time that a primitive or an option ends, and
    changes its tables in place. `step` is a `Decision`. Each further parameter gets an (S, A) array
    of its own, and choices are ε-greedy in the first. A run that a time limit cuts is completed
    before the rule sees it. The rest is drawn from the env's model, and is not counted in `steps`.
    Without a model it is found as for an opaque option in `smdp_q_learning`.

    Args:
        env, steps, episodes, seed, gamma, alpha, epsilon, resume, progress: as for
            `smdp_q_learning`.
        rule: a function that numba can compile. That takes a few seconds, once in each process.
        initial_q: what the first table starts with. The others start with 0.

    Returns:
        The `RuleRun`, with `q`, `values`, `policy`, `predict` and all the rule's `tables`.

    Raises:
        ValueError: if the rule cannot be compiled, and as `smdp_q_learning` does.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import learn_with_rule
        >>> def count(step, q, visits):
        ...     visits[step.state, step.action] += 1
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S..G"])
        >>> print(learn_with_rule(env, count, steps=100).tables["visits"].sum())
        100.0
    """
    function = UserFunction.of(rule)
    settings = Settings(steps, episodes, seed, gamma, alpha, epsilon, resume, progress)
    training = Training(rule.__name__, env, Needs.WHOLE_RUNS, settings)
    compiled, kernels = function.rule_for(training.experience, as_number("initial_q", initial_q))
    return training.run(compiled, kernels=kernels)


def smdp_model_learning(
    env: gym.Env | str,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule = (0.3, 0.0),
    epsilon: Schedule = 1.0,
    resume: Run | None = None,
    progress: bool = True,
) -> ModelRun:
    """Learn each action's model from whole runs of it, while acting at random.

    Args:
        env, steps, episodes, seed, gamma, alpha, resume, progress: as for `smdp_q_learning`.
        epsilon: changes nothing, since every choice is random. It lets learners share arguments.

    Returns:
        The `ModelRun`, whose `models` have the form of `option_models`.

    Raises:
        ValueError: if the models would be too large, and as `smdp_q_learning` does.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, macro, smdp_model_learning
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> run = smdp_model_learning(OptionWrapper(world, [macro([1, 1])]), steps=5000, seed=0)
        >>> run.models[4].reward.round(3)
        array([0. , 0.5, 1. ])
    """
    settings = Settings(steps, episodes, seed, gamma, alpha, epsilon, resume, progress)
    training = Training("smdp_model_learning", env, Needs.STEPS_IF_POSSIBLE, settings)
    experience = training.experience
    return training.run(SmdpModel.fresh(_layout(experience), bool(experience.actions.options)))


def intra_option_model_learning(
    env: gym.Env | str,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule = (0.3, 0.0),
    epsilon: Schedule = 1.0,
    resume: Run | None = None,
    progress: bool = True,
) -> ModelRun:
    """Learn the model of every option that could have taken each step, while acting at random.

    Args:
        env, steps, episodes, seed, gamma, alpha, resume, progress: as for `smdp_q_learning`.
        epsilon: changes nothing, since every choice is random. It lets learners share arguments.

    Returns:
        The `ModelRun`, whose `models` have the form of `option_models`.

    Raises:
        ValueError: if the models would be too large, and as `smdp_q_learning` does.
        NoModelError: if an option is opaque, as a script is.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options import OptionWrapper, intra_option_model_learning, macro
        >>> world = gym.make("gym_options/GridWorld-v0", layout=["S..G"], gamma=0.5)
        >>> env = OptionWrapper(world, [macro([1, 1])])
        >>> intra_option_model_learning(env, steps=5000, seed=0).models[4].duration.round(3)
        array([2., 2., 1.])
    """
    settings = Settings(steps, episodes, seed, gamma, alpha, epsilon, resume, progress)
    training = Training("intra_option_model_learning", env, Needs.STEPS, settings)
    layout = _layout(training.experience)
    return training.run(IntraOptionModel(layout, layout.empty_cells()))


def _layout(experience: Experience) -> Layout:
    return Layout.fresh(experience.tables, len(experience.actions.primitives), experience.mdp)


def subgoal_learning(
    env: gym.Env | str,
    subgoals: Iterable[Place | BaseOption],
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule = (0.3, 0.0),
    epsilon: Schedule = 1.0,
    resume: Run | None = None,
    progress: bool = True,
) -> SubgoalRun:
    """Learn a policy to each subgoal at once, off-policy, while acting at random.

    Each policy maximises the discounted chance of arriving. At γ = 1 every way to a subgoal would
    be as good as any other, so the discount is then 0.99.

    Args:
        env, steps, episodes, seed, gamma, alpha, resume, progress: as for `smdp_q_learning`.
        epsilon: changes nothing, since every choice is random. It lets learners share arguments.
        subgoals: each is an observation, a label, a cell, a set of those or a predicate. It can
            also be an option with a subgoal, whose region and entries are kept while its policy is
            learned afresh.

    Returns:
        The `SubgoalRun`, with the learned `options` and their values `q`.

    Raises:
        ValueError: if a subgoal is no place in the env, and as `smdp_q_learning` does.
        NoModelError: if the env has an opaque option, as a script is.

    Examples:
        >>> from gym_options import subgoal_learning
        >>> subgoal_learning("gym_options/FourRooms-v0", [(3, 6)], steps=20_000, seed=0).options
        [Option('to (3, 6)')]
    """
    if isinstance(subgoals, (str, BaseOption)) or not isinstance(subgoals, Iterable):
        raise ValueError(f"subgoals must be a list, not {subgoals!r}")
    settings = Settings(steps, episodes, seed, gamma, alpha, epsilon, resume, progress)
    training = Training("subgoal_learning", env, Needs.STEPS, settings)
    inner, experience = without_options(training.env), training.experience
    roles, names = [], []
    for number, subgoal in enumerate(subgoals, 1):
        roles.append(roles_for(subgoal, inner))
        names.append(name_for(subgoal, roles[-1], inner, number))
    if not roles:
        raise ValueError("subgoals is empty")
    rule = SubgoalRule.fresh(np.column_stack(roles), experience.available, experience.gamma)
    return extended(training.run(rule), SubgoalRun, names=np.array(names))


def option_critic(
    env: gym.Env | str,
    n_options: int = 4,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    gamma: float | None = None,
    alpha: Schedule = (0.8, 0.0),
    epsilon: Schedule = (0.3, 0.0),
    resume: Run | None = None,
    progress: bool = True,
    policy_rate: float = 1.0,
    termination_rate: float = 0.25,
    deliberation_cost: float = 0.0,
    initial_q: float = 0.0,
) -> OptionCriticRun:
    """Learn options, and a policy over them, from an env that has none.

    It follows Bacon, Harb and Precup (2017), with two changes that let it follow a goal that
    moves. Its policies take natural gradient steps whose size does not depend on the scale of the
    rewards, and each step teaches the critic of every option.

    Args:
        env, steps, episodes, seed, gamma, alpha, resume, progress: as for `smdp_q_learning`.
        n_options: how many options to learn.
        epsilon: the chance of a random option at a decision, and of a random action in an option.
        policy_rate, termination_rate: the step sizes of the options' policies and terminations.
        deliberation_cost: what stopping is charged. A higher cost gives longer options.
        initial_q: the value that every option and action starts with.

    Returns:
        The `OptionCriticRun`, with the learned `options`, and `predict` over the primitives.

    Raises:
        ValueError: if the env has options already, and as `smdp_q_learning` does.

    Examples:
        >>> from gym_options import option_critic
        >>> option_critic("gym_options/FourRooms-v0", 2, steps=20_000, seed=0).options
        [Option('learned option 1'), Option('learned option 2')]
    """
    env = as_env(env)
    if option_wrapper_of(env) is not None:
        raise ValueError("option_critic learns its own options: pass the env without any")
    settings = Settings(steps, episodes, seed, gamma, alpha, epsilon, resume, progress)
    training = Training("option_critic", env, Needs.STEPS, settings)
    experience = training.experience
    n_states, n_actions = experience.available.shape
    tables = blank_options(as_count("n_options", n_options), n_states, n_actions)
    experience.tables = tables
    initial_q = as_number("initial_q", initial_q)
    rule = OptionCritic(
        values=np.full(len(tables.state), initial_q),
        move_values=np.full(len(tables.primitive), initial_q),
        preferences=np.zeros(len(tables.primitive)),
        stop_logits=np.zeros(len(tables.state)),
        available=experience.available,
        policy_rate=as_number("policy_rate", policy_rate),
        termination_rate=as_number("termination_rate", termination_rate),
        deliberation_cost=as_number("deliberation_cost", deliberation_cost),
    )
    training.restore(rule)
    first_epsilon = training.first_epsilon
    write_options(rule, tables, 0, n_states, first_epsilon)
    if isinstance(experience, EnvExperience):
        experience.apply_mask = lambda s: write_options(rule, tables, s, s + 1, first_epsilon)
    return training.learn(rule)
