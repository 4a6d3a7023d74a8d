"""BLEU, chrF and sample translations."""

from itertools import chain

from ...modules.metrics.bleu_settings import require_language, sacrebleu_for
from ..metrics.common import References, Score
from ..metrics.translation import corpus_score
from .generation import GenerationMetrics


class TranslationMetrics(GenerationMetrics):
    """Log corpus BLEU and chrF with sample outputs, and write out what was translated."""

    headline = "bleu"

    def prepare(self, references: References) -> None:
        language = self.data.target_language
        require_language(language, chain.from_iterable(references), "data.target_language")
        sacrebleu_for(language)

    def scores(self, hypotheses: list[str], references: References) -> dict[str, Score]:
        language = self.data.target_language
        return {n: corpus_score(n, hypotheses, references, language) for n in ("bleu", "chrf")}
