"""Checkpoints of every released format go on working, and strange ones do no harm.

`fit` made the files in tests/checkpoints from the configs beside them. Never make them anew.
"""

import json
import os
import shutil
from pathlib import Path

import pytest
import torch

from stepcredit.datamodules import InputError
from stepcredit.datamodules.textgames import View
from stepcredit.modules.driving import DQN
from stepcredit.modules.generation import MLE, GenerationModule
from stepcredit.modules.textgames import Agent
from support import CHECKOUT

pytestmark = pytest.mark.usefixtures("one_thread")

STORED = CHECKOUT / "tests/checkpoints/format-1"
FAMILIES = ["generation", "textgames", "driving"]


def outputs():
    view = View("A beach.", "A beach. A rope lies here.", "Nothing.", "look", ("east", "take rope"))
    driver = DQN.load(STORED / "driving.ckpt")
    seen = driver.sensors.empty(1)
    seen.reference.flat = range(seen.reference.size)
    return {
        "generation": GenerationModule.load(STORED / "generation.ckpt").generate(["kama ta"]),
        "textgames": Agent.load(STORED / "textgames.ckpt").probabilities([view])[0].tolist(),
        "driving": driver.policy()(seen)[0].tolist(),
    }


def test_stored_models_give_the_outputs_that_they_gave():
    expected = json.loads((STORED / "outputs.json").read_bytes())
    for family, output in outputs().items():
        assert output == pytest.approx(expected[family], abs=1e-4)


def resume(stepcredit, family, checkpoint, status=0):
    options = f"--ckpt_path={checkpoint}", "--trainer.max_steps=22"
    return stepcredit("fit", f"-c={STORED / family}.yaml", *options, status=status)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_stored_run_resumes(stepcredit, family):
    resume(stepcredit, family, STORED / f"{family}.ckpt")
    (optimizer,) = torch.load(f"runs/{family}/checkpoints/last.ckpt")["optimizer_states"]
    assert {int(state["step"]) for state in optimizer["state"].values()} == {22}


def test_a_stored_driving_run_resumes_from_the_config_that_it_wrote(stepcredit):
    """That config names the simulator's class by its path."""
    resume(stepcredit, "driving_run", STORED / "driving.ckpt")
    assert torch.load("run/checkpoints/last.ckpt")["global_step"] == 22


@pytest.mark.parametrize("config", ["pretrained.yaml", "pretrained_run.yaml"])
def test_a_stored_pretrained_model_keeps_its_search_and_resumes(stepcredit, config):
    """The second config is the one that its run wrote. Its BART's own config forces an end."""
    model = GenerationModule.load(STORED / "pretrained.ckpt")
    sources = ["the red dog runs", "the blue cat", "a bird"]
    assert model.generate(sources) == ["dog runs", "dog runs", "sings sings sleeps"]
    rules = model.rules
    assert (rules.beam_size, rules.validation_beam_size, rules.max_length_ratio) == (2, 1, 2)
    assert not rules.forces_end

    shutil.copy(STORED / "pairs.csv", ".")
    options = f"--ckpt_path={STORED}/pretrained.ckpt", "--trainer.default_root_dir=run"
    stepcredit("fit", f"-c={STORED / config}", *options, "--trainer.max_steps=22")
    (optimizer,) = torch.load("run/checkpoints/last.ckpt")["optimizer_states"]
    assert {int(state["step"]) for state in optimizer["state"].values()} == {22}
    resumed = GenerationModule.load("run/checkpoints/last.ckpt").rules
    assert (resumed.settings, resumed.forces_end) == (rules.settings, False)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["stepcredit"].update(format=99), "Upgrade stepcredit"),
        (lambda c: c["stepcredit"].update(family="driving"), "for driving, not for generation"),
        (lambda c: c.update(extra=Trap()), "is damaged, or is not a stepcredit checkpoint"),
        (lambda c: c.pop("stepcredit"), "not written by stepcredit"),
        (lambda c: c.pop("optimizer_states"), "holds weights alone"),
    ],
)
def test_a_strange_checkpoint_is_named(stepcredit, change, message):
    checkpoint = torch.load(STORED / "generation.ckpt")
    change(checkpoint)
    torch.save(checkpoint, "strange.ckpt")
    assert message in resume(stepcredit, "generation", "strange.ckpt", status=2).err
    assert not Path("sprung").exists()


def test_a_checkpoint_of_another_vocabulary_brings_its_own(stepcredit, tiny_mle, mle_run):
    def tested(*options):
        saved = f"--ckpt_path={mle_run}/checkpoints/best.ckpt", "--trainer.default_root_dir=."
        outcome = stepcredit("test", *tiny_mle, *saved, *options)
        assert "Keeping the model's vocabulary" in outcome.err
        return json.loads(outcome.out)["test"]["metrics"]

    assert tested("--data.words={min_count: 1}", "--data.vocabulary_size=20") == tested()


def test_a_model_refuses_a_checkpoint_of_another_vocabulary(checkpoint):
    model = GenerationModule.load(STORED / "generation.ckpt")
    other = torch.load(STORED / "generation.ckpt")
    other["stepcredit"]["vocabulary"] = torch.load(checkpoint)["stepcredit"]["vocabulary"]
    with pytest.raises(InputError, match="another vocabulary"):
        model.restore_network(other)


@pytest.mark.parametrize("command", ["generate", "play", "drive"])
def test_every_command_names_a_cut_or_foreign_checkpoint(stepcredit, command):
    options = {"drive": ["--track=generated-0"], "generate": [__file__]}.get(command, [])
    foreign = STORED / ("driving.ckpt" if command == "generate" else "generation.ckpt")
    Path("cut.ckpt").write_bytes(foreign.read_bytes()[:-99])
    for path, message in (foreign, "holds a model for"), ("cut.ckpt", "cut.ckpt is damaged"):
        assert message in stepcredit(command, f"--checkpoint={path}", *options, status=2).err


def test_a_class_that_a_checkpoint_names_is_not_imported_unasked(stepcredit, monkeypatch):
    Path("trap.py").write_text("open('sprung', 'w').close()")
    monkeypatch.syspath_prepend(".")
    checkpoint = torch.load(STORED / "generation.ckpt")
    checkpoint["hyper_parameters"] = {
        "_instantiator": "lightning.pytorch.cli.instantiate_module",
        "network": {"class_path": "trap.Network"},
    }
    checkpoint["stepcredit"]["network"]["name"] = "trap.Network"
    torch.save(checkpoint, "named.ckpt")
    error = stepcredit("generate", "--checkpoint=named.ckpt", "trap.py", status=2).err
    assert "Import the module that defines it first" in error
    with pytest.raises(ValueError, match="If you trust it"):
        MLE.load_from_checkpoint("named.ckpt")
    assert not Path("sprung").exists()
