import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tiny_models
from stepcredit.datamodules.textgames.collection.experience import unpack_transitions
from stepcredit.datamodules.textgames.engine.story import find_story, jericho_games
from stepcredit.pipelines.experiments.recipe import read_recipe
from stepcredit.pipelines.reports.comparison.examples import examples_of
from stepcredit.pipelines.reports.comparison.runs import Run

BRIEF = [
    "--data.environments=2",
    "--data.episode_steps=6",
    "--data.warmup_steps=6",
    "--data.epoch_updates=6",
    "--data.test_episodes=3",
    "--trainer.max_steps=12",
    "--trainer.log_every_n_steps=3",
]
SMALL = ["--model.hidden_sizes=[8]"]
QUICK_LEARNER = [
    "--data.environments=3",
    "--data.warmup_steps=1200",
    "--data.batch_size=64",
    "--data.test_episodes=9",
    "--model.hidden_sizes=[64]",
    "--model.learning_rate=3e-3",
    "--model.encoder=HashEncoder",
    "--model.encoder.width=32",
]


pytestmark = pytest.mark.usefixtures("one_thread")


def result(outcome):
    return json.loads(outcome.out.splitlines()[-1])


def saved(folder):
    return torch.load(f"{folder}/checkpoints/last.ckpt", weights_only=True)


@pytest.mark.parametrize("config", ["sac", "sac_rs", "sac_rs_scaled", "sac_explore", "drrn"])
def test_each_agent_learns_the_bundled_game(stepcredit, config):
    steps = 1200 if config == "drrn" else 700
    stepcredit(
        "fit", f"--config=textgames/{config}", *QUICK_LEARNER, f"--trainer.max_steps={steps}"
    )
    tested = result(stepcredit("test", f"--config=runs/{config}/config.yaml"))["test"]
    assert 15 <= tested["metrics"]["score"] <= 50  # random play has about 3
    played = stepcredit("play", f"--checkpoint=runs/{config}/checkpoints/best.ckpt", "--greedy")
    assert "%  unlock door with key\n" in played.out
    if config == "sac":
        assert "> light lamp\n" in played.out
        assert (result(played)["score"], result(played)["ending"]) == (50, "terminated")


@pytest.mark.parametrize("overlays", [[], ["-c=overlays/unchecked_actions"]])
def test_the_policy_wins_alone_by_what_its_scouts_found(stepcredit, overlays):
    small = "--model.hidden_sizes=[64]", "--model.learning_rate=3e-3", "--data.episode_steps=25"
    brief = "--trainer.max_steps=300", "--data.go_explore.until=0.6", "--data.test_episodes=5"
    fit = stepcredit("fit", "-c=textgames/go_explore", *overlays, *small, *brief)
    end = result(fit)["fit"]["history"][-1]
    assert end["route_score"] == (5 if overlays else 50)  # unchecked commands have one object
    assert end["emulator_steps"] > end["env_steps"] + end["return_steps"] > 300
    tested = result(stepcredit("test", "--config=runs/go_explore/config.yaml"))["test"]["metrics"]
    assert (tested["score"], "cells" in tested) == (end["route_score"], False)
    played = stepcredit("play", "--checkpoint=runs/go_explore/checkpoints/best.ckpt")
    assert result(played)["moves"] <= 25  # the length that it was trained on
    assert result(played)["score"] == end["route_score"]


def test_exploration_is_resumed_whole(stepcredit):
    command = "fit", "-c=textgames/go_explore", *BRIEF, *SMALL, "--data.novelty_bonus=1"
    stepcredit(*command)
    before = saved("runs/go_explore")["TextGameData"]
    stepcredit(*command, "--ckpt_path=last", "--trainer.max_steps=13")  # past `until`
    after = saved("runs/go_explore")["TextGameData"]
    scouts = [json.loads(state["scouts"]) for state in (before, after)]
    assert scouts[0]["guide"]["route_score"] >= 5
    assert all(scouts[0][part] == scouts[1][part] for part in ("guide", "promise", "planner"))
    assert scouts[0]["archive"]["cells"] == scouts[1]["archive"]["cells"]
    _, *kept = after["best_episodes"]["lengths"]  # the one step has shown the route once more
    assert kept == before["best_episodes"]["lengths"] != []
    assert after["observations"][:, 1].sum() == before["observations"][:, 1].sum() + 2


