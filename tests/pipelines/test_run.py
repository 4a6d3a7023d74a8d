import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import pytest
import yaml

from probes import BRIEF_DRIVE
from stepcredit.pipelines.experiments import jobs, stages
from stepcredit.pipelines.experiments.recipe import read_recipe
from stepcredit.pipelines.settings.config_files import ROOT

SMALL_DATA = "--data.train_pairs=100", "--data.held_out_pairs=5"


@pytest.mark.parametrize("recipe", sorted(path.stem for path in (ROOT / "recipes").glob("*.yaml")))
def test_every_setting_of_a_shipped_recipe_is_known(stepcredit, recipe):
    one_of_each = {(stage.kind, bool(stage.tuned)): stage for stage in read_recipe(recipe)}
    for stage in {repr((s.configs, list(s.settings))): s for s in one_of_each.values()}.values():
        assert "class_path" in stepcredit("fit", *stage.options(), "--print_config").out


def test_the_quickstart_recipe_reports_and_carries_on(stepcredit, calls):
    command = "run", "quickstart", "--output=out", *SMALL_DATA, "--trainer.max_steps=2"
    stepcredit(*command, "--until=mle")
    assert calls == ["fit", "test"]
    outcome = stepcredit(*command)
    report, page = outcome.out, Path("out/rl/credit.html").resolve()
    assert calls == ["fit", "test", "fit", "test", "credit", "fit", "test"]
    assert outcome.err.rstrip().endswith(str(page))
    assert "<html" in page.read_text()
    assert "synthetic" in report
    assert "reference  " in report
    assert list(json.loads(report.splitlines()[-1])) == ["mle", "rl", "control"]

    control = yaml.safe_load(Path("out/control/config.yaml").read_text())
    fit = json.loads(Path("out/rl/results.json").read_text())["fit"]
    seconds = fit["wall_time_s"] - fit["preparation_s"]
    assert control["trainer"]["max_time"] == f"00:00:00:{round(seconds):02}"
    assert control["model"]["init_args"]["init_from"].endswith("mle/checkpoints/best.ckpt")

    assert stepcredit(*command).out == report
    assert len(calls) == 7
    stepcredit("test", "--config=out/mle/config.yaml", "--model.search.max_length=1")
    assert stepcredit(*command).out == report
    assert "other settings" in stepcredit(*command, "--seed_everything=2", status=2).err


def test_a_long_stage_gives_its_whole_time():
    assert stages._duration(2 * 86400 + 3 * 3600 + 4 * 60 + 5) == "02:03:04:05"


def results(stage):
    return json.loads(Path("out", stage, "results.json").read_text())


def test_seeds_start_from_one_model_with_the_setting_that_validated_best(stepcredit, calls):
    Path("recipe.yaml").write_text("""
        baseline: more
        set: {trainer.max_epochs: 4, model.optimizer.warmup_steps: 1}
        stages:
          mle: {config: translation/synthetic_mle, set: {trainer.max_steps: 1}}
          more:
            config: translation/synthetic_mle
            init_from: mle
            set: {checkpoints.monitor: val/cross_entropy, checkpoints.mode: min}
            tune: {model.optimizer.learning_rate: [1.0e-9, 1.0e-3, 1.0e-8]}
            seeds: [4, 5]
    """)
    command = "run", "recipe.yaml", "--output=out", *SMALL_DATA
    stepcredit(*command)
    assert calls == ["fit", "test", "fit", "fit", "fit", "test", "fit", "test"]
    assert "test" not in results(".trials/more-0.001")
    assert results("more-4")["fit"] == results(".trials/more-0.001")["fit"]
    for seed in (4, 5):
        config = yaml.safe_load(Path(f"out/more-{seed}/config.yaml").read_text())
        assert config["model"]["init_args"]["optimizer"]["learning_rate"] == 1e-3
        assert config["trainer"]["default_root_dir"].endswith(f"more-{seed}")
        assert results(f"more-{seed}")["seed"] == seed
    report = Path("out/report.md").read_text()
    assert "| more | 2 |" in report
    assert "bleu over more" in report
    assert "No interval" not in report
    stepcredit(*command)
    assert len(calls) == 8


