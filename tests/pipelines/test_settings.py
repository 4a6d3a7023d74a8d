"""How a command's settings are read: bases, mistakes, optimizers and the default monitor."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
import yaml
from jsonargparse import ArgumentError

from stepcredit.modules.generation import Reward
from stepcredit.pipelines.settings.config_files import ROOT, read_config, with_bases
from stepcredit.pipelines.settings.mistakes import explain
from support import CHECKOUT

MANUAL = (CHECKOUT / "docs/reference/configs.md").read_text(encoding="utf-8")


@pytest.fixture
def printed(stepcredit):
    return lambda *arguments: yaml.safe_load(stepcredit("fit", *arguments, "--print_config").out)


def write(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding=encoding)


def test_the_manuals_config_builds_on_a_shipped_one_and_on_its_neighbour(printed):
    write("configs/mine.yaml", MANUAL.split("```yaml\n")[1].split("```")[0])
    write("configs/shared.yaml", "model: {optimizer: {learning_rate: 9, warmup_steps: 7}}")
    options = "--model.optimizer.learning_rate=1e-3", "--model.optimizer.warmup_steps=7"
    assert printed("-c=configs/mine.yaml") == printed("-c=translation/synthetic_mle", *options)


def test_a_config_may_change_its_bases_class_and_append_to_its_lists(printed):
    write("sub/data.yaml", "init_args: {batch_tokens: 77}")
    write(
        "sub/mine.yaml",
        "extends: translation/apdc\nmodel: {class_path: MLE}\ndata: data.yaml\n"
        "trainer: {callbacks+: [LearningRateMonitor]}",
    )
    config = printed("-c=sub/mine.yaml")
    assert "rollouts" not in config["model"]["init_args"]
    assert config["model"]["init_args"]["optimizer"]["learning_rate"] == 5e-5
    assert config["data"]["init_args"]["batch_tokens"] == 77
    assert len(config["trainer"]["callbacks"]) == 3


def test_a_base_that_is_reached_twice_does_not_undo_a_change(printed):
    write("a.yaml", "extends: driving/dqn\ntrainer: {max_steps: 5}")
    write("b.yaml", "extends: driving/dqn\nseed_everything: 6")
    write("c.yaml", "extends: [a.yaml, b.yaml]")
    config = printed("-c=c.yaml")
    assert (config["trainer"]["max_steps"], config["seed_everything"]) == (5, 6)


def test_the_run_folder_is_named_after_the_config_and_not_its_base(stepcredit, tiny_mle):
    write("mine.yaml", "extends: translation/synthetic_mle\ntrainer: {max_steps: 1}")
    stepcredit("fit", "--config=mine.yaml", *tiny_mle[1:])
    assert "extends" not in yaml.safe_load(Path("runs/mine/config.yaml").read_text())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it(printed, encoding):
    write("mine.yaml", "extends: translation/mle\r\ndata: {name: Grüße}\r\n", encoding)
    assert printed("-c=mine.yaml")["data"]["init_args"]["name"] == "Grüße"


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/fd")
def test_a_config_from_a_pipe(printed):
    reader, writer = os.pipe()
    os.write(writer, b"extends: driving/dqn\nseed_everything: 6")
    os.close(writer)
    with os.fdopen(reader):
        assert printed(f"--config=/dev/fd/{reader}")["seed_everything"] == 6


def leaves(settings, prefix=""):
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def is_in(key, group):
    return key.startswith(f"{group}.")


def test_no_shipped_config_repeats_its_bases():
    for path in ROOT.rglob("*.yaml"):
        *bases, own = with_bases(path)
        inherited = {key: value for base in bases for key, value in leaves(base.settings)}
        assert not [pair for pair in leaves(own.settings) if pair in inherited.items()], path
        both = {}
        for key, value in (pair for file in (*bases, own) for pair in leaves(file.settings)):
            # A class with its arguments takes the place of a name, and null that of a class.
            both = {k: v for k, v in both.items() if not (is_in(k, key) or is_in(key, k))}
            both[key] = value
        assert dict(leaves(read_config(path))) == both


def test_any_familys_class_by_its_short_name(printed):
    config = printed("--model=DRRN", "--data=TextGameData")
    assert config["model"]["class_path"] == "stepcredit.modules.textgames.DRRN"


@pytest.mark.parametrize(
    ("options", "answer"),
    [
        ("--model.optimizer.lr 1e-4", "Did you mean model.optimizer.learning_rate?"),
        ("--model.learning_rate 1e-4", "Did you mean model.optimizer.learning_rate?"),
        ("--data.batch_size 8", "Did you mean data.batch_tokens?"),
        ("--max_epochs 3", "Did you mean trainer.max_epochs?"),
        ("--trainer.max_epoch=3", "Did you mean trainer.max_epochs?"),
        ("--model.rollout.count 2", "Did you mean model.rollouts.count?"),
        ("--data.train.sorce a.txt", "Did you mean data.train.source?"),
        ("--model.network Transformr", "Did you mean Transformer?"),
        ("--model stepcredit.modules.generation.AGP", "Did you mean APG?"),
        ("--model.help AGP", "Did you mean APG?"),
        ("--model.correction absent.Mine", "No module named 'absent'"),
        ("--model.network.width 8", "Choose a class first"),
        ("--model.optimizer.decay cosin", "Did you mean cosine?"),
        ("--model.rollouts.count many", "count cannot be 'many'.\nIt takes a whole number."),
        ("--model.rollouts.count null", "It takes a whole number."),
        ("--optimizer AdamW --optimizer.learning_rate 1", "Did you mean optimizer.lr?"),
        ("--lr_scheduler StepLR", "StepLR needs a value for step_size."),
        ("--trainer.callbacks+ EarlyStopping", "EarlyStopping needs a value for monitor."),
        ("--config translation/mlee", "Did you mean translation/mle?"),
    ],
)
def test_a_mistaken_option_gets_a_short_answer(stepcredit, options, answer):
    error = stepcredit("fit", "-c=translation/apdc", *options.split(), status=2).err
    assert answer in error
    assert len(error.splitlines()) <= 3


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("model: {init_args: {network: {init_args: {widht: 3}}}}", "mean model.network.width?"),
        ("data: {init_args: {train: [{source: a, taget: b}]}}", "mean data.train.target?"),
        ("trainer: {callbacks+: [{class_path: EarlyStoping}]}", "mean EarlyStopping?"),
        ("trainer: {max_epochs: [1]}", "It takes a whole number"),
        ("extend: translation/mle", "mean extends?"),
        ("extends: translation/mel", "mean translation/mle?"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: {a: b}", "takes a name or a list"),
        ("trainer:\n\tmax_epochs: 1", "line 2 is not valid YAML"),
        ("", "holds no settings"),
    ],
)
def test_a_mistake_in_a_file_names_the_file(stepcredit, text, answer):
    write("mine.yaml", text)
    error = stepcredit("test", "-c=translation/mle", "-c=mine.yaml", status=2).err
    assert error.startswith("error: mine.yaml")
    assert answer in error
    assert len(error.splitlines()) <= 3


@pytest.mark.parametrize("name", ["captioning/coco_apdc", "textgames/go_explore", "driving/dqn"])
def test_a_right_setting_is_not_blamed(stepcredit, name):
    write("whole.yaml", stepcredit("fit", f"-c={name}", "--print_config").out)
    error = stepcredit("fit", "-c=whole.yaml", "--trainer.max_step=1", status=2).err
    assert error.startswith("error: There is no setting trainer.max_step.")


def test_every_form_of_a_union_is_told_apart_from_a_mistake():
    types = {"reward": Reward | Callable | list[Reward | Callable] | None, "steps": int}

    def answer(reward):
        sources = [(None, {"reward": reward}), (None, {"steps": "x"})]
        return explain(ArgumentError(None, ""), types, sources)

    for right in ("RougeL", "math.sqrt", ["CIDEr", "math.sqrt"], {"class_path": "RougeL"}, None):
        assert answer(right).startswith("steps cannot be")
    for wrong in ("RogueL", ["math.sqrt", "rougel"]):
        assert re.search(r"Did you mean RougeL\?\n.*module.function", answer(wrong))


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("score --metric blue", "meant 'bleu'?" if sys.version_info >= (3, 15) else "mean bleu?"),
        ("trajectory a b --plt a.png", "Did you mean --plot?"),
        ("trackmania check --prot 1", "Did you mean --port?"),
    ],
)
def test_the_other_commands_answer_as_briefly(stepcredit, command, answer):
    error = stepcredit(*command.split(), status=2).err
    assert answer in error
    assert len(error.splitlines()) <= 3


def last_group(folder):
    return torch.load(f"{folder}/checkpoints/last.ckpt")["optimizer_states"][0]["param_groups"][0]


def test_the_manuals_optimizer_and_scheduler_train_and_resume(stepcredit, tiny_mle):
    command = shlex.split(MANUAL.split("```sh\n")[1].split("```")[0].replace("\\\n", ""))[1:]
    stepcredit(*command, *tiny_mle[1:], "--trainer.max_epochs=2")
    group = last_group("runs/synthetic_mle")
    assert "nesterov" in group
    assert group["lr"] in (0.05, 0.025)  # the epoch's step may follow its checkpoint

    resume = "--trainer.max_epochs=3", "--ckpt_path=last"
    assert "another optimizer" in stepcredit("fit", *tiny_mle, *resume, status=2).err
    stepcredit("fit", "--config=runs/synthetic_mle/config.yaml", *resume)
    assert last_group("runs/synthetic_mle")["lr"] == group["lr"] / 2


def test_an_optimizer_gets_the_weights_of_init_from(stepcredit, tiny_apdc, checkpoint):
    def moved(folder, rate):
        options = "--optimizer=SGD", f"--optimizer.lr={rate}", "--trainer.callbacks=[]"
        place = f"--trainer.default_root_dir={folder}", "--checkpoints.monitor=null"
        stepcredit("fit", *tiny_apdc, *options, *place, "--model.correction=null")
        paths = checkpoint, f"{folder}/checkpoints/last.ckpt"
        old, new = (torch.load(path)["state_dict"] for path in paths)
        return any(not torch.equal(old[name], new[name]) for name in old)

    assert (moved("still", 0), moved("moving", 0.1)) == (False, True)


def test_a_scheduler_alone_schedules_the_models_optimizer(stepcredit, tiny_mle):
    plateau = "--lr_scheduler=ReduceLROnPlateau", "--lr_scheduler.monitor=val/cross_entropy"
    rising = "--lr_scheduler.mode=max", "--lr_scheduler.patience=0"  # the loss never does
    stepcredit("fit", *tiny_mle, *plateau, *rising, "--trainer.max_epochs=3")
    assert last_group("runs/synthetic_mle")["lr"] in (pytest.approx(6e-4), pytest.approx(6e-5))


def test_a_text_game_agent_takes_an_optimizer_and_the_dqn_refuses_it(stepcredit):
    sgd = "--optimizer=SGD", "--optimizer.lr=0.25"
    brief = "--data.environments=1", "--data.warmup_steps=2", "--trainer.max_steps=2"
    stepcredit("fit", "-c=textgames/sac", *sgd, *brief)
    assert last_group("runs/sac")["lr"] == 0.25
    assert "makes its own updates" in stepcredit("fit", "-c=driving/dqn", *sgd, status=2).err


@pytest.mark.parametrize(
    ("options", "monitor"),
    [
        ("--model.reward=SentenceBLEU", "val/bleu"),
        ("--model.reward=RougeL", "val/reward"),
        ("--model.reward=RougeL --checkpoints.monitor val/bleu", "val/bleu"),
        ("--model.reward=RougeL --config=bleu.yaml", "val/bleu"),
        ("--config=reward.yaml", "val/reward"),
    ],
)
def test_a_reward_of_ones_own_ranks_unless_a_monitor_is_named(
    stepcredit, tiny_apdc, options, monitor
):
    write("bleu.yaml", "checkpoints: {monitor: val/bleu}")
    write("reward.yaml", "extends: translation/synthetic_apdc\nmodel: {reward: RougeL}")
    outcome = stepcredit("fit", *tiny_apdc, "--model.correction=null", *options.split())
    assert yaml.safe_load(Path("rl/config.yaml").read_text())["checkpoints"]["monitor"] == monitor
    history = json.loads(outcome.out)["fit"]["history"]
    best = max(entry[monitor.removeprefix("val/")] for entry in history)
    state = torch.load("rl/checkpoints/last.ckpt")["callbacks"]["Checkpoints"]
    assert state["best_score"] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("option", ["model.rollouts.", "model.init_args.rollouts."])
def test_an_inner_setting_can_be_null(stepcredit, option):
    nulls = (
        f"--{option}top_n",
        "null",
        "--model.search.max_length_ratio=null",
        "--trainer.max_time=null",
        "--model.correction=null",
    )
    printed = stepcredit(
        "fit", "-c=translation/apdc", "--model.rollouts.count=7", *nulls, "--print_config"
    )
    model = yaml.safe_load(printed.out)["model"]["init_args"]
    assert (model["rollouts"]["count"], model["rollouts"]["top_n"]) == (7, None)
    assert model["search"]["max_length_ratio"] is None


@pytest.mark.parametrize("prompt", ["German: {source}\nEnglish: ", "# 翻译", "{source}"])
def test_a_prompt_stays_text_as_it_was_typed(stepcredit, prompt):
    options = "--model.network.lora.r", "8", "--model.network.prompt", prompt, "--print_config"
    printed = stepcredit("fit", "-c=translation/mle", "-c=overlays/lora", *options).out
    network = yaml.safe_load(printed)["model"]["init_args"]["network"]["init_args"]
    assert (network["prompt"], network["lora"]["r"], network["lora"]["lora_alpha"]) == (
        prompt,
        8,
        32,
    )


@pytest.mark.parametrize(
    ("game", "cause"), [("json.Meadow", "no attribute"), ("my_gam.Meadow", "No module named")]
)
def test_a_class_that_cannot_be_imported_is_named_with_the_cause(stepcredit, game, cause):
    refused = stepcredit("fit", "-c=driving/dqn", f"--data.game={game}", status=2).err
    assert f"data.game cannot be {game}" in refused
    assert cause in refused
