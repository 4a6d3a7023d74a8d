import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from stepcredit.pipelines import run
from stepcredit.pipelines.recipe import read_recipe
from stepcredit.pipelines.shipped import ROOT

SMALL_DATA = "--data.train_pairs=100", "--data.held_out_pairs=5"


@pytest.fixture
def calls(stepcredit, monkeypatch):
    """Runs the stages in this process, and lists them."""
    made = []

    def call(arguments):
        made.append(arguments[0])
        stepcredit(*arguments)

    monkeypatch.setattr(run, "_call", call)
    return made


def test_the_quickstart_recipe_reports_and_carries_on(stepcredit, calls):
    command = "run", "quickstart", "--output=out", *SMALL_DATA, "--trainer.max_steps=2"
    stepcredit(*command, "--until=mle")
    assert calls == ["fit", "test"]
    report = stepcredit(*command).out
    assert calls == ["fit", "test"] * 3
    assert "synthetic" in report
    assert "reference  " in report
    assert list(json.loads(report.splitlines()[-1])) == ["mle", "apdc", "control"]

    control = yaml.safe_load(Path("out/control/config.yaml").read_text())
    fit = json.loads(Path("out/apdc/results.json").read_text())["fit"]
    seconds = fit["wall_time_s"] - fit["preparation_s"]
    assert control["trainer"]["max_time"] == f"00:00:00:{round(seconds):02}"
    assert control["model"]["init_args"]["init_from"].endswith("mle/checkpoints/best.ckpt")

    assert stepcredit(*command).out == report
    assert len(calls) == 6
    stepcredit("test", "--config=out/mle/config.yaml", "--model.search.max_length=1")
    assert stepcredit(*command).out == report
    assert "other settings" in stepcredit(*command, "--seed_everything=2", status=2).err


def test_a_long_stage_gives_its_whole_time():
    assert run._duration(2 * 86400 + 3 * 3600 + 4 * 60 + 5) == "02:03:04:05"


def test_sigterm_reaches_the_stage_and_the_same_command_resumes(stepcredit, calls):
    Path("recipe.yaml").write_text(
        "stages: {mle: {config: translation/synthetic_mle, set: {trainer.max_epochs: 25}}}"
    )
    command = "run", "recipe.yaml", "--output=out", *SMALL_DATA
    last = Path("out/mle/checkpoints/last.ckpt")
    with subprocess.Popen([Path(sys.executable).with_name("stepcredit"), *command]) as process:
        while not last.exists() and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    before = json.loads(Path("out/mle/results.json").read_text())["fit"]
    assert not before["finished"]

    stepcredit(*command)
    after = json.loads(Path("out/mle/results.json").read_text())["fit"]
    assert after["finished"]
    assert after["history"][: len(before["history"])] == before["history"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stages: {a: {config: translation/mle, init_form: b}}", "unknown key 'init_form'"),
        ("stages: {a: {config: translation/mle, init_from: a}}", "must name an earlier stage"),
        ("stages: {../a: {config: translation/mle}}", "names a folder"),
        ("stages: {a: {config: nope}}", "nope is neither"),
        ("stages: {a: {config: textgames/sac, for_each: {x: 1}}}", "x needs a list"),
        ("stages: {a: {config: textgames/sac, for_each: {x: [b/c, d/c]}}}", "share the folder a-c"),
        ("stages: [", "not valid YAML"),
        ("", "must be a mapping"),
    ],
)
def test_a_faulty_recipe_is_refused_before_any_work(stepcredit, text, message):
    Path("recipe.yaml").write_text(text)
    assert message in stepcredit("run", "recipe.yaml", "--output=out", status=2).err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "name", [p.stem for p in (ROOT / "recipes").glob("*.yaml") if "textgames" not in p.stem]
)
def test_shipped_recipes_start_rl_from_mle(name):
    stages = [(stage.name, stage.init_from, stage.same_time_as) for stage in read_recipe(name)]
    control = [("control", "mle", "apdc")] if name in ("quickstart", "multi30k") else []
    assert stages == [("mle", None, None), ("apdc", "mle", None), *control]
