"""Corpus scores, by sacreBLEU."""

from collections.abc import Sequence
from typing import NamedTuple

from sacrebleu.metrics.base import Metric
from sacrebleu.metrics.chrf import CHRF

from ..datamodules.errors import require
from ..modules.bleu_settings import sacrebleu_for

METRICS = ("bleu", "chrf")


class Score(NamedTuple):
    value: float  # 0 to 100
    signature: str


def corpus_score(
    name: str, hypotheses: Sequence[str], references: Sequence[Sequence[str]], language: str | None
) -> Score:
    """`references[i]` lists the references of `hypotheses[i]`; their number may vary."""
    require(
        len(hypotheses) == len(references) and not any(isinstance(r, str) for r in references),
        f"Expected one list of references for each of {len(hypotheses)} hypotheses.",
    )
    require(bool(hypotheses), "There is nothing to score.")
    present = [list(texts) or [""] for texts in references]
    # sacreBLEU wants the transpose, with None where a segment has fewer references.
    streams = [
        [texts[index] if index < len(texts) else None for texts in present]
        for index in range(max(map(len, present)))
    ]
    metric: Metric = sacrebleu_for(language) if name == "bleu" else CHRF()
    value = metric.corpus_score(hypotheses, streams).score  # type: ignore[arg-type]
    return Score(value, str(metric.get_signature()))
