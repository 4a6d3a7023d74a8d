"""`overlays/fsdp` on two CPU ranks, against DDP."""

import json
import os
import socket
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import torch
import transformers

import probes
import tiny_language_models
import tiny_models
from probes import probe
from support import needs_newer_torch

pytestmark = needs_newer_torch

ON_CPUS = "--trainer.accelerator=cpu", "--trainer.precision=32-true"
ALONE = "--trainer.strategy=auto", "--trainer.devices=1"
ALL_WEIGHTS = "--model.network.lora", "null"
RL = "-c=prompts/rl", "--model.reward=ChrF", "--model.kl_weight=1", "--model.search.max_length=7"
RUNS = {
    "grpo": [*RL, *ALL_WEIGHTS, "--model.samples=2", "--trainer.callbacks+=AverageWeights"],
    "apg_lora": [
        *RL,
        "--model=APG",
        "--model.rollouts.count=2",
        "--model.mle_weight=0.1",
        "--trainer.num_sanity_val_steps=0",
    ],
    "t5_mle": [
        *("-c=prompts/mle", *ALL_WEIGHTS),
        *("--model.search.max_length=3", "--trainer.accumulate_grad_batches=2"),
    ],
}


def fit(name, folder, *options, steps=3):
    return [
        *("fit", *RUNS[name], "-c=overlays/fsdp", *ON_CPUS),
        f"--model.network.name={'t5' if name == 't5_mle' else 'llama'}",
        *("--data.train=train.jsonl", "--data.validation=dev.jsonl", "--data.batch_size=1"),
        *("--model.optimizer.learning_rate=1e-3", "--model.optimizer.warmup_steps=0"),
        *("--model.optimizer.decay=none", "--trainer.gradient_clip_val=0.01"),
        *("--trainer.devices=2", f"--trainer.max_steps={steps}", "--trainer.max_epochs=-1"),
        *("--trainer.enable_progress_bar=false", "--trainer.enable_model_summary=false"),
        *(f"--trainer.default_root_dir={folder}", *options),
    ]


def last(folder):
    return f"{folder}/checkpoints/last.ckpt"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    with chdir(folder):
        # Its linear layers are large enough for our own products, and its embeddings are tied.
        shape = {"hidden_size": 32, "intermediate_size": 1024, "initializer_range": 0.05}
        tiny_language_models.decoder_only("llama", chat=False, tie_word_embeddings=True, **shape)
        tiny_models.t5(Path("t5"))
        texts = "the dog runs", "a cat", "the bird sings", "a dog"
        rows = [json.dumps({"prompt": text, "reference": text}) + "\n" for text in texts]
        Path("train.jsonl").write_text("".join(rows))
        Path("dev.jsonl").write_text("".join(rows[:3]))

        uneven, queue = probe("UnevenRanks"), []
        ddp = "--trainer.strategy=ddp", "--model.activation_checkpointing=false"
        for name in RUNS:
            queue.append(fit(name, f"{name}_ddp", *ddp, uneven))
            queue.append(fit(name, name, uneven, steps=2 if name == "grpo" else 3))
        queue.append(fit("grpo", "grpo", uneven, "--ckpt_path=last"))
        mixed = "--trainer.precision=bf16-mixed", "--model.network.dtype=bfloat16"
        queue.append(fit("apg_lora", "mixed", uneven, *mixed, steps=2))
        Path("commands.json").write_text(json.dumps(queue))
        on_two_ranks()
    return folder


def on_two_ranks():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    shared = os.environ | probes.ENVIRONMENT | place | {"GLOO_SOCKET_IFNAME": "lo"}
    command = sys.executable, probes.__file__
    ranks = [subprocess.Popen(command, env=shared | {"LOCAL_RANK": n}) for n in "01"]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def validated(folder):
    scores = json.loads(Path(folder, "results.json").read_text())["fit"]["history"][-1]
    return scores | {"wall_time_s": 0}


def assert_alike(ours, theirs):
    """Within a small share of what one update moves a weight."""
    for key in {"state_dict", "current_model_state"} & theirs.keys():
        torch.testing.assert_close(ours[key], theirs[key], rtol=0, atol=1e-4)
    moments = (run["optimizer_states"][0]["state"].values() for run in (ours, theirs))
    ours, theirs = (torch.cat([each["exp_avg"].flatten() for each in run]) for run in moments)
    assert (ours - theirs).norm() < 1e-3 * theirs.norm()


def test_two_uneven_ranks_train_save_resume_and_export_as_under_ddp(runs, stepcredit, monkeypatch):
    monkeypatch.chdir(runs)
    for name in RUNS:
        assert_alike(torch.load(last(name)), torch.load(last(f"{name}_ddp")))
        assert validated(name) == pytest.approx(validated(f"{name}_ddp"), rel=1e-4)
        first, second = (json.loads(Path(name, f"rank{n}.json").read_text()) for n in range(2))
        assert first["held_share"] == pytest.approx(0.5, abs=0.02)
        assert first["passes"] != second["passes"] or name == "t5_mle"
    assert all(w.any() for n, w in torch.load(last("mixed"))["state_dict"].items() if "lora_B" in n)

    stepcredit("export", f"--checkpoint={last('grpo')}", "--output=exported")
    exported = transformers.AutoModelForCausalLM.from_pretrained("exported").state_dict()
    saved = torch.load(last("grpo"))["state_dict"]
    assert all(torch.equal(w, saved[f"network.model.{name}"]) for name, w in exported.items())
    assert len({weight.data_ptr() for weight in saved.values()}) == len(saved) - 1
    on_one = stepcredit(*fit("apg_lora", "apg_lora", "--ckpt_path=last", *ALONE, steps=4))
    assert json.loads(on_one.out)["fit"]["steps"] == 4
