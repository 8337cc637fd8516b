"""The Gymnasium env of any finite MDP."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Hashable, Mapping
from operator import index
from typing import Any

import gymnasium as gym
import numpy as np

from gym_options.envs.drawing import Draw, drawing_of, painter_of
from gym_options.envs.drawn import PICTURE_MODES, DrawnWorld
from gym_options.interfaces.description import Description
from gym_options.interfaces.masks import MaskRule, MaskTable
from gym_options.interfaces.places import Place, states_in
from gym_options.interfaces.worlds import FiniteWorld
from gym_options.mdp import FiniteMDP
from gym_options.mdp.labels import is_bare_integer, stands_for
from gym_options.mdp.toy_text import Table
from gym_options.rendering.scenes import Moment, Painter
from gym_options.rendering.view import View
from gym_options.validation import as_index, as_probability, check_choice

# One call of a NumPy generator costs more than the rest of a step.
_DRAWS_AT_ONCE = 256

StepResult = tuple[Any, float, bool, bool, dict[str, Any]]
#: Places by name.
Landmarks = Mapping[str, Place]


class FiniteMDPEnv(DrawnWorld, FiniteWorld):
    """The Gymnasium env of a `FiniteMDP`, and the class that every finite world derives from.

    ``reset(options={"state": s})`` chooses where an episode begins. If the model masks any action,
    the info holds `action_mask` and `illegal_move`. As in Gymnasium's toy-text envs, `s` is the
    current state and `P` the model.

    With `draw`, the world has every render mode, and `watch` and `record` work on it. The function
    gets a state's label, or its number if the model has no labels. It gives one of two things, of
    the same size for every state:

    - An array of shape (height, width, 3) with integers from 0 to 255, of at most 4096 pixels to a
      side. A small array is enlarged, so one pixel can stand for a cell. Text then shows the label.
    - Rows of symbols, of at most 256 to a side. `A` is the agent, or `^ > v <` if it has a heading.
      The capitals and signs of maps keep their meaning: `# X W @` are walls, `. - F` and a space
      are floor, `S` is a start, `G` a goal, and `H L` are holes. `+` is a cell that pays and `~` a
      cell that costs. Any other character is drawn as itself. Rows such as `+--+- -+` and columns
      of `|` and `+` are thin walls, with gaps at their spaces.

    Args:
        mdp: the model.
        gamma: the discount that wrappers, planners and learners take by default.
        render_mode: None or "ansi". With `draw`, also "human", "rgb_array" or "rgb_array_list".
        draw: a function that gives the picture of a state.
        landmarks: ``{name: states}``, for `landmark_options` to go to. Give the states as a label,
            an observation, a set of those, or a predicate of the observation. A landmark's name
            then serves as a subgoal too.

    Raises:
        ValueError: if `mdp` is no `FiniteMDP`, γ is outside [0, 1], a landmark is no state, or
            `draw` gives no picture of the start.

    Examples:
        >>> from gym_options import FiniteMDP, FiniteMDPEnv
        >>> mdp = FiniteMDP.from_rules(0, lambda x: {"go": [(1, x + 1, 5)]}, terminal=3)
        >>> env = FiniteMDPEnv(mdp, render_mode="ansi", draw=lambda x: "...A..."[3 - x : 7 - x])
        >>> _ = env.reset()
        >>> env.step(0)
        (1, 5.0, False, False, {})
        >>> print(env.render().strip())
        .A..
        step 1 | return 5 | go
    """

    metadata: dict[str, Any] = {"render_modes": ["ansi"], "render_fps": 8}  # noqa: RUF012
    _draw_state: Draw | None = None

    def __init__(
        self,
        mdp: FiniteMDP,
        gamma: float = 0.99,
        render_mode: str | None = None,
        *,
        draw: Draw | None = None,
        landmarks: Landmarks | None = None,
    ) -> None:
        if not isinstance(mdp, FiniteMDP):
            raise ValueError(f"mdp must be a FiniteMDP, not {type(mdp).__name__}")
        self.metadata = dict(self.metadata)
        if draw is not None:
            if not callable(draw):
                raise ValueError(f"draw must be a function of a state's label, not {draw!r}")
            self.metadata["render_modes"] = list(PICTURE_MODES)
        modes = self.metadata["render_modes"]
        if render_mode in PICTURE_MODES and render_mode not in modes:
            raise ValueError(f"render_mode={render_mode!r} needs draw=, to draw each state with")
        check_choice("render_mode", render_mode, (None, *modes))
        self.gamma = as_probability("gamma", gamma)
        self.render_mode = render_mode
        self.observation_space = mdp.observations.space()
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self.nS = mdp.n_states
        self.nA = mdp.n_actions
        self.s: Any = None
        self.observations = mdp.observations
        self.view = View(mdp.observations)
        self._draws: list[float] = []
        self._use(mdp)
        self.landmarks = self._read_landmarks(landmarks)
        if draw is not None:
            self._draw_state = draw
            drawing_of(draw, self._label(self._usual_start()))  # A bad function fails at once.

    def _read_landmarks(self, landmarks: Landmarks | None) -> dict[str, np.ndarray]:
        if not isinstance(landmarks, (Mapping, type(None))):
            raise ValueError(f"landmarks must map names to states, not {landmarks!r}")
        read = {}
        for name, place in (landmarks or {}).items():
            if not isinstance(name, str):
                raise ValueError(f"a landmark's name must be a string, not {name!r}")
            read[name] = states_in(f"landmarks[{name!r}]", place, self)
            if not len(read[name]):
                raise ValueError(f"landmarks[{name!r}] holds no state")
            labelled = self.states_labelled(name)
            if labelled is not None and not np.array_equal(labelled, read[name]):
                raise ValueError(f"the landmark {name!r} is already the label of another state")
        return read

    def set_model(self, mdp: FiniteMDP) -> None:
        """Go on with other dynamics or rewards, over the same states and actions.

        Planners and learners see the new model at their next call. A vector env that has compiled
        the old one refuses to go on.

        Raises:
            ValueError: if the model has other states or actions, or numbers them differently.
        """
        old = self._mdp
        is_alike = isinstance(mdp, FiniteMDP) and mdp.available.shape == old.available.shape
        if not is_alike or mdp.observations.identity != old.observations.identity:
            raise ValueError(f"the new model must have the states and actions of {old}")
        _check_same_numbers(old, mdp)
        self._use(mdp)
        self.model_version += 1

    def _use(self, mdp: FiniteMDP) -> None:
        self._mdp = mdp
        self.allows_every_action = bool(mdp.available.all())
        #: Whether a step has nothing to add to its outcome, which spares a fifth of its time.
        self._is_bare = (
            self.allows_every_action and mdp.observations.is_index and not mdp.reward_noise
        )
        self._masks = mdp.available.view(np.int8)
        self._every_action = np.ones(mdp.n_actions, np.int8)
        # Indexing a memoryview gives Python numbers, several times faster than an array does.
        arrays = mdp.offsets, mdp.cumulative, *mdp.outcomes[1:]
        self._tables: tuple[Any, ...] = tuple(array.data for array in arrays)
        self._available: Any = mdp.available.ravel().data
        self._starts: tuple[Any, ...] = tuple(array.data for array in mdp.starts)

    @property
    def mdp(self) -> FiniteMDP:
        """The model."""
        return self._mdp

    @property
    def P(self) -> Table:
        """The model in the form of Gymnasium's toy-text envs."""
        mdp = self.mdp
        return mdp.cached("P", mdp.toy_text_table)

    @property
    def initial_state_distrib(self) -> np.ndarray:
        """The probability of starting in each state."""
        return self.mdp.initial

    @property
    def action_names(self) -> tuple[Hashable, ...]:
        return self._mdp.action_names

    @property
    def action_mask(self) -> MaskTable:
        """The mask as a function of the observation."""
        return MaskTable(self._mdp)

    def action_masks(self) -> np.ndarray:
        """Which actions are available now, as int8."""
        return self._masks[self._current_state()].copy()

    def label_of(self, state: int) -> Hashable:
        return self._label(state)

    def states_labelled(self, label: object) -> np.ndarray | None:
        try:
            state = self._mdp.states_by_label.get(label)
        except TypeError:  # It is not hashable.
            return None
        if state is None or not stands_for(label, self._label(state)):
            return self._landmark(label)
        return np.array([state])

    def _landmark(self, name: object) -> np.ndarray | None:
        return self.landmarks.get(name) if isinstance(name, str) else None

    def describe_to_agents(self) -> Description:
        if type(self).action_masks is not FiniteMDPEnv.action_masks:
            return Description(self.gamma, has_masks=True)
        mask = None if self.allows_every_action else self.action_mask
        rule = MaskRule(range(self.nA), mask, observations=self.observations)
        return Description(self.gamma, has_masks=mask is not None, mask_rule=rule)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=seed)
            self._draws = []
        self.s = state = self.chosen_start(options) if options else self._draw_start()
        if self.render_mode is not None:
            self.view.begin_episode(state)
            self._present()
        info = {} if self.allows_every_action else {"action_mask": self._masks[state].copy()}
        return self.observations.of(state), info

    def chosen_start(self, options: dict[str, Any]) -> int:
        """The state that the options of `reset` ask for."""
        if set(options) != {"state"}:
            raise ValueError(f"reset() does not know the options {sorted(options)}")
        given = options["state"]
        labelled = None if is_bare_integer(given) else self.states_labelled(given)
        if labelled is not None and len(labelled) > 1:
            raise ValueError(
                f"{given!r} stands for {len(labelled)} states: give the whole label of one, such "
                f"as {self._label(labelled[0])!r}"
            )
        state = as_index("state", given if labelled is None else labelled[0], self.nS)
        if self._mdp.terminal[state]:
            raise ValueError(f"an episode cannot start in terminal {self._mdp.describe(state)}")
        return state

    def _draw_start(self) -> int:
        states, cumulative = self._starts
        if len(states) == 1:
            return states[0]
        draw = (self._draws or self._refill()).pop()
        return states[bisect_right(cumulative, draw, 0, len(states) - 1)]

    @property
    def np_random(self) -> np.random.Generator:
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator
        self._np_random_seed = -1  # Gymnasium's sign that the seed is unknown.
        self._draws = []

    def _refill(self) -> list[float]:
        self._draws = self.np_random.random(_DRAWS_AT_ONCE).tolist()
        return self._draws

    def step(self, action: Any) -> StepResult:
        try:
            action = index(action)
            row = self.s * self.nA + action
        except TypeError:
            self._current_state()
            action = as_index("action", action, self.nA)
        if not 0 <= action < self.nA:
            as_index("action", action, self.nA)
        offsets, cumulative, next_states, rewards, ends = self._tables
        outcome, last = offsets[row], offsets[row + 1] - 1
        if outcome != last:
            if outcome > last:  # The action does not exist here, so another is taken.
                row = self.s * self.nA + self.np_random.choice(self._masks[self.s].nonzero()[0])
                outcome, last = offsets[row], offsets[row + 1] - 1
            outcome = bisect_right(cumulative, (self._draws or self._refill()).pop(), outcome, last)
        if self._is_bare and self.render_mode is None:
            self.s = state = next_states[outcome]
            return state, rewards[outcome], ends[outcome], False, {}
        if not self.follows_its_model:
            state, reward, terminated = self._live_outcome(action)
        else:
            state, reward, terminated = next_states[outcome], rewards[outcome], ends[outcome]
        mdp = self._mdp
        before = self.s
        if mdp.reward_noise and not mdp.terminal[before]:
            reward += mdp.reward_noise * self.np_random.standard_normal()
        self.s = state
        if self.render_mode is not None:
            self.view.add_step(str(mdp.action_names[action]), reward, state)
            self._present()
        if self.allows_every_action:
            return self.observations.of(state), reward, terminated, False, {}
        mask = self._every_action if terminated else self._masks[state]
        info = {
            "action_mask": mask.copy(),
            "illegal_move": not self._available[before * self.nA + action],
        }
        return self.observations.of(state), reward, terminated, False, info

    def _live_outcome(self, action: int) -> tuple[int, float, bool]:
        """The outcome of an action, for a subclass that does not follow its model."""
        raise NotImplementedError

    def _current_state(self) -> int:
        if self.s is None:
            raise gym.error.ResetNeeded("call reset() first")
        return self.s

    def _usual_start(self) -> int:
        return int(self._mdp.initial.argmax())

    def _label(self, state: int) -> Hashable:
        """The model's own label, of which `label_of` may show only a part."""
        return self._mdp.labels[state] if self._mdp.labels else int(state)

    def _make_painter(self) -> Painter:
        if self._draw_state is None:
            return super()._make_painter()
        return painter_of(self._draw_state, self._label, self._usual_start())

    def _text(self, moment: Moment) -> str:
        drawing = (
            None
            if self._draw_state is None
            else drawing_of(self._draw_state, self._label(moment.state))
        )
        return "\n".join(drawing) if isinstance(drawing, list) else self._mdp.describe(moment.state)

    def _repr_html_(self) -> str:
        has_pictures = "rgb_array" in self.metadata["render_modes"]
        return super()._repr_html_() if has_pictures else self._mdp._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_tables": (), "_starts": (), "_masks": None, "_available": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._use(self._mdp)


def _check_same_numbers(old: FiniteMDP, new: FiniteMDP) -> None:
    """Other rules can meet the same labels in another order. Tables would then be misread."""
    for action, name in enumerate(new.action_names):
        if name != old.action_names[action] and name in old.action_names:
            raise ValueError(
                f"the action {name!r} has another number in the new model: list the actions in "
                "the same order in both"
            )
    if isinstance(new.labels, tuple) and new.labels != old.labels:
        for state, label in enumerate(new.labels):
            if old.states_by_label.get(label, state) != state:
                raise ValueError(
                    f"the state {label!r} has another number in the new model: to keep the "
                    "numbers, pass initial=dict(zip(env.mdp.labels, env.mdp.initial)) to from_rules"
                )
