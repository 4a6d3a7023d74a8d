"""The terms of the objective, numbered as in Cheng, Luo and Yin (2021).

Shapes: B sentences, T positions, V tokens in the vocabulary.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...datamodules.generation import Sequences

_IGNORED = -100


def cross_entropy(logits: Tensor, target: Sequences, label_smoothing: float = 0.0) -> Tensor:
    """L_MLE of equation 2, per token."""
    labels = target.tokens.masked_fill(~target.mask, _IGNORED)
    return functional.cross_entropy(
        logits.flatten(0, 1).float(),
        labels.flatten(),
        ignore_index=_IGNORED,
        label_smoothing=label_smoothing,
    )


def top_n_policy(logits: Tensor, tokens: Tensor, top_n: int) -> tuple[Tensor, Tensor]:
    """log π(a_t | s_t) of `tokens` [B, T] under the policy that drew them, and its entropy."""
    ids = logits.detach().topk(min(top_n, logits.shape[-1])).indices
    # Rounding can swap the Nth token with the next between decoding and scoring.
    ids[..., -1] = ids[..., -1].where((ids == tokens[..., None]).any(-1), tokens)
    log_probs = logits.gather(-1, ids).float().log_softmax(-1)
    chosen = log_probs.where(ids == tokens[..., None], 0).sum(-1)
    return chosen, torch.special.entr(log_probs.detach().exp()).sum(-1)


def advantages(values: Tensor) -> Tensor:
    """Equation 13: [B, T], what each token added to the value [B, T + 1] of its prefix."""
    return values[:, 1:] - values[:, :-1]


def policy_gradient(log_probs: Tensor, advantage: Tensor, mask: Tensor) -> Tensor:
    """L_RL, summed over the batch: its gradient is equation 8. To be maximized."""
    return (advantage * log_probs).where(mask, 0).sum()


def kl_from_prior(prior: Tensor, logits: Tensor) -> Tensor:
    """The terms of equation 15: [B, T], KL[p* ‖ p_θ] at each position."""
    return (torch.xlogy(prior, prior) - prior * logits.float().log_softmax(-1)).sum(-1)


def adaptive_factor(advantage: Tensor, alpha: float, bound: float) -> Tensor:
    """The weight exp(-alpha * A) of equation 17, kept at or below `bound`."""
    return (-alpha * advantage).clamp(max=math.log(bound)).exp()


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return values.where(mask, 0).sum() / mask.sum()
