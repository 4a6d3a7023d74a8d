"""DQN against Stable-Baselines3's, and the simulator's and the replay buffer's own speed.

Both sides run in this process, on one thread.
"""

import argparse
import math
import sys
import time
import tracemalloc
from collections.abc import Callable
from statistics import median
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from stepcredit.datamodules.common.replay.prioritized import (
    Priorities,
    PrioritizedReplay,
    TimeSteps,
)
from stepcredit.datamodules.driving import DrivingData, Sensors
from stepcredit.datamodules.driving.collection.collector import Policy
from stepcredit.datamodules.driving.collection.laps import drive_laps
from stepcredit.datamodules.driving.environment import Circuits
from stepcredit.datamodules.driving.tracks.circuits import find_track
from stepcredit.modules.driving import DQN
from stepcredit.pipelines.noise import silence_lightning_noise
from stepcredit.pipelines.settings.config_files import find_config, read_config

from .sb3 import Peer

_CHECK_EVERY_UPDATES = 100


class Stopwatch:
    """Training time until a greedy lap is finished without a respawn. The checks do not count."""

    def __init__(self, track: str) -> None:
        self._track = find_track(track)
        self.seconds, self.finished = 0.0, False
        self._since = time.perf_counter()

    def check(self, policy: Policy) -> bool:
        self.seconds += time.perf_counter() - self._since
        (lap,) = drive_laps(policy, Sensors(), [self._track])
        self.finished = lap.finished and not lap.respawns
        self._since = time.perf_counter()
        return self.finished


class _StopAtFirstLap(Callback):
    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch

    def on_train_batch_end(self, trainer: Trainer, pl_module: Any, *_: Any, **__: Any) -> None:
        if trainer.global_step % _CHECK_EVERY_UPDATES == 0:
            trainer.should_stop = self._stopwatch.check(pl_module.policy())


def run(options: argparse.Namespace) -> dict[str, Any]:
    silence_lightning_noise()
    torch.set_num_threads(1)
    _fit(*_ours(0), updates=40)  # loads the compiled code and generates the circuits

    first_lap: dict[str, list[Stopwatch]] = {"ours": [], "sb3": []}
    for seed in range(options.seeds):
        for side, runs in first_lap.items():
            driver, data = _ours(seed)
            stopwatch = Stopwatch(options.track)
            if side == "ours":
                _fit(driver, data, options.max_updates, _StopAtFirstLap(stopwatch))
            else:
                peer = Peer(driver, data, seed)
                for _ in range(0, options.max_updates, _CHECK_EVERY_UPDATES):
                    peer.learn(_CHECK_EVERY_UPDATES)
                    if stopwatch.check(peer.q_values):
                        break
            runs.append(stopwatch)
            print(side, seed, stopwatch.seconds, stopwatch.finished, file=sys.stderr, flush=True)

    # Without a lap, the peer is given the time at which it stopped, and we are given none.
    sb3_s = median(run.seconds for run in first_lap["sb3"])
    ours_s = median(run.seconds if run.finished else math.inf for run in first_lap["ours"])
    updates_per_s = _updates_per_s(options.updates)
    return {
        "ratios": {
            "updates": updates_per_s["ours"] / updates_per_s["sb3"],
            "first_lap": sb3_s / ours_s,
        },
        "updates_per_s": updates_per_s,
        "first_lap_s": {
            side: [run.seconds if run.finished else None for run in runs]
            for side, runs in first_lap.items()
        },
        "simulator_steps_per_s": {f"frame_{n}": _simulator_steps_per_s(n) for n in (0, 64)},
        "replay": {rows: _replay_costs(rows) for rows in options.replay_rows},
    }


def _ours(seed: int) -> tuple[DQN, DrivingData]:
    torch.manual_seed(seed)
    config = read_config(find_config("driving/dqn"))
    data = DrivingData(**config["data"]["init_args"], collectors=0)
    return DQN(**config["model"]["init_args"]), data


def _fit(driver: DQN, data: DrivingData, updates: int, *callbacks: Callback) -> None:
    settings: dict[str, Any] = {"accelerator": "cpu", "barebones": True, "limit_val_batches": 0}
    Trainer(max_steps=updates, callbacks=list(callbacks), **settings).fit(driver, data)


def _updates_per_s(updates: int) -> dict[str, float]:
    """Drawing the batch counts, and for us Lightning's loop; collecting does not."""
    driver, data = _ours(0)
    peer = Peer(driver, data, 0)
    peer.learn(10)
    sb3_s = _seconds(lambda: peer.model.train(updates, data.batch_size))

    ends = []

    class Clock(Callback):
        def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
            ends.append((trainer.global_step, time.perf_counter()))

    data.updates_per_step = 1e6
    _fit(driver, data, updates + _CHECK_EVERY_UPDATES, Clock())
    timed, ours_s = np.subtract(ends[-1], ends[0])
    return {"ours": timed / ours_s, "sb3": updates / sb3_s}


def _simulator_steps_per_s(frame_pixels: int, cars: int = 256, steps: int = 300) -> float:
    """The vector environment, with its rules, observations and respawns, at full gas."""
    circuits = Circuits(cars, sensors=Sensors(frame_pixels=frame_pixels))
    circuits.reset()
    gas = np.zeros(cars, np.int64)
    circuits.step(gas)
    return cars / _seconds(lambda: circuits.step(gas), steps)


def _replay_costs(rows: int, cars: int = 2000) -> dict[str, float]:
    generator, seen = np.random.default_rng(0), Sensors().empty(cars)
    starts = TimeSteps.of_starts(np.arange(cars), seen)
    steps = starts._replace(first=~starts.first, greedy=starts.first)
    tracemalloc.start()
    replay = PrioritizedReplay(rows, seen, Priorities())
    megabytes = tracemalloc.get_traced_memory()[0] / 1e6
    tracemalloc.stop()
    add_s = _seconds(lambda: replay.add(steps), rows // cars + 1)

    def draw_and_update() -> None:
        replay.update(replay.sample(256, 4, 0.985, generator).ids, generator.random(256))

    draw_ms = 1000 * _seconds(draw_and_update, 500)
    return {"memory_mb": megabytes, "add_us": 1e6 * add_s / cars, "draw_and_update_256_ms": draw_ms}


def _seconds(work: Callable[[], object], repeats: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - began) / repeats
