"""The Q-network."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...datamodules.common.errors import require
from ...datamodules.driving.collection.spec import EnvSpec


class QNetwork(nn.Module):
    """It has convolutions for each image, ReLU layers over all inputs, and dueling heads."""

    def __init__(self, spec: EnvSpec, hidden_sizes: Sequence[int]) -> None:
        super().__init__()
        require(
            bool(hidden_sizes) and min(hidden_sizes) > 0,
            f"hidden_sizes needs one or more sizes above 0, but is {list(hidden_sizes)}.",
        )
        self.spec = spec
        example = [torch.from_numpy(array) for array in spec.example()]
        self._encoders: dict[int, nn.Module] = {}  # by input
        for index, image in enumerate(example):
            if spec.inputs[index].is_image:
                name = f"vision_{index}" if self._encoders else "vision"
                self._encoders[index] = _convolutions(channels=math.prod(image.shape[:-2]))
                self.add_module(name, self._encoders[index])
        with torch.no_grad():
            features = self.features(example).shape[1]
        self.layers = nn.ModuleList(nn.Linear(*s) for s in pairwise([features, *hidden_sizes]))
        self.heads = nn.Linear(hidden_sizes[-1], 1 + spec.actions)

    def forward(self, *inputs: Tensor) -> Tensor:
        """Return the Q-values, of the shape (batch, actions)."""
        hidden = self.features(inputs)
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        value, advantages = self.heads(hidden).float().split([1, self.spec.actions], dim=1)
        q: Tensor = advantages + (value - advantages.mean(dim=1, keepdim=True))
        return q

    @torch.no_grad()
    def q_values(self, observations: Any) -> NDArray[np.floating]:
        """Take one observation or a batch of them, in the form that the environment gives."""
        arrays, is_batch = self.spec.encode(observations)
        device = self.heads.weight.device
        q: Tensor = self(*(torch.tensor(np.ascontiguousarray(a), device=device) for a in arrays))
        return (q if is_batch else q[0]).cpu().numpy()

    def features(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return the first layer's input."""
        features = []
        for index, values in enumerate(inputs):
            if not values.numel():
                continue
            if values.dtype == torch.uint8:
                values = values / 128
            if index in self._encoders:
                values = self._encoders[index](values.reshape(len(values), -1, *values.shape[-2:]))
            features.append(values.reshape(values.shape[0], -1))
        return torch.cat(features, dim=1)


def _convolutions(channels: int) -> nn.Sequential:
    """A half-width version of the network of Mnih et al. (2015)."""
    return nn.Sequential(
        *(nn.Conv2d(channels, 16, 8, stride=4), nn.ReLU()),
        *(nn.Conv2d(16, 32, 4, stride=2), nn.ReLU()),
        *(nn.Conv2d(32, 32, 3), nn.ReLU()),
    )
