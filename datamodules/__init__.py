"""Where experience comes from: DataModules, file readers and environments."""

from .errors import InputError

__all__ = ["InputError"]
