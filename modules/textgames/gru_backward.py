"""A GRU's last states, with a backward pass for the CPU.

There, autograd fills a tensor for all the tokens at each of the time steps.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch.nn.utils.rnn import PackedSequence


def last_states(gru: nn.GRU, inputs: Tensor, batch_sizes: Tensor) -> Tensor:
    """(sequences, W), from the data of a packed sequence that is sorted longest first."""
    plain = inputs.device.type != "cpu" or torch.is_autocast_enabled("cpu")
    states: Tensor
    if plain or not inputs.requires_grad:
        states = gru(PackedSequence(inputs, batch_sizes))[1][0]
    else:
        states = _LastStates.apply(gru, batch_sizes, inputs, *gru.parameters())  # type: ignore[no-untyped-call]
    return states


class _LastStates(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, gru: nn.GRU, batch_sizes: Tensor, inputs: Tensor, *parameters: Tensor
    ) -> Tensor:
        outputs, last = gru(PackedSequence(inputs, batch_sizes))
        ctx.sizes = batch_sizes.tolist()
        ctx.save_for_backward(inputs, outputs.data, *parameters)
        return torch.as_tensor(last[0])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs, outputs, input_weight, state_weight, input_bias, state_bias = ctx.saved_tensors
        sizes = ctx.sizes
        earlier = [h[:rows] for h, rows in zip(outputs.split(sizes), sizes[1:], strict=False)]
        before = torch.cat([torch.zeros_like(outputs[: sizes[0]]), *earlier])

        # With every state known, the gates of all time steps come from two products.
        input_r, input_z, input_n = linear(inputs, input_weight, input_bias).chunk(3, dim=1)
        state_r, state_z, state_n = linear(before, state_weight, state_bias).chunk(3, dim=1)
        reset, keep = (input_r + state_r).sigmoid_(), (input_z + state_z).sigmoid_()
        new = torch.addcmul(input_n, reset, state_n).tanh_()

        # The new state's slope in each of the three blocks of the state's product.
        by_new = (1 - keep) * (1 - new * new)
        by_keep = (before - new) * keep * (1 - keep)
        slopes = torch.stack([by_new * state_n * reset * (1 - reset), by_keep, by_new * reset], 1)

        # A row waits in `carried`, untouched, until the loop reaches its last token.
        carried = gradients[0].clone()
        steps = zip(*(tensor.split(sizes) for tensor in (slopes, keep, by_new)), strict=True)
        for slope, kept, through_new in reversed(list(steps)):
            rows = carried[: len(slope)]
            slope.mul_(rows[:, None])
            through_new.mul_(rows)
            rows.mul_(kept).addmm_(slope.flatten(1), state_weight)

        of_state = slopes.flatten(1)
        of_input = torch.cat([slopes[:, 0], slopes[:, 1], by_new], dim=1)
        weights = of_input.T @ inputs, of_state.T @ before
        return None, None, of_input @ input_weight, *weights, of_input.sum(0), of_state.sum(0)
