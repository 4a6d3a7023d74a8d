"""Callbacks that configs name."""

from .averaging import AverageWeights
from .captioning import CaptioningMetrics
from .driving import LapTimes
from .summarization import SummarizationMetrics
from .textgames import GameScores
from .translation import TranslationMetrics

__all__ = [
    "AverageWeights",
    "CaptioningMetrics",
    "GameScores",
    "LapTimes",
    "SummarizationMetrics",
    "TranslationMetrics",
]
