import json
import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning import Callback, Trainer
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from probes import BRIEF_DRIVE
from stepcredit.datamodules.driving import DrivingData, Strategy
from stepcredit.datamodules.driving.collection.laps import drive_laps
from stepcredit.datamodules.driving.tracks.generated import generated_track
from stepcredit.datamodules.driving.tracks.track import Track
from stepcredit.modules.driving import DQN
from support import CHECKOUT, real_data

pytestmark = pytest.mark.usefixtures("one_thread")

BRIEF = [*BRIEF_DRIVE, "--data.epoch_updates=4", "--trainer.max_steps=4"]


def saved(folder):
    return torch.load(f"{folder}/checkpoints/last.ckpt", weights_only=True)


def test_the_default_config_learns_to_finish_unseen_circuits(stepcredit):
    options = "--data.collectors=0", "--data.generated=10", "--data.epoch_updates=1000"
    # Until the rate has fallen, the laps that it fails depend on the processor's rounding.
    schedule = "--model.halving_updates=1200", "--trainer.max_steps=4000"
    stepcredit("fit", "-c=driving/dqn", *options, *schedule)
    tested = json.loads(stepcredit("test", "-c=runs/dqn/config.yaml").out)["test"]
    clean = [lap for lap in tested["laps"] if lap["finished"] and not lap["respawns"]]
    assert len(clean) >= 4
    assert tested["metrics"]["pace"] > 0.4

    export = "export", "--checkpoint=runs/dqn/checkpoints/best.ckpt", "--output=policy.ckpt"
    stepcredit(*export)
    assert Path("policy.ckpt").stat().st_size < 1e6
    assert "exists already" in stepcredit(*export, status=2).err
    drive = "drive", "--checkpoint=policy.ckpt", f"--track={clean[0]['track']}"
    lap = json.loads(stepcredit(*drive, "--video=lap.gif", "--speedup=10").out)
    assert (lap["finished"], lap["respawns"]) == (True, 0)
    assert lap["reference_lap_s"] == pytest.approx(clean[0]["reference_lap_s"], abs=1e-3)
    with Image.open("lap.gif") as video:
        assert video.n_frames == pytest.approx(lap["lap_time_s"], abs=1.5)
        video.seek(video.n_frames - 1)
        colours = {colour for _, colour in video.convert("RGB").getcolors()}
    assert sum(len(set(colour)) > 1 for colour in colours) == 32  # each shade of the legend
    logs = [EventAccumulator(str(f)).Reload() for f in Path("runs/dqn").rglob("events.out.*")]
    assert any("val/lines" in tag for log in logs for tag in log.Tags()["images"])


@pytest.mark.parametrize("track", ["generated-10", "Suzuka"])
def test_the_shipped_policy_is_close_to_the_reference_on_unseen_circuits(stepcredit, track):
    if track == "Suzuka":
        real_data("circuits")
    lap = json.loads(stepcredit("drive", f"--track={track}").out)
    assert (lap["finished"], lap["respawns"]) == (True, 0)
    assert 1 < lap["lap_time_s"] / lap["reference_lap_s"] < 1.04


@pytest.mark.parametrize("seed", [1, 3])
def test_a_wider_road_is_never_slower(seed):
    centres = [generated_track(seed).centre.copy() for _ in range(5)]
    for centre, half_width in zip(centres, (4, 8, 10, 20, 90), strict=True):
        centre[:, 2:] = half_width
    driver = DQN.load()
    laps = drive_laps(driver.policy(), driver.sensors, [Track("road", c) for c in centres])
    assert all(lap.finished and not lap.respawns for lap in laps)
    times_s = [round(lap.time_s, 1) for lap in laps]
    assert times_s == sorted(times_s, reverse=True)
    assert times_s[1] < laps[1].reference_lap_s


def test_the_pace_needs_its_sensor_and_cannot_change_on_resuming(stepcredit):
    fit, pace = ("fit", "-c=driving/dqn", *BRIEF), "--data.reward=pace"
    assert "Set model.sensors.speeds" in stepcredit(*fit, pace, status=2).err
    stepcredit(*fit, pace, "--model.sensors.speeds=true")
    resume = *fit, "--model.sensors.speeds=true", "--ckpt_path=last", "--trainer.max_steps=100"
    assert "have the reward pace" in stepcredit(*resume, status=2).err
    stepcredit(*resume, pace)
    assert saved("runs/dqn")["global_step"] == 100


