"""Examples to evaluate or translate. None is skipped, so that scores stay comparable."""

import logging
from collections.abc import Sequence

import numpy as np
from torch.utils.data import Dataset

from .batch import Batch, Sequences
from .batching import Indices
from .corpus import Example
from .vocabulary import Vocabulary

MAX_TOKENS = 1024  # attention is quadratic, and a longer line is a document, not a sentence

log = logging.getLogger(__name__)


class HeldOutExamples(Dataset[Batch]):
    """A split that is small enough for memory. Indexed by an array, it gives a whole batch."""

    def __init__(self, examples: Sequence[Example], vocabulary: Vocabulary) -> None:
        self.examples = examples
        sources = vocabulary.encode([example.source for example in examples])
        targets = vocabulary.encode(["".join(example.references[:1]) for example in examples])
        if cut := [line for line, ids in enumerate(sources, start=1) if len(ids) > MAX_TOKENS]:
            log.warning(
                f"Only the first {MAX_TOKENS} tokens of {len(cut):,} source(s) are read, first on "
                f"line {cut[0]}. Split such lines into sentences."
            )
        self._sources, self._targets = (
            [[*ids[:-1][: MAX_TOKENS - 1], vocabulary.end] for ids in side]
            for side in (sources, targets)
        )

    def lengths(self) -> tuple[Indices, Indices]:
        sources, targets = ([len(ids) for ids in side] for side in (self._sources, self._targets))
        return np.array(sources), np.array(targets)

    def __getitem__(self, rows: Indices) -> Batch:
        return Batch(
            ids=rows.tolist(),
            source=Sequences.pad([self._sources[row] for row in rows]),
            target=Sequences.pad([self._targets[row] for row in rows]),
            references=[self.examples[row].references for row in rows],
        )
