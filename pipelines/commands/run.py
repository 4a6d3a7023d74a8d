"""`stepcredit run`: train and test each stage of a recipe, then report."""

import argparse
import json
import logging
import sys
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import yaml

from ...datamodules.common.errors import did_you_mean, require, require_positive
from ..experiments.jobs import CommandFailed, Jobs
from ..experiments.recipe import Stage, read_baseline, read_recipe
from ..experiments.stages import Experiment
from ..reports.comparison.runs import Run
from ..reports.comparison.table import compare
from ..settings.config_files import find_config, read_config
from .compare import report
from .options import command_parser

_SHOWN_LINES = 15  # of a failed stage's log

log = logging.getLogger(__name__)


def main(command: str, arguments: list[str]) -> None:
    options, overrides = _parser(command).parse_known_args(arguments)
    require_positive(jobs=options.jobs)
    stages = _until(read_recipe(options.recipe), options.until)
    baseline = read_baseline(options.recipe)
    overlays = [find_config(name) for name in options.config]
    _require_variety(stages, overlays, overrides)
    jobs = Jobs(options.jobs, options.gpus.split(",") if options.gpus else ())
    experiment = Experiment(options.output.expanduser().resolve(), overlays, overrides, jobs)

    try:
        _run_all(experiment, stages)
    except CommandFailed as failure:
        log.info("The recipe stopped. The same command carries on from here.")
        sys.exit(128 + jobs.signal if jobs.signal else failure.status)

    tested = [stage for stage in stages if not stage.tuned]
    runs = {stage.name: Run(experiment.folder(stage.name).path) for stage in tested}
    baselines = [stage.name for stage in tested if stage.kind == baseline]
    report(compare(list(runs.values()), baselines, separately=True), experiment.output)
    print(json.dumps({name: run.test["metrics"] for name, run in runs.items()}), flush=True)
    for page in (experiment.credit_page(stage) for stage in tested if stage.credit):
        log.info(f"To see the credit of each token, open {page}")


def _parser(command: str) -> argparse.ArgumentParser:
    parser = command_parser(
        command,
        usage="%(prog)s RECIPE --output DIR [OPTION ...] [--KEY VALUE ...]",
        description="Train and test each stage of a recipe. Run again, it carries on.",
        epilog="Any other option, such as --trainer.devices 2, goes to every stage.",
    )
    add = parser.add_argument
    add("recipe", help="a file, or a shipped recipe: quickstart, multi30k, flickr8k, gigaword...")
    add("--output", type=Path, required=True, help="gets one folder per stage")
    add("--config", action="append", default=[], help="laid over every stage: overlays/wandb")
    add("--until", metavar="STAGE", help="stop after this stage")
    add("--jobs", type=int, default=1, help="how many stages run at a time (default: 1)")
    add("--gpus", metavar="0,1", help="give each job one of these GPUs, in turn")
    return parser


def _require_variety(stages: list[Stage], overlays: list[Path], overrides: list[str]) -> None:
    """Refuse an option for every stage that would make the seeds or trials all alike."""
    given = {key for path in overlays for key in _keys(read_config(path))}
    words = [word for option in overrides for word in option.split("=", 1)]
    for word, following in pairwise([*words, ""]):
        if word.startswith("--"):
            given.add(word[2:])
            with suppress(yaml.YAMLError):
                given.update(_keys({word[2:]: yaml.safe_load(following)}))
    plain = {key.replace(".init_args", "") for key in given}
    for key in {key for stage in stages for key in stage.varied}:
        require(
            key.replace(".init_args", "") not in plain,
            f"The recipe varies {key}, so no option or --config may set it. Edit a copy of it.",
        )


def _keys(settings: object) -> Iterator[str]:
    """Yield the dotted keys at every depth."""
    for key, value in settings.items() if isinstance(settings, dict) else ():
        yield str(key)
        yield from (f"{key}.{inner}" for inner in _keys(value))


def _until(stages: list[Stage], last: str | None) -> list[Stage]:
    if last is None:
        return stages
    places = {name: n for n, s in enumerate(stages) if not s.tuned for name in (s.kind, s.name)}
    require(last in places, f"--until must be one of {list(places)}.{did_you_mean(last, places)}")
    return stages[: places[last] + 1]


def _run_all(experiment: Experiment, stages: list[Stage]) -> None:
    """Run the stages in order, as far as their needs allow. After a failure none is begun."""
    jobs, waiting = experiment.jobs, list(stages)
    running: dict[Future[None], Stage] = {}
    ended: set[str] = set()
    errors: list[BaseException] = []
    with jobs.passing_signals_on(), ThreadPoolExecutor(jobs.count) as threads:
        while running or (waiting and not errors):
            ready = [] if errors else [stage for stage in waiting if stage.needs <= ended]
            for stage in ready[: jobs.count - len(running)]:
                waiting.remove(stage)
                running[threads.submit(experiment.run, stage)] = stage
            # Python runs a signal's handler only when this thread wakes.
            for future in wait(running, timeout=0.1, return_when=FIRST_COMPLETED).done:
                stage = running.pop(future)
                if (error := future.exception()) is None:
                    ended.add(stage.name)
                    continue
                errors.append(error)
                if isinstance(error, CommandFailed) and jobs.count > 1 and not jobs.signal:
                    _show_end_of(experiment.log_file(stage))
    if errors:
        raise errors[0]


def _show_end_of(path: Path) -> None:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()[-_SHOWN_LINES:]
    log.error("\n".join([f"== A stage failed. The end of {path}:", *lines]))
