"""Where experience comes from: DataModules, file readers and environments."""

import gymnasium

from .errors import InputError

gymnasium.register("stepcredit/TextGame-v0", f"{__name__}.textgames.environment:TextGame")

__all__ = ["InputError"]
