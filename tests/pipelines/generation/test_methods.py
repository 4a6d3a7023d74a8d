"""Each method's overlay, on every kind of network, through the real command."""

import json

import pytest
import torch
import yaml

from every_algorithm import commands, with_method
from stepcredit.modules.metrics import java
from stepcredit.pipelines.experiments.recipe import read_recipe

# The class, and the correction's alpha.
METHODS = {
    "more_mle": ("MLE", None),
    "mixer": ("MIXER", None),
    "scst": ("SCST", None),
    "scst_mean": ("SCST", None),
    "scst_apdc": ("SCST", 5),
    "rl4nmt": ("RL4NMT", None),
    "rl4nmt_pdc": ("RL4NMT", 0),
    "otrl": ("OTRL", None),
    "apg": ("APG", None),
    "apg_pdc": ("APG", 0),
}


@pytest.mark.parametrize("method", METHODS)
def test_an_overlay_changes_the_method_and_keeps_the_tasks_settings(stepcredit, method):
    configs = "-c=translation/multi30k_apdc", f"-c=overlays/{method}"
    model = yaml.safe_load(stepcredit("fit", *configs, "--print_config").out)["model"]
    correction = model["init_args"].get("correction") or {"init_args": {"beta": 0.03}}
    found = model["class_path"].rpartition(".")[2], correction["init_args"].get("alpha")
    assert found == METHODS[method]
    assert correction["init_args"]["beta"] == 0.03
    assert model["init_args"]["optimizer"]["learning_rate"] == 2e-4
    assert model["init_args"]["search"]["validation_beam_size"] == 5
    assert method == "more_mle" or model["init_args"]["rollouts"]["top_n"] == 5


@pytest.mark.parametrize("network", ["top_down", "pointer", "t5"])
def test_every_method_trains_every_network(stepcredit, monkeypatch, one_thread, network):
    monkeypatch.setattr(java.shutil, "which", lambda name: None)  # METEOR starts slowly
    fits = commands()
    stepcredit(*fits[f"{network}_mle"])
    start = torch.load(f"{network}_mle/checkpoints/last.ckpt")["state_dict"]
    for method in ("mixer", "scst_mean", "rl4nmt_pdc", "otrl"):
        fit = with_method(fits[f"{network}_apdc"], method)
        brief = f"--trainer.default_root_dir={method}", "--trainer.num_sanity_val_steps=0"
        outcome = stepcredit(*fit, *brief)
        assert json.loads(outcome.out)["fit"]["algorithm"] == METHODS[method][0]
        end = torch.load(f"{method}/checkpoints/last.ckpt")["state_dict"]
        assert any(not end[name].equal(weights) for name, weights in start.items()), method


def test_mixer_resumes_exactly_with_its_baseline_and_its_split(stepcredit, tiny_apdc):
    fit = "fit", *with_method(tiny_apdc, "mixer"), "--model.stage_updates=2"
    stepcredit(*fit, "--trainer.max_steps=6", "--trainer.default_root_dir=whole")
    stepcredit(*fit)
    stepcredit(*fit, "--trainer.max_steps=6", "--ckpt_path=last")
    whole, resumed = (torch.load(f"{run}/checkpoints/last.ckpt") for run in ("whole", "rl"))
    assert whole["baseline"].any()
    torch.testing.assert_close(whole["baseline"], resumed["baseline"], rtol=0, atol=0)
    torch.testing.assert_close(whole["state_dict"], resumed["state_dict"], rtol=0, atol=0)


@pytest.mark.parametrize("task", ["multi30k", "flickr8k", "gigaword"])
def test_a_comparison_gives_every_method_the_same_start_time_and_tuning(task):
    mle, *others = read_recipe(f"{task}_comparison")
    stages = [stage for stage in others if not stage.tuned]
    terms = {
        (stage.init_from, stage.settings["trainer.max_time"], len(stage.trials)) for stage in stages
    }
    assert terms == {(mle.name, "00:00:05:00", 2)}
    seeded = {stage.kind for stage in stages if stage.settings.get("seed_everything") == 3}
    assert seeded == {"control", "rl", "group", "scst", "apg", "apg_pdc", "apg_apdc"}
