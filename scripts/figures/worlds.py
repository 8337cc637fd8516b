"""The pictures of docs/worlds.md."""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import gym_options as go

LEGEND = {
    "k": ("key", "red"),
    "D": ("door", "red"),
    "j": ("key", "blue"),
    "E": ("door", "blue"),
    "c": ("item", 0.5),
}
VAULT = ["S..#...#..c", "...D...#...", "...#...E...", "k.c#.j.#..G"]


def _frame_after(env: gym.Env, actions: list[str]) -> np.ndarray:
    env.reset(seed=1)
    for action in actions:
        env.step(env.get_wrapper_attr("action_names").index(action))
    return env.render()


def four_worlds() -> Figure:
    def make(name: str, **settings: object) -> gym.Env:
        return gym.make(f"gym_options/{name}-v0", render_mode="rgb_array", **settings)

    vault = go.OptionWrapper(make("GridWorld", layout=VAULT, legend=LEGEND), go.landmark_options)
    moves = ["left to middle", "left to right", "middle to right", "left to middle"]
    frames = {
        "FourRooms": _frame_after(make("FourRoomsOptions"), ["room 1 to (3, 6)"]),
        "Office": _frame_after(make("OfficeOptions"), ["to coffee"]),
        "GridWorld": _frame_after(vault, ["to red key", "to red door"]),
        "Hanoi": _frame_after(make("Hanoi"), moves),
    }
    panels = [["FourRooms", "GridWorld", "Office"], ["FourRooms", "Hanoi", "Office"]]
    figure, axes = plt.subplot_mosaic(
        panels, figsize=(11, 3.6), width_ratios=[1, 1, 1.25], layout="constrained"
    )
    for name, frame in frames.items():
        axes[name].imshow(frame)
        axes[name].set_title(name)
        axes[name].set_axis_off()
    return figure


def key_and_door_values() -> Figure:
    world = go.GridWorld(["S..#..c", "...D...", "k..#..G"], legend=LEGEND, gamma=0.9)
    env = go.OptionWrapper(world, go.landmark_options)
    go.plot_values(env, go.solve(env))
    return plt.gcf()


def _place_in_triangle(poles: tuple[int, ...]) -> np.ndarray:
    """Each disc picks a third of the triangle that the larger discs have picked."""
    corners = np.array([[0.5, np.sqrt(3) / 2], [0, 0], [1, 0]])
    place = np.zeros(2)
    for disc in reversed(range(len(poles))):
        pole = poles[disc]
        place += 2**disc * corners[pole]
        # Mirroring the third about its own corner puts states that are one move apart side by side.
        corners[[pole - 1, pole - 2]] = corners[[pole - 2, pole - 1]]
    return place


def hanoi_levels() -> Figure:
    mdp = gym.make("gym_options/Hanoi-v0").unwrapped.mdp
    options = go.louvain_options("Hanoi")
    places = np.array([_place_in_triangle(label) for label in mdp.labels])
    sources = np.arange(mdp.n_states).repeat(mdp.n_actions)
    moves = np.stack([places[sources], places[mdp.outcomes.next_state]], axis=1)
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.7), layout="constrained")
    for depth, ax in enumerate(axes, 1):
        level = [option for option in options if option.depth == depth]
        clusters = sorted({tuple(option.subgoal.states) for option in level})
        ax.add_collection(LineCollection(moves, colors="0.7", linewidths=1, zorder=0))
        for cluster in clusters:
            ax.scatter(*places[list(cluster)].T, s=45)
        ax.set_title(f"level {depth}: {len(level)} options between {len(clusters)} clusters")
        ax.set_aspect("equal")
        ax.set_axis_off()
    return figure
