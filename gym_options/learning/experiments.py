"""Runs many learners over many seeds."""

from __future__ import annotations

import contextlib
import copy
import warnings
from collections.abc import Callable, Generator, Iterable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import joblib
import numpy as np
from tqdm import tqdm

from gym_options.interfaces.copying import check_copyable
from gym_options.learning import learners
from gym_options.learning.calling import (
    Learner,
    arguments_for,
    check_arguments,
    fixed_arguments,
    function_of,
    global_generators_seeded,
)
from gym_options.learning.cancellation import Cancellation, is_in_experiment
from gym_options.learning.curves import Experiment
from gym_options.learning.dyna import smdp_dyna
from gym_options.learning.episodes import RecordedRun
from gym_options.learning.experience import ModelExperience, Needs
from gym_options.learning.recording import with_recorder
from gym_options.learning.runs import Run
from gym_options.tasks import as_env, read_gamma
from gym_options.validation import NoModelError, as_count

EnvFactory = Callable[[], gym.Env]
EnvLike = gym.Env | str | EnvFactory
Agents = Mapping[str, Learner | tuple[EnvLike, Learner]] | Iterable[Learner] | Learner

# They release the GIL on an env with a model.
_TABULAR_LEARNERS = (
    learners.smdp_q_learning,
    learners.smdp_sarsa,
    learners.intra_option_q_learning,
    learners.learn_with_rule,
    learners.smdp_model_learning,
    learners.intra_option_model_learning,
    learners.subgoal_learning,
    learners.option_critic,
    smdp_dyna,
)


def run_experiment(
    env: EnvLike,
    agents: Agents,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seeds: int | Iterable[int] = 30,
    n_jobs: int = -1,
    progress: bool = True,
    **arguments: Any,
) -> Experiment:
    """Run every agent with every seed, in parallel, and keep their episodes.

    A learner is one of the package's, or any function that steps the env itself. Such a function
    takes the env first, then `steps` or `episodes`, and `seed` if it likes. The env, its action
    space, `random` and `np.random` are seeded for it. Its episodes are recorded in primitive steps,
    as far as the budget goes, and an episode that it resets early counts as truncated. What it
    returns is kept as its run's `result`. A function that steps copies of the env counts their
    episodes itself, and returns a `RecordedRun`.

    Args:
        env: an env or its id, of which each run gets a copy, or a function that makes one.
        agents: a list of learners, or a dict of them by name. In a dict, an agent that needs an
            env of its own is a pair ``(env, learner)``.
        steps, episodes: the budget of each run. At least one is needed.
        seeds: how many seeds, or which.
        n_jobs: how many runs go at once on joblib's current backend. −1 uses every core. On a
            backend of threads only compiled runs overlap, since the rest share `np.random`.
        progress: whether to show a bar.
        **arguments: passed to each learner that takes them, unless `functools.partial` has given
            it its own.

    Returns:
        The `Experiment`. After Ctrl-C it holds the runs that had finished.

    Raises:
        ValueError: if there is no budget that each learner takes, or no learner takes one of the
            `arguments`. Also if the env has options that read the env itself, and so cannot be
            copied. Pass a function that makes such an env.

    Examples:
        >>> from gym_options import run_experiment
        >>> def wander(env, *, seed, episodes):
        ...     for _ in range(episodes):
        ...         env.reset()
        ...         while not any(env.step(env.action_space.sample())[2:4]):
        ...             pass
        >>> experiment = run_experiment("FrozenLake-v1", [wander], episodes=5, seeds=2, n_jobs=1)
        >>> experiment.runs["wander"][0].episodes.length.shape
        (5,)
    """
    if steps is None and episodes is None:
        raise ValueError("give the experiment a budget: steps=, episodes= or both")
    for name, budget in (("steps", steps), ("episodes", episodes)):
        if budget is not None:
            arguments[name] = as_count(name, budget, minimum=0)
    shared_factory = _factory_of(env)
    setups = {}
    for name, agent in _named(agents).items():
        factory = _factory_of(agent[0]) if isinstance(agent, tuple) else shared_factory
        learner = agent[1] if isinstance(agent, tuple) else agent
        if not callable(learner):
            raise ValueError(f"the agent {name!r} must be a function, not {learner!r}")
        setups[str(name)] = factory, learner
    check_arguments({name: learner for name, (_, learner) in setups.items()}, arguments)
    jobs = [(name, seed) for seed in _listed(seeds) for name in setups]

    # Compiled loops release the GIL, so threads use every core with no processes to start.
    is_compiled = {name: _is_compiled(*setup) for name, setup in setups.items()}
    preferred = "threads" if all(is_compiled.values()) else "processes"
    if is_in_experiment():  # Other threads would wait for ever for the outer run's generators.
        n_jobs = 1
    parallel = joblib.Parallel(n_jobs, prefer=preferred, return_as="generator")
    cancellation = Cancellation()
    experiment = Experiment({}, interrupted=True)
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as cleanup:
        cleanup.callback(cancellation.request_and_wait)
        runs = parallel(
            joblib.delayed(_run)(
                name, *setups[name], is_compiled[name], seed, arguments, cancellation
            )
            for name, seed in jobs
        )
        cleanup.callback(_abandon, runs)
        shown = tqdm(runs, total=len(jobs), unit="run", delay=1, leave=False, disable=not progress)
        for run, (name, seed) in zip(shown, jobs, strict=True):
            experiment.runs.setdefault(name, {})[seed] = run
        experiment.interrupted = False
    return experiment


