"""Maximum likelihood with teacher forcing."""

from typing import Any

from torch import Tensor

from ...datamodules.errors import require_rate
from ...datamodules.generation import Batch
from .base import GenerationModule
from .losses import cross_entropy, masked_mean
from .networks.protocol import Network


class MLE(GenerationModule):
    """Minimize the cross-entropy of the reference (equation 2), and any loss of the network's own.

    Args:
        network: The network to train. With `init_from` it may be left out.
        label_smoothing: The share of each target's probability that is spread over all tokens.
    """

    def __init__(
        self, network: Network | None = None, *, label_smoothing: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(network, **kwargs)
        require_rate(label_smoothing=label_smoothing)
        self.label_smoothing = label_smoothing

    def training_step(self, batch: Batch, index: int) -> Tensor:
        network, target = self.network, batch.target
        logits, penalty = network.score_with_penalty(network.encode(batch.source), target.tokens)
        loss = cross_entropy(logits, target, self.label_smoothing, len(network.vocabulary))
        if penalty is not None:
            penalty = masked_mean(penalty, target.mask)
            self.log("train/penalty", penalty, batch_size=len(batch.ids))
            loss = loss + penalty
        self.log("train/loss", loss, prog_bar=True, batch_size=len(batch.ids))
        return loss
