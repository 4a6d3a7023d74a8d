import numpy as np
import pytest

from stepcredit.datamodules import InputError
from stepcredit.datamodules.common.replay.prioritized import (
    Priorities,
    PrioritizedReplay,
    TimeSteps,
)
from stepcredit.datamodules.common.replay.sum_tree import (
    empty_tree,
    find_leaves,
    set_leaf,
    set_leaves,
)


def replay_of(capacity, **priorities):
    return PrioritizedReplay(capacity, [np.zeros(1, np.uint8)], Priorities(**priorities))


def add(replay, *seen, stream=0, first=(), ends=(), explored=()):
    """The step to observation n takes action n and earns n."""
    seen = np.array(seen)
    flags = np.isin(seen, first), seen, ~np.isin(seen, explored), 1.0 * seen, np.isin(seen, ends)
    replay.add(TimeSteps(np.full(len(seen), stream), *flags, [seen]))


def drawn(replay, return_steps=1):
    sample = replay.sample(200, return_steps, 0.5, np.random.default_rng(0))
    columns = sample.action, sample.reward, sample.discount, sample.next_observation[0]
    return {
        int(s): tuple(map(float, rest))
        for s, *rest in zip(sample.observation[0], *columns, strict=True)
    }


def test_returns_follow_their_stream_and_stop_at_endings_and_exploration():
    replay = replay_of(99)
    add(replay, 1, 2, first=[1])
    add(replay, 20, 21, 22, 23, stream=1, first=[20], explored=[23])
    add(replay, 3, 4, 5, 6, 7, 8, first=[5, 7], ends=[4])  # the episode 5, 6 is truncated
    assert drawn(replay, 2) == {
        1: (2, 2 + 3 / 2, 0.25, 3),
        2: (3, 3 + 4 / 2, 0, 4),
        3: (4, 4, 0, 4),
        5: (6, 6, 0.5, 6),
        7: (8, 8, 0.5, 8),
        20: (21, 21 + 22 / 2, 0.25, 22),
        21: (22, 22, 0.5, 22),
        22: (23, 23, 0.5, 23),
    }


def test_draws_follow_the_errors_and_the_weights_undo_it():
    replay = replay_of(4, correction=1)
    add(replay, 0, 1, 2, first=[0])
    replay.update(np.array([0, 1]), np.array([-9.0, 1.0]))
    sample = replay.sample(400, 1, 0.5, np.random.default_rng(0))
    assert np.bincount(sample.ids).tolist() == pytest.approx([300, 100], abs=1)
    assert sample.weight[[0, -1]].tolist() == pytest.approx([1 / 3, 1], abs=1e-3)
    add(replay, 3)
    assert replay.weights.tolist() == pytest.approx([3, 1, 3, 0], abs=1e-3)


def test_an_overwritten_slot_gets_neither_a_priority_nor_a_successor():
    replay = replay_of(4)
    add(replay, 1, 2, first=[1])
    ids = replay.sample(1, 1, 0.5, np.random.default_rng(0)).ids
    add(replay, 10, 11, 12, 13, stream=1, first=[10])
    before = replay.weights.copy()
    replay.update(ids, np.array([100.0]))
    assert replay.weights.tolist() == before.tolist()
    add(replay, 3)
    assert drawn(replay) == {11: (12, 12, 0.5, 12), 12: (13, 13, 0.5, 13)}


def test_an_error_that_is_not_finite_changes_no_priority():
    replay = replay_of(4)
    add(replay, 0, 1, 2, first=[0])
    replay.update(np.array([0, 1]), np.array([np.nan, np.inf], np.float32))
    add(replay, 3)
    assert replay.weights.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("size", [1, 2, 5, 64, 1000])
def test_a_batch_of_leaves_is_set_and_found_as_by_running_sums(size):
    generator, tree, weights = np.random.default_rng(size), empty_tree(size), np.zeros(size)
    leaves, new, shares = generator.integers(size, size=200), *generator.random((2, 200))
    set_leaves(tree, leaves, new)
    weights[leaves] = new
    expected = np.searchsorted(weights.cumsum(), shares * weights.sum())
    assert find_leaves(tree, shares).tolist() == expected.tolist()


def test_the_extreme_draws_find_no_empty_leaf():
    tree = empty_tree(1000)
    for weight in (1e15, 0.1):
        for leaf in range(3, 700):
            set_leaf(tree, leaf, weight)
    assert find_leaves(tree, np.array([0, np.nextafter(1, 0), 1])).tolist() == [3, 699, 699]


def test_a_wrapped_buffer_is_restored_into_a_larger_one():
    replay, larger = replay_of(5), replay_of(9)
    add(replay, 1, 2, 3, 4, first=[1])
    add(replay, 5, 6, 7, ends=[7])
    replay.update(np.array([3]), np.array([25.0]))
    larger.load_state_dict(replay.state_dict())
    assert drawn(larger, 3) == drawn(replay, 3)
    assert larger.weights[:5].tolist() == pytest.approx([1, 5, 1, 1, 0], abs=1e-3)
    with pytest.raises(InputError, match="has 5 rows"):
        replay_of(4).load_state_dict(replay.state_dict())
