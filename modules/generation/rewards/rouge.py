"""ROUGE-L, equal to rouge-score's and fast enough for every rollout."""

from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ....datamodules.compiled import compiled
from ....datamodules.errors import require
from ....datamodules.generation import GenerationData
from ...metrics.rouge_words import RougeWords
from .base import Outputs, Reward
from .word_numbers import Integers, WordNumbers

_PREPARED_EXAMPLES, _PREPARED_CHARACTERS = 5000, 1000


class RougeL(Reward):
    """The F-measure of the longest common subsequence with the best reference, from 0 to 1.

    Args:
        language: The code that picks the tokenizer. By default, the data's target language.
        stem: Whether English words are reduced by Porter's stemmer, as in published scores.
    """

    def __init__(self, language: str | None = None, stem: bool = True) -> None:
        self.language, self.stem = language, stem
        self._numbers = WordNumbers(RougeWords(language, stem).tokenize)

    def setup(self, data: GenerationData) -> None:
        words = RougeWords(self.language or data.target_language, self.stem)
        self._numbers = WordNumbers(words.tokenize)
        # Stemming a new word costs more than scoring a sentence, so the common ones are done now.
        for example in islice(data.training_pairs.examples(), _PREPARED_EXAMPLES):
            self._numbers([example.source[:_PREPARED_CHARACTERS], *example.references])

    def __call__(self, outputs: Outputs) -> list[float]:
        require(bool(outputs.references), "ROUGE-L needs at least one reference.")
        words, starts = self._numbers([*outputs.references, *outputs.hypotheses])
        scores: list[float] = _rouge_l(words, starts, len(outputs.references)).tolist()
        return scores


@compiled()
def _rouge_l(words: Integers, starts: Integers, references: int) -> NDArray[np.float64]:
    """The references come first."""
    scores = np.zeros(len(starts) - 1 - references)
    for reference in range(references):
        wanted = words[starts[reference] : starts[reference + 1]]
        longest = np.empty(len(wanted) + 1, np.int64)  # one row of the usual table
        for hypothesis in range(len(scores)):
            given = words[starts[references + hypothesis] : starts[references + hypothesis + 1]]
            longest[:] = 0
            for word in given:
                diagonal = left = 0
                for i in range(len(wanted)):
                    above = longest[i + 1]
                    left = max(left, above, diagonal + (word == wanted[i]))
                    longest[i + 1], diagonal = left, above
            f_measure = 2 * longest[-1] / max(len(given) + len(wanted), 1)
            scores[hypothesis] = max(scores[hypothesis], f_measure)
    return scores
