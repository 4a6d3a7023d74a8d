"""DQN against Stable-Baselines3's on outside environments, by the time to a stated return.

Both sides run in this process, on one thread, and are judged on the same greedy episodes.
"""

import argparse
import math
import sys
import time
from statistics import fmean, median
from typing import Any, NamedTuple

import stable_baselines3
import torch
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback

from stepcredit.datamodules.driving import GymnasiumData, Strategy
from stepcredit.datamodules.driving.collection.collector import Policy
from stepcredit.datamodules.driving.collection.environments import play_episodes
from stepcredit.modules.driving import DQN
from stepcredit.pipelines.noise import silence_lightning_noise
from stepcredit.pipelines.settings.config_files import find_config, read_config

_SEEDS = range(100_000, 100_010)  # of `test`, which no setting was chosen on


class Task(NamedTuple):
    """Each side has so many steps of the environment to reach the goal."""

    goal: float
    steps: int
    check_every_s: float
    published: dict[str, Any]  # Stable-Baselines3's settings


TASKS = {
    # From hyperparams/dqn.yml of RL Baselines3 Zoo. The goal is Gymnasium's threshold.
    "cartpole": Task(
        goal=475,
        steps=50_000,
        check_every_s=0.5,
        published={
            "learning_rate": 2.3e-3,
            "batch_size": 64,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "gamma": 0.99,
            "target_update_interval": 10,
            "train_freq": 256,
            "gradient_steps": 128,
            "exploration_fraction": 0.16,
            "exploration_final_eps": 0.04,
        },
    ),
    # From scripts/sb3_highway_dqn.py of HighwayEnv. An episode earns 30 at most.
    "highway": Task(
        goal=25,
        steps=20_000,
        check_every_s=10,
        published={
            "learning_rate": 5e-4,
            "batch_size": 32,
            "buffer_size": 15_000,
            "learning_starts": 200,
            "gamma": 0.8,
            "target_update_interval": 50,
            "train_freq": 1,
            "gradient_steps": 1,
        },
    ),
}


class Stopwatch:
    """It counts the processor time of training until the goal is reached, without the checks."""

    def __init__(self, task: Task, data: GymnasiumData) -> None:
        self._task, self._data = task, data
        self.seconds = 0.0
        self.returns: list[float] = []  # of each check
        self._since = time.process_time()

    @property
    def has_reached(self) -> bool:
        return max(self.returns, default=-math.inf) >= self._task.goal

    def check(self, policy: Policy) -> bool:
        if (passed_s := time.process_time() - self._since) >= self._task.check_every_s:
            self.seconds += passed_s
            data = self._data
            episodes = play_episodes(policy, data.make_env, _SEEDS, data.evaluation_steps)
            self.returns.append(fmean(episode.total_reward for episode in episodes))
            self._since = time.process_time()
        return self.has_reached


def run(options: argparse.Namespace) -> dict[str, Any]:
    silence_lightning_noise()
    torch.set_num_threads(1)
    _ours("cartpole", TASKS["cartpole"]._replace(steps=2000), 0)  # loads the compiled code
    ratios, results = {}, {}
    for name in options.tasks:
        task = TASKS[name]._replace(steps=options.steps or TASKS[name].steps)
        runs: dict[str, list[Stopwatch]] = {"ours": [], "sb3": []}
        for seed in range(1, options.seeds + 1):
            for side, train in (("ours", _ours), ("sb3", _peer)):
                runs[side].append(watch := train(name, task, seed))
                curve = [round(each, 2) for each in watch.returns]
                print(name, side, seed, watch.seconds, curve, file=sys.stderr, flush=True)
        # Short of the goal, the peer is given the time at which it stopped, and we are given none.
        ours_s = median(each.seconds if each.has_reached else math.inf for each in runs["ours"])
        ratios[name] = median(each.seconds for each in runs["sb3"]) / ours_s
        results[name] = {"goal": task.goal} | {
            side: [each.seconds if each.has_reached else None for each in watches]
            for side, watches in runs.items()
        }
    return {"ratios": ratios, "seconds_to_goal": results}


def _settings(name: str) -> tuple[dict[str, Any], GymnasiumData]:
    config = read_config(find_config(f"driving/{name}"))
    data = config["data"]["init_args"]
    rounds = [Strategy(**each) for each in data.get("rounds", ())] or None
    return config["model"]["init_args"], GymnasiumData(**data | {"rounds": rounds})


def _ours(name: str, task: Task, seed: int) -> Stopwatch:
    torch.manual_seed(seed)
    settings, data = _settings(name)
    agent, watch = DQN(**settings), Stopwatch(task, data)

    def check(trainer: Trainer, *_: Any) -> None:
        trainer.should_stop = watch.check(agent.policy()) or data.steps >= task.steps

    callback = LambdaCallback(on_train_batch_end=check)
    options: dict[str, Any] = {"accelerator": "cpu", "barebones": True, "limit_val_batches": 0}
    Trainer(max_epochs=-1, callbacks=[callback], **options).fit(agent, data)
    return watch


def _peer(name: str, task: Task, seed: int) -> Stopwatch:
    _, data = _settings(name)
    watch = Stopwatch(task, data)
    shared: dict[str, Any] = {"policy_kwargs": {"net_arch": [256, 256]}, "device": "cpu"}
    model = stable_baselines3.DQN(
        "MlpPolicy", data.make_env(), seed=seed, **shared, **task.published
    )

    @torch.no_grad()
    def q_values(observations: Any) -> Any:
        return model.q_net(torch.as_tensor(observations)).numpy()

    model.learn(task.steps, lambda *_: not watch.check(q_values))
    return watch
