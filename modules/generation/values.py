"""The value of each prefix of a sample, from the rewards of its rollouts."""

import torch
from torch import Tensor

from ...datamodules.generation import Batch, Sequences, Vocabulary
from .rewards.base import Reward, score_groups


def prefix_values(
    samples: Sequences,
    rollouts: Sequences,
    batch: Batch,
    reward: Reward,
    vocabulary: Vocabulary,
) -> Tensor:
    """Equation 14: [B, T + 1], the mean reward of the rollouts after t tokens of each sample.

    Column t + 1 is Q(s_t, a_t), and column 0 the value of the empty prefix. From a sample's last
    token on, the value is its own reward. `rollouts` is what `Rollouts.continue_prefixes` gave.
    """
    own, continuations = samples.tolist(), rollouts.tolist()
    count = len(continuations) // sum(map(len, own))
    groups, start = [], 0
    for sample in own:
        stop = start + count * len(sample)
        groups.append([*continuations[start:stop], sample])
        start = stop

    values = torch.empty(len(own), samples.tokens.shape[1] + 1)
    for row, rewards in zip(values, score_groups(reward, groups, batch, vocabulary), strict=True):
        means = rewards[:-1].view(-1, count).mean(1)
        row[: len(means)] = means
        row[len(means) :] = rewards[-1]
    return values.to(samples.tokens.device)