def _factory_of(env: EnvLike) -> EnvFactory:
    if callable(env) and not isinstance(env, gym.Env):
        return env
    original = as_env(env)
    check_copyable(original)
    return partial(copy.deepcopy, original)


def _named(agents: Agents) -> Mapping[str, Any]:
    if isinstance(agents, Mapping):
        named = agents
    else:
        listed = [agents] if callable(agents) else list(agents)
        named = {getattr(function_of(agent), "__name__", ""): agent for agent in listed}
        if "" in named or len(named) < len(listed):
            raise ValueError("these agents need names: pass them as {name: learner}")
    if not named:
        raise ValueError("agents is empty")
    return named


def _listed(seeds: int | Iterable[int]) -> list[int]:
    if not isinstance(seeds, Iterable):
        return list(range(as_count("seeds", seeds)))
    listed = [as_count("a seed", seed, minimum=0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be a count or distinct seeds, not {listed}")
    return listed


def _is_compiled(factory: EnvFactory, learner: Learner) -> bool:
    if function_of(learner) not in _TABULAR_LEARNERS:
        return False
    env = as_env(factory())
    try:
        ModelExperience(env, read_gamma(env, None, default=1.0), Needs.WHOLE_RUNS)
    except NoModelError:
        return False
    return True


def _abandon(runs: Generator[Run | RecordedRun, None, None]) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # joblib warns that runs are left unfinished.
        runs.close()


def _run(
    name: str,
    factory: EnvFactory,
    learner: Learner,
    is_compiled: bool,
    seed: int,
    arguments: dict[str, Any],
    cancellation: Cancellation,
) -> Run | RecordedRun:
    settings = arguments | fixed_arguments(learner)
    # Generators with one seed would draw the same numbers, and tie exploration to the env's slips.
    env_seed, space_seed, global_seed = np.random.SeedSequence(seed).generate_state(3).tolist()
    with cancellation.covering_a_run(), contextlib.ExitStack() as stack:
        if not is_compiled:  # The learner, the env or an option may then draw from these.
            stack.enter_context(global_generators_seeded(global_seed))
        env = as_env(factory())
        gamma = read_gamma(env, settings.get("gamma"), default=1.0)
        env.action_space.seed(space_seed)
        env, recorder = with_recorder(env, gamma, env_seed)
        result = learner(env, **arguments_for(learner, arguments, seed))
    if isinstance(result, Run) and result.interrupted:
        raise KeyboardInterrupt
    if isinstance(result, (Run, RecordedRun)):
        return result
    if not recorder.recorded_steps:
        raise ValueError(
            f"the agent {name!r} never stepped the env that it was given. If it steps copies, "
            "have it return their episodes in a RecordedRun"
        )
    return recorder.run_within(settings.get("steps"), settings.get("episodes"), result)
