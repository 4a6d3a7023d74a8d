"""Incremental Transformer decoding on the CPU: PyTorch's matrix products, with kernels between."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from . import kernels
from .kernels import Floats
from .protocol import Decoder, Encoded

if TYPE_CHECKING:
    from .transformer import Transformer

_VOCABULARY_BLOCK = 1024  # logits are ranked a block at a time, while they are still in cache


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().numpy()


class _Linear:
    """A layer's product. Its bias is left to the next kernel, which reads the result anyway."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self.transposed = weight.detach().t()
        self.bias = np.zeros(len(weight), np.float32) if bias is None else _array(bias)

    def __call__(self, inputs: Floats, scratch: Floats) -> Floats:
        out = scratch[: len(inputs) * len(self.bias)].reshape(len(inputs), -1)
        torch.mm(torch.from_numpy(inputs), self.transposed, out=torch.from_numpy(out))
        return out

    def add_to(self, states: Floats, inputs: Floats) -> Floats:
        """Add the product to `states`, and give the bias that is still owed."""
        torch.from_numpy(states).addmm_(torch.from_numpy(inputs), self.transposed)
        return self.bias


class _Sublayer:
    def __init__(self, norm: nn.LayerNorm, first: nn.Linear, output: nn.Linear) -> None:
        self.norm = _array(norm.weight), _array(norm.bias), norm.eps
        self.first = _Linear(first.weight, first.bias)
        self.output = _Linear(output.weight, output.bias)


class CpuTransformerDecoder(Decoder):
    """`TransformerDecoder` for float32 on the CPU. It gathers no keys or values at all."""

    def __init__(self, network: "Transformer", encoded: Encoded, max_prefixes: int) -> None:
        kernels.match_torch_threads()
        self._network = network
        self._attend = kernels.attention(network.heads, network.width // network.heads)
        self._layers = []
        for layer in network.decoder_layers:
            own, cross, dense = layer.self_attention, layer.cross_attention, layer.feed_forward
            self._layers.append(
                (
                    _Sublayer(own.norm, own.query_key_value, own.output),
                    _Sublayer(cross.norm, cross.query, cross.output),
                    _Sublayer(dense.norm, dense.expand, dense.output),
                    np.empty((max_prefixes, 2 * network.width), np.float32),
                    _array(cross.key_value(encoded.states).flatten(0, 1)),
                )
            )
        norm = network.decoder_norm
        self._final_norm = _array(norm.weight), _array(norm.bias), norm.eps
        self._blocks = [_Linear(rows) for rows in network.embedding.weight.split(_VOCABULARY_BLOCK)]
        self._scratch = np.empty(0, np.float32)

        # What each prefix of the last step attends to: slots of its source, and of its ancestors.
        self._source_slots = np.arange(encoded.mask.numel()).reshape(encoded.mask.shape)
        self._source_lengths = encoded.mask.sum(1).numpy()
        self._ancestors = np.empty((len(encoded.mask), 0), np.int64)
        self._used = 0

    def step(self, parents: Tensor, tokens: Tensor) -> Tensor:
        states = torch.from_numpy(self._final_states(parents, tokens))
        return states @ self._network.embedding.weight.detach().t()

    def step_top(self, parents: Tensor, tokens: Tensor, count: int) -> tuple[Tensor, Tensor]:
        states = self._final_states(parents, tokens)
        values = np.full((len(states), count), -np.inf, np.float32)
        ids = np.zeros((len(states), count), np.int64)
        for index, block in enumerate(self._blocks):
            logits = block(states, self._scratch)
            kernels.keep_largest(logits, index * _VOCABULARY_BLOCK, values, ids)
        return torch.from_numpy(values), torch.from_numpy(ids)

    def _final_states(self, parents: Tensor, tokens: Tensor) -> Floats:
        network, rows, count = self._network, parents.numpy(), len(parents)
        states = _array(network.embed(tokens[:, None], self._ancestors.shape[1])[:, 0])
        new = slice(self._used, self._used + count)
        self._used = new.stop
        if new.stop > len(self._layers[0][3]):  # the kernels check no bounds
            raise IndexError("The decoder was given more prefixes than max_prefixes.")
        self._ancestors = np.column_stack([self._ancestors[rows], np.arange(new.start, new.stop)])
        self._source_slots = self._source_slots[rows]
        self._source_lengths = self._source_lengths[rows]
        own_view = self._ancestors, np.full(count, self._ancestors.shape[1])
        source_view = self._source_slots, self._source_lengths

        needed = count * max(3 * network.width, network.feed_forward, _VOCABULARY_BLOCK)
        if len(self._scratch) < needed:
            self._scratch = np.empty(2 * needed, np.float32)
        longest = max(self._ancestors.shape[1], self._source_slots.shape[1])
        weights = np.empty((count, network.heads, longest), np.float32)
        scratch, work = self._scratch, np.empty_like(states)

        owed = np.zeros(network.width, np.float32)
        for own, cross, dense, slots, source in self._layers:
            kernels.add_and_normalize(states, owed, *own.norm, work)
            projected = own.first(work, scratch)
            kernels.store_keys_values(projected, own.first.bias, slots[new])
            self._attend(projected, own.first.bias, slots, *own_view, weights, work)
            owed = own.output.add_to(states, work)

            kernels.add_and_normalize(states, owed, *cross.norm, work)
            queries = cross.first(work, scratch)
            self._attend(queries, cross.first.bias, source, *source_view, weights, work)
            owed = cross.output.add_to(states, work)

            kernels.add_and_normalize(states, owed, *dense.norm, work)
            hidden = dense.first(work, scratch)
            kernels.add_and_rectify(hidden, dense.first.bias)
            owed = dense.output.add_to(states, hidden)
        kernels.add_and_normalize(states, owed, *self._final_norm, work)
        return work