@pytest.mark.parametrize("valid_actions", [False, True])
def test_rand_does_not(stepcredit, valid_actions):
    options = "--data.episode_steps=30", "--trainer.max_steps=300", "--data.epoch_updates=300"
    outcome = stepcredit(
        "fit", "-c=textgames/rand", *BRIEF, *options, f"--model.valid_actions={valid_actions}"
    )
    (end,) = result(outcome)["fit"]["history"]
    assert end["step"] == 300
    assert (0 < end["score"] < 8) if valid_actions else (end["score"] == 0)
    played = stepcredit("play", "--checkpoint=runs/rand/checkpoints/last.ckpt", "--episode_steps=1")
    assert ("25%  take rope" if valid_actions else "9%  north") in played.out


def test_a_run_reports_the_last_episodes_and_logs_a_transcript(stepcredit):
    options = (
        "--trainer.callbacks.last_episodes=4",
        "--trainer.max_steps=90",
        "--data.epoch_updates=45",
    )
    long = "--data.episode_steps=15", "--model.target_entropy_share=0.9"
    outcome = stepcredit("fit", "-c=textgames/sac_rs_control", *BRIEF, *SMALL, *options, *long)
    end = result(outcome)["fit"]["history"][-1]
    with Path("runs/sac_rs_control/train_episodes.csv").open() as table:
        rows = list(csv.DictReader(table))
    scores = [int(row["score"]) for row in rows]
    assert 0 < int(rows[-1]["step"]) <= end["step"]
    assert (end["count"], end["best_score"]) == (len(scores), max(scores))
    assert max(scores) > 0
    assert end["score"] == pytest.approx(sum(scores[-4:]) / 4)
    assert end["share_of_max"] == pytest.approx(end["score"] / 50)

    events = EventAccumulator("runs/sac_rs_control/logs").Reload()
    assert len({event.value for event in events.Scalars("train/entropy_coefficient")}) == 30
    assert len(events.Scalars("episodes/score")) == 2
    (tag,) = (tag for tag in events.Tags()["tensors"] if "transcript" in tag)
    assert b"A ship is due" in events.Tensors(tag)[-1].tensor_proto.string_val[0]
    stepcredit("test", "--config=runs/sac_rs_control/config.yaml", "--data.test_episodes=1")
    stepcredit("compare", "runs/sac_rs_control", "--metric=training_score")
    assert Image.open("comparison/curves.png").width > 1000
    run = Run(Path("runs/sac_rs_control"))
    assert len(examples_of(run, "training_score").keys) == run.last_episodes == 4


def test_a_seed_repeats_a_run_and_a_resumed_one_loses_nothing(stepcredit):
    command = (
        "fit",
        "-c=textgames/sac",
        "-c=overlays/gru",
        *BRIEF,
        *SMALL,
        "--model.encoder.width=4",
    )
    for folder in "ab":
        stepcredit(*command, f"--trainer.default_root_dir={folder}")
    first, second = saved("a"), saved("b")
    weights = [name for name, value in first["state_dict"].items() if torch.is_tensor(value)]
    assert all(first["state_dict"][name].equal(second["state_dict"][name]) for name in weights)

    resume = "--trainer.default_root_dir=b", "--ckpt_path=last", "--trainer.max_steps=18"
    history = result(stepcredit(*command, *resume))["fit"]["history"]
    assert [entry["step"] for entry in history] == [6, 12, 18]
    before, after = first["TextGameData"], saved("b")["TextGameData"]
    transitions = unpack_transitions(after["replay"])
    assert len(transitions) == 2 * (6 + 18)
    assert transitions[:36] == unpack_transitions(before["replay"])
    assert after["episodes"][: len(before["episodes"])] == before["episodes"]
    assert len({episode[-1] for episode in after["episodes"]}) == len(after["episodes"])

    # The checkpoint holds its vocabulary, and plays a story file of any name.
    shutil.move("b/checkpoints/last.ckpt", "agent.ckpt")
    shutil.rmtree("b")
    Path("other.z5").write_bytes(find_story("lighthouse").read_bytes() + b"\0")
    played = stepcredit("play", "--checkpoint=agent.ckpt", "--story=other.z5", "--episode_steps=2")
    assert result(played)["moves"] == 2

    for options, message in [
        (["--data.story=other.z5"], "with other training data"),
        (["--model.hidden_sizes=[9]"], "but the config describes"),
        (["--model.target_entropy_share=0.5"], "target_entropy_share switched"),
        (["--checkpoints.monitor=episodes/scor", "--trainer.max_steps=19"], "nothing logs"),
    ]:
        assert message in stepcredit(*command, "--ckpt_path=agent.ckpt", *options, status=2).err


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--data.story=missing.z5", "missing.z5 is neither"),
        ("--data.environments=0", "environments must be above 0"),
        ("--model.discount=1.5", "discount must be from 0 to 1"),
        ("--model.hidden_sizes=[]", "hidden_sizes needs"),
        ("--model.imitation_weight=1", "imitation_weight needs the best episodes"),
        ("--data.go_explore.scouts=2", "go_explore needs self_imitation"),
        ("--data.check_actions=false", "needs action_sources"),
    ],
)
def test_a_mistake_is_named(stepcredit, option, message):
    assert message in stepcredit("fit", "-c=textgames/sac", option, status=2).err


