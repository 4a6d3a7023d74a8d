"""A training corpus that is tokenized once and memory-mapped from then on."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from ..errors import require
from .batch import Batch, Sequences
from .batching import Indices
from .corpus import Example
from .vocabulary import Vocabulary

_CHUNK_EXAMPLES = 10_000
_FILES = ("source.tokens", "source.lengths", "target.tokens", "target.lengths", "references")


def write_tokenized(
    examples: Iterable[Example], vocabulary: Vocabulary, max_length: int, folder: Path
) -> None:
    """Stream examples into flat int32 files, and count the pairs that are kept and skipped."""
    counts = Counter(kept=0, empty=0, too_long=0)
    remaining = iter(examples)
    with ExitStack() as stack:
        files = [stack.enter_context((folder / name).open("wb")) for name in _FILES]
        while chunk := list(islice(remaining, _CHUNK_EXAMPLES)):
            sources, targets, reference_counts = _encode(chunk, vocabulary, max_length, counts)
            columns = (
                chain.from_iterable(sources),
                map(len, sources),
                chain.from_iterable(targets),
                map(len, targets),
                reference_counts,
            )
            for file, column in zip(files, columns, strict=True):
                file.write(np.fromiter(column, dtype=np.int32).tobytes())
    require(
        counts["kept"] > 0,
        f"No training pair is left: {counts['empty']:,} have an empty side and "
        f"{counts['too_long']:,} are longer than max_length ({max_length} tokens).",
    )
    (folder / "counts.json").write_text(json.dumps(counts))


def _encode(
    chunk: list[Example], vocabulary: Vocabulary, max_length: int, counts: Counter[str]
) -> tuple[list[list[int]], list[list[int]], list[int]]:
    complete = [example for example in chunk if example.source and example.references]
    counts["empty"] += len(chunk) - len(complete)
    all_sources = vocabulary.encode([example.source for example in complete])
    all_targets = iter(vocabulary.encode([text for e in complete for text in e.references]))
    sources, targets, reference_counts = [], [], []
    for example, source in zip(complete, all_sources, strict=True):
        references = list(islice(all_targets, len(example.references)))
        fitting = [ids for ids in references if max(len(ids), len(source)) <= max_length]
        counts["kept"] += len(fitting)
        counts["too_long"] += len(references) - len(fitting)
        if fitting:
            sources.append(source)
            targets.extend(fitting)
            reference_counts.append(len(fitting))
    return sources, targets, reference_counts


class MappedRows:
    """Rows of unequal length in one memory-mapped file."""

    def __init__(self, stem: Path) -> None:
        self._path = stem.with_suffix(".tokens")
        self.lengths = np.fromfile(stem.with_suffix(".lengths"), dtype=np.int32).astype(np.int64)
        self._starts = np.cumsum(self.lengths) - self.lengths

    @cached_property
    def _tokens(self) -> NDArray[np.int32]:
        return np.asarray(np.memmap(self._path, dtype=np.int32, mode="r"))

    def __getstate__(self) -> dict[str, object]:
        # A loader's worker maps the file itself instead of receiving a copy.
        return {name: value for name, value in vars(self).items() if name != "_tokens"}

    def __getitem__(self, row: int) -> NDArray[np.int32]:
        start = self._starts[row]
        return self._tokens[start : start + self.lengths[row]]

    def sample(self, count: int) -> Indices:
        """Tokens from random places, the same on every call."""
        return np.random.default_rng(0).choice(self._tokens, count).astype(np.int64)


class TokenizedPairs(Dataset[Batch]):
    """One training pair for every reference. Indexed by an array, it gives a whole batch."""

    def __init__(self, folder: Path, vocabulary: Vocabulary) -> None:
        self.folder = folder
        self.counts: dict[str, int] = json.loads((folder / "counts.json").read_text())
        self.sources = MappedRows(folder / "source")
        self.targets = MappedRows(folder / "target")
        reference_counts = np.fromfile(folder / "references", dtype=np.int32)
        self._source_of_pair = np.repeat(np.arange(len(reference_counts)), reference_counts)
        self._first_pair = np.concatenate([[0], np.cumsum(reference_counts)])
        self._vocabulary = vocabulary

    def lengths(self) -> tuple[Indices, Indices]:
        return self.sources.lengths[self._source_of_pair], self.targets.lengths

    def __getitem__(self, pairs: Indices) -> Batch:
        sources = self._source_of_pair[pairs]
        return Batch(
            ids=pairs.tolist(),
            source=Sequences.pad([self.sources[source] for source in sources]),
            target=Sequences.pad([self.targets[pair] for pair in pairs]),
            references=[self._references(source) for source in sources],
        )

    def _references(self, source: int) -> list[str]:
        pairs = range(self._first_pair[source], self._first_pair[source + 1])
        return self._vocabulary.decode(self.targets[pair].tolist() for pair in pairs)