@pytest.mark.parametrize("config", ["dqn_article", "dqn_frames", "dqn_circuits"])
def test_the_other_configs_train(stepcredit, config):
    if config == "dqn_circuits":
        real_data("circuits")
    stepcredit("fit", f"-c=driving/{config}", *BRIEF)
    frames = saved(f"runs/{config}")["DrivingData"]["replay"]["observation_2"]
    pixels = 0 if config == "dqn_circuits" else 64
    assert (frames.dtype, frames.shape[1:]) == (torch.uint8, (pixels, pixels))


def test_a_seed_repeats_a_run_and_two_resumes_keep_the_buffer_and_the_target_interval(stepcredit):
    command = "fit", "-c=driving/dqn", *BRIEF, "--model.target_every_updates=6"
    for folder in "ab":
        stepcredit(*command, f"--trainer.default_root_dir={folder}")
    first = saved("a")
    torch.testing.assert_close(first["state_dict"], saved("b")["state_dict"], rtol=0, atol=0)
    for steps, is_synced in [(8, False), (12, True)]:
        resume = "--trainer.default_root_dir=b", "--ckpt_path=last", f"--trainer.max_steps={steps}"
        stepcredit(*command, *resume)
        weights = saved("b")["state_dict"]
        assert weights["network.heads.weight"].equal(weights["target.heads.weight"]) == is_synced
    before, after = (run["DrivingData"]["replay"] for run in (first, saved("b")))
    assert after["observation_1"][: len(before["next"])].equal(before["observation_1"])
    assert len(set(before["weight"].tolist())) > 5  # the errors have set priorities
    assert "discount" in stepcredit(*command, *resume, "--model.discount=0.5", status=2).err


def test_collectors_are_paced_get_new_weights_and_are_replaced():
    maps = {"generated": 1, "validation": ["generated-10"], "rounds": [Strategy()]}
    pace = {"updates_per_step": 0.5, "steps_per_delivery": 4, "warmup_steps": 8}
    data = DrivingData(**maps, **pace, collectors=2, cars=2, batch_size=4, replay_capacity=99_999)

    class Meddler(Callback):
        def on_train_batch_end(self, trainer, driver, *_):
            assert 0 <= (data.steps - 8) / 2 - trainer.global_step < 4  # within one delivery
            if trainer.global_step == 20:
                os.kill(data.pool.workers.running[0].process.child.pid, signal.SIGKILL)
                driver.network.heads.bias.data[1 + 7] = 1000
            if data.pool.replaced and data.replay._action[len(data.replay) - 20] == 7:
                trainer.should_stop = True

    trainer = Trainer(max_steps=20_000, barebones=True, limit_val_batches=0, callbacks=[Meddler()])
    trainer.fit(DQN(hidden_sizes=[8]), data)
    assert trainer.global_step < 20_000
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "-c=driving/dqn", "--data.train=[Nowhere]"], "Nowhere is neither"),
        (["fit", "-c=driving/dqn", "--data.generated=0"], "data.train names no map"),
        (["drive", "--track=generated-1", "--checkpoint=a.ckpt"], "no checkpoint at a.ckpt"),
        (["drive", "--track=generated-1", "--video=a.avi"], ".gif or .webp"),
    ],
)
def test_a_mistake_is_named(stepcredit, arguments, message):
    assert message in stepcredit(*arguments, status=2).err


def test_the_benchmark_runs_both_sides():
    options = "--seeds=1", "--max_updates=100", "--updates=5", "--replay_rows=4000"
    command = [sys.executable, CHECKOUT / "scripts/benchmark.py", "driving", "--track=generated-10"]
    report = json.loads(subprocess.check_output([*command, *options]).splitlines()[-1])
    assert list(report["ratios"]) == ["updates", "first_lap"]
    assert report["replay"]["4000"]["memory_mb"] == pytest.approx(4000 * 88 * 4 / 1e6, rel=0.2)


def test_the_class_defaults_give_way_to_a_run_that_was_made_with_others():
    data = DrivingData(
        generated=1, validation=["generated-10"], collectors=0, cars=1, warmup_steps=8
    )
    trainer, driver = Trainer(max_steps=6, barebones=True, limit_val_batches=0), DQN()
    trainer.fit(driver, data, ckpt_path=CHECKOUT / "tests/checkpoints/format-1/driving.ckpt")
    assert (driver.hidden_sizes, driver.discount, trainer.global_step) == ([8], 0.95, 6)
