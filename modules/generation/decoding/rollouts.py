"""Samples from the policy, and Monte Carlo rollouts from each of their prefixes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ....datamodules.common.errors import require_positive
from ....datamodules.generation import Sequences
from ..networks.protocol import Encoded, Network
from .wavefront import Integers, Requests, complete

_BELOW_ONE = np.nextafter(np.float32(1), np.float32(0))


@dataclass(frozen=True)
class Rollouts:
    """How samples and their rollouts are drawn. The group baselines need no rollouts.

    Args:
        count: K, the rollouts from each prefix.
        top_n: N. Every token is drawn from the N most probable ones, or with null from all.
        coupled: Let rollout k use the same random numbers from every prefix of a sample. Each
            Q-value keeps its distribution, their differences get less noisy, and many rollouts
            coincide and are computed once.
        stride: Roll out from every n-th prefix only. The tokens between share their advantage.
        temperature: The logits are divided by it, for drawing and in the loss alike.
        memory_mb: The decoder's memory, in MiB. Rollouts that need more run in several waves.
        budget: About how many tokens the rollouts of one sample may have in all. Where that is too
            few for every prefix, they start where the policy is uncertain. Null sets no limit.
    """

    count: int = 5
    top_n: int | None = 10
    coupled: bool = True
    memory_mb: float = 2048
    stride: int = 1
    temperature: float = 1.0
    budget: int | None = 3000

    def __post_init__(self) -> None:
        require_positive(
            count=self.count, top_n=self.top_n, memory_mb=self.memory_mb, stride=self.stride
        )
        require_positive(temperature=self.temperature, budget=self.budget)

    def sample(
        self,
        network: Network,
        encoded: Encoded,
        limits: Tensor,
        per_source: int = 1,
        starts: Sequences | None = None,
    ) -> Sequences:
        """Sequences of at most `limits` [B] tokens that begin with `starts`, ordered by source."""
        most = limits.cpu().numpy()
        sources = np.arange(len(most)).repeat(per_source)
        given = (
            np.full((len(most), most.max()), -1) if starts is None else _given(starts, most.max())
        )
        requests = Requests(
            sources, given[sources], _noise(len(sources), most.max()), most[sources]
        )
        return self.complete(network, encoded, requests)

    def affordable_forks(self, length: float) -> float:
        """How many forks the budget allows a sample. On average a rollout has half its length."""
        return math.inf if self.budget is None else 2 * self.budget / (self.count * length)

    def forks(self, samples: Sequences, expected: Tensor, entropy: Callable[[], Tensor]) -> Tensor:
        """[B, T], on the host: true for the tokens before which rollouts start.

        Whether a prefix is chosen depends only on that prefix and on the batch's other samples.
        If it depended on its own later tokens, the gradient would be biased.

        Args:
            samples: One for each source.
            expected: [B], a guess at the lengths, for a batch of one.
            entropy: Gives [B, T], the policy's at each token. It is called only if needed.
        """
        mask = samples.mask.cpu()
        forks = mask & (torch.arange(mask.shape[1]) % self.stride == 0)
        if self.budget is None:
            return forks
        is_alone = len(mask) == 1
        lengths = expected.cpu() if is_alone else _mean_of_others(mask.sum(1))
        affordable = self.affordable_forks(1) / lengths
        if (is_long := affordable < lengths / self.stride).any():
            entropies = mask.float() if is_alone else entropy().cpu()
            spacing = (lengths if is_alone else _mean_of_others(entropies.sum(1))) / affordable
            # A fork comes wherever the entropy so far passes a multiple of that spacing.
            passed = (entropies.cumsum(1) / spacing[:, None].clamp(min=1e-6)).floor()
            passed = passed[:, :: self.stride]
            is_new = passed.diff(prepend=passed.new_full((len(passed), 1), -1)) > 0
            forks[:, :: self.stride] &= is_new | ~is_long[:, None]
        # A sample that runs far longer than the others stops forking once it has cost too much.
        spent = self.count * forks.cumsum(1).cumsum(1)
        return forks & ((spent <= 2 * self.budget) | (torch.arange(mask.shape[1]) == 0))

    def continue_prefixes(
        self,
        network: Network,
        encoded: Encoded,
        samples: Sequences,
        limits: Tensor,
        forks: Tensor | None = None,
        stratified: bool = False,
    ) -> Sequences:
        """K completions of the prefix before each of the `forks`, by default before every token.

        Rows are ordered by sample, then by prefix length, then by k. With `stratified`, the K
        draws at a position come from different K-ths of the distribution.
        """
        most = limits.cpu().numpy()
        tokens, positions = _given(samples, most.max()), np.arange(most.max())
        chosen = tokens >= 0 if forks is None else forks.numpy()
        sources, kept = np.argwhere(chosen).repeat(self.count, axis=0).T
        given = np.where(positions < kept[:, None], tokens[sources], -1)
        groups = len(most) if self.coupled else len(sources) // self.count
        noise = _noise(groups, self.count, len(positions))
        if stratified:
            strata = _noise(*noise.shape).argsort(1).astype(np.float32)
            noise = ((strata + noise) / self.count).clip(max=_BELOW_ONE)
        rows = np.arange(len(sources))
        noise = noise[sources if self.coupled else rows // self.count, rows % self.count]
        return self.complete(network, encoded, Requests(sources, given, noise, most[sources]))

    def complete(self, network: Network, encoded: Encoded, requests: Requests) -> Sequences:
        memory_bytes = self.memory_mb * 2**20
        return complete(network, encoded, requests, self.top_n, self.temperature, memory_bytes)


def _mean_of_others(values: Tensor) -> Tensor:
    return (values.sum() - values) / (len(values) - 1)


def _given(sequences: Sequences, length: int) -> Integers:
    """[rows, length], with -1 after each row's end."""
    tokens = sequences.tokens.where(sequences.mask, -1)[:, :length].cpu().numpy()
    return np.pad(tokens, [(0, 0), (0, length - tokens.shape[1])], constant_values=-1)


def _noise(*shape: int) -> NDArray[np.float32]:
    """On the host and in float32, so that a seed gives the same noise on any device."""
    return torch.rand(shape, dtype=torch.float32, device="cpu").numpy()
