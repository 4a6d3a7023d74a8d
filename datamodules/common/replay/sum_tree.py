"""A sum tree, which draws leaves in proportion to their weights.

It is one array, whose second half is the leaves. Node i holds the sum of nodes 2i and 2i + 1.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..compiled import compiled

Floats = NDArray[np.float64]


def empty_tree(leaves: int) -> Floats:
    return np.zeros(2 << max(leaves - 1, 1).bit_length())


@compiled()
def set_leaf(tree: Floats, leaf: int, weight: float) -> None:
    node = len(tree) // 2 + leaf
    tree[node] = weight
    while node > 1:
        node //= 2
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@compiled()
def set_leaves(tree: Floats, leaves: NDArray[np.int64], weights: Floats) -> None:
    nodes = leaves + len(tree) // 2
    tree[nodes] = weights
    for _ in range(_depth(tree)):
        for i in range(len(nodes)):
            nodes[i] = node = nodes[i] >> 1
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@compiled()
def find_leaves(tree: Floats, shares: Floats) -> NDArray[np.int64]:
    """The leaf at each share of the total weight. It is never an empty one, even at 0 or 1."""
    nodes, masses = np.ones(len(shares), np.int64), shares * tree[1]
    # All go down a level at a time and without branching, so that their reads overlap.
    for _ in range(_depth(tree)):
        for i in range(len(nodes)):
            left = 2 * nodes[i]
            goes_right = (masses[i] >= tree[left]) & (tree[left + 1] > 0)
            masses[i] -= tree[left] * goes_right
            nodes[i] = left + goes_right
    return nodes - len(tree) // 2


@compiled()
def _depth(tree: Floats) -> int:
    return round(math.log2(len(tree))) - 1
