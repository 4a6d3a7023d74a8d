"""Advantage-function-weighted policy gradient (Cheng, Luo and Yin, AAAI 2021)."""

from contextlib import nullcontext
from typing import Any

from torch import Tensor

from ...datamodules.errors import InputError
from ...datamodules.generation import Batch
from . import losses
from .base import GenerationModule
from .correction import Correction
from .decoding.rollouts import Rollouts
from .networks.protocol import Network
from .optimizer import Optimizer
from .rewards.base import Reward
from .rewards.bleu import SentenceBLEU
from .rewards.cider import CIDEr
from .rewards.rouge import RougeL
from .values import prefix_values

_REWARD_OF_TASK: dict[str, type[Reward]] = {
    "translation": SentenceBLEU,
    "captioning": CIDEr,
    "summarization": RougeL,
}


class APG(GenerationModule):
    """Credit each sampled token with the change that it makes to the expected reward.

    Args:
        network: The network to train. With `init_from` it may be left out.
        reward: The score of a whole output. By default the paper's for the task: sentence BLEU,
            CIDEr or ROUGE-L.
        rollouts: How samples and their rollouts are drawn.
        correction: Adds APDC, or PDC where its alpha is 0. Without one, this is plain APG.
        encoder_dropout: Leave the encoder's dropout on. A sample, its rollouts and its scoring
            share one encoding, so they still follow one policy.
        optimizer: AdamW and its schedule.
    """

    reward: Reward

    def __init__(
        self,
        network: Network | None = None,
        *,
        reward: Reward | None = None,
        rollouts: Rollouts = Rollouts(),
        correction: Correction | None = None,
        encoder_dropout: bool = False,
        optimizer: Optimizer = Optimizer(learning_rate=1e-4, warmup_steps=50, decay="none"),
        **kwargs: Any,
    ) -> None:
        super().__init__(network, optimizer=optimizer, **kwargs)
        if reward is not None:
            self.reward = reward
        self.rollouts = rollouts
        self.correction = correction
        self.encoder_dropout = encoder_dropout

    def on_fit_start(self) -> None:
        if not hasattr(self, "reward"):
            self.reward = _REWARD_OF_TASK[self.task.name]()
        self.reward.setup(self.data)
        if self.correction is not None:
            self.correction.prior.setup(self.data)

    def training_step(self, batch: Batch, index: int) -> Tensor:
        network, limits = self.network, self.search.limits(batch.source)
        with nullcontext() if self.encoder_dropout else self.without_dropout():
            encoded = network.encode(batch.source)
        # The policy that is scored is the one that drew: no dropout, and the same top N.
        with self.without_dropout():
            samples = self.rollouts.sample(network, encoded, limits)
            rollouts = self.rollouts.continue_prefixes(network, encoded, samples, limits)
            logits = network.score(encoded, samples.tokens)
        log_probs, entropy = losses.top_n_policy(logits, samples.tokens, self.rollouts.top_n)

        stride = self.rollouts.stride
        try:
            values = prefix_values(
                samples, rollouts, batch, self.reward, network.vocabulary, stride
            )
        except InputError as error:
            raise InputError(f"At step {self.global_step + 1}: {error}") from error
        advantages = losses.advantages(values, stride) * samples.mask
        loss = -losses.policy_gradient(log_probs, advantages, samples.mask)

        reference_tokens = batch.target.lengths.sum()
        logged = {
            "train/advantage_std": advantages[samples.mask].std(correction=0),
            "train/entropy": losses.masked_mean(entropy, samples.mask),
            "train/length_ratio": samples.lengths.sum() / reference_tokens,
        }
        if self.correction is not None:
            terms = self.correction(network, batch, samples, logits, advantages)
            loss = loss + terms.loss  # equation 18
            logged |= {"train/kl": terms.kl, "train/adaptive_factor": terms.factor}

        loss = loss / reference_tokens  # a count that the policy cannot change
        self.log_dict(logged | {"train/loss": loss}, batch_size=len(batch.ids))
        self.log("train/reward", values[:, -1].mean(), prog_bar=True, batch_size=len(batch.ids))
        return loss
