"""Callbacks that configs name."""

from .averaging import AverageWeights
from .translation import TranslationMetrics

__all__ = ["AverageWeights", "TranslationMetrics"]
