"""The prior p* of equation 16: tokens are likely as far as they resemble the reference token."""

import logging
import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...datamodules.errors import require, require_positive
from ...datamodules.generation import Translation
from ...datamodules.generation.embeddings import FastText

_PROBED_TOKENS = 1000
_TEMPERATURES = (1e-6, 1e2)
# A small corpus gives vectors so nearly parallel that float32 would tie them with the reference.
_HIGHEST_OTHER_COSINE = 1 - 1e-4
# Smaller probabilities change no sum, and CPUs are many times slower on those near underflow.
_LOWEST_LOGIT = -50.0

log = logging.getLogger(__name__)


class Prior:
    """A softmax over cosines to the reference token, computed only for the tokens of a batch.

    Args:
        reference_share: The probability to leave on the reference token, on average over the
            training targets. The softmax's temperature is solved from it.
        temperature: Use this temperature instead. The paper's is 1, which is almost uniform.
        embeddings: Where the vectors come from.
    """

    def __init__(
        self,
        reference_share: float = 0.95,
        temperature: float | None = None,
        embeddings: FastText = FastText(),
    ) -> None:
        require(0 < reference_share < 1, "reference_share must lie between 0 and 1.")
        require_positive(temperature=temperature)
        self.reference_share = reference_share
        self.embeddings = embeddings
        self._fixed_temperature = temperature

    def setup(self, data: Translation) -> None:
        pairs = data.training_pairs
        vectors = self.embeddings.vectors(data.vocabulary, pairs)
        self.fit(torch.from_numpy(vectors), torch.from_numpy(pairs.targets.sample(_PROBED_TOKENS)))

    def fit(self, vectors: Tensor, typical_tokens: Tensor) -> None:
        """Take vectors [V, D], zero for a token that has none, and settle the temperature."""
        self._directions = normalize(vectors.float(), dim=1)
        self._without_vector = ~vectors.any(1)
        tokens, counts = typical_tokens.unique(return_counts=True)
        cosines = self._cosines(tokens)

        def share(temperature: float) -> float:
            own = _softmax(cosines, temperature).gather(1, tokens[:, None])[:, 0]
            return float((own * counts).sum() / counts.sum())

        if self._fixed_temperature is not None:
            self.temperature = self._fixed_temperature
        else:
            low, high = _TEMPERATURES
            require(
                share(high) <= self.reference_share <= share(low),
                f"These embeddings can leave from {share(high):.3f} to {share(low):.3f} on the "
                f"reference token. Choose a reference_share in that range, or set a temperature.",
            )
            for _ in range(20):
                middle = math.sqrt(low * high)
                low, high = (
                    (middle, high) if share(middle) > self.reference_share else (low, middle)
                )
            self.temperature = low
        log.info(
            f"The prior's temperature is {self.temperature:.3g}, which leaves "
            f"{share(self.temperature):.1%} on the reference token."
        )

    def __call__(self, reference: Tensor) -> Tensor:
        """Probabilities [..., V] for reference tokens [...]."""
        with torch.autocast(
            reference.device.type, enabled=False
        ):  # the temperature magnifies error
            return _softmax(self._cosines(reference), self.temperature)

    def _cosines(self, tokens: Tensor) -> Tensor:
        """A token without a vector resembles only itself."""
        self._directions = self._directions.to(tokens.device)
        self._without_vector = self._without_vector.to(tokens.device)
        cosines = (self._directions[tokens] @ self._directions.T).clamp_(max=_HIGHEST_OTHER_COSINE)
        unrelated = self._without_vector | self._without_vector[tokens, None]
        return cosines.masked_fill_(unrelated, -torch.inf).scatter_(-1, tokens[..., None], 1.0)


def _softmax(cosines: Tensor, temperature: float) -> Tensor:
    return ((cosines - 1) / temperature).clamp_(min=_LOWEST_LOGIT).softmax(-1)
