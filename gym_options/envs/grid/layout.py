"""Where release 0.1.0 kept `Layout`. Its saved SB3 models can hold a pickled gridworld."""

from gym_options.envs.maps.layout import Layout

__all__ = ["Layout"]
