"""The paired estimator: learn from the tokens that the rollouts tried, too."""

from typing import Any, Literal

import torch
from torch import Tensor

from ....datamodules.common.errors import require
from ....datamodules.generation import Batch
from ..decoding.rollouts import Rollouts
from ..networks.protocol import Network
from . import losses
from .policy_gradient import Alternatives, PolicyGradient
from .values import first_tokens, rollout_rewards, whole_rewards

# Above so many nats of entropy, a group is the less noisy for its time.
_MOST_PER_TOKEN, _MOST_PER_FORK, _MOST_PER_OUTPUT = 2.0, 3.0, 30.0


class Paired(PolicyGradient):
    """Move each logit by what its token gained over the one that it was paired with.

    Where a rollout draws another token than the sample, the rollout from the next prefix shows
    what would have followed the sample's token under the same random numbers. Where outputs are so
    open that the two have little in common, a group of samples tells more, and is used instead.

    Args:
        network: The network to train. With `init_from` it may be left out.
        estimator: `paired`, `group`, or `auto` to choose by the entropy of recent outputs.
        samples: The size of a group. Each sample's baseline is the mean reward of the others.
        rollouts: How samples and rollouts are drawn.
    """

    def __init__(
        self,
        network: Network | None = None,
        *,
        estimator: Literal["auto", "paired", "group"] = "auto",
        samples: int = 8,
        rollouts: Rollouts = Rollouts(count=3),
        **kwargs: Any,
    ) -> None:
        super().__init__(network, rollouts=rollouts, **kwargs)
        require(estimator in ("auto", "paired", "group"), "estimator is auto, paired or group.")
        require(samples >= 2, f"A group needs 2 or more samples, not {samples}.")
        require(rollouts.coupled, "Paired compares coupled rollouts. Remove rollouts.coupled.")
        self.estimator, self.samples = estimator, samples
        # The entropy and the length of earlier outputs. A choice by the present ones is biased.
        self._recent: list[float] | None = None

    def training_step(self, batch: Batch, index: int) -> Tensor:
        is_paired = self.uses_pairs
        loss = self._paired_step(batch) if is_paired else self._group_step(batch)
        self.log_terms(batch, paired=float(is_paired))
        return loss

    def _paired_step(self, batch: Batch) -> Tensor:
        network = self.network
        with self.acting(batch) as (encoded, limits):
            samples = self.rollouts.sample(network, encoded, limits)
            logits = network.score_lazily(encoded, samples)
            forks = self.forks(batch, samples, logits, limits)
            rollouts = self.rollouts.continue_prefixes(
                network, encoded, samples, limits, forks, stratified=True
            )
            rewards = rollout_rewards(
                samples, rollouts, batch, self.reward, network.vocabulary, forks
            )
        gains = losses.advantages(rewards.movedim(-1, 0), forks).movedim(0, -1)  # [B, T, K]
        others = Alternatives(first_tokens(rollouts, forks), -gains, forks.to(gains.device))
        advantages, own = gains.mean(-1), rewards[:, -1, 0]
        return self.objective(batch, samples, logits, advantages, own, alternatives=others)

    def _group_step(self, batch: Batch) -> Tensor:
        network = self.network
        with self.acting(batch) as (encoded, limits):
            samples = self.rollouts.sample(network, encoded, limits, per_source=self.samples)
            rewards = whole_rewards(samples, batch, self.reward, network.vocabulary)
            logits = network.score_lazily(encoded, samples)
        advantages = (rewards - losses.mean_of_others(rewards)).view(-1, 1)
        return self.objective(batch, samples, logits, advantages, rewards.flatten())

    @property
    def uses_pairs(self) -> bool:
        """Whether the next step takes the paired estimator."""
        if self.estimator != "auto" or self._recent is None:
            return self.estimator == "paired"
        entropy, length = self._recent
        forks = self.rollouts.affordable_forks(length)
        return entropy <= min(_MOST_PER_TOKEN * length, _MOST_PER_FORK * forks, _MOST_PER_OUTPUT)

    def on_train_batch_end(self, *_: Any) -> None:
        own = torch.stack([self.output_entropy, self.output_length])
        latest = self.trainer.strategy.reduce(own).tolist()
        pairs = zip(self._recent or latest, latest, strict=True)
        self._recent = [0.8 * old + 0.2 * new for old, new in pairs]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        checkpoint["recent_outputs"] = self._recent

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        self._recent = checkpoint.get("recent_outputs")
