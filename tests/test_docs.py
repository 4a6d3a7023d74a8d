"""The examples in the manual, run as they are written."""

import json
import re
import shlex
from functools import partial
from pathlib import Path

import lightning
import yaml

from stepcredit.pipelines.recipe import read_recipe
from support import CHECKOUT


def blocks(page, language):
    text = (CHECKOUT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_your_own_corpus(stepcredit):
    config = yaml.safe_load(blocks("translation.md", "yaml")[0])
    brief = {"trainer": {"max_steps": 1}, "model": {"init_args": {"search": {"max_length": 3}}}}
    Path("corpus.yaml").write_text(yaml.safe_dump(config | brief))
    for name in ("train.de.gz", "dev.de"):
        Path(name).write_text("ein Hund\neine Katze\n")
    for name in ("train.en.gz", "dev.ref1.en", "dev.ref2.en"):
        Path(name).write_text("a dog\na cat\n")
    Path("test.csv").write_text("german,english\nein Hund,a dog\n")
    for line in blocks("translation.md", "sh")[0].splitlines():
        command, _, redirect = line.partition(" > ")
        output = stepcredit(*shlex.split(command)[1:]).out
        if redirect:
            Path(redirect).write_text(output)
    assert "nrefs:2" in json.loads(output)["signature"]
    assert json.loads(Path("runs/apdc/results.json").read_text())["test"]["examples"] == 1


def test_from_python(monkeypatch, capsys):
    monkeypatch.setattr(lightning, "Trainer", partial(lightning.Trainer, fast_dev_run=True))
    small = "SyntheticTranslation(20, 2, batch_tokens=20)"
    exec(blocks("translation.md", "python")[0].replace("SyntheticTranslation()", small), {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("[")


def test_your_own_reward(stepcredit, tiny_apdc):
    Path("documented_reward.py").write_text(blocks("apg.md", "python")[0])
    outcome = stepcredit("fit", *tiny_apdc, "--model.reward", "documented_reward.ChrF")
    assert json.loads(outcome.out)["fit"]["steps"] == 3


def test_the_recipe():
    Path("corpus.yaml").touch()
    Path("recipe.yaml").write_text(blocks("runs.md", "yaml")[0])
    control = read_recipe("recipe.yaml")[-1]
    assert control.settings == {"seed_everything": 1, "model.optimizer.learning_rate": 5e-4}
