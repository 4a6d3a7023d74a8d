"""The DQN's update without autograd, for a network without convolutions on one CPU.

Such an update is so small that autograd and the optimizer's wrappers take much of its time.
"""

from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...datamodules.common.compiled import compiled
from ...datamodules.common.replay.prioritized import Sample
from .networks import QNetwork

Floats = NDArray[np.float32]


class Objective(NamedTuple):
    """These settings decide the loss. `DQN` explains them."""

    double_q: bool
    reward_scale: float
    advantage_learning: float
    huber_delta: float


class _Layer:
    """A linear layer has buffers for a batch, which PyTorch multiplies and numba finishes."""

    def __init__(self, linear: Any, rows: int, has_relu: bool) -> None:
        self.weight = linear.weight.detach()
        self._transposed, self._bias = self.weight.T, linear.bias.detach().numpy()
        self._floor = np.float32(0 if has_relu else -np.inf)
        units = linear.out_features
        self.slope = torch.empty(rows, units)
        # The heads are few, and so few columns multiply twice as fast if each is contiguous.
        self.output = torch.empty(rows, units) if has_relu else torch.empty(units, rows).T
        self.outputs: Floats = self.output.numpy()
        self.slopes: Floats = self.slope.numpy()
        self._slope_by_unit = self.slope.T
        self._of_weight, self._of_bias = linear.weight.grad, linear.bias.grad

    def forward(self, values: Tensor) -> Tensor:
        torch.mm(values, self._transposed, out=self.output)
        _add_bias(self.outputs, self._bias, self._floor)
        return self.output

    def backward(self, values: Tensor) -> None:
        """Turn the slope at its output into its gradients."""
        _through_relu(self.slopes, self.outputs, self._floor, self._of_bias.numpy())
        torch.mm(self._slope_by_unit, values, out=self._of_weight)


class FusedUpdate:
    """It works in place on the networks' weights and gradients, and on the optimizer's moments.

    The optimizer must have made a step already, so that all of those exist.
    """

    def __init__(
        self,
        network: QNetwork,
        target: QNetwork,
        adam: torch.optim.Optimizer,
        objective: Objective,
        rows: int,
    ) -> None:
        self._features, self._objective = network.features, objective
        self._network, self._target = _layers(network, rows), _layers(target, rows)
        (self._settings,) = adam.param_groups
        moments = itemgetter("exp_avg", "exp_avg_sq", "step")
        self._slots = [
            (w, w.grad, [t.detach().numpy().ravel() for t in (w, w.grad, *moments(adam.state[w]))])
            for w in self._settings["params"]
        ]

    def backward(self, batch: Sample) -> tuple[float, Floats, Floats]:
        """Set the gradients. Return the loss, and each transition's Q-value and error."""
        layers, objective = self._network, self._objective
        following, features = map(self._features, (batch.next_observation, batch.observation))
        judged = _heads(self._target, following)
        chosen = _heads(layers, following).copy() if objective.double_q else judged
        steps = batch.action.numpy(), batch.reward.numpy(), batch.discount.numpy()
        heads = _heads(layers, features), chosen, judged
        result = _loss(layers[-1].slopes, *heads, *steps, batch.weight.numpy(), *objective[1:])
        for layer, below in pairwise(reversed(layers)):
            layer.backward(below.output)
            torch.mm(layer.slope, layer.weight, out=below.slope)
        layers[0].backward(features)
        return result

    def step(self) -> None:
        rate, (beta_1, beta_2), epsilon = itemgetter("lr", "betas", "eps")(self._settings)
        for weight, gradient, (weights, gradients, means, squares, steps) in self._slots:
            if (given := weight.grad) is not gradient:  # a callback has replaced it
                weight.grad = gradient
                if given is None:
                    continue
                gradient.copy_(given)
            _adam(weights, gradients, means, squares, steps, rate, beta_1, beta_2, epsilon)


def _layers(network: QNetwork, rows: int) -> list[_Layer]:
    linears = [*network.layers, network.heads]
    return [_Layer(linear, rows, linear is not network.heads) for linear in linears]


def _heads(layers: Sequence[_Layer], values: Tensor) -> Floats:
    for layer in layers:
        values = layer.forward(values)
    return layers[-1].outputs


@compiled()
def _add_bias(values: Floats, bias: Floats, floor: np.float32) -> None:
    for row in range(len(values)):
        for unit in range(len(bias)):
            value = values[row, unit] + bias[unit]
            values[row, unit] = floor if value < floor else value  # a NaN stays


@compiled()
def _through_relu(slopes: Floats, outputs: Floats, floor: np.float32, of_bias: Floats) -> None:
    of_bias[:] = 0
    for row in range(len(slopes)):
        for unit in range(len(of_bias)):
            slope = slopes[row, unit] * np.float32(outputs[row, unit] > floor)
            slopes[row, unit] = slope
            of_bias[unit] += slope


@compiled()
def _loss(
    slopes: Floats,
    heads: Floats,
    chosen: Floats,
    judged: Floats,
    actions: NDArray[np.int64],
    rewards: Floats,
    discounts: Floats,
    weights: Floats,
    reward_scale: float,
    advantage_learning: float,
    huber_delta: float,
) -> tuple[float, Floats, Floats]:
    """What `losses` computes, with its slope for the heads: a value, then the advantages."""
    rows, choices = len(heads), heads.shape[1] - 1
    q_taken, errors = np.empty(rows, np.float32), np.empty(rows, np.float32)
    loss = 0.0
    for row in range(rows):
        q_taken[row] = _q(heads, row, actions[row])
        next_q = _q(judged, row, _best(chosen, row))
        target = reward_scale * rewards[row] + discounts[row] * next_q
        gap = heads[row, 1 + _best(heads, row)] - heads[row, 1 + actions[row]]
        target -= advantage_learning * gap
        errors[row] = error = q_taken[row] - target
        clipped = min(max(error, -huber_delta), huber_delta)
        loss += weights[row] * clipped * (error - clipped / 2) / rows
        slopes[row, 0] = slope = weights[row] * clipped / rows
        for action in range(choices):
            slopes[row, 1 + action] = slope * ((action == actions[row]) - 1 / choices)
    return loss, q_taken, errors


@compiled()
def _q(heads: Floats, row: int, action: int) -> float:
    total = 0.0
    for column in range(1, heads.shape[1]):
        total += heads[row, column]
    return float(heads[row, 0] + heads[row, 1 + action] - total / (heads.shape[1] - 1))


@compiled()
def _best(heads: Floats, row: int) -> int:
    best = 1
    for column in range(2, heads.shape[1]):
        best = column if heads[row, column] > heads[row, best] else best
    return best - 1


@compiled()
def _adam(
    weights: Floats,
    gradients: Floats,
    means: Floats,
    squares: Floats,
    steps: Floats,
    rate: float,
    beta_1: float,
    beta_2: float,
    epsilon: float,
) -> None:
    steps[0] += 1
    size = np.float32(rate / (1 - beta_1 ** float(steps[0])))
    unbias = np.float32(1 / (1 - beta_2 ** float(steps[0])))
    new_1, new_2, tiny = np.float32(1 - beta_1), np.float32(1 - beta_2), np.float32(epsilon)
    for i in range(len(weights)):
        means[i] += new_1 * (gradients[i] - means[i])
        squares[i] += new_2 * (gradients[i] * gradients[i] - squares[i])
        weights[i] -= size * means[i] / (np.sqrt(squares[i] * unbias) + tiny)
