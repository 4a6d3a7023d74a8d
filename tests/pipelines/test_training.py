import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

from stepcredit.pipelines.callbacks.samples import html_table
from stepcredit.pipelines.settings.config_files import CONFIG_IN_PLACE


def results(folder):
    return json.loads((Path(folder) / "results.json").read_text())


def events(folder):
    return EventAccumulator(str(Path(folder) / "logs")).Reload()


def test_a_run_leaves_its_config_checkpoints_logs_and_results(mle_run):
    assert sorted(path.name for path in (mle_run / "checkpoints").iterdir()) == [
        "best.ckpt",
        "last.ckpt",
    ]
    assert yaml.safe_load((mle_run / "config.yaml").read_text())["trainer"]["max_epochs"] == 8
    record = results(mle_run)
    assert record["seed"] == 1
    assert torch.__version__.startswith(record["versions"]["torch"])
    history = record["fit"]["history"]
    assert history[-1]["cross_entropy"] < history[0]["cross_entropy"]
    best_step = max(history, key=lambda entry: entry["bleu"])["step"]
    assert torch.load(mle_run / "checkpoints/best.ckpt")["global_step"] == best_step
    assert torch.load(mle_run / "checkpoints/last.ckpt")["global_step"] == record["fit"]["steps"]
    sample = events(mle_run).Tensors("val/samples/text_summary")[0].tensor_proto.string_val[0]
    assert b"synthetic" in sample


def test_samples_stay_text_in_tensorboard():
    page = markdown_to_safe_html(html_table(["a"], [["*x* | <b>y</b> [z](u)"]]))
    assert "<td>*x* | &lt;b&gt;y&lt;/b&gt; [z](u)</td>" in page


def test_test_predict_generate_and_score_agree(stepcredit, mle_run):
    shutil.copytree(mle_run, "run")
    common = "--config=run/config.yaml", "--trainer.default_root_dir=run"
    tested = json.loads(stepcredit("test", *common).out)
    assert tested == results("run")
    assert tested["fit"] == results(mle_run)["fit"]
    stepcredit("predict", *common)

    records = [json.loads(line) for line in Path("run/test.jsonl").read_text().splitlines()]
    Path("source").write_text("".join(r["source"] + "\n" for r in records))
    Path("target").write_text("".join(r["references"][0] + "\n" for r in records))
    generated = stepcredit("generate", "--checkpoint=run/checkpoints/best.ckpt", "source").out
    assert generated == Path("run/predictions.txt").read_text()
    assert generated.splitlines() == [r["hypothesis"] for r in records]
    for metric in ("bleu", "chrf"):
        files = "--hypotheses=run/predictions.txt", "--references=target"
        score = json.loads(stepcredit("score", f"--metric={metric}", *files).out)
        assert score[metric] == pytest.approx(tested["test"]["metrics"][metric], abs=1e-4)
        assert score["signature"] == tested["test"]["signatures"][metric]


def test_the_saved_weights_are_the_validated_ones(stepcredit, mle_run, checkpoint):
    arguments = f"--config={mle_run}/config.yaml", "--trainer.default_root_dir=."
    output = stepcredit("validate", *arguments, f"--ckpt_path={checkpoint}").out
    best = max(results(mle_run)["fit"]["history"], key=lambda entry: entry["bleu"])
    for name, value in json.loads(output)["validation"]["metrics"].items():
        assert value == pytest.approx(best[name])


def test_apdc_logs_its_diagnostics_and_validates_before_step_one(stepcredit, tiny_apdc):
    stepcredit("fit", *tiny_apdc)
    log = events("rl")
    for name in ("reward", "advantage_std", "adaptive_factor", "kl", "entropy", "length_ratio"):
        assert [0 < event.value < 100 for event in log.Scalars(f"train/{name}")] == [True] * 3
    assert log.Scalars("val/bleu")[0].step == 0
    assert [entry["step"] for entry in results("rl")["fit"]["history"]] == [0, 3]


