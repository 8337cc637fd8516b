"""The `gym-options` command."""

from gym_options.cli.arguments import main

__all__ = ["main"]
