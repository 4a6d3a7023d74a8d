"""Maximum likelihood with teacher forcing."""

from typing import Any

from torch import Tensor

from ...datamodules.errors import require
from ...datamodules.generation import Batch
from .base import GenerationModule
from .losses import cross_entropy
from .networks.protocol import Network


class MLE(GenerationModule):
    """Minimize the cross-entropy of the reference (equation 2).

    Args:
        network: The network to train. With `init_from` it may be left out.
        label_smoothing: The share of each target's probability that is spread over all tokens.
    """

    def __init__(
        self, network: Network | None = None, *, label_smoothing: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(network, **kwargs)
        require(0 <= label_smoothing < 1, "label_smoothing must be from 0 to below 1.")
        self.label_smoothing = label_smoothing

    def training_step(self, batch: Batch, index: int) -> Tensor:
        logits = self.network.score(self.network.encode(batch.source), batch.target.tokens)
        loss = cross_entropy(logits, batch.target, self.label_smoothing)
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.ids))
        return loss
