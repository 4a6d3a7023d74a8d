"""The built-in simulator: the car's physics and its screen."""

from .simulator import Simulator

__all__ = ["Simulator"]  # each run's config.yaml names it by this path
