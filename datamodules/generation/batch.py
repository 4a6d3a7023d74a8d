"""What a generation module is given at each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .vocabulary import Vocabulary


class Sequences(NamedTuple):
    """Rows of token ids. A length counts the end token; what follows it is padding."""

    tokens: Tensor  # [rows, longest]
    lengths: Tensor  # [rows]

    @classmethod
    def pad(cls, rows: Sequence[ArrayLike]) -> "Sequences":
        lengths = [np.size(row) for row in rows]
        tokens = np.full((len(rows), max(lengths)), Vocabulary.pad, dtype=np.int64)
        for padded, row, length in zip(tokens, rows, lengths, strict=True):
            padded[:length] = row
        return cls(torch.from_numpy(tokens), torch.tensor(lengths))

    @property
    def mask(self) -> Tensor:
        """[rows, longest]: true up to and including the end token."""
        return torch.arange(self.tokens.shape[1], device=self.tokens.device) < self.lengths[:, None]

    def to(self, device: torch.device | str, non_blocking: bool = False) -> "Sequences":
        return Sequences(*(tensor.to(device, non_blocking=non_blocking) for tensor in self))

    def tolist(self) -> list[list[int]]:
        rows = zip(self.tokens.tolist(), self.lengths.tolist(), strict=True)
        return [row[:length] for row, length in rows]


@dataclass
class Batch:
    ids: list[int]  # each example's place in its split
    source: Sequences
    target: Sequences  # the reference that teacher forcing follows
    references: list[list[str]]  # all references of each example, for rewards and metrics
