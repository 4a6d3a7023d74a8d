"""What a reward is, and how token ids reach it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ....datamodules.errors import InputError
from ....datamodules.generation import Translation, Vocabulary


class Reward(ABC):
    """A score for a whole output, on detokenized text. Higher is better; 0 to 1 suits alpha."""

    def setup(self, data: Translation) -> None:  # noqa: B027
        """Called before training, for a reward that depends on the language or the corpus."""

    @abstractmethod
    def __call__(self, hypotheses: Sequence[str], references: Sequence[str]) -> Sequence[float]:
        """Score several outputs for one source, each against all of that source's references."""


def score_groups(
    reward: Reward,
    groups: Sequence[Sequence[list[int]]],
    references: Sequence[Sequence[str]],
    vocabulary: Vocabulary,
) -> Iterator[Tensor]:
    """The rewards of each source's group of outputs. Equal outputs are scored once."""
    for group, texts in zip(groups, references, strict=True):
        distinct: dict[tuple[int, ...], int] = {}
        places = [distinct.setdefault(tuple(ids), len(distinct)) for ids in group]
        hypotheses = vocabulary.decode(map(list, distinct))
        scores = torch.as_tensor(reward(hypotheses, texts), dtype=torch.float32, device="cpu")
        if scores.shape != (len(hypotheses),) or not scores.isfinite().all():
            raise InputError(
                f"{type(reward).__name__} must give one finite number for each of "
                f"{len(hypotheses)} hypotheses, but gave {scores.tolist()}."
            )
        yield scores[places]
