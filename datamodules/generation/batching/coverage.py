"""How much of a text reaches the model: the characters that it knows, and what limits cut off."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...common.errors import InputError, require
from ...common.marks import find_marks
from ...readers.example import Example
from ..vocabularies.base import Vocabulary
from ..vocabularies.words import WordVocabulary
from .sources import Sources, Texts
from .tokenized import TokenizedPairs

# The shares of a side's characters that may be lost. Spanish has several times this share of
# letters that T5 lacks; English news has 0.003%, and abstracts with LaTeX 0.06% of symbols.
_LOST_LETTERS, _LOST_CHARACTERS = 0.001, 0.01
_NAMED_CHARACTERS = 12
_SAMPLED_EXAMPLES = 2000
_SAMPLED_LONG_SOURCES = 200

log = logging.getLogger(__name__)


def check_characters(
    examples: Sequence[Example], vocabulary: Vocabulary, sources: Sources, training: bool
) -> None:
    """Name the characters that the vocabulary lacks, and refuse to train if they are many."""
    sides = {"references": [text for example in examples for text in example.references]}
    if isinstance(sources, Texts):
        sides["sources"] = [example.source for example in examples]
    for side, texts in sides.items():
        if not (lost := vocabulary.lost_characters(texts)):
            continue
        total = sum(len("".join(text.split())) for text in texts)
        letters = Counter({key: count for key, count in lost.items() if key.isalpha()})
        named = " ".join(key for key, _ in lost.most_common(_NAMED_CHARACTERS))
        named += f" and {len(lost) - _NAMED_CHARACTERS:,} more" * (len(lost) > _NAMED_CHARACTERS)
        problem = (
            f"The model's tokenizer loses {100 * lost.total() / total:.3g}% of the characters in "
            f"the {'training ' * training}{side}: {named}"
        )
        if training and (
            letters.total() > _LOST_LETTERS * total or lost.total() > _LOST_CHARACTERS * total
        ):
            raise InputError(
                f"{problem}\nTraining allows {_LOST_LETTERS:.1%} in letters and "
                f"{_LOST_CHARACTERS:.0%} in all. Set model.network.name to a model for this "
                "language, such as google/mt5-small, or train a Transformer from scratch."
            )
        log.warning(f"{problem} (the run goes on without them)")


def check_training_characters(
    pairs: TokenizedPairs, vocabulary: Vocabulary, sources: Sources
) -> None:
    examples = pairs.sample(_SAMPLED_EXAMPLES)
    references = [text for example in examples for text in example.references]
    require(
        isinstance(vocabulary, WordVocabulary) or "SentencePiece" not in find_marks(references),
        "The training references are SentencePiece's pieces, and a vocabulary of subwords would "
        "lose their word boundaries (▁). Give the raw text, or set data.words.",
    )
    check_characters(examples, vocabulary, sources, training=True)


def source_limit(vocabulary: Vocabulary, sources: Sources) -> int | None:
    """The most tokens of a source that are read. Images have no limit."""
    if not isinstance(sources, Texts):
        return None
    return min(sources.max_length, vocabulary.max_source_length)


def training_cuts(
    pairs: TokenizedPairs, vocabulary: Vocabulary, sources: Sources
) -> dict[str, float]:
    """The percentages of the training set's sources and targets that were cut."""
    cut_sources, limit = 0.0, source_limit(vocabulary, sources)
    if limit and len(full := np.flatnonzero(pairs.sources.lengths == limit)):
        # A few sources fill the limit exactly. Tokenizing a sample again tells their share.
        rows = full[:: len(full) // _SAMPLED_LONG_SOURCES + 1]
        lengths = vocabulary.source_lengths([pairs.example(row).source for row in rows])
        cut_sources = np.mean(np.array(lengths) > limit) * len(full) / len(pairs.sources.lengths)
    cut_targets = np.mean(pairs.targets.last_values() != vocabulary.end)
    return {"cut_sources": 100 * float(cut_sources), "cut_targets": 100 * float(cut_targets)}
