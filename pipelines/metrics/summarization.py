"""ROUGE, by rouge-score."""

from collections.abc import Sequence
from importlib.metadata import version
from statistics import fmean

from rouge_score.rouge_scorer import RougeScorer
from tqdm import tqdm

from ...modules.metrics.rouge_words import RougeWords, one_sentence_per_line
from .common import References, Score, checked_references, reference_count

_NAMES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]


def rouge_scores(
    hypotheses: Sequence[str], references: References, language: str | None, stem: bool = True
) -> dict[str, Score]:
    """Mean F-measures. Each takes, for each hypothesis, the reference that it scores best."""
    present = checked_references(hypotheses, references)
    words = RougeWords(language, stem)
    scorer = RougeScorer(_NAMES, tokenizer=words)
    pairs = tqdm(zip(hypotheses, present, strict=True), "ROUGE", len(present), leave=False, delay=3)
    scores = [
        scorer.score_multi(list(map(one_sentence_per_line, texts)), one_sentence_per_line(text))
        for text, texts in pairs
    ]
    signature = f"{reference_count(present)}|{words.signature}|rouge-score:{version('rouge-score')}"
    return {
        name: Score(100 * fmean(s[name].fmeasure for s in scores), signature) for name in _NAMES
    }
