import pytest
import torch

from stepcredit.datamodules.driving import Sensors
from stepcredit.modules.driving.losses import double_q_target, weighted_huber
from stepcredit.modules.driving.networks import QNetwork


def test_the_target_and_the_loss():
    chooser, judge = torch.tensor([[1.0, 2], [5, 0]]), torch.tensor([[9.0, 4], [7, 8]])
    target = double_q_target(torch.tensor([1.0, -10]), torch.tensor([0.5, 0]), chooser, judge)
    assert target.tolist() == [3, -10]
    loss = weighted_huber(torch.tensor([2.5, -7]), target, torch.tensor([1, 0.5]))
    assert loss.item() == pytest.approx((0.5 * 0.5**2 + 0.5 * 2.5) / 2)


def test_a_states_values_use_all_three_inputs_and_no_other_state():
    sensors = Sensors(frame_pixels=36)
    network, seen = QNetwork(sensors, [16]), sensors.empty(4)
    for row, array in enumerate(seen, start=1):
        array[row] = 100
    q = network.q_values(seen)
    assert len({tuple(row) for row in q}) == 4
    assert q[0] == pytest.approx(network.q_values(sensors.empty(1))[0], abs=1e-6)
