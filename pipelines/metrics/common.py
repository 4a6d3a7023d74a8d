"""What every corpus metric takes and gives."""

from collections.abc import Sequence
from typing import NamedTuple

from ...datamodules.errors import require

References = Sequence[Sequence[str]]  # for each hypothesis, its own; their number may vary


class Score(NamedTuple):
    value: float  # scaled by 100
    signature: str


def checked_references(hypotheses: Sequence[str], references: References) -> list[list[str]]:
    """The references, with an empty one where a hypothesis has none."""
    require(
        len(hypotheses) == len(references) and not any(isinstance(r, str) for r in references),
        f"Expected one list of references for each of {len(hypotheses)} hypotheses.",
    )
    require(bool(hypotheses), "There is nothing to score.")
    return [list(texts) or [""] for texts in references]


def reference_count(references: References) -> str:
    """As sacreBLEU's signatures give it."""
    counts = set(map(len, references))
    return f"nrefs:{counts.pop() if len(counts) == 1 else 'var'}"