def test_sigterm_reaches_both_jobs_and_the_same_command_resumes(stepcredit, calls):
    Path("recipe.yaml").write_text(
        "stages: {a: {config: translation/synthetic_mle, seeds: [1, 2, 3]}}"
    )
    command = "run", "recipe.yaml", "--output=out", *SMALL_DATA, "--trainer.max_epochs=9999"
    program = Path(sys.executable).with_name("stepcredit")
    both = [Path(f"out/a-{seed}/checkpoints/last.ckpt") for seed in (1, 2)]
    with subprocess.Popen([program, *command, "--jobs=2"]) as process:
        while not all(map(Path.exists, both)) and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert not Path("out/a-3").exists()
    before = [results(f"a-{seed}")["fit"] for seed in (1, 2)]
    assert not any(fit["finished"] for fit in before)
    assert "To resume" in Path("out/a-2/stage.log").read_text()

    call, epochs = jobs.Jobs.call, max(len(fit["history"]) for fit in before) + 2
    with mock.patch.object(jobs.Jobs, "call") as sooner:
        sooner.side_effect = lambda given, log: call(
            None, [*given, f"--trainer.max_epochs={epochs}"], log
        )
        stepcredit(*command, "--until=a-2")
    for seed, earlier in enumerate(before, start=1):
        after = results(f"a-{seed}")["fit"]
        assert after["finished"]
        assert after["history"][: len(earlier["history"])] == earlier["history"]


def test_a_failed_job_shows_its_error_and_nothing_more_begins(stepcredit, monkeypatch):
    Path("python").write_text('#!/bin/sh\necho "GPU $CUDA_VISIBLE_DEVICES failed" >&2\nexit 3')
    Path("python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", "./python")
    Path("recipe.yaml").write_text("stages: {a: {config: translation/mle, seeds: [1, 2, 3]}}")
    errors = stepcredit(
        "run", "recipe.yaml", "--output=out", "--jobs=2", "--gpus=4,7", status=3
    ).err
    assert "GPU 4 failed" in errors
    assert "GPU 7 failed" in errors
    assert not Path("out/a-3").exists()


@pytest.mark.parametrize(
    "options",
    [
        ["--config=overlay.yaml"],
        ["--model.optimizer", "{learning_rate: 1}"],
        ["--model.init_args.optimizer.learning_rate=1"],
    ],
)
def test_what_a_recipe_tunes_cannot_be_set_for_all(stepcredit, monkeypatch, options):
    monkeypatch.delattr(jobs.Jobs, "call")  # or a failure would take hours
    Path("overlay.yaml").write_text("model: {init_args: {optimizer: {learning_rate: 1}}}")
    refused = stepcredit("run", "gigaword_comparison", "--output=out", *options, status=2)
    assert "varies model.optimizer.learning_rate" in refused.err


def test_the_driving_recipe_reports_laps(stepcredit, calls):
    maps = "--data.test=[generated-10, generated-12]"
    outcome = stepcredit("run", "driving", "--output=out", "--until=frames-1", *BRIEF_DRIVE, maps)
    assert "pace over telemetry" in outcome.out
    assert "No interval" not in outcome.out
    assert "| telemetry | 3 |" in Path("out/report.md").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stages: {a: {config: translation/mle, init_form: b}}", "unknown key 'init_form'"),
        ("stages: {a: {config: translation/mle, init_from: a}}", "must name an earlier stage"),
        ("stages: {../a: {config: translation/mle}}", "names a folder"),
        ("stages: {a: {config: nope}}", "nope is neither"),
        ("stages: {a: {config: textgames/sac, for_each: {x: 1}}}", "x needs a list"),
        ("stages: {a: {config: textgames/sac, for_each: {x: [b/c, d/c]}}}", "share the folder a-c"),
        ("stages: {a: {config: textgames/sac, seeds: 3}}", "needs a list"),
        ("stages: {a: {config: textgames/sac, tune: {x: [1]}, for_each: {x: [2]}}}", "twice"),
        ("{baseline: b, stages: {a: {config: textgames/sac}}}", "baseline must be one of"),
        ("stages: [", "not valid YAML"),
        ("", "must be a mapping"),
    ],
)
def test_a_faulty_recipe_is_refused_before_any_work(stepcredit, text, message):
    Path("recipe.yaml").write_text(text)
    assert message in stepcredit("run", "recipe.yaml", "--output=out", status=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize("name", ["quickstart", "multi30k", "flickr8k", "gigaword", "gigaword_t5"])
def test_shipped_recipes_start_rl_from_mle(name):
    stages = [(stage.name, stage.init_from, stage.same_time_as) for stage in read_recipe(name)]
    paper = [] if name == "quickstart" else [("apdc", "mle", None)]
    assert stages == [("mle", None, None), ("rl", "mle", None), ("control", "mle", "rl"), *paper]
