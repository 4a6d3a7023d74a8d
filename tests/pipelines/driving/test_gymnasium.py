import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from lightning import Trainer

from stepcredit.datamodules import InputError
from stepcredit.datamodules.driving import GymnasiumData
from stepcredit.modules.driving import DQN

pytestmark = pytest.mark.usefixtures("one_thread")


def picture(shape, axis, dtype=np.uint8, white=255):
    """The top or the bottom half is lit."""

    def show(cue):
        image = np.zeros(shape, dtype)
        np.moveaxis(image, axis, 0)[18 * cue :][:18] = white
        return image

    return spaces.Box(0, white, shape, dtype), show


CUES = {
    "vector": (spaces.Box(-1, 1, (2,), np.float64), lambda cue: np.eye(2)[cue]),
    "category": (spaces.Discrete(2, start=7), lambda cue: 7 + cue),
    "channels last": picture((36, 40, 3), axis=0),
    "channels first": picture((2, 36, 36), axis=1, dtype=np.float32, white=1),
    "nested": (
        spaces.Dict(
            a=spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([3, 2])]),
            b=picture((36, 36), 0)[0],
            c=picture((36, 36), 0)[0],
        ),
        lambda cue: {
            "a": (np.ones(2, np.int8), np.array([2, 0])),
            "b": np.zeros((36, 36), np.uint8),
            "c": picture((36, 36), 0)[1](cue),
        },
    ),
}


class Cue(gymnasium.Env):
    """It shows 0 or 1, and pays for the action 200 above that. Time alone ends an episode."""

    def __init__(self, kind):
        self.observation_space, self.show = CUES[kind]
        self.action_space = spaces.Discrete(2, start=200)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.cue = 0, int(self.np_random.integers(2))
        return self.show(self.cue), {}

    def step(self, action):
        reward, self.cue = float(action == 200 + self.cue), int(self.np_random.integers(2))
        self.steps += 1
        return self.show(self.cue), reward, False, self.steps == 2, {}


def fit(data, updates, **settings):
    torch.manual_seed(0)
    agent = DQN(hidden_sizes=[32], return_steps=1, target_every_updates=10, **settings)
    Trainer(max_steps=updates, barebones=True, limit_val_batches=0).fit(agent, data)
    return agent


def cue_data(kind, **settings):
    sizes = {"batch_size": 16, "warmup_steps": 100, "replay_capacity": 2000}
    return GymnasiumData(Cue, {"kind": kind}, **sizes, updates_per_step=0.5, **settings)


@pytest.mark.parametrize("kind", CUES)
def test_each_kind_of_observation_is_learned_and_its_policy_stands_alone(kind):
    fit(cue_data(kind), 80, discount=0.0, learning_rate=3e-3).save_policy("policy.ckpt")
    agent = DQN.load("policy.ckpt")
    assert [agent.policy()(CUES[kind][1](cue)).argmax() for cue in (0, 1)] == [0, 1]
    first_layers = [m for m in agent.network.modules() if getattr(m, "out_channels", 0) == 16]
    channels = {"channels last": [3], "channels first": [2], "nested": [1, 1]}.get(kind, [])
    assert [layer.in_channels for layer in first_layers] == channels


def test_a_truncated_episode_keeps_its_value_and_rewards_are_scaled():
    data = cue_data("vector", reward_scale=0.5)
    agent = fit(data, 300, discount=0.5, learning_rate=1e-2, halving_updates=100)
    assert agent.policy()(np.eye(2)).max(axis=1) == pytest.approx([1, 1], abs=0.05)
    assert max(episode.total_reward for episode in data.latest_episodes) == 2


def test_cartpole_is_learned_resumed_tested_and_exported(stepcredit):
    fit = "fit", "-c=driving/cartpole", "--data.epoch_updates=300", "--data.evaluation_episodes=3"
    stepcredit(*fit, "--trainer.max_steps=300")
    stepcredit(*fit, "--trainer.max_steps=900", "--ckpt_path=last", "--model.discount=0.995")
    tested = json.loads(stepcredit("test", "-c=runs/cartpole/config.yaml").out)["test"]
    assert tested["metrics"]["return"] == pytest.approx(np.mean(tested["returns"]))
    assert tested["metrics"]["return"] > 100  # random actions earn 22
    stepcredit("export", "--checkpoint=runs/cartpole/checkpoints/best.ckpt", "--output=a.ckpt")
    assert DQN.load("a.ckpt").policy()([0.0, 0.0, 0.1, 1.0]).argmax() == 1  # it falls to the right
    drive = "drive", "--checkpoint=a.ckpt", "--track=generated-0"
    assert "not on a car" in stepcredit(*drive, status=2).err
    other = "--data.env=Acrobot-v1", "--model.init_from=a.ckpt", "--trainer.default_root_dir=b"
    assert "The checkpoint holds" in stepcredit(*fit, *other, status=2).err
    assert not Path("b/checkpoints").exists()


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("CartPol-v1", "Did you mean: `CartPole`"),
        ("no_such_module:Road-v0", "No module named 'no_such_module'"),
        ("Pendulum-v1", "needs Discrete actions"),
    ],
)
def test_an_environment_that_cannot_be_learned_is_named(stepcredit, env, message):
    assert message in stepcredit("fit", "-c=driving/cartpole", f"--data.env={env}", status=2).err


def test_the_shipped_policy_drives_the_environment_from_its_own_observations(stepcredit):
    policy, car = DQN.load().policy(), gymnasium.make("stepcredit/Circuit-v0", track="generated-10")
    observation, info = car.reset()
    batch = gymnasium.make_vec("stepcredit/Circuit-v0", 2, track="generated-10").reset()[0]
    assert policy(batch) == pytest.approx(np.stack([policy(observation)] * 2), abs=1e-4)
    while info["outcome"] == "driving":
        observation, *_, info = car.step(policy(observation).argmax())
    lap = json.loads(stepcredit("drive", "--track=generated-10").out)
    assert info["time_s"] == pytest.approx(lap["lap_time_s"], abs=1e-3)

    other = gymnasium.make("stepcredit/Circuit-v0", sensors={"bends": False})
    with pytest.raises(InputError, match=r"\['reference'\] of the shape \(13, 6\), not \(13, 5\)"):
        policy(other.reset()[0])


def test_a_function_that_cannot_reach_the_collectors_is_named():
    with pytest.raises(InputError, match="top of a module"):
        fit(GymnasiumData(lambda: Cue("vector"), collectors=1), 1)
