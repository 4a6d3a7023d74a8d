"""The estimators' expected gradients, by going through every draw of a tiny policy."""

from itertools import product
from unittest import mock

import numpy as np
import pytest
import torch

from stepcredit.datamodules import InputError
from stepcredit.datamodules.generation import Sequences
from stepcredit.modules.generation import (
    APG,
    Decoder,
    Encoded,
    Network,
    Paired,
    Reward,
    Rollouts,
    Search,
)
from stepcredit.modules.generation.decoding import rollouts
from support import END, Letters, batch_of

LENGTH, SIZE = 3, 6
QUARTERS, HALVES = [1 / 8, 3 / 8, 5 / 8, 7 / 8], [1 / 4, 3 / 4]


class Tabular(Network, Decoder):
    """Each prefix has logits of its own. Its probabilities are quarters, so few draws differ."""

    def __init__(self):
        super().__init__()
        self.bind(Letters(SIZE))
        random, shares = np.random.default_rng(0), [[1, 1, 2], [0, 1, 3], [0, 2, 2]]
        rows = [[0, 0, 0, *random.permutation(shares[n % 3])] for n in range(SIZE**LENGTH)]
        self.table = torch.nn.Parameter(torch.tensor(rows).clamp(min=1e-20).log())

    shape = property(lambda self: {})

    def encode(self, source):
        return Encoded(source.tokens, source.mask)

    def score(self, encoded, target):
        prefixes = [torch.full_like(target[:, 0], self.vocabulary.start)]
        for tokens in target[:, :-1].T:
            prefixes.append(prefixes[-1] * SIZE + tokens)
        return self.table[torch.stack(prefixes, dim=1)]

    def decoder(self, encoded, max_prefixes):
        self._prefixes = torch.zeros(len(encoded.mask), dtype=torch.long)
        return self

    def step(self, parents, tokens):
        self._prefixes = self._prefixes[parents] * SIZE + tokens
        return self.table[self._prefixes]

    def decoding_bytes(self, encoded, length):
        return 0, 1


class Arbitrary(Reward):
    def __call__(self, outputs):
        return [sum(t * t * n for n, t in enumerate(ids, 2)) % 7 for ids in outputs.token_ids]


def true_gradient(network):
    def value(ids):
        if len(ids) == LENGTH or END in ids:
            return Arbitrary()(mock.Mock(token_ids=[ids]))[0]
        policy = network.score(None, torch.tensor([[*ids, 0]]))[0, -1].softmax(-1)
        return sum(policy[token] * value([*ids, token]) for token in range(END, SIZE))

    return torch.autograd.grad(-value([]), network.table)[0]


def mean_gradient(algorithm, grids, **settings):
    """`grids` has the shape and the values of each call for noise. A source takes each draw."""
    network = Tabular()
    draws = np.array(list(product(*(v for shape, v in grids for _ in range(np.prod(shape))))))
    parts = np.split(draws.astype(np.float32), np.cumsum([np.prod(s) for s, _ in grids])[:-1], 1)
    noise = [part.reshape(-1, *shape) for part, (shape, _) in zip(parts, grids, strict=True)]
    if len(noise) == 3:  # what decides the order of two strata
        noise[2] = np.concatenate([noise[2], 1 - noise[2]], axis=1)
    model = algorithm(network, reward=Arbitrary(), search=Search(max_length=LENGTH), **settings)
    model.log = model.log_dict = mock.Mock()
    ones = Sequences.pad([[END]] * len(draws))
    with mock.patch.object(rollouts, "_noise", side_effect=noise):
        model.training_step(batch_of(ones, ones, [()] * len(draws)), 0).backward()
    assert true_gradient(network).abs().max() > 0.1
    return network.table.grad, true_gradient(network)


@pytest.fixture
def forked(monkeypatch):
    """The share of the tokens before which rollouts started, for each step."""
    shares, continue_prefixes = [], Rollouts.continue_prefixes

    def noting(self, network, encoded, samples, limits, forks, **settings):
        shares.append(forks.sum() / samples.lengths.sum())
        return continue_prefixes(self, network, encoded, samples, limits, forks, **settings)

    monkeypatch.setattr(Rollouts, "continue_prefixes", noting)
    return shares


