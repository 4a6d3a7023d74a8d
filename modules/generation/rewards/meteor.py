"""METEOR 1.5, by its authors' Java program."""

from ....datamodules.errors import require
from ....datamodules.generation import GenerationData
from ...metrics.caption_words import caption_words
from ...metrics.java import MeteorProcess
from .base import Outputs, Reward


class METEOR(Reward):
    """Sentence METEOR for English, from 0 to 1. It needs Java, and is far slower than CIDEr."""

    def __init__(self) -> None:
        self._process: MeteorProcess | None = None

    def setup(self, data: GenerationData) -> None:
        self._process = self._process or MeteorProcess()

    def __call__(self, outputs: Outputs) -> list[float]:
        require(bool(outputs.references), "METEOR needs at least one reference.")
        self._process = self._process or MeteorProcess()
        hypotheses, references = (
            [" ".join(caption_words(text)) for text in texts]
            for texts in (outputs.hypotheses, outputs.references)
        )
        return self._process.score(hypotheses, [references] * len(hypotheses))[1]
