"""The README's commands, cut short, and the help of every command."""

import io
import json
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from manual import blocks
from stepcredit.pipelines.cli import _COMMANDS
from support import CHECKOUT, real_data

README = (CHECKOUT / "README.md").read_text(encoding="utf-8")
COMMANDS = {
    " ".join(found.split()[1:3]): shlex.split(found)[1:]
    for found in re.findall(r"\b(?:stepcredit|lightning) \w+ (?:--|\S+ --)[^`\n]*", README)
    if "prompts/rl" not in found
}


def test_every_command_has_a_test_here():
    assert list(COMMANDS) == [
        "run multi30k",
        "generate --checkpoint",
        "fit --config",
        "drive --track",
    ]


@pytest.mark.parametrize(("guide", "block"), [("language-models", 1), ("driving", 0)])
def test_the_other_commands_are_those_of_the_guides(guide, block):
    shown = "\n".join(blocks(f"guides/{guide}.md", "sh")[block].splitlines()[:2])
    assert shown.removesuffix(" \\") in README


def test_multi30k_then_a_sentence(stepcredit, calls, monkeypatch):
    real_data("multi30k")
    brief = ["--trainer.max_steps=1", "--trainer.limit_val_batches=1", "--data.batch_tokens=30"]
    brief += ["--trainer.limit_test_batches=1", "--data.evaluation_batch_tokens=30"]
    stepcredit(*COMMANDS["run multi30k"], *brief, "--model.search.max_length=3")
    assert calls.count("fit") == 4
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"Hunde\n"))))
    assert stepcredit(*COMMANDS["generate --checkpoint"]).out.count("\n") == 1


def test_zork(stepcredit):
    real_data("games/zork1.z5")
    brief = "--data.environments=1", "--data.warmup_steps=1", "--trainer.max_steps=1"
    assert json.loads(stepcredit(*COMMANDS["fit --config"], *brief).out)["fit"]["data"] == "zork1"


def test_the_quickstart_script_runs_its_recipe():
    last_line = (CHECKOUT / "scripts/quickstart").read_text().splitlines()[-1]
    Path("stepcredit").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -m stepcredit.pipelines "$@"'
    )
    Path("stepcredit").chmod(0o755)
    brief = (
        "--until=mle",
        "--data.train_pairs=50",
        "--data.held_out_pairs=2",
        "--trainer.max_steps=1",
    )
    output = subprocess.check_output(["bash", "-c", f"PATH=$PWD:$PATH {last_line}", "-", *brief])
    assert "bleu" in json.loads(output.splitlines()[-1])["mle"]


@pytest.mark.parametrize("command", [c for c, (home, _) in _COMMANDS.items() if home != "training"])
def test_every_option_is_explained(command, monkeypatch):
    def unexplained(parser):
        for action in parser._actions:
            if isinstance(action.choices, dict):
                yield from (o for inner in action.choices.values() for o in unexplained(inner))
            elif not action.help:
                yield action.dest

    def check(parser, *_):
        raise SystemExit(list(unexplained(parser)))

    for method in ("parse_known_args", "parse_intermixed_args"):
        monkeypatch.setattr(f"argparse.ArgumentParser.{method}", check)
    with pytest.raises(SystemExit) as stop:
        import_module(f"stepcredit.pipelines.commands.{_COMMANDS[command][0]}").main(command, [])
    assert stop.value.code == []


def test_every_link_of_the_manual_leads_somewhere():
    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                known = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in known, (page.name, file, anchor)
