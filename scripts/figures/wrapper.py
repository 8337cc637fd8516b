"""The picture of docs/wrapper.md."""

import gym_options as go


def option_timeline():
    env = "FourRoomsOptions"
    plan = go.value_iteration(env, sweeps=4)  # So early a plan goes from room to room by options.
    return go.plot_timeline(env, plan, seed=0).figure