@pytest.mark.parametrize("limit", [{}, {"budget": 4}, {"stride": 2}], ids=str)
def test_the_paired_estimator_with_stratified_draws_is_unbiased(limit, forked):
    grids = [((LENGTH,), QUARTERS), ((2, LENGTH), HALVES), ((1, LENGTH), HALVES)]
    settings = {"estimator": "paired", "rollouts": Rollouts(2, None, **limit)}
    torch.testing.assert_close(*mean_gradient(Paired, grids, **settings), atol=2e-4, rtol=0)
    assert 0.5 < forked[0] < 0.95 if limit else forked[0] == 1


@pytest.mark.parametrize("budget", [None, 2])
def test_apg_is_unbiased_with_and_without_a_budget(budget, forked):
    grids = [((LENGTH,), QUARTERS), ((1, LENGTH), QUARTERS)]
    gradients = mean_gradient(APG, grids, rollouts=Rollouts(1, None, budget=budget))
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=0)
    assert forked[0] == 1 if budget is None else 0.5 < forked[0] < 0.95


def test_a_budget_is_spent_where_the_policy_is_uncertain():
    samples, entropy = Sequences.pad([[4] * 200] * 3), torch.zeros(3, 200)
    entropy[:, [30, 31, 90, 150, 170]] = 1.0
    forks = Rollouts(budget=3000).forks(samples, samples.lengths, lambda: entropy)
    assert forks[0].nonzero()[:, 0].tolist() == [0, 30, 31, 90, 150, 170]


@pytest.mark.parametrize("sources", [1, 4])
@pytest.mark.parametrize("length", [64, 512])
def test_rollouts_keep_near_their_budget(sources, length):
    samples = Sequences.pad([[4] * length] * sources)
    forks = Rollouts(budget=3000).forks(samples, samples.lengths, samples.mask.float)
    assert 2500 < 5 * (length - forks[0].nonzero()).sum() < 5000


def test_a_fork_does_not_depend_on_the_tokens_after_it():
    entropy = torch.rand(3, 150, generator=torch.Generator().manual_seed(0))
    forks = []
    for length, later in ((150, 9.0), (60, 0.0)):
        samples, entropy[0, 50:] = Sequences.pad([[4] * length, [4] * 150, [4] * 90]), later
        forks.append(Rollouts().forks(samples, samples.lengths, lambda: entropy)[0, :50])
    assert forks[0].equal(forks[1])
    assert 1 < forks[0].sum() < 25


def after_outputs(model, entropy, length):
    model.trainer = mock.Mock(**{"strategy.reduce": lambda value: value})
    model.output_entropy, model.output_length = torch.tensor([entropy, length]).float()
    model.on_train_batch_end()
    return model


@pytest.mark.parametrize(
    ("entropy", "length", "budget", "uses_pairs"),
    [
        (12, 15, 3000, True),  # a translation
        (12, 4, 3000, False),  # a few tokens of open-ended text
        (100, 200, 3000, False),  # a long answer
        (20, 500, 3000, False),  # the budget allows only four forks
        (20, 500, 9000, True),
        (20, 500, None, True),
    ],
)
def test_paired_takes_a_group_where_pairs_tell_less(entropy, length, budget, uses_pairs):
    model = Paired(Tabular(), reward=Arbitrary(), rollouts=Rollouts(3, budget=budget))
    assert after_outputs(model, entropy, length).uses_pairs == uses_pairs


def test_paired_chooses_by_earlier_outputs_and_one_odd_batch_does_not_turn_it():
    model = Paired(Tabular(), reward=Arbitrary())
    assert not model.uses_pairs
    choices = [after_outputs(model, entropy, 20).uses_pairs for entropy in (10, 60, 60, 60)]
    assert choices == [True, True, True, False]


def test_paired_needs_coupled_rollouts():
    with pytest.raises(InputError, match="coupled"):
        Paired(rollouts=Rollouts(coupled=False))
