"""`stepcredit run`: train and test each stage of a recipe, then report."""

import argparse
import json
import logging
import signal
import subprocess
import sys
import time
from pathlib import Path

from ..datamodules.errors import require
from ..datamodules.files.cache import file_digest, write_atomically
from .recipe import Stage, read_recipe, read_yaml
from .report import format_report
from .run_folder import RunFolder
from .shipped import CONFIG_IN_PLACE, find_config

log = logging.getLogger(__name__)


def main(command: str, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog=f"stepcredit {command}",
        usage="%(prog)s RECIPE --output DIR [--config CONFIG] [--until STAGE] [--KEY VALUE ...]",
        description="Train and test each stage of a recipe. Run again, it carries on.",
        epilog="Any other option, such as --trainer.devices 2, goes to every stage.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "recipe", help="a file, or a shipped recipe: quickstart, multi30k, flickr8k, gigaword..."
    )
    parser.add_argument("--output", type=Path, required=True, help="gets one folder per stage")
    parser.add_argument(
        "--config", action="append", default=[], help="laid over every stage: overlays/wandb"
    )
    parser.add_argument("--until", metavar="STAGE", help="stop after this stage")
    options, overrides = parser.parse_known_args(arguments)

    stages = read_recipe(options.recipe)
    names = [stage.name for stage in stages]
    require(options.until in [None, *names], f"--until must be one of {names}.")
    given = {option.partition("=")[0].replace(".init_args", "") for option in overrides}
    for key in {key for stage in stages for key in stage.varied}:
        require(
            f"--{key.replace('.init_args', '')}" not in given,
            f"The recipe varies {key}, so --{key} cannot go to every stage. Edit a copy of it.",
        )
    overlays = [find_config(name) for name in options.config]
    output = options.output.expanduser().resolve()

    folders: dict[str, RunFolder] = {}
    for stage in stages:
        folders[stage.name] = RunFolder(output / stage.name)
        _run_stage(stage, folders, overlays, overrides)
        if stage.name == options.until:
            break

    report = format_report(folders)
    write_atomically(output / "report.txt", report)
    print(report)
    tests = {name: folder.read_results()["test"]["metrics"] for name, folder in folders.items()}
    print(json.dumps(tests))


def _run_stage(
    stage: Stage, folders: dict[str, RunFolder], overlays: list[Path], overrides: list[str]
) -> None:
    folder = folders[stage.name]
    arguments = [f"--config={path}" for path in stage.configs]
    for key, value in stage.settings.items():
        text = value if isinstance(value, str) else json.dumps(value, default=str)
        arguments.append(f"--{key}={text}")
    arguments += [f"{CONFIG_IN_PLACE}={path}" for path in overlays] + overrides
    arguments.append(f"--trainer.default_root_dir={folder.path}")
    if stage.init_from:
        arguments.append(f"--model.init_from={folders[stage.init_from].best}")
    if stage.same_time_as:
        fit = folders[stage.same_time_as].read_results()["fit"]
        seconds = fit["wall_time_s"] - fit["preparation_s"]  # max_time does not count it either
        arguments += [
            "--trainer.max_steps=-1",
            "--trainer.max_epochs=-1",
            f"--trainer.max_time={_duration(round(seconds))}",
        ]

    contents = [read_yaml(path) for path in (*stage.configs, *overlays)]
    start = stage.init_from and file_digest(folders[stage.init_from].best)
    starts = {"init_from": start, "same_time_as": stage.same_time_as}
    _claim(folder, {"configs": contents, "set": stage.settings, "options": overrides, **starts})

    if not folder.read_results().get("fit", {}).get("finished"):
        resume = [f"--ckpt_path={folder.latest.stem}"] if folder.latest else []
        log.info(f"== {stage.name}: {'resuming' if resume else 'training'} in {folder.path}")
        _call(["fit", *arguments, *resume])
    # A `test` by hand, with other weights or settings, replaces the scores in results.json.
    tested = folder.path / "stage-test.json"
    if not tested.exists() or json.loads(tested.read_bytes()) != folder.read_results().get("test"):
        log.info(f"== {stage.name}: testing the best checkpoint")
        _call(["test", *arguments, "--ckpt_path=best"])
        write_atomically(tested, json.dumps(folder.read_results()["test"]))


def _duration(seconds: int) -> str:
    """As Lightning reads one: days:hours:minutes:seconds."""
    return f"{seconds // 86400:02}:{time.strftime('%H:%M:%S', time.gmtime(seconds))}"


def _claim(folder: RunFolder, definition: dict[str, object]) -> None:
    """Refuse to pass off work that was done with other settings as this stage's."""
    path = folder.path / "stage.json"
    text = json.dumps(definition, indent=2, sort_keys=True, default=str)
    require(
        not folder.latest or (path.exists() and path.read_text(encoding="utf-8") == text),
        f"{folder.path} was trained with other settings or from other weights (see "
        f"{path.name} there). Repeat those, "
        "choose another --output, or delete this stage's folder and the later ones.",
    )
    write_atomically(path, text)


def _call(arguments: list[str]) -> None:
    """Run a command in a process of its own, as several devices need; exit if it fails."""
    command = [sys.executable, "-m", "stepcredit.pipelines", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # The stage saves a checkpoint first. Ctrl-C reaches it from the terminal by itself.
        handlers = {
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
            signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None),
        }
        status = process.wait()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if status:
        log.info("The recipe stopped. The same command carries on from here.")
        sys.exit(status if status > 0 else 128 - status)
