"""Options to several subgoals, learned together in one network."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any, NamedTuple, overload

import gymnasium as gym
import numpy as np
import torch

from gym_options.displays import SummaryTable
from gym_options.interfaces.places import Place, predicate_of
from gym_options.options import Option
from gym_options.options.parts import Part
from gym_options.sb3.curriculum import Curriculum
from gym_options.sb3.learned_parts import LearnedParts
from gym_options.sb3.network_files import Path, form_of, read_network, set_weights, write_network
from gym_options.sb3.practice import practise
from gym_options.skills.env_source import EnvSource, spare_env, spare_envs
from gym_options.skills.subgoals import subgoal_name
from gym_options.validation import as_count, as_number

Subgoals = list[Place] | Mapping[str, Place]

_KIND = "trained options"
_FEWEST_STEPS = 4


def train_options(
    env: EnvSource,
    subgoals: Subgoals,
    *,
    steps: int,
    seed: int | None = None,
    max_steps: int = 128,
    n_envs: int = 32,
    net_arch: Sequence[int] = (64, 64),
    learning_rate: float = 1e-3,
    progress: bool = True,
) -> TrainedOptions:
    """Learn an option to each subgoal, all in one network. It needs no model of the env.

    The options take turns in one stream of experience, and each begins where the last one ended.
    So "open the door" is practised once "get the key" works. The env's rewards are ignored.

    Each option also learns its value: its discounted chance of arriving. It can start where the
    value is at least 0.1 and its subgoal does not hold yet. It stops at the subgoal, and where the
    value falls below 0.01. In case the value is wrong, it also stops with probability
    1 / (8 `max_steps`) at each step or, if its subgoal reads the info, after `max_steps` steps. It
    samples Discrete actions, and takes the mean of its actions in a `Box`. Training is on the CPU.

    Args:
        env: an env, its id, or a function that makes one. An env is copied, and any options that
            it has are left out. Its actions are Discrete or a bounded `Box`.
        subgoals: a list, or a dict by name. Each is an observation, a label, a grid's cell, a set
            of those, or a predicate, which can be marked `with_info`.
        steps: how long to train, in primitive steps for all the options together. The last
            rollout, of 64 steps in each env, is finished.
        seed: for the envs and the network.
        max_steps: the longest run in training, and so about how far an option reaches. Training
            discounts by γ = 1 − 2 / `max_steps`.
        n_envs: how many copies of the env to train in.
        net_arch: the widths of the hidden layers.
        learning_rate: PPO's. It falls over the last third of the steps.
        progress: whether to show a bar, with each option's rate of arrival.

    Returns:
        The options, in the order of `subgoals`. A warning names any that seldom arrive. Ctrl-C ends
        the training early, and returns the options as they are.

    Raises:
        ValueError: if a network cannot take the env's observations or give its actions, or if a
            subgoal reads the env itself, and not the observation or the info.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options.sb3 import train_options
        >>> env = gym.make("gym_options/GridWorld-v0", layout=["S.."])
        >>> options = train_options(env, {"east": (0, 2)}, steps=2000, n_envs=4, seed=0)
        >>> list(options), options[0].can_start(0), options[0].can_start(2)
        ([Option('east')], True, False)
    """
    options = TrainedOptions(env, seed, max_steps, n_envs, net_arch, learning_rate)
    try:
        options._train(steps, subgoals, progress)
    except KeyboardInterrupt:
        warnings.warn(f"Ctrl-C ended the training after {options.steps:,} steps", stacklevel=2)
    return options


class _Subgoal(NamedTuple):
    holds: Part
    #: As the user wrote it, so that `load` can tell whether it is given again.
    written: str


def _as_written(place: Any) -> str:
    if callable(place):
        return "a function"
    if isinstance(place, AbstractSet):
        return "{" + ", ".join(sorted(map(_as_written, place))) + "}"
    if isinstance(place, (tuple, list, np.ndarray)) and np.iterable(place):
        return "(" + ", ".join(map(_as_written, place)) + ")"
    return str(place)


class TrainedOptions(Sequence[Option]):
    """The options that `train_options` gives. Pass them to `OptionWrapper` as you would a list.

    Attributes:
        steps: the primitive steps that they have been trained for.
        arrival_rates: by name, the share that arrived of each option's last 100 runs in training.
            Only runs from the option's initiation set count.

    Examples:
        >>> import gymnasium as gym
        >>> from gym_options.sb3 import TrainedOptions, train_options
        >>> env = gym.make("gym_options/GridWorld-v0", layout=[".S."])
        >>> train_options(env, {"east": 2}, steps=1000, n_envs=4, seed=0).save("options.npz")
        >>> options = TrainedOptions.load("options.npz", env, {"east": 2}, seed=0)
        >>> list(options.learn(1000, {"west": 0}))
        [Option('east'), Option('west')]
    """

    def __init__(
        self,
        env: EnvSource,
        seed: int | None,
        max_steps: int,
        n_envs: int,
        net_arch: Sequence[int],
        learning_rate: float,
    ) -> None:
        self._settings: dict[str, Any] = {
            "max_steps": as_count("max_steps", max_steps, _FEWEST_STEPS),
            "n_envs": as_count("n_envs", n_envs),
            "net_arch": [as_count("each width in net_arch", width) for width in net_arch],
            "learning_rate": as_number("learning_rate", learning_rate),
        }
        if learning_rate <= 0:
            raise ValueError(f"learning_rate must be above 0, not {learning_rate}")
        self._source = env
        self._rng = np.random.default_rng(None if seed is None else as_count("seed", seed, 0))
        with torch.random.fork_rng(devices=[]), spare_env(env) as spare:
            torch.manual_seed(self._new_seed())
            self._parts = LearnedParts(spare, self._settings["net_arch"])
        self._options: list[Option] = []
        self._subgoals: dict[str, _Subgoal] = {}
        self.steps = 0
        self.arrival_rates: dict[str, float] = {}

    def learn(
        self, steps: int, subgoals: Subgoals | None = None, *, progress: bool = True
    ) -> TrainedOptions:
        """Train further, and add an option for each new subgoal.

        The old options are trained too, and they change wherever they are in use.

        Args:
            steps: how many more primitive steps to train for.
            subgoals: only the new ones, given as in `train_options`.
            progress: whether to show a bar.

        Returns:
            These options, with the new ones at the end.
        """
        self._train(steps, subgoals, progress)
        return self

    def _train(self, steps: int, subgoals: Subgoals | None, progress: bool) -> None:
        steps = as_count("steps", steps)
        self._add(self._named([] if subgoals is None else subgoals))
        if not self._options:
            raise ValueError("subgoals is empty, so there is nothing to learn")
        named = {name: subgoal.holds for name, subgoal in self._subgoals.items()}
        curriculum = Curriculum(named, self._settings["max_steps"])
        try:
            practise(
                self._parts,
                curriculum,
                spare_envs(self._source, self._settings["n_envs"]),
                steps=steps,
                seed=self._new_seed(),
                learning_rate=self._settings["learning_rate"],
                progress=progress,
            )
        finally:  # After Ctrl-C the options keep what they have learned.
            self.steps += curriculum.steps
            self.arrival_rates = curriculum.arrival_rates
        self._warn_of_failures()

    def save(self, path: Path) -> None:
        """Write the network and the options' names to one file, which holds no code.

        Args:
            path: of the file, which is a NumPy archive.
        """
        content = {
            "spaces": self._spaces(),
            "settings": self._settings,
            "steps": self.steps,
            "arrival_rates": list(self.arrival_rates.items()),
            "subgoals": {name: subgoal.written for name, subgoal in self._subgoals.items()},
        }
        write_network(path, _KIND, content, self._parts.network)

    @classmethod
    def load(
        cls, path: Path, env: EnvSource, subgoals: Subgoals, *, seed: int | None = None
    ) -> TrainedOptions:
        """Read what `save` wrote. A file holds no code, so the subgoals are given again.

        Args:
            path: of the file.
            env: where any further training takes place. It has the same observations and actions.
            subgoals: all of them, as they were given before. A function cannot be compared with the
                one that was trained for, so only its name is checked.
            seed: for any further training.

        Returns:
            The options, in the order in which they were saved.

        Raises:
            ValueError: if the file is damaged or newer, or is for other spaces or subgoals.
        """
        content, arrays = read_network(path, _KIND)
        options = cls(env, seed, **content["settings"])
        if content["spaces"] != options._spaces():
            raise ValueError(
                f"{path} was trained with {content['spaces']}, but the env has {options._spaces()}"
            )
        rates = dict(content["arrival_rates"])
        named = options._named(subgoals)
        if named.keys() != rates.keys():
            raise ValueError(f"{path} has the subgoals {list(rates)}, not {list(named)}")
        for name, written in content["subgoals"].items():
            if named[name].written != written:
                raise ValueError(
                    f"{path} has {written} as the subgoal of {name!r}, not {named[name].written}"
                )
        options._add({name: named[name] for name in rates})
        set_weights(options._parts.network, arrays, path)
        options.steps = content["steps"]
        options.arrival_rates = rates
        return options

    def _new_seed(self) -> int:
        return int(self._rng.integers(2**31))

    def _spaces(self) -> str:
        observations = form_of(self._parts.observation_space)
        return f"{observations} observations and {form_of(self._parts.actions.env_space)} actions"

    def _named(self, subgoals: Subgoals) -> dict[str, _Subgoal]:
        """New subgoals as predicates, under names that no other option has."""
        if not isinstance(subgoals, (list, range, Mapping)):
            raise ValueError(
                f"subgoals must be a list or a dict, not {type(subgoals).__name__}: "
                "give a single subgoal as [subgoal]"
            )
        named: dict[str, _Subgoal] = {}
        with spare_env(self._source, subgoals) as env:
            for name, place in self._with_names(subgoals, env):
                if name in self.arrival_rates:
                    raise ValueError(f"there is an option {name!r} already: give only new subgoals")
                holds = predicate_of(f"the subgoal of {name!r}", place, env)
                named[name] = _Subgoal(holds, _as_written(place))
        return named

    def _with_names(self, subgoals: Subgoals, env: gym.Env) -> Iterator[tuple[str, Place]]:
        if isinstance(subgoals, Mapping):
            yield from ((str(name), place) for name, place in subgoals.items())
            return
        taken = set(self.arrival_rates)
        for number, place in enumerate(subgoals, start=len(self)):
            name = subgoal_name(env, place)
            yield f"{name} {number}" if name in taken else name, place
            taken.add(name)

    def _add(self, subgoals: dict[str, _Subgoal]) -> None:
        self._parts.network.add_options(len(subgoals))
        for name, subgoal in subgoals.items():
            max_steps = self._settings["max_steps"]
            self._options.append(self._parts.option(len(self), name, subgoal.holds, max_steps))
            self._subgoals[name] = subgoal
            self.arrival_rates[name] = 0.0

    def _warn_of_failures(self) -> None:
        failing = [f"{name!r} in {x:.0%}" for name, x in self.arrival_rates.items() if x < 0.5]
        if failing:
            warnings.warn(
                f"after {self.steps:,} steps some options arrive in under half of their runs: "
                f"{', '.join(failing)}. Call learn() for more steps, or add a subgoal on the way",
                stacklevel=4,
            )

    @overload
    def __getitem__(self, index: int) -> Option: ...

    @overload
    def __getitem__(self, index: slice) -> list[Option]: ...

    def __getitem__(self, index: int | slice) -> Option | list[Option]:
        return self._options[index]

    def __len__(self) -> int:
        return len(self._options)

    def _table(self) -> SummaryTable:
        rows = [(name, f"{rate:.0%}") for name, rate in self.arrival_rates.items()]
        return SummaryTable(
            f"Options trained for {self.steps:,} steps", ("option", "arrives"), rows
        )

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()
