import numpy as np
import pytest
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback

from stepcredit.datamodules import InputError
from stepcredit.datamodules.driving import DrivingData, GymnasiumData, Sensors
from stepcredit.datamodules.driving.collection.spec import EnvSpec
from stepcredit.datamodules.driving.race.races import Races
from stepcredit.datamodules.driving.simulator import Simulator
from stepcredit.datamodules.driving.tracks.generated import generated_track
from stepcredit.datamodules.driving.tracks.track import Track
from stepcredit.modules.driving import DQN
from stepcredit.modules.driving.fused import FusedUpdate
from stepcredit.modules.driving.losses import double_q_target, weighted_huber, widen_gap
from stepcredit.modules.driving.mirror import MirrorAverage
from stepcredit.modules.driving.networks import QNetwork


def test_the_target_and_the_loss():
    chooser, judge = torch.tensor([[1.0, 2], [5, 0]]), torch.tensor([[9.0, 4], [7, 8]])
    target = double_q_target(torch.tensor([1.0, -10]), torch.tensor([0.5, 0]), chooser, judge)
    assert target.tolist() == [3, -10]
    terms = torch.tensor([2.5, -7]), target, torch.tensor([1, 0.5])
    assert weighted_huber(*terms, delta=1).item() == (0.5 * 0.5**2 + 0.5 * 2.5) / 2
    assert weighted_huber(*terms, delta=10).item() == (0.5 * 0.5**2 + 0.5 * 4.5) / 2


def test_advantage_learning_lowers_only_a_worse_actions_target():
    q = torch.tensor([[1.0, 5], [5, 1]], requires_grad=True)
    target = widen_gap(torch.tensor([3.0, 3]), q[:, 0], q, share=0.5)
    assert target.tolist() == [1, 3]
    assert not target.requires_grad


def test_a_states_values_use_all_inputs_and_no_other_state():
    sensors = Sensors(frame_pixels=36, speeds=True, turns=True)
    network, seen = QNetwork(EnvSpec.of_car(sensors), [16]), sensors.empty(6)
    for row, array in enumerate(seen, start=1):
        array[row] = 100
    q = network.q_values(seen)
    assert len({tuple(row) for row in q}) == 6
    assert q[0] == pytest.approx(network.q_values(sensors.empty(1))[0], abs=1e-6)


@pytest.mark.parametrize("road_edges", [False, True])
def test_a_mirrored_view_is_that_of_a_car_that_drives_the_mirrored_road(road_edges):
    sensors = Sensors(road_edges=road_edges, frame_pixels=36, speeds=True, turns=True)
    centre = generated_track(1).centre * [1, 1, 0.7, 1.2]
    races = Races(Simulator(2), sensors)
    races.start(0, Track("road", centre))
    races.start(1, Track("mirrored", centre[:, [0, 1, 3, 2]] * [1, -1, 1, 1]))
    for actions in [[0, 0]] * 20 + [[1, 2]] * 3:
        seen = races.step(np.array(actions)).observations
    mirrored = sensors.mirror(seen)
    assert (mirrored.frame[0] != seen.frame[1]).mean() < 0.005
    for name in "telemetry", "reference", "speeds", "turns":
        assert getattr(mirrored, name)[0] == pytest.approx(getattr(seen, name)[1], abs=1e-4)

    agent = DQN(sensors, mirror=True)
    assert agent.policy() == agent.network.q_values  # for the collectors
    q = agent.eval().policy()(seen)
    assert q[0, :3] == pytest.approx(q[1, [0, 2, 1]], abs=1e-4)
    assert q[0, 0] == pytest.approx(agent.network.q_values(seen)[:, 0].mean(), abs=1e-4)


def test_only_a_car_is_mirrored_and_a_saved_driver_stays_so(tmp_path):
    trained(DQN, cars(), mirror=True).save_policy(tmp_path / "policy.ckpt")
    assert DQN.load(tmp_path / "policy.ckpt").mirror
    assert not DQN().mirror
    with pytest.raises(InputError, match="only for a car"):
        trained(DQN, lake(), mirror=True)


def test_a_loaded_driver_that_trains_on_is_mirrored_only_in_validation(monkeypatch):
    agent, seen = DQN.load(), set()

    def policy():
        made = DQN.policy(agent)
        seen.add((agent.trainer.validating, isinstance(made, MirrorAverage)))
        return made

    monkeypatch.setattr(agent, "policy", policy)
    Trainer(max_steps=20, accelerator="cpu", barebones=True).fit(agent, cars())
    assert seen == {(False, False), (True, True)}


class ThroughAutograd(DQN):
    pass


def trained(kind, data, *callbacks, **settings):
    torch.manual_seed(0)
    agent = kind(hidden_sizes=[16, 8], target_every_updates=7, halving_updates=20, **settings)
    options = {"accelerator": "cpu", "barebones": True, "limit_val_batches": 0}
    Trainer(max_steps=30, callbacks=list(callbacks), **options).fit(agent, data)
    return agent


def cars():
    sizes = {"cars": 4, "batch_size": 16, "warmup_steps": 200, "epoch_updates": 10}
    return DrivingData(generated=1, validation=["generated-0"], collectors=0, **sizes)


def lake():
    return GymnasiumData("FrozenLake-v1", warmup_steps=200, epoch_updates=10)


def clip_in_place(_, agent, __):
    torch.nn.utils.clip_grad_value_(agent.network.parameters(), 0.02)


def replace_gradients(trainer, agent, _):
    for weight in agent.network.parameters():
        weight.grad = weight.grad.clamp(-0.002, 0.002)
    if trainer.global_step % 4 == 2:
        agent.network.heads.bias.grad = None


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(
    ("make_data", "settings", "clip"),
    [
        (cars, {"huber_delta": 0.5, "double_q": True}, clip_in_place),
        (lake, {}, clip_in_place),
        (lake, {}, replace_gradients),
    ],
)
def test_the_fused_update_is_that_of_autograd(make_data, settings, clip, monkeypatch):
    steps, step = [], FusedUpdate.step
    monkeypatch.setattr(FusedUpdate, "step", lambda fused: steps.append(step(fused)))
    results = []
    for kind in DQN, ThroughAutograd:
        losses = []
        clipping = LambdaCallback(
            on_before_backward=lambda _, __, loss, seen=losses: seen.append(loss.item()),
            on_before_optimizer_step=clip,
        )
        agent = trained(kind, make_data(), clipping, **settings)
        moments = agent.trainer.optimizers[0].state_dict()["state"]
        results.append([losses, agent.state_dict(), moments, agent.data.replay.weights])
        assert (agent.global_step, len(losses), len(steps)) == (30, 30, 20)
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5)


def test_the_fused_update_stops_at_a_weight_that_is_not_finite():
    def spoil(trainer, agent, *_):
        agent.network.layers[0].weight.data[0, 0] = torch.nan

    with pytest.raises(InputError, match="The loss is nan at step 11"):
        trained(DQN, cars(), LambdaCallback(on_train_batch_end=spoil))
