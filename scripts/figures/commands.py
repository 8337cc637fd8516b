"""The picture of docs/commands.md."""

import gymnasium as gym
import numpy as np

from gym_options.cli.controls import Controls
from gym_options.cli.menu import with_menu


def play_window() -> np.ndarray:
    env = gym.make("gym_options/FourRoomsOptions-v0", render_mode="rgb_array")
    _, info = env.reset(seed=0)
    controls = Controls(env)
    entries = controls.entries(info["action_mask"])
    world = env.unwrapped
    moment = world.view.moment(world.s)
    moment = moment._replace(caption="your move", badges=controls.badges(entries))
    return with_menu(world.painter.draw(moment), entries, controls.n_rows)
