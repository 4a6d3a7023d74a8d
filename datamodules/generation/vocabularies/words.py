"""A vocabulary of whole words. A word outside it can still be copied from the source."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Literal

import regex

from ...errors import require, require_positive
from ..corpus import Example
from .base import Tokenized, Vocabulary

_RESERVED = ["<pad>", "<unk>", "<s>", "</s>"]
# Corpora that were cut down to a vocabulary before spell their unknown word in these ways.
_UNKNOWN = regex.compile(r"(?<!\S)(?:UNK|<UNK>|\[UNK\])(?!\S)")
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_LETTERS = rf"[\w--{_UNSPACED}]+"
_WORD = (
    rf"<unk>|{_UNSPACED}|(?<!\S)['’](?i:s|re|ve|ll|d|m)\b"
    rf"|{_LETTERS}(?:(?:[-'’.]|(?<=\d)[,:](?=\d)){_LETTERS})*"
)
_PATTERNS = {
    "keep": regex.compile(r"\S+"),
    "split": regex.compile(rf"{_WORD}|(?P<mark>\S)(?P=mark)*", regex.V1),
    "drop": regex.compile(_WORD, regex.V1),
}


@dataclass(frozen=True)
class Words:
    """How text is split into words.

    Args:
        punctuation: `split` makes it tokens of its own, and `drop` removes it. `keep` splits at
            spaces only, for text that is tokenized already.
        lowercase: Whether to lower the text first.
        min_count: A word that the training set has less often stays outside the vocabulary.
    """

    punctuation: Literal["split", "drop", "keep"] = "split"
    lowercase: bool = True
    min_count: int = 2

    def __post_init__(self) -> None:
        require(self.punctuation in _PATTERNS, f"punctuation must be one of {list(_PATTERNS)}.")
        require_positive(min_count=self.min_count)

    def split(self, text: str) -> list[str]:
        text = _UNKNOWN.sub("<unk>", text)
        matches = _PATTERNS[self.punctuation].finditer(text.lower() if self.lowercase else text)
        return [match[0] for match in matches]


class WordVocabulary(Vocabulary):
    """The id `len(vocabulary) + i` is a source's i-th distinct word outside the vocabulary."""

    kind = "words"

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        contents = json.loads(model)
        self._rules = Words(**contents["rules"])
        self._pieces: list[str] = [*_RESERVED, *contents["words"]]
        self._ids = {word: i for i, word in enumerate(contents["words"], start=len(_RESERVED))}
        self._ids["<unk>"] = self.unknown

    @classmethod
    def train(cls, sentences: Iterable[str], size: int, rules: Words) -> "WordVocabulary":
        """Keep the most frequent words, at most `size` tokens in all."""
        counts = Counter(chain.from_iterable(map(rules.split, sentences)))
        del counts["<unk>"]
        frequent = counts.most_common(size - len(_RESERVED))
        words = [word for word, count in frequent if count >= rules.min_count]
        require(
            bool(words),
            f"A vocabulary of {size} tokens, each seen {rules.min_count} times or more, has no "
            "word. Raise vocabulary_size or lower words.min_count.",
        )
        return cls(json.dumps({"rules": asdict(rules), "words": words}).encode())

    def __len__(self) -> int:
        return len(self._pieces)

    def pieces(self) -> list[str]:
        return list(self._pieces)

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [self._look_up(self._rules.split(text), {}) for text in texts]

    def decode(self, sequences: Iterable[list[int]], copied: Sequence[str] = ()) -> list[str]:
        pieces, size, silent = self._pieces, len(self._pieces), {self.pad, self.start, self.end}
        extra = dict(enumerate(copied, start=size))
        return [
            " ".join(
                [pieces[t] if t < size else extra.get(t, "<unk>") for t in ids if t not in silent]
            )
            for ids in sequences
        ]

    def tokenize(self, examples: Sequence[Example], max_source_length: int) -> list[Tokenized]:
        tokenized = []
        for source, references in examples:
            words = self._rules.split(source)[: max_source_length - 1]
            copied = list(dict.fromkeys(word for word in words if word not in self._ids))
            extra = {word: token for token, word in enumerate(copied, start=len(self))}
            targets = [self._look_up(self._rules.split(text), extra) for text in references]
            tokenized.append(Tokenized(self._look_up(words, extra), targets, copied))
        return tokenized

    def _look_up(self, words: list[str], extra: dict[str, int]) -> list[int]:
        return [*(self._ids.get(w) or extra.get(w, self.unknown) for w in words), self.end]