def test_harmful_fine_tuning_leaves_the_starting_weights_as_the_best(
    stepcredit, tiny_apdc, checkpoint
):
    stepcredit("fit", *tiny_apdc, "--model.optimizer.learning_rate=20")
    best, start = torch.load("rl/checkpoints/best.ckpt"), torch.load(checkpoint)
    torch.testing.assert_close(best["state_dict"], start["state_dict"], atol=0, rtol=0)


def test_a_users_reward_plugs_in_by_class_path(stepcredit, tiny_apdc):
    Path("my_reward.py").write_text(
        "from stepcredit.modules.generation import Reward\n"
        "class Constant(Reward):\n"
        "    def __init__(self, value: float): self.value = value\n"
        "    def __call__(self, outputs): return [self.value] * len(outputs.hypotheses)\n"
    )
    reward = "--model.reward=my_reward.Constant", "--model.reward.value=0.25"
    stepcredit("fit", *tiny_apdc, *reward, "--model.correction=null")
    log = events("rl")
    assert [event.value for event in log.Scalars("train/reward")] == [0.25] * 3
    assert "train/kl" not in log.Tags()["scalars"]
    stepcredit("test", "--config=rl/config.yaml")
    record = results("rl")
    assert record["fit"]["history"][-1]["reward"] == record["test"]["metrics"]["reward"] == 0.25


def test_mixed_precision_and_the_printed_form_train(stepcredit, tiny_apdc):
    printed = ["--config=overlays/apdc_as_printed"]
    outcome = stepcredit("fit", *tiny_apdc, *printed, "--trainer.precision=bf16-mixed")
    assert "temperature is 1," in outcome.err
    assert all(0 < event.value < 100 for event in events("rl").Scalars("train/kl"))


def test_init_from_keeps_the_checkpoints_vocabulary_on_other_data(stepcredit, checkpoint):
    Path("pairs.csv").write_text("de,en\neins,one\nzwei,two\n")
    corpus = "{table: pairs.csv, source: de, target: [en]}"
    data = f"--data.train=[{corpus}, {corpus}]", f"--data.validation={corpus}"
    start = f"--model.init_from={checkpoint}", "--trainer.max_steps=1"
    refused = stepcredit("fit", "--config=translation/mle", *data, *start, status=2)
    assert "Set model.network to null" in refused.err
    outcome = stepcredit("fit", "--config=translation/mle", *data, *start, "--model.network=null")
    assert "Training on 4 pairs" in outcome.err
    assert "Keeping the model's vocabulary of 800 tokens" in outcome.err
    new, old = (torch.load(p)["stepcredit"] for p in ("runs/mle/checkpoints/last.ckpt", checkpoint))
    assert torch.equal(new["vocabulary"]["model"], old["vocabulary"]["model"])


def test_resuming_obeys_the_command_line(stepcredit, tiny_mle, mle_run):
    shutil.copytree(mle_run, "run")
    arguments = *tiny_mle, "--trainer.default_root_dir=run", "--trainer.max_epochs=9"
    assert "already holds a run" in stepcredit("fit", *arguments, status=2).err
    rate = "--model.optimizer.learning_rate=0.005", "--model.optimizer.decay=none"
    stepcredit("fit", *arguments, *rate, "--ckpt_path=last")
    optimizer = torch.load("run/checkpoints/last.ckpt")["optimizer_states"][0]
    assert optimizer["param_groups"][0]["lr"] == 0.005
    assert len(results("run")["fit"]["history"]) == 9


def test_an_mle_checkpoint_is_not_resumed_as_apg(stepcredit, tiny_apdc, checkpoint):
    outcome = stepcredit("fit", *tiny_apdc, f"--ckpt_path={checkpoint}", status=2)
    assert "use --model.init_from" in outcome.err


def test_an_rl_config_stacked_on_mle_keeps_its_own_optimizer(stepcredit):
    def optimizer(*names):
        printed = stepcredit("fit", *(f"--config=translation/{n}" for n in names), "--print_config")
        return yaml.safe_load(printed.out)["model"]["init_args"]["optimizer"]

    assert optimizer("multi30k_mle", "multi30k_apdc") == optimizer("multi30k_apdc")


