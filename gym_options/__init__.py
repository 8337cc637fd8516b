"""Reinforcement learning with options: actions that last many steps.

Importing the package registers its Gymnasium ids. The public names are listed in
``__init__.pyi``, and each is imported when it is first used.
"""

import sys

import lazy_loader

from gym_options.registration import register_ids

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_ids()

if "IPython" in sys.modules:
    from gym_options.displays import display_through_wrappers

    display_through_wrappers()
