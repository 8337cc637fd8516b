"""Options that are learned by an SB3 agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import sb3_contrib
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from gym_options.interfaces.copying import check_copyable, copy_env
from gym_options.interfaces.places import Place, predicate_of
from gym_options.options import BaseOption
from gym_options.options.markers import MarkedFunction, batched
from gym_options.options.runner import OptionRunner
from gym_options.sb3.model_options import RecurrentOption, as_batched_part
from gym_options.sb3.model_policies import ModelPolicy, restored_policy
from gym_options.sb3.on_policy import PPO
from gym_options.sb3.option_critic.agent import OptionCritic
from gym_options.sb3.vec_env_factory import default_policy, make_vec_env, vec_env_of
from gym_options.skills.subgoals import DEFAULT_GAMMA, guided_option
from gym_options.tasks import as_env, read_gamma, without_options
from gym_options.validation import as_count, as_probability
from gym_options.wrappers import SubgoalTask

# A subgoal is near, so many short rollouts reach it sooner than SB3's one long one.
_PPO_ENVS = 16
_PPO_SETTINGS = {"n_steps": 64, "learning_rate": 1e-3}
_PPO_SAMPLES_PER_ENV = 16
_TEST_RUNS = 20
# A test run that has taken this many steps, and more than any in training, will never arrive.
_PATIENCE = 1000


def train_option(
    env: gym.Env | str,
    subgoal: Place,
    *,
    steps: int = 50_000,
    region: Place = None,
    step_reward: float = 0.0,
    shaping: Callable[[Any, Any], float] | None = None,
    algorithm: Callable[..., BaseAlgorithm] | None = None,
    n_envs: int | None = None,
    seed: int | None = None,
    name: str | None = None,
    min_arrival_rate: float = 0.5,
    **arguments: Any,
) -> BaseOption:
    """Train a policy to reach a subgoal, and return the option that follows it there.

    It needs no model of the env. The policy is trained on the `SubgoalTask`, and the option takes
    the policy's best actions. The option is then tested in 20 runs from the env's own starts, and
    may do worse from other states. To learn where an option can start, use `train_options`.

    Args:
        env: an env or its id. Any options that it has are left out.
        subgoal, region, step_reward, shaping: as in `SubgoalTask`.
        steps: how long to train, in primitive steps.
        algorithm: any SB3 class. By default it is our PPO, on 16 envs.
        n_envs: how many copies of the env to train in. With 1 it trains in the env itself.
        seed: for the envs and the agent.
        name: of the option.
        min_arrival_rate: the share of the test runs that must arrive. Lower it where even the
            best policy often fails.
        **arguments: for the algorithm.

    Returns:
        The option. It can start in the region, and stops at the subgoal or outside the region.

    Raises:
        ValueError: if the option fails its test, if `algorithm` is no SB3 agent that can serve as
            an option, or if the env is to be copied while a function reads that env itself.

    Examples:
        >>> from gym_options.sb3 import train_option
        >>> option = train_option("CartPole-v1", lambda x: x[1] > 0.1, steps=500, n_envs=2, seed=0)
        >>> option.can_start([0, 0, 0, 0]), option.can_start([0, 1, 0, 0])
        (True, False)
    """
    env = as_env(env)
    steps = as_count("steps", steps)
    min_arrival_rate = as_probability("min_arrival_rate", min_arrival_rate)
    _check_algorithm(algorithm)
    inner = without_options(env)
    task = SubgoalTask(inner, subgoal, region=region, step_reward=step_reward, shaping=shaping)
    settings = {"policy": default_policy(inner), "gamma": read_gamma(env, None, DEFAULT_GAMMA)}
    if n_envs is None:
        n_envs = _PPO_ENVS if algorithm is None else 1
    n_envs = as_count("n_envs", n_envs)
    if algorithm is None:
        algorithm = PPO
        settings |= {**_PPO_SETTINGS, "batch_size": _PPO_SAMPLES_PER_ENV * n_envs}
    model = algorithm(env=_copies(task, n_envs, seed), seed=seed, **settings | arguments)
    if not isinstance(model, BaseAlgorithm):
        raise ValueError(f"algorithm must make an SB3 agent, but made {model!r}")
    is_maskable = isinstance(model, sb3_contrib.MaskablePPO)
    masks = _mask_function(inner) if is_maskable else None
    if is_maskable and masks is None:
        raise ValueError(
            "an option of MaskablePPO needs the env's mask as a function of the observation, "
            "action_mask(observation): leave algorithm out, since our PPO reads masks in the info"
        )
    policy = ModelPolicy(model, None, masks)
    model.learn(steps)

    goal = predicate_of("subgoal", subgoal, inner)
    inside = None if region is None else predicate_of("region", region, inner)
    guided = guided_option(name or "trained", as_batched_part(policy), goal, inside, None)
    option: BaseOption = guided
    if isinstance(model, sb3_contrib.RecurrentPPO):
        option = RecurrentOption(policy, guided.termination, guided.initiation, guided.name, goal)
    patience = max([_PATIENCE, *(episode["l"] for episode in model.ep_info_buffer or ())])
    arrivals = _count_arrivals(option, task if n_envs == 1 else copy_env(task), patience, seed)
    if arrivals < min_arrival_rate * _TEST_RUNS:
        raise ValueError(
            f"after {steps:,} steps the policy does not reach the subgoal in "
            f"{_TEST_RUNS - arrivals} of {_TEST_RUNS} runs: give it more steps, a nearer subgoal "
            "or shaping=, or lower min_arrival_rate"
        )
    return option


def _check_algorithm(algorithm: object) -> None:
    is_other_class = isinstance(algorithm, type) and not issubclass(algorithm, BaseAlgorithm)
    if algorithm is not None and (is_other_class or not callable(algorithm)):
        raise ValueError(f"algorithm must be a class such as PPO, not {algorithm!r}")
    if isinstance(algorithm, type) and issubclass(algorithm, OptionCritic):
        raise ValueError("the algorithm OptionCritic learns several options, not one: use PPO")


def _count_arrivals(option: BaseOption, task: gym.Env, patience: int, seed: int | None) -> int:
    runner = OptionRunner(task.action_space, gamma=1.0, max_steps=patience)
    arrivals = 0
    for run in range(_TEST_RUNS):
        runner.start(option, *task.reset(seed=None if run else seed))
        runner.finish(task)
        arrivals += runner.info["is_success"]
    return arrivals


def _copies(task: SubgoalTask, n_envs: int, seed: int | None) -> VecEnv:
    if n_envs == 1:
        return vec_env_of(task)
    try:
        check_copyable(task)
    except ValueError as error:
        raise ValueError(
            "the subgoal, region or shaping reads the env itself, so in a copy it would read the "
            "frozen original. Pass n_envs=1 to train in the env itself, or read only the "
            "observation or, through with_info, the info"
        ) from error
    return make_vec_env(task, n_envs, seed)


def _mask_function(env: gym.Env) -> Any:
    """Our worlds and Gymnasium's Taxi have their mask as a function of the observation."""
    return env.get_wrapper_attr("action_mask") if env.has_wrapper_attr("action_mask") else None


def _restored(algorithm: type[BaseAlgorithm], file: bytes, *settings: Any) -> MarkedFunction:
    """Release 0.1.0 pickled a model's policy as a call of this name, and `pickle` asks for it."""
    return batched(restored_policy(algorithm, file, *settings))
