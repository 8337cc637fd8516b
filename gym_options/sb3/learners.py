"""SB3 agents as learners for `run_experiment`."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from gym_options.learning.cancellation import check_cancellation
from gym_options.learning.episodes import Episodes, RecordedRun
from gym_options.learning.recording import without_recorder
from gym_options.sb3.env_reader import STOCK_GAMMA, describe
from gym_options.sb3.infos import Info, endings_of, truncations, values_of
from gym_options.sb3.statistics import is_monitored, keep_inner_reports, recount_episode
from gym_options.sb3.vec_env_factory import default_policy, make_vec_env, vec_env_of
from gym_options.sb3.wrapper_stack import has_outer_monitor
from gym_options.tasks import as_env, read_gamma
from gym_options.tasks.reading import UNLIMITED
from gym_options.validation import as_count


def learner(
    algorithm: type[BaseAlgorithm], *, n_envs: int = 1, **arguments: Any
) -> Callable[..., RecordedRun]:
    """An SB3 agent as a learner, to be compared with others by `run_experiment`.

    Its budget and its episodes are in primitive steps, and its schedules follow that budget.

    Args:
        algorithm: one of our agents, or a stock one.
        n_envs: how many copies of the env it trains in. Their steps count together.
        **arguments: for the algorithm. By default the policy is an MLP, and γ is the env's.

    Returns:
        A function of ``(env, *, seed, steps, episodes)`` that gives a `RecordedRun`. The `result`
        of that is the trained model, without its env and its replay buffer.

    Raises:
        ValueError: if `algorithm` is not a class of SB3 agent.

    Examples:
        >>> from gym_options import run_experiment
        >>> from gym_options.sb3 import A2C, learner
        >>> agents = [learner(A2C, device="cpu")]
        >>> experiment = run_experiment("CartPole-v1", agents, episodes=2, seeds=1, n_jobs=1)
        >>> len(experiment.runs["A2C"][0].episodes.length)
        2
    """
    if not (isinstance(algorithm, type) and issubclass(algorithm, BaseAlgorithm)):
        raise ValueError(f"algorithm must be a class such as PPO, not {algorithm!r}")
    if taken := sorted({"env", "seed"} & set(arguments)):
        raise ValueError(f"the experiment gives each run its {' and '.join(taken)}")
    n_envs = as_count("n_envs", n_envs)

    def learn(
        env: gym.Env | str,
        *,
        seed: int | None = None,
        steps: int | None = None,
        episodes: int | None = None,
        **shared: Any,
    ) -> RecordedRun:
        if steps is None and episodes is None:
            raise ValueError("give the learner a budget: steps=, episodes= or both")
        env = without_recorder(as_env(env))
        settings = {"policy": default_policy(env), **shared, **arguments}
        recorded_gamma = read_gamma(env, settings.get("gamma"), default=1.0)
        settings["gamma"] = read_gamma(env, settings.get("gamma"), default=STOCK_GAMMA)
        has_own_monitor = is_monitored(env)
        envs = vec_env_of(env) if n_envs == 1 else make_vec_env(env, n_envs, seed)
        recorder = _Recorder(envs, has_own_monitor, recorded_gamma, steps, episodes)
        model = _on_schedule(algorithm, recorder)(env=envs, seed=seed, **settings)
        if recorder.progress < 1:
            model.learn(UNLIMITED, recorder)
        return RecordedRun(recorder.episodes(), recorder.steps, _detached(model, algorithm))

    learn.__name__ = algorithm.__name__
    return learn


class _Recorder(BaseCallback):
    """Keeps the episodes of all the envs, and stops the training when the budget is spent."""

    def __init__(
        self,
        envs: VecEnv,
        has_own_monitor: bool,
        gamma: float,
        max_steps: int | None,
        max_episodes: int | None,
    ) -> None:
        super().__init__()
        self.steps = 0
        self._description = describe(envs)
        self._has_own_monitor = has_own_monitor
        self._recounts = bool(self._description.action_names) and has_outer_monitor(envs)
        if self._recounts:
            keep_inner_reports(envs)
        self._gamma = gamma
        self._max_steps = UNLIMITED if max_steps is None else max_steps
        self._max_episodes = UNLIMITED if max_episodes is None else max_episodes
        self._rows: list[list[float]] = []
        #: For each env: the length, the return and the discounted return of its episode so far.
        self._sums = np.zeros((3, envs.num_envs))
        self._discounts = np.ones(envs.num_envs)

    @property
    def progress(self) -> float:
        """The share of the budget that is spent."""
        if self.steps >= self._max_steps or len(self._rows) >= self._max_episodes:
            return 1.0
        return max(self.steps / self._max_steps, len(self._rows) / self._max_episodes)

    def episodes(self) -> Episodes:
        rows = [row for row in self._rows if row[0] <= self._max_steps]
        return Episodes.from_rows(rows[: self._max_episodes])

    def _on_step(self) -> bool:
        check_cancellation()
        infos, dones = self.locals["infos"], self.locals["dones"]
        if self._description.action_names:
            steps = np.asarray(values_of(infos, "steps"))
            rewards = values_of(infos, "undiscounted_reward")
            discounted = values_of(infos, "discounted_reward")
        else:
            steps = np.ones(len(dones), int)
            rewards = discounted = self.locals["rewards"]
        self._sums += np.array([steps, rewards, self._discounts * discounted])
        is_timed = self._description.has_discounts and not self._description.action_names
        self._discounts *= values_of(infos, "discount") if is_timed else self._gamma**steps
        end_steps = self.steps + steps.cumsum()
        self.steps = int(end_steps[-1])
        if dones.any():
            if self._has_own_monitor:
                self._believe_monitor(endings_of(infos, dones))
            rows = np.array([end_steps, *self._sums, ~truncations(infos, dones)])
            self._rows += rows.T[dones].tolist()
            self._sums[:, dones] = 0
            self._discounts[dones] = 1
        return self.progress < 1

    def _believe_monitor(self, endings: dict[int, Info]) -> None:
        """The user's monitor may stand inside wrappers that skip frames or clip rewards."""
        for i, info in endings.items():
            if self._recounts:
                recount_episode(info)
            if "episode" in info:
                self._sums[:2, i] = info["episode"]["l"], info["episode"]["r"]


def _on_schedule(algorithm: Any, recorder: _Recorder) -> Any:
    """The algorithm with schedules that follow the recorder's budget, and not its decisions."""

    class Scheduled(algorithm):
        def _update_current_progress_remaining(self, *decisions: int) -> None:
            self._current_progress_remaining = 1 - recorder.progress

    return Scheduled


def _detached(model: BaseAlgorithm, algorithm: type[BaseAlgorithm]) -> BaseAlgorithm:
    """A copy of the model that is light enough to be sent between processes, and kept."""
    file = io.BytesIO()
    model.save(file)
    twin = algorithm.load(file, device=model.device, seed=None)
    if isinstance(twin, OffPolicyAlgorithm):
        twin.replay_buffer = None
    return twin
