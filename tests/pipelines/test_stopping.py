"""What is saved when a run ends, early or not, and runs of two processes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from stepcredit.modules.generation import MLE

LAST = Path("runs/synthetic_mle/checkpoints/last.ckpt")


def interrupt(monkeypatch, hook, when):
    def interrupted(self, *_):
        if when(self.trainer):
            raise KeyboardInterrupt

    monkeypatch.setattr(MLE, hook, interrupted)


def test_ctrl_c_saves_the_same_weights_in_training_and_in_validation(stepcredit, tiny_mle):
    arguments = *tiny_mle, "--trainer.val_check_interval=3", "--data.evaluation_batch_tokens=50"
    saved = []
    for hook in ("on_validation_model_zero_grad", "on_validation_batch_end"):
        shutil.rmtree("runs", ignore_errors=True)
        with pytest.MonkeyPatch.context() as patch:
            interrupt(patch, hook, lambda trainer: trainer.global_step == 3)
            assert "To resume" in stepcredit("fit", *arguments, status=1).err
        saved.append(torch.load(LAST))
    for weights in ("state_dict", "current_model_state"):
        torch.testing.assert_close(saved[0][weights], saved[1][weights], atol=0, rtol=0)

    # The interrupted validation is dropped, not scored on its remaining batches.
    output = stepcredit("fit", *arguments, "--trainer.max_steps=5", "--ckpt_path=last").out
    assert [entry["step"] for entry in json.loads(output)["fit"]["history"]] == [5]


def test_ctrl_c_while_resuming_spares_the_checkpoint(stepcredit, tiny_mle, mle_run, monkeypatch):
    shutil.copytree(mle_run, "runs/synthetic_mle")
    before = LAST.read_bytes()
    interrupt(monkeypatch, "on_fit_start", lambda trainer: True)
    stepcredit("fit", *tiny_mle, "--trainer.max_epochs=9", "--ckpt_path=last", status=1)
    assert LAST.read_bytes() == before


@pytest.mark.parametrize(
    "options",
    [
        ["--trainer.check_val_every_n_epoch=2"],
        ["--trainer.check_val_every_n_epoch=null", "--trainer.val_check_interval=1000"],
        ["--trainer.limit_val_batches=0"],
    ],
)
def test_the_final_weights_are_saved_between_validations(stepcredit, tiny_mle, options):
    output = stepcredit("fit", *tiny_mle, "--trainer.max_epochs=3", *options).out
    assert torch.load(LAST)["global_step"] == json.loads(output)["fit"]["steps"]
    assert LAST.with_name("best.ckpt").exists()


def test_two_processes_train_and_score_an_odd_set_as_one_does(tiny_apdc, mle_run):
    devices = "--trainer.accelerator=cpu", "--trainer.devices=2", "--trainer.strategy=ddp"
    command = [sys.executable, "-m", "stepcredit.pipelines", "fit", *tiny_apdc, *devices]
    output = subprocess.check_output([*command, "--data.evaluation_batch_tokens=1"], text=True)
    fit = json.loads(output)["fit"]
    alone = json.loads((mle_run / "results.json").read_text())["fit"]["history"]
    assert (fit["processes"], fit["steps"]) == (2, 3)
    assert fit["history"][0]["bleu"] == pytest.approx(max(entry["bleu"] for entry in alone))
