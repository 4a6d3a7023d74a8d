"""Batched beam search. A beam of one is greedy search."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ....datamodules.errors import require, require_positive
from ....datamodules.generation import Sequences
from ..networks.protocol import Encoded, Network


@dataclass(frozen=True)
class Search:
    """How outputs are decoded.

    Args:
        beam_size: Prefixes kept per source in `test`, `predict` and `generate`; 1 is greedy.
        validation_beam_size: The same during validation.
        length_penalty: Outputs are ranked by log-probability / length ** length_penalty.
        max_length: No output, sample or rollout has more tokens than this...
        max_length_ratio: ...or than this many per source token, plus 10.
    """

    beam_size: int = 5
    validation_beam_size: int = 1
    length_penalty: float = 1.0
    max_length: int = 256
    max_length_ratio: float = 2.0

    def __post_init__(self) -> None:
        require_positive(
            beam_size=self.beam_size,
            validation_beam_size=self.validation_beam_size,
            max_length=self.max_length,
            max_length_ratio=self.max_length_ratio,
        )
        require(self.length_penalty >= 0, "length_penalty cannot be negative.")

    def limits(self, source: Sequences) -> Tensor:
        """[B]: the most tokens that each output may have, its end token included."""
        return ((source.lengths * self.max_length_ratio).long() + 10).clamp(max=self.max_length)


@torch.no_grad()
def beam_search(
    network: Network, encoded: Encoded, limits: Tensor, beam_size: int, length_penalty: float
) -> Sequences:
    """The best output for each source. A source's result does not depend on its batch.

    An output is finished when its end token ranks within the beam. A source is done once its best
    finished output beats every open prefix, each scored at its present length.
    """
    vocabulary, device = network.vocabulary, limits.device
    decoder = network.decoder(encoded, max_prefixes=beam_size * int(limits.sum()))
    best = Sequences(limits.new_full((len(limits), int(limits.max())), vocabulary.pad), limits * 0)
    best_scores = torch.full((len(limits),), -torch.inf, device=device)

    sources = parents = torch.arange(len(limits), device=device)  # the A sources still open
    tokens = torch.full_like(sources, vocabulary.start)
    prefixes = sources.new_empty(len(sources), 0)  # [A * beam, length]
    scores = torch.zeros(len(sources), 1, device=device)  # [A, beam]
    while len(sources):
        length = prefixes.shape[1] + 1
        log_probs = decoder.step(parents, tokens).float().log_softmax(-1)
        totals = (scores.view(-1, 1) + log_probs).view(len(sources), -1)
        # At most one candidate per prefix ends, so twice the beam leaves a full beam open.
        totals, choices = totals.topk(min(2 * beam_size, totals.shape[1]))
        first_prefix = scores.shape[1] * torch.arange(len(sources), device=device)[:, None]
        parents, tokens = first_prefix + choices // len(vocabulary), choices % len(vocabulary)
        ends = (tokens == vocabulary.end) | (limits[sources, None] == length)

        normalized = totals / length**length_penalty
        finished, rank = normalized.where(ends, -torch.inf)[:, :beam_size].max(-1)
        (better,) = (finished > best_scores[sources]).nonzero(as_tuple=True)
        winner, improved = (better, rank[better]), sources[better]
        best.tokens[improved, : length - 1] = prefixes[parents[winner]]
        best.tokens[improved, length - 1] = tokens[winner]
        best.lengths[improved] = length
        best_scores[improved] = finished[better]

        scores, kept = totals.masked_fill(ends, -torch.inf).topk(min(beam_size, totals.shape[1]))
        still_open = scores[:, 0] / length**length_penalty > best_scores[sources]
        parents, by_parent = parents.gather(1, kept).sort(stable=True)
        tokens = tokens.gather(1, kept.gather(1, by_parent))[still_open].flatten()
        scores = scores.gather(1, by_parent)[still_open]
        sources, parents = sources[still_open], parents[still_open].flatten()
        prefixes = torch.cat([prefixes[parents], tokens[:, None]], dim=1)
    return Sequences(best.tokens[:, : int(best.lengths.max())], best.lengths)
