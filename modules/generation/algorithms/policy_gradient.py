"""What every algorithm that learns from a reward shares: the policy, and the objective's terms."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ....datamodules.common.errors import InputError, require, require_non_negative, require_rate
from ....datamodules.generation import Batch, Sequences
from ..decoding.rollouts import Rollouts
from ..networks.chunks import per_token
from ..networks.cpu.ranking import top
from ..networks.logits import Logits
from ..networks.protocol import Encoded, Network
from ..rewards.base import Reward
from ..rewards.bleu import SentenceBLEU
from ..rewards.cider import CIDEr
from ..rewards.combined import RewardLike, as_reward
from ..rewards.rouge import RougeL
from ..rewards.scoring import Scored, full_precision, mean_parts, score_groups
from . import losses
from .base import GenerationModule
from .correction import Correction
from .mle import teacher_forcing
from .optimizer import Optimizer
from .starting_policy import StartingPolicy

_REWARD_OF_TASK: dict[str, type[Reward]] = {
    "translation": SentenceBLEU,
    "captioning": CIDEr,
    "summarization": RougeL,
}


def default_reward(task: str) -> Reward:
    require(
        task in _REWARD_OF_TASK,
        "Prompts need a reward. Name one with --model.reward module.function.",
    )
    return _REWARD_OF_TASK[task]()


class Alternatives(NamedTuple):
    """What K rollouts did in place of each sampled token."""

    tokens: Tensor  # [S, T, K]
    differences: Tensor  # [S, T, K], the reward that each gained by it
    forks: Tensor  # [S, T], false where no rollout started


class PolicyGradient(GenerationModule):
    """An algorithm's `training_step` draws samples, credits their tokens, and calls `objective`.

    Args:
        network: The network to train. With `init_from` it may be left out.
        rollouts: How outputs are drawn. APG and Paired continue their prefixes too.
        reward: The score of a whole output: a `Reward`, a function as `module.function`, a
            sequence classifier's name, or a list of these. By default it is the paper's for the
            task: sentence BLEU, CIDEr or ROUGE-L.
        reward_weights: The weight of each reward in the list. By default they are 1.
        kl_weight: The weight of each token's KL divergence from the model that the run began with.
        correction: Adds APDC, or PDC where its alpha is 0.
        mle_weight: The share of the objective that is the reference's cross-entropy.
        encoder_dropout: Leave the encoder's dropout on. Drawing and scoring share one encoding, so
            they still follow one policy.
        optimizer: AdamW and its schedule.
    """

    reward: Reward
    output_entropy: Tensor  # of a whole sample, in nats: the mean of the latest batch
    output_length: Tensor  # in tokens, likewise

    def __init__(
        self,
        network: Network | None = None,
        *,
        rollouts: Rollouts = Rollouts(),
        # The list comes first, or jsonargparse could not write it to the run's config.
        reward: list[RewardLike] | RewardLike | None = None,
        reward_weights: list[float] | None = None,
        kl_weight: float = 0.0,
        correction: Correction | None = None,
        mle_weight: float = 0.0,
        encoder_dropout: bool = False,
        optimizer: Optimizer = Optimizer(learning_rate=1e-4, warmup_steps=50, decay="none"),
        **kwargs: Any,
    ) -> None:
        super().__init__(network, optimizer=optimizer, **kwargs)
        require_rate(mle_weight=mle_weight)
        require_non_negative(kl_weight=kl_weight)
        require(reward is not None or not reward_weights, "reward_weights needs model.reward.")
        if reward is not None:
            self.reward = as_reward(reward, reward_weights)
        self.kl_weight = kl_weight
        self.latest_samples: list[Scored] = []  # of the last step that was logged
        self._start: StartingPolicy | None = None
        self._prompts: Tensor | None = None
        self.rollouts = rollouts
        self.correction = correction
        self.mle_weight = mle_weight
        self.encoder_dropout = encoder_dropout

    @property
    def starting_policy(self) -> StartingPolicy | None:
        return self._start

    def has_own_reward(self, task: str) -> bool:
        return hasattr(self, "reward") and type(self.reward) is not _REWARD_OF_TASK.get(task)

    def needs_references(self) -> str | None:
        if self.mle_weight or self.correction is not None:
            return "model.mle_weight" if self.mle_weight else "model.correction"
        return "The reward" if self.reward.needs_references else None

    def setup(self, stage: str) -> None:
        if stage == "fit" and not hasattr(self, "reward"):
            self.reward = default_reward(self.data.task_name)
        super().setup(stage)
        if stage == "fit" and self.kl_weight and self._start is None:
            self._start = StartingPolicy(self.network, self.starting_network())

    def on_fit_start(self) -> None:
        super().on_fit_start()
        self._set_up_reward()
        if self.correction is not None:
            self.correction.prior.setup(self.data)
        if self._start is not None:
            self._start.follow(self.network)

    def on_validation_start(self) -> None:
        # The task's own reward may need the training set, which an evaluation need not name.
        if self.trainer.state.fn != "fit" and self.has_own_reward(self.task.name):
            self._set_up_reward()

    on_test_start = on_validation_start

    def _set_up_reward(self) -> None:
        with full_precision():
            self.reward.setup(self.data)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if self._start is not None:
            checkpoint["starting_policy"] = self._start.digest

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        require(
            self._start is None
            or checkpoint.get("starting_policy", self._start.digest) == self._start.digest,
            f"The KL term needs the weights that this run began with, but those of "
            f"{self.init_from or 'the pretrained model'} have changed since. Put them back.",
        )

    def rewards_of(self, outputs: list[list[int]], batch: Batch) -> Tensor | None:
        if self.trainer.state.fn != "fit" and not self.has_own_reward(self.task.name):
            return None
        # An example without a source, or without the reference that it should have, scores 0.
        is_optional = self.task.name == "prompts" and not self.reward.needs_references
        groups = [
            [ids] * bool(ids and (texts or is_optional))
            for ids, texts in zip(outputs, batch.references, strict=True)
        ]
        scores = score_groups(self.reward, groups, batch, self.network.vocabulary, fill=False)
        return torch.stack([score.sum() for score in scores])

    @contextmanager
    def acting(self, batch: Batch) -> Iterator[tuple[Encoded, Tensor]]:
        """The encoded sources and their length limits. Draw and score inside: dropout is off."""
        with nullcontext() if self.encoder_dropout else self.without_dropout():
            encoded = self.network.encode(batch.source)
        rules = self.rules
        self.network.bans, self._prompts = rules.bans, encoded.prompts
        try:
            with self.without_dropout():
                yield encoded, rules.limits(batch.source)
        except InputError as error:
            raise InputError(f"At step {self.global_step + 1}: {error}") from error

    def objective(
        self,
        batch: Batch,
        samples: Sequences,
        logits: Tensor | Logits,
        advantages: Tensor,
        rewards: Tensor,
        own_loss: Tensor | float = 0.0,
        alternatives: Alternatives | None = None,
    ) -> Tensor:
        """The loss, divided by `counted_tokens`.

        Args:
            batch: B examples.
            samples: The same number for each, ordered by example: S in all.
            logits: [S, T, V], the network's scores for them, from `score` or `score_lazily`.
            advantages: [S, T], the credit of each token.
            rewards: [S], for the log.
            own_loss: A term of the algorithm's own, per reference token.
            alternatives: With these, the gradient is the paired estimator's.
        """
        mask, tokens = samples.mask, self.counted_tokens(batch, samples)
        self.loss_tokens, per_source = tokens, len(mask) // len(batch.ids)
        advantages = advantages * mask
        terms_of_tokens = self._policy(batch, samples, Logits.of(logits), alternatives)
        log_probs, entropy, start_log_probs = terms_of_tokens[..., :3].unbind(-1)
        unpaired = mask if alternatives is None else mask & ~alternatives.forks
        loss = -losses.policy_gradient(self.surrogate(log_probs), advantages, unpaired) / per_source
        if alternatives is not None:
            sampled, others = terms_of_tokens[..., 3], terms_of_tokens[..., 4:]
            pairs = losses.paired(sampled, others, alternatives.differences)
            loss = loss - pairs.where(alternatives.forks, 0).sum() / per_source
        self.output_entropy = entropy.detach().sum() / len(mask)
        self.output_length = samples.lengths.float().mean()
        logged = {
            "advantage_std": advantages[mask].std(correction=0),
            "entropy": losses.masked_mean(entropy, mask),
            "length": self.output_length,
        }
        if all(batch.references):
            logged["length_ratio"] = samples.lengths.sum() / per_source / batch.target.lengths.sum()
        if self._start is not None:
            kl = losses.kl_to_start(log_probs, start_log_probs)
            loss = loss + self.kl_weight * kl.sum() / per_source
            logged["kl_to_start"] = losses.masked_mean(kl, mask)

        forced = None
        if self.mle_weight:
            forced = teacher_forcing(self.network, batch)
            loss = (1 - self.mle_weight) * loss + self.mle_weight * forced.loss * tokens
            logged["cross_entropy"] = forced.cross_entropy
        if self.correction is not None:
            known = None if forced is None else forced.logits
            terms = self.correction(self.network, batch, samples, logits, advantages, known)
            loss = loss + terms.loss  # equation 18
            logged |= {"kl": terms.kl, "adaptive_factor": terms.factor}

        loss = loss / tokens + own_loss
        self.log_terms(batch, **logged, loss=loss)
        mean = rewards.nanmean().nan_to_num()
        self.log("train/reward", mean, prog_bar=True, batch_size=len(batch.ids))
        self._log_samples(batch, samples)
        return loss

    def counted_tokens(self, batch: Batch, samples: Sequences) -> Tensor:
        """The references' tokens, a count that the policy cannot change. Without any, one each."""
        return batch.target.lengths.sum()

    def surrogate(self, log_probs: Tensor) -> Tensor:
        """What a token's advantage multiplies. Its gradient is that of log π."""
        return log_probs

    def forks(self, batch: Batch, samples: Sequences, logits: Logits, limits: Tensor) -> Tensor:
        """[S, T], on the host: the tokens before which the budget lets rollouts start."""
        expected = batch.target.lengths if all(batch.references) else limits
        return self.rollouts.forks(samples, expected, lambda: self.entropy(samples, logits))

    @torch.no_grad()
    def entropy(self, samples: Sequences, logits: Logits) -> Tensor:
        """[S, T], how uncertain the policy was at each token. Bans are left out."""

        def of_tokens(logits: Tensor) -> Tensor:
            count = min(self.rollouts.top_n or 0, logits.shape[1])
            kept = top(logits, count)[0] if count else logits
            return losses.entropy(losses.policy_over(kept, None, self.rollouts.temperature))

        return per_token(of_tokens, logits, samples.mask)

    def _policy(
        self, batch: Batch, samples: Sequences, logits: Logits, alternatives: Alternatives | None
    ) -> Tensor:
        """[S, T, 3]: log π of each token as it was drawn, the entropy, and log π_start.

        With alternatives, the logit of the token and those of the K others follow.
        """
        bans, top_n, temperature = self.network.bans, self.rollouts.top_n, self.rollouts.temperature
        start = None if self._start is None else self._start.score(batch.source, samples)
        count, length = samples.tokens.shape
        places = torch.arange(count * length, device=samples.tokens.device).view(count, length)

        def terms(
            logits: Tensor, tokens: Tensor, places: Tensor, paired: Tensor, *start_states: Tensor
        ) -> Tensor:
            sides = [logits] if start is None else [logits, start.head(*start_states).detach()]
            if bans:
                rows, prompts = places // length, self._prompts
                prompts = None if prompts is None else prompts[rows // (count // len(prompts))]
                banned = bans.mask(logits.shape[1], samples.tokens[rows], places % length, prompts)
                banned.scatter_(1, tokens[:, None], False)  # MIXER's are given, not drawn
                sides = [side.masked_fill(banned, -torch.inf) for side in sides]
            # Both policies are normalized over the same candidates.
            ids = losses.candidates(sides[0], tokens, top_n)
            policies = [losses.policy_over(side, ids, temperature) for side in sides]
            chosen = [losses.log_prob_of(policy, ids, tokens) for policy in policies]
            columns = torch.stack([chosen[0], losses.entropy(policies[0]), chosen[-1]], dim=1)
            if alternatives is None:
                return columns
            return torch.cat([columns, logits.gather(1, paired).float() / temperature], dim=1)

        paired = samples.tokens[..., None]
        if alternatives is not None:
            paired = torch.cat([paired, alternatives.tokens], dim=-1)
        others = [] if start is None else [start.states]
        return per_token(terms, logits, samples.mask, samples.tokens, places, paired, *others)

    def _log_samples(self, batch: Batch, samples: Sequences) -> None:
        every = getattr(self.attached_trainer, "log_every_n_steps", 0)
        if batch.scored is None or not every or (self.global_step + 1) % every:
            return
        per_source = len(samples.tokens) // len(batch.ids)
        found = (batch.scored(row // per_source, ids) for row, ids in enumerate(samples.tolist()))
        self.latest_samples = list(filter(None, found))
        parts = mean_parts([sample.parts for sample in self.latest_samples])
        self.log_terms(batch, **{f"reward/{name}": value for name, value in parts.items()})

    def log_terms(self, batch: Batch, **terms: Tensor | float) -> None:
        self.log_dict({f"train/{k}": v for k, v in terms.items()}, batch_size=len(batch.ids))
