"""Many texts to arrays of word numbers, for the compiled rewards."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

_BOUNDARY = "\0"


class WordNumbers(dict[str, tuple[int, ...]]):
    """Remembers the words between two spaces, so `split` must never look across one."""

    def __init__(self, split: Callable[[str], list[str]]) -> None:
        super().__init__({_BOUNDARY: (-1,)})
        self._split = split
        self._numbers: dict[str, int] = {}

    def number(self, word: str) -> int:
        return self._numbers.setdefault(word, len(self._numbers))

    def __missing__(self, unit: str) -> tuple[int, ...]:
        numbers = tuple(map(self.number, self._split(unit)))
        if len(numbers) <= 8:  # text without spaces would fill the memory with whole sentences
            self[unit] = numbers
        return numbers

    def __call__(self, texts: Sequence[str]) -> tuple[Integers, Integers]:
        """`words` and `starts`, such that text i is `words[starts[i] : starts[i + 1]]`."""
        joined = f" {_BOUNDARY} ".join([*texts, ""])
        if joined.count(_BOUNDARY) > len(texts):
            return self([text.replace(_BOUNDARY, " ") for text in texts])
        numbers = np.fromiter(chain.from_iterable(map(self.__getitem__, joined.split())), np.int64)
        starts = np.zeros(len(texts) + 1, np.int64)
        starts[1:] = np.flatnonzero(numbers < 0) - np.arange(len(texts))
        return numbers[numbers >= 0], starts