def test_play_refuses_another_familys_checkpoint(stepcredit, checkpoint):
    assert "not for textgames" in stepcredit("play", f"--checkpoint={checkpoint}", status=2).err


def test_ctrl_c_saves_and_leaves_no_process():
    program = Path(sys.executable).with_name("lightning")
    command = [program, "fit", "-c=textgames/sac", *BRIEF, *SMALL, "--trainer.max_steps=99999"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as fit:
        while not Path("runs/sac/checkpoints/last.ckpt").exists() and fit.poll() is None:
            time.sleep(0.05)
        session = ["pgrep", "--session", str(fit.pid)]
        # The learner and two games. Newer Pythons add a resource tracker.
        assert len(subprocess.check_output(session).split()) in (3, 4)
        os.killpg(fit.pid, signal.SIGINT)  # as a terminal does
        messages = fit.communicate()[1]
    assert "To resume" in messages
    assert "Traceback" not in messages
    deadline = time.monotonic() + 10  # the tracker ends only once it sees that the learner has
    while subprocess.run(session).returncode == 0:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert saved("runs/sac")["global_step"] >= 6


def test_a_recipe_runs_each_combination(stepcredit, calls):
    Path("recipe.yaml").write_text(
        "set: {data.share_findings: true}\n"
        "stages: {drrn: {config: textgames/drrn, for_each: {seed_everything: [1, 2]}}}"
    )
    outcome = stepcredit("run", "recipe.yaml", "--output=out", *BRIEF)
    assert list(result(outcome)) == ["drrn-1", "drrn-2"]
    assert "training_score" in outcome.out
    cold, warm = (saved(f"out/drrn-{seed}")["TextGameData"] for seed in (1, 2))
    assert set(json.loads(cold["findings"])[1]) <= set(json.loads(warm["findings"])[1])
    refused = stepcredit("run", "recipe.yaml", "--output=out", "--seed_everything", "7", status=2)
    assert "varies seed_everything" in refused.err
    with Path("out/drrn-1/test_episodes.csv").open() as table:
        test_seeds = {int(row["emulator_seed"]) for row in csv.DictReader(table)}
    assert len(test_seeds - {episode[-1] for episode in cold["episodes"]}) == 3


def test_the_authors_rules_reach_the_test_and_play(stepcredit):
    options = "--data.emulator_seed=7", "--data.test_best_of_steps=9", "--model.shaping.scale=0.1"
    stepcredit("fit", "-c=textgames/sac_paper", *BRIEF, *options)
    tested = stepcredit("test", "--config=runs/sac_paper/config.yaml").out
    assert "3 best scores within 9 steps, emulator seed 7, look and inventory cost moves" in tested
    played = stepcredit("play", "--checkpoint=runs/sac_paper/checkpoints/last.ckpt")
    assert result(played)["emulator_seed"] == 7


def test_a_time_limit_cuts_the_warm_up_short(stepcredit):
    limits = "--data.warmup_steps=10000000", "--trainer.max_time=00:00:00:01"
    assert result(stepcredit("fit", "-c=textgames/sac", *BRIEF, *limits))["fit"]["steps"] == 1


def test_the_papers_protocol():
    stages = read_recipe("textgames_paper")
    assert len(stages) == 3 * 12 * 3
    games = {stage.settings["data.story"] for stage in stages}
    assert len(games & {Path(file).stem for file in jericho_games()}) == 12
    assert stages[-1].name == "sac_rs_scaled-yomomma-3"
    assert len(read_recipe("textgames")) == 2 * 12 + 4 * 2 * 3 + 2


def test_the_language_model_overlay_keeps_its_source_without_the_check(stepcredit):
    tiny_models.t5(Path("google/flan-t5-base"))  # a folder comes before the Hub's name
    overlays = "-c=overlays/language_model", "-c=overlays/unchecked_actions"
    stepcredit(
        "fit",
        "-c=textgames/go_explore",
        *overlays,
        "--trainer.max_steps=1",
        "--data.go_explore.moves=1",
    )
    header = torch.load("runs/go_explore/checkpoints/last.ckpt")["stepcredit"]
    kinds = [source["kind"] for source in header["action_sources"]]
    assert (kinds, header["check_actions"]) == (
        ["DictionaryActions", "LanguageModelActions"],
        False,
    )
