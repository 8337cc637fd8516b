"""The picture of docs/maps.md."""

import gym_options as go


def small_map_values():
    world = go.GridWorld(
        ["S.~.", ".#.G"], legend={"~": -5}, step_reward=-1, goal_reward=10, gamma=1
    )
    return go.plot_values(world, go.solve(world)).figure