def test_an_option_beats_a_config_that_follows_it_but_a_recipes_setting_does_not(stepcredit):
    def seed(flag):
        Path("seed.yaml").write_text("seed_everything: 5")
        arguments = "-c=driving/dqn", "--seed_everything=7", f"{flag}=seed.yaml", "--print_config"
        return yaml.safe_load(stepcredit("fit", *arguments).out)["seed_everything"]

    assert (seed("--config"), seed(CONFIG_IN_PLACE)) == (7, 5)


def test_resuming_with_another_monitor_ranks_afresh(stepcredit, tiny_mle, mle_run):
    shutil.copytree(mle_run, "runs/synthetic_mle")
    ranking = "--checkpoints.monitor=train/learning_rate", "--trainer.max_epochs=9"
    fit = json.loads(stepcredit("fit", *tiny_mle, *ranking, "--ckpt_path=last").out)["fit"]
    assert fit["best_step"] == fit["steps"]


def test_without_validation_a_logged_monitor_still_ranks(stepcredit, tiny_mle):
    ranking = "--checkpoints.monitor=train/learning_rate", "--checkpoints.mode=min"
    rising = "--model.optimizer.warmup_steps=1000", "--trainer.max_epochs=2"
    outcome = stepcredit("fit", *tiny_mle, *ranking, *rising, "--trainer.limit_val_batches=0")
    fit = json.loads(outcome.out)["fit"]
    assert 0 < fit["best_step"] < fit["steps"]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--config=translation/nope", "translation/multi30k_mle"),
        ("--model.init_from=null", "--model.init_from CHECKPOINT"),
        ("--model.init_from=gone.ckpt", "no checkpoint at gone.ckpt"),
        ("--model.rollouts.count=0", "count must be above 0"),
        ("--model.correction.beta=-1", "cannot be negative"),
        ("--model.rollout.count=2", "rollout"),
        ("--checkpoints.monitor=val/blue", "nothing logs"),
        ("--trainer.accelerator=abacus", "abacus"),
        ("--trainer.max_time=soon", "soon"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(stepcredit, tiny_apdc, argument, message):
    assert message in stepcredit("fit", *tiny_apdc, argument, status=2).err


def test_wandb_by_one_overlay_offline(tiny_apdc, tmp_path):
    home = {f"WANDB_{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "CACHE", "DATA")}
    environment = os.environ | home | {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    lightning = Path(sys.executable).with_name("lightning")
    command = [lightning, "fit", *tiny_apdc, "--config", "overlays/wandb"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    assert json.loads(done.stdout.splitlines()[-1])["fit"]["steps"] == 3
    (run,) = Path("rl/wandb").glob("offline-run-*")
    assert b"train/reward" in next(run.glob("*.wandb")).read_bytes()
    table = json.loads(next(run.rglob("val/samples*.table.json")).read_text())
    assert len(table["data"]) == 8


@pytest.mark.parametrize(
    "option",
    [
        "seed_everything=-1",
        "trainer.accumulate_grad_batches=0",
        "trainer.check_val_every_n_epoch=0",
        "trainer.val_check_interval=0",
        "trainer.gradient_clip_val=-1",
        "trainer.log_every_n_steps=-1",
    ],
)
def test_a_trainers_setting_out_of_range_is_refused(stepcredit, tiny_mle, option):
    assert option.partition("=")[0] in stepcredit("fit", *tiny_mle, f"--{option}", status=2).err
    assert not Path("runs").exists()


def test_weights_of_another_vocabulary_are_refused(stepcredit, checkpoint):
    contents = torch.load(checkpoint)
    weights = contents["state_dict"]
    weights["network.embedding.weight"] = weights["network.embedding.weight"][:-1]
    torch.save(contents, "other.ckpt")
    Path("in").write_text("a")
    refused = stepcredit("generate", "--checkpoint=other.ckpt", "in", status=2)
    assert "another vocabulary" in refused.err
