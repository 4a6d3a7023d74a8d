"""Incremental Transformer decoding in plain PyTorch, for any device and precision."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .layers import attend
from .protocol import Decoder, Encoded

if TYPE_CHECKING:
    from .transformer import Transformer


class TransformerDecoder(Decoder):
    """Keeps the prefixes as a tree, so that a fork copies no keys or values.

    Each prefix writes those of its last token to a slot, and lists the slots of its ancestors.
    """

    def __init__(self, network: "Transformer", encoded: Encoded, max_prefixes: int) -> None:
        self._network = network
        self._source_mask = encoded.mask
        self._source_keys_values = [
            layer.cross_attention.key_value(encoded.states) for layer in network.decoder_layers
        ]
        self._slots = [
            like.new_empty(max_prefixes, like.shape[-1]) for like in self._source_keys_values
        ]
        self._used = 0
        self._sources = torch.arange(len(encoded.states), device=encoded.states.device)
        self._ancestors = self._sources.new_empty(len(self._sources), 0)

    def step(self, parents: Tensor, tokens: Tensor) -> Tensor:
        network = self._network
        new = slice(self._used, self._used + len(parents))
        self._used = new.stop
        states = network.embed(tokens[:, None], first_position=self._ancestors.shape[1])[:, 0]
        own = torch.arange(new.start, new.stop, device=parents.device)
        self._ancestors = torch.cat([self._ancestors[parents], own[:, None]], dim=1)
        self._sources = sources = self._sources[parents]

        # Prefixes of one source query its keys together, as the rows of a padded block.
        rows = own - new.start - torch.searchsorted(sources, sources)
        block_shape = len(self._source_mask), int(rows.max()) + 1, network.width

        for layer, slots, source_keys_values in zip(
            network.decoder_layers, self._slots, self._source_keys_values, strict=True
        ):
            queries, slots[new] = layer.self_attention.project(states)
            mixed = attend(queries[:, None], slots[self._ancestors], network.heads)
            states = states + layer.self_attention.output(mixed[:, 0])

            queries = layer.cross_attention.query(layer.cross_attention.norm(states))
            block = queries.new_zeros(block_shape).index_put_((sources, rows), queries)
            mixed = attend(block, source_keys_values, network.heads, self._source_mask)
            states = states + layer.cross_attention.output(mixed[sources, rows])

            states = states + layer.feed_forward(states)
        return network.logits(states)
