"""Compiled CPU loops for the work between a decoding step's matrix products.

Each spreads its rows over threads and writes into arrays that the caller owns.
"""

from collections.abc import Callable
from functools import cache

import numba
import numpy as np
import torch
from numba import prange
from numpy.typing import NDArray

from ...compiled import compiled

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

_SCAN_BLOCK = 64


def match_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    if torch.get_num_threads() != threads:  # starting numba's pool resets a shared OpenMP
        torch.set_num_threads(threads)


@compiled(parallel=True)
def add_and_normalize(
    states: Floats, bias: Floats, scale: Floats, shift: Floats, epsilon: float, out: Floats
) -> None:
    """Add `bias` to `states` in place, and write their layer norm to `out`."""
    width = states.shape[1]
    for row in prange(len(states)):
        total = np.float32(0)
        for i in range(width):
            states[row, i] += bias[i]
            total += states[row, i]
        mean = total / np.float32(width)
        squares = np.float32(0)
        for i in range(width):
            squares += (states[row, i] - mean) * (states[row, i] - mean)
        inverse = np.float32(1 / np.sqrt(squares / width + epsilon))
        for i in range(width):
            out[row, i] = (states[row, i] - mean) * inverse * scale[i] + shift[i]


@compiled(parallel=True)
def add_and_rectify(hidden: Floats, bias: Floats) -> None:
    for row in prange(len(hidden)):
        for i in range(hidden.shape[1]):
            hidden[row, i] = max(hidden[row, i] + bias[i], np.float32(0))


@compiled(parallel=True)
def store_keys_values(projected: Floats, bias: Floats, slots: Floats) -> None:
    """Write the last two thirds of `projected` [P, 3D], with their bias, to `slots` [P, 2D]."""
    width = slots.shape[1] // 2
    for row in prange(len(projected)):
        source, offsets = projected[row, width:], bias[width:]
        for i in range(2 * width):
            slots[row, i] = source[i] + offsets[i]


@cache
def attention(heads: int, size: int) -> Callable[..., None]:
    """A kernel for heads of this size. As a constant, it lets the inner loops unroll."""
    width = heads * size
    scale = np.float32(size**-0.5)

    @compiled(parallel=True)
    def attend(
        queries: Floats,
        bias: Floats,
        slots: Floats,
        visible: Integers,
        counts: Integers,
        weights: Floats,
        out: Floats,
    ) -> None:
        """Row p attends to `slots[visible[p, :counts[p]]]`, read where they lie."""
        for row in prange(len(queries)):
            query, mixed, weight, count = queries[row], out[row], weights[row], counts[row]
            for i in range(width):
                query[i] = (query[i] + bias[i]) * scale
                mixed[i] = 0
            for j in range(count):
                slot = slots[visible[row, j]]
                for head in range(heads):
                    score = np.float32(0)
                    for i in range(size):
                        score += query[head * size + i] * slot[head * size + i]
                    weight[head, j] = score
            for head in range(heads):
                largest = weight[head, 0]
                for j in range(count):
                    largest = max(largest, weight[head, j])
                total = np.float32(0)
                for j in range(count):
                    weight[head, j] = np.exp(weight[head, j] - largest)
                    total += weight[head, j]
                for j in range(count):
                    weight[head, j] /= total
            for j in range(count):
                slot = slots[visible[row, j]]
                for head in range(heads):
                    share = weight[head, j]
                    for i in range(size):
                        mixed[head * size + i] += share * slot[width + head * size + i]

    return attend


@compiled(parallel=True)
def keep_largest(logits: Floats, first_id: int, values: Floats, ids: Integers) -> None:
    """Merge columns of logits into each row's largest `values`, which are in falling order."""
    last = values.shape[1] - 1
    for row in prange(len(logits)):
        for start in range(0, logits.shape[1], _SCAN_BLOCK):
            block = logits[row, start : start + _SCAN_BLOCK]
            # Few blocks hold a candidate, and this test for one vectorizes.
            threshold = values[row, last]
            found = False
            for i in range(len(block)):
                found |= block[i] > threshold
            if not found:
                continue
            for i in range(len(block)):
                if block[i] > values[row, last]:
                    place = last
                    while place > 0 and values[row, place - 1] < block[i]:
                        values[row, place] = values[row, place - 1]
                        ids[row, place] = ids[row, place - 1]
                        place -= 1
                    values[row, place] = block[i]
                    ids[row, place] = first_id + start + i
