"""Each guide from an empty folder to its result, with tiny models and a step or two of training."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import torch
from PIL import Image

import tiny_language_models
import tiny_models
from manual import blocks, commands, follow, save_files
from photographs import write_colours
from stepcredit.datamodules.driving import Sensors
from stepcredit.datamodules.driving.collection.laps import drive_laps
from stepcredit.datamodules.driving.tracks.circuits import find_track
from stepcredit.modules.metrics import java
from support import CHECKOUT
from tracks import follower

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
BRIEF = "--trainer.max_steps=1", "--model.search.max_length=4"
SYNTHETIC = "--data.train_pairs=60", "--data.held_out_pairs=3", "--data.batch_tokens=60", *BRIEF
FEW_CIRCUITS = "--data.generated=1", "--data.validation=[generated-10]", "--trainer.max_steps=1"
ONE_GAME = "--data.story=lighthouse", "--data.environments=1", "--data.test_episodes=1"


def last_json(output):
    return json.loads(output.splitlines()[-1])


def test_language_models(stepcredit):
    tiny_language_models.decoder_only(SMOLLM, max_position_embeddings=128)
    brief = *BRIEF, "--trainer.limit_val_batches=1", "--trainer.limit_test_batches=1"
    fitted, generated, *_, compared, varied = follow("guides/language-models.md", stepcredit, brief)
    assert [check["step"] for check in last_json(fitted)["fit"]["history"]] == [0, 1]
    assert set(last_json(generated)) == {"prompt", "city", "output"}
    assert "untouched" in compared
    assert last_json(varied)["fit"]["history"][0]["reward/brevity"] < 0
    assert all(Path(f"{n}-adapters/adapter_config.json").exists() for n in ("my", "brief"))
    score = import_module("my_rewards").score
    assert [score(text, "Oslo") for text in ("Oslo", '{"a"', '{"city": "Oslo"}')] == [0, 0.25, 1]

    Path("judge.yaml").write_text(blocks("reference/rewards.md", "yaml")[0])
    tiny_language_models.classifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    judged = "-c=runs/rl/config.yaml", "-c=judge.yaml", "--trainer.default_root_dir=judged"
    assert 0 < last_json(stepcredit("fit", *judged).out)["fit"]["history"][0]["reward"] < 1


def test_trl(stepcredit):
    tiny_language_models.decoder_only(SMOLLM)
    fitted, _ = follow("guides/trl.md", stepcredit, BRIEF)
    assert last_json(fitted)["fit"]["algorithm"] == "GRPO"
    assert json.loads(Path("my-adapters/adapter_config.json").read_text())["r"] == 8


def test_translation(stepcredit, capfd):
    tiny_language_models.decoder_only(SMOLLM)
    for split in ("train", "dev", "test"):
        Path(f"{split}.de").write_text("ein Hund\neine Katze\n")
        Path(f"{split}.en").write_text("a dog\na cat\n")
    small = [("SyntheticTranslation()", "SyntheticTranslation(20, 2, batch_tokens=20)")]
    _, rl, tested, translated, scored, *_ = follow(
        "guides/translation.md", stepcredit, BRIEF, small
    )
    assert last_json(rl)["fit"]["algorithm"] == "Paired"
    assert translated.count("\n") == 2
    assert last_json(scored)["signature"] in str(last_json(tested)["test"])
    assert capfd.readouterr().out.splitlines()[-1].startswith("[")
    weights = torch.load("runs/pretrained-rl/checkpoints/last.ckpt")["state_dict"]
    assert all("lora_" in name for name in weights)


def test_captioning(stepcredit, monkeypatch):
    monkeypatch.setattr(java.shutil, "which", lambda name: None)  # METEOR starts slowly
    write_colours()
    tiny_models.resnet(Path("facebook/dinov2-small"))  # a folder comes before the Hub's name
    tiny_language_models.llava("HuggingFaceTB/SmolVLM-256M-Instruct")
    for copy, split in enumerate(("train", "dev", "test")):
        Path(f"{split}.txt").write_text(f"red{copy}.png\nblue{copy}.png\n")
    *_, captions, smolvlm = follow("guides/captioning.md", stepcredit, BRIEF, [(".jpg", ".png")])
    lines = captions.splitlines()
    assert (len(lines), lines[0].split("\t")[0]) == (12, "photos/blue0.png")
    assert len(json.loads(Path("runs/rl/predictions.json").read_text())) == 2
    assert last_json(smolvlm)["fit"]["steps"] == 1


def test_summarization(stepcredit):
    tiny_models.t5(Path("google-t5/t5-small"))
    rows = '{"text": "the dog runs", "summary": "dog"}\n' * 2

    def brief(command):  # the tiny tokenizer cannot spell the guide's own lines
        for split in ("train", "dev", "test"):
            Path(f"{split}.jsonl").write_text(rows)
        return BRIEF

    Path("new.txt").write_text("the dog sleeps\n")
    _, _, tested, summary, *_, pointer = follow("guides/summarization.md", stepcredit, brief)
    assert "rougeLsum" in last_json(tested)["test"]["metrics"]
    assert summary.count("\n") == 1
    assert "rougeL" in last_json(pointer)["fit"]["history"][0]


def test_credit(stepcredit, capfd):
    tiny_language_models.decoder_only(SMOLLM)
    save_files("guides/language-models.md")
    Path("dev.jsonl").write_text('{"prompt": [{"role": "user", "content": "Hi"}], "city": "Oslo"}')
    small = [("SyntheticTranslation()", "SyntheticTranslation(20, 2)")]
    follow("guides/credit.md", stepcredit, SYNTHETIC, small)
    assert "SentenceBLEU" in Path("credit.html").read_text()
    assert "follows_format" in Path("my-reward.html").read_text()
    assert "' +0." in capfd.readouterr().out


def test_experiments(stepcredit, calls):
    ran, compared = follow("guides/experiments.md", stepcredit, SYNTHETIC)
    assert len(last_json(ran)) == 1 + 3 + 3
    assert calls.count("fit") == 1 + 4 + 4
    assert {row["variant"] for row in last_json(compared)["rows"]} == {"mle", "rl", "control"}


def test_scaling():
    def in_new_process(*arguments):  # DDP starts its other rank with this command line
        command = [sys.executable, "-m", "stepcredit.pipelines", *arguments]
        return SimpleNamespace(out=subprocess.check_output(command, text=True))

    def brief(command):
        return *SYNTHETIC, f"--trainer.max_steps={1 + ('--ckpt_path' in command)}"

    fits = [last_json(out)["fit"] for out in follow("guides/scaling.md", in_new_process, brief)]
    assert [(fit["processes"], fit["steps"]) for fit in fits] == [(2, 1), (2, 2)]


def test_text_games(stepcredit, capfd):
    small = [('Data("lighthouse"', 'Data("lighthouse", environments=1, warmup_steps=2')]
    brief = *ONE_GAME, "--trainer.max_steps=2"
    _, played, *tests = follow("guides/text-games.md", stepcredit, brief, small)
    assert last_json(played)["max_score"] == 50
    assert [last_json(out)["test"]["metrics"]["count"] for out in tests[::2]] == [1, 1]
    assert capfd.readouterr().out.splitlines()[-1].startswith("['")


def test_driving(stepcredit, capfd):
    brief = *FEW_CIRCUITS, "--data.collectors=0", "--data.test=[generated-10]"
    small = [("generated=10", "generated=1, collectors=0")]
    shipped, _, tested, _, own = follow("guides/driving.md", stepcredit, brief, small)
    assert last_json(shipped)["finished"]
    assert Image.open("lap.gif").n_frames > 100
    assert "pace" in last_json(tested)["test"]["metrics"]
    assert last_json(own)["track"] == "my-road"
    keys = ["telemetry", "reference", "speeds", "turns"]
    assert capfd.readouterr().out.endswith(f"{keys} driving\n")
    assert last_json(stepcredit("drive", "--track=my-road.csv").out)["finished"]


def test_gymnasium(stepcredit):
    _, tested, other = follow("guides/gymnasium.md", stepcredit, ["--trainer.max_steps=1"])
    assert last_json(tested)["test"]["metrics"]["return"] > 0
    assert last_json(other)["fit"]["data"] == "Acrobot-v1"


def test_extending(stepcredit, calls):
    def brief(command):
        if "driving/dqn" in command:
            return *FEW_CIRCUITS, "--data.collectors=1"
        if "textgames/go_explore" in command:
            return *ONE_GAME, "--data.check_actions=false", "--trainer.max_steps=2"
        return *SYNTHETIC, "--trainer.max_steps=3"

    _, rewarded, reinforced, driven, _ = follow("guides/extending.md", stepcredit, brief)
    assert "reward" in last_json(rewarded)["fit"]["history"][0]
    assert "my_reward.ChrF" in Path("runs/chrf/config.yaml").read_text()

    assert last_json(reinforced)["fit"]["algorithm"] == "Reinforce"
    Path("sources").write_text("a b\n")
    generate = "generate", "--checkpoint=runs/reinforce/checkpoints/last.ckpt", "sources"
    assert stepcredit(*generate).out.count("\n") == 1

    assert last_json(driven)["fit"]["steps"] == 1
    meadow = import_module("my_game").Meadow
    (lap,) = drive_laps(follower(11), Sensors(), [find_track("generated-1")], game=meadow)
    assert (lap.finished, lap.respawns) == (True, 0)

    agent = "runs/go_explore/checkpoints/last.ckpt"
    stored = torch.load(agent, weights_only=True)
    assert {"knock on rope", "take rope"} <= set(stored["TextGameData"]["replay"]["texts"])
    play = "play", f"--checkpoint={agent}", "--episode_steps=1", "--import=my_source", "--top=999"
    assert "knock on rope" in stepcredit(*play).out


def test_the_guides_own_algorithm_learns(stepcredit, tiny_apdc, checkpoint):
    save_files("guides/extending.md")
    stepcredit("fit", *tiny_apdc, "--model=my_algorithm.Reinforce", "--model.correction=null")
    before, after = (torch.load(c)["state_dict"] for c in (checkpoint, "rl/checkpoints/last.ckpt"))
    assert any(not torch.equal(weights, after[name]) for name, weights in before.items())


def test_a_pretrained_model_goes_straight_to_rl_and_its_export_writes_alike(stepcredit, capfd):
    tiny_models.t5(Path("google-t5/t5-small"))
    Path("t5.yaml").write_text(blocks("reference/pretrained.md", "yaml")[0])
    Path("en").write_text("The dog runs.\n")
    corpus = json.dumps({"source": "en", "target": "en"})
    data = f"--data.train={corpus}", f"--data.validation={corpus}"
    stepcredit("fit", "-c=translation/rl", "-c=t5.yaml", *data, "--trainer.max_steps=1")
    best = "--checkpoint=runs/rl/checkpoints/best.ckpt"
    stepcredit("export", best, "--output=my-model")
    ours = stepcredit("generate", best, "en").out
    code = blocks("guides/summarization.md", "python")[0]
    source = 'tokenizer("translate English to German: The dog runs."'
    exec(code.replace("tokenizer(text", source), {})
    assert capfd.readouterr().out == ours


def test_an_untouched_model_generates(stepcredit):
    tiny_models.bart(Path("facebook/bart-large-cnn"))
    Path("articles.txt").write_text("the dog runs\na cat\n")
    ((_, *command),) = commands(blocks("reference/pretrained.md", "sh")[0])
    assert stepcredit(*command).out.count("\n") == 2


def test_the_annotated_step_is_the_real_one():
    source = (CHECKOUT / "modules/generation/algorithms/apg.py").read_text(encoding="utf-8")
    shown = blocks("methods/training-step.md", "python")[0].splitlines()
    real = source.partition("-> Tensor:\n")[2].splitlines()
    assert [line.partition("  #")[0] for line in shown] == [line[8:] for line in real]
