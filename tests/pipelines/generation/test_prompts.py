"""A model, prompts and a reward function, from the command line."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from peft import AutoPeftModelForCausalLM
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

import tiny_language_models
import tiny_models

pytestmark = pytest.mark.usefixtures("one_thread")

REWARDS = """
def follows_format(completions, letter, **kwargs):
    return [sum(c > own for c in str(text)) / 4 for text, own in zip(completions, letter)]

async def brevity(completions):
    return [-len(text) for text in completions]

def one_number(completions):
    return 1.0

def asks_for_more(completions, answer):
    return answer
"""
ROWS = [{"prompt": f"the {a}\n  runs", "letter": a[0].upper()} for a in ("dog", "cat", "bird")]
ARGUMENTS = "--config prompts/rl --model.network.name model --data.train train.jsonl"
ARGUMENTS += " --data.validation dev.jsonl --model.reward my_rewards.follows_format"
COMMAND = [*ARGUMENTS.split(), "--model.search.max_length=4"]
FIT = ["fit", *COMMAND, "--trainer.max_steps=2"]
UNNAMED_FIT = [word for word in FIT if word not in ("--model.network.name", "model")]
LAST = "runs/rl/checkpoints/last.ckpt"


def write_rows(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture(autouse=True)
def _a_users_folder(_own_folder):
    tiny_language_models.decoder_only("model", chat=False)
    Path("my_rewards.py").write_text(REWARDS)
    write_rows("train.jsonl", ROWS)
    write_rows("dev.jsonl", ROWS[:2])


def results(outcome):
    return json.loads(outcome.out.splitlines()[-1])


def generated(stepcredit, checkpoint):
    lines = stepcredit("generate", f"--checkpoint={checkpoint}", "dev.jsonl").out.splitlines()
    return [json.loads(line)["output"] for line in lines]


def test_one_command_is_a_run_that_learns_resumes_and_compares(stepcredit):
    untouched = "--trainer.default_root_dir=runs/untouched", "--data.test=dev.jsonl"
    before = results(stepcredit("test", *COMMAND, *untouched))["test"]["metrics"]["reward"]
    # An epoch is one batch, far less than the interval between validations.
    fit = results(
        stepcredit(*FIT, "--trainer.max_steps=21", "--model.optimizer.learning_rate=1e-2")
    )
    assert [entry["step"] for entry in fit["fit"]["history"]] == [0, 20, 21]
    assert fit["fit"]["history"][0]["reward"] == before

    resumed = stepcredit(*FIT, "--ckpt_path=last", "--trainer.max_steps=22")
    assert results(resumed)["fit"]["steps"] == 22
    assert f"(it was {before:.4g} at the start), in runs/rl/checkpoints/best.ckpt" in resumed.err
    own = "--config=runs/rl/config.yaml", "--data.test=dev.jsonl"
    tested = stepcredit("test", *own)
    after = results(tested)["test"]["metrics"]["reward"]
    assert f"reward {after:.4g}" in tested.err.splitlines()[-1]
    assert after == max(entry["reward"] for entry in results(resumed)["fit"]["history"]) > before
    records = list(map(json.loads, Path("runs/rl/test.jsonl").read_text().splitlines()))
    assert [record["source"] for record in records] == [row["prompt"] for row in ROWS[:2]]
    assert sum(record["reward"] for record in records) / 2 == after

    stepcredit("predict", *own)
    predicted = list(map(json.loads, Path("runs/rl/predictions.jsonl").read_text().splitlines()))
    outputs = generated(stepcredit, "runs/rl/checkpoints/best.ckpt")
    assert predicted == [row | {"output": text} for row, text in zip(ROWS, outputs, strict=False)]
    compared = stepcredit("compare", "runs/untouched", "runs/rl")
    assert "reward" in compared.out
    assert "No interval" not in compared.out


@pytest.mark.parametrize("kind", ["all weights", "encoder-decoder", "bfloat16", "mixed", "paired"])
def test_the_same_config_trains(stepcredit, kind):
    option = {
        "all weights": "--model.network.lora null",
        "encoder-decoder": f"--model.network.name={tiny_models.t5(Path('t5'))}",
        "bfloat16": "--model.network.dtype=bfloat16",
        "mixed": "--trainer.precision=bf16-mixed",
        "paired": "--model Paired",
    }[kind].split()
    stepcredit(*FIT, *option, "--model.kl_weight=0.1")
    stepcredit(*FIT, *option, "--model.kl_weight=0.1", "--ckpt_path=last", "--trainer.max_steps=3")
    weights = torch.load(LAST)["state_dict"]
    assert {"lora_" in name for name in weights} == {kind != "all weights"}
    assert all(w.any() for name, w in weights.items() if "lora_B" in name)
    assert len(generated(stepcredit, LAST)) == 2


def test_a_resumed_run_with_the_kl_term_is_the_uninterrupted_one(stepcredit):
    fit = *FIT, "--model.kl_weight=1", "--model.optimizer.learning_rate=1e-2"
    stepcredit(*fit, "--trainer.max_steps=4", "--trainer.default_root_dir=whole")
    stepcredit(*fit)
    stepcredit(*fit, "--trainer.max_steps=4", "--ckpt_path=last")
    whole, resumed = (torch.load(c)["state_dict"] for c in ("whole/checkpoints/last.ckpt", LAST))
    torch.testing.assert_close(resumed, whole)


@pytest.mark.parametrize("start", ["runs/mle/checkpoints/best.ckpt", "adapters", "merged"])
def test_rl_goes_on_from_mle_and_from_its_exports(stepcredit, start):
    write_rows("answers.jsonl", [row | {"completion": "a\n b"} for row in ROWS])
    data = "--data.train=answers.jsonl", "--data.validation=answers.jsonl"
    brief = "--model.search.max_length=4", "--model.optimizer={learning_rate: 0.1, warmup_steps: 0}"
    stepcredit("fit", "-c=prompts/mle", "--model.network.name=model", *data, *brief)
    trained = generated(stepcredit, "runs/mle/checkpoints/best.ckpt")
    assert trained != generated(stepcredit, "model")
    if "/" not in start:
        merge = ["--merge"] * (start == "merged")
        export = "export", "--checkpoint=runs/mle/checkpoints/best.ckpt", f"--output={start}"
        stepcredit(*export, *merge)
        assert generated(stepcredit, start) == trained
        auto = transformers.AutoModelForCausalLM if merge else AutoPeftModelForCausalLM
        tokenizer = transformers.AutoTokenizer.from_pretrained(start)
        inputs = tokenizer(ROWS[0]["prompt"], return_tensors="pt")
        ids = auto.from_pretrained(start).generate(**inputs)[0, inputs["input_ids"].shape[1] :]
        assert tokenizer.decode(ids, skip_special_tokens=True) == trained[0]

    fit = [
        *UNNAMED_FIT,
        f"--model.init_from={start}",
        "--model.kl_weight=1",
        "--model.optimizer.learning_rate=1e-9",
    ]
    stepcredit(*fit)
    stepcredit(*fit, "--ckpt_path=last", "--trainer.max_steps=3")
    assert generated(stepcredit, LAST) == trained


def test_new_adapters_go_on_the_weights_of_a_checkpoint_without_any(stepcredit):
    whole = "--model.network.lora=null", "--model.optimizer.learning_rate=0.1"
    stepcredit(*FIT, *whole, "--trainer.default_root_dir=whole")
    start = "whole/checkpoints/last.ckpt"
    fit = *UNNAMED_FIT, f"--model.init_from={start}", "--model.kl_weight=1"
    stepcredit(*fit, "--model.network.dtype=bfloat16")
    stepcredit(*fit, "--ckpt_path=last", "--trainer.max_steps=3")
    before, after = (torch.load(c)["state_dict"] for c in (start, LAST))
    frozen = [weights for name, weights in after.items() if "lora_" not in name]
    assert len(frozen) < len(after)
    torch.testing.assert_close(frozen, [w.bfloat16() for w in before.values()], atol=0, rtol=0)
    export = "export", f"--checkpoint={LAST}", "--output=out"
    assert "Add --merge" in stepcredit(*export, status=2).err
    stepcredit(*export, "--merge")


def test_adapters_name_their_base_and_notice_another(stepcredit):
    stepcredit(*FIT)
    tiny_language_models.decoder_only("model", chat=False, seed=1)
    use = "generate", f"--checkpoint={LAST}", "dev.jsonl"
    assert "whose weights have changed" in stepcredit(*use, status=2).err
    shutil.rmtree("model")
    assert f"holds adapters for {Path('model').resolve()}" in stepcredit(*use, status=2).err


def test_each_part_of_a_weighted_reward_is_logged_with_a_table(stepcredit):
    judge = tiny_language_models.classifier("judge")
    rewards = f"--model.reward=[my_rewards.follows_format, my_rewards.brevity, {judge}]"
    options = rewards, "--model.reward_weights=[1, 0.1, 2]", "--trainer.log_every_n_steps=1"
    last = results(stepcredit(*FIT, *options))["fit"]["history"][-1]
    parts = [last[f"reward/{name}"] for name in ("follows_format", "brevity", "judge")]
    assert last["reward"] == pytest.approx(parts[0] + 0.1 * parts[1] + 2 * parts[2])
    again = results(stepcredit("validate", "-c=runs/rl/config.yaml", "--ckpt_path=last"))
    assert again["validation"]["metrics"]["reward"] == last["reward"]

    events = EventAccumulator("runs/rl/logs").Reload()
    assert {"train/reward/brevity", "val/reward/judge"} <= set(events.Tags()["scalars"])
    for split in ("train", "val"):
        table = events.Tensors(f"{split}/samples/text_summary")[-1].tensor_proto.string_val[0]
        assert b"<th>output</th><th>reward</th><th>reward/follows_format</th>" in table
        assert "\n  runs</pre>" in markdown_to_safe_html(table)


def test_a_rewards_settings_and_a_data_sets_arguments_survive_in_the_runs_config(stepcredit):
    pytest.importorskip("datasets").Dataset.from_list(ROWS).save_to_disk("saved")
    judge = f"--model.reward.name={tiny_language_models.classifier('judge')}"
    reward = "--model.reward=Classifier", judge, "--model.reward.label=negative"
    stepcredit(*FIT, *reward, "--data.validation={path: saved, split: train}")
    assert "probability of NEGATIVE" in stepcredit("validate", "-c=runs/rl/config.yaml").err


def test_the_tables_reach_offline_wandb(stepcredit, monkeypatch):
    wandb = pytest.importorskip("wandb")
    for name in ("DATA", "CACHE", "CONFIG"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(Path("wandb").resolve()))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    try:
        stepcredit(*FIT, "-c=overlays/wandb", "--trainer.log_every_n_steps=1")
    finally:
        wandb.teardown()
    for split in ("train", "val"):
        path, *_ = Path("runs/rl").rglob(f"table/{split}/samples*.json")
        table = json.loads(path.read_bytes())
        assert table["columns"][-2:] == ["output", "reward"]
        assert table["data"][0][0] in [row["prompt"] for row in ROWS]
    page, *_ = Path("runs/rl").rglob("val/credit*.html")
    assert page.read_text(encoding="utf-8").count("<article>") == 2


@pytest.mark.parametrize(
    ("row", "option", "expected"),
    [
        ({"prompt": "a" * 70}, "", ["train.jsonl, line 4", "70 tokens", "63", "Shorten it"]),
        ({"text": "a"}, "", ["train.jsonl, line 4", "'prompt'", "--data.prompt_column"]),
        ({"prompt": "a"}, "", ["train.jsonl, line 4 has no letter", "Fill it in"]),
        (
            None,
            "reward=my_rewards.asks_for_more",
            ["dev.jsonl, line", "'answer'", "Add the column"],
        ),
        (
            None,
            "reward=my_rewards.one_number",
            ["dev.jsonl, line", "a float", "Return a flat list"],
        ),
        (None, "reward=my_rewards.follow_format", ["follows_format"]),
        (None, "reward=null", ["--model.reward module.function"]),
        (None, "reward=ChrF", ["needs references", "--data.reference_column"]),
        (None, "reward=./model", ["not a sequence classifier"]),
        (None, "network.lora={rank: 3}", ["no setting 'rank'"]),
    ],
)
def test_a_mistake_is_refused_with_its_row_and_its_mend(stepcredit, row, option, expected):
    write_rows("train.jsonl", [*ROWS, row] if row else ROWS)
    error = stepcredit(*FIT, *[f"--model.{option}"] * bool(option), status=2).err
    assert [part for part in expected if part not in error] == []
    assert "Traceback" not in error
