"""One stage of a recipe: its training and its test, each done once."""

import json
import logging
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from ...datamodules.common.cache import file_digest
from ...datamodules.common.errors import require
from ...datamodules.common.writing import staged, write_atomically
from ...datamodules.readers.text import read_yaml
from ..reports.comparison.runs import Run
from ..reports.run_folder import RunFolder
from ..settings.config_files import CONFIG_IN_PLACE, read_config
from .inputs import Inputs
from .jobs import Jobs
from .recipe import Stage

log = logging.getLogger(__name__)


@dataclass
class Experiment:
    """An experiment runs a recipe's stages in one folder, adding the command line's options."""

    output: Path
    overlays: list[Path]
    overrides: list[str]
    jobs: Jobs

    def folder(self, name: str) -> RunFolder:
        return RunFolder(self.output / name)

    def log_file(self, stage: Stage) -> Path:
        return self.folder(stage.name).path / "stage.log"

    def credit_page(self, stage: Stage) -> Path:
        return self.folder(stage.name).path / "credit.html"

    def run(self, stage: Stage) -> None:
        """Train and test the stage, unless that is done. The stages that it needs have ended."""
        folder = self.folder(stage.name)
        if stage.trials:
            winner = max(stage.trials, key=self._validation_score)
            stage = replace(stage, settings=stage.settings | winner.tuned)
            if stage.settings == winner.settings and not folder.path.exists():
                _copy_run(self.folder(winner.name), folder)
        self._claim(stage)
        inputs = Inputs(folder)
        if folder.latest:
            difference = inputs.difference()
            require(
                difference is None,
                f"{folder.path} was trained {difference}: its files have changed since. Put them "
                "back, choose another --output, or delete this stage's folder and the later ones.",
            )

        arguments, log_file = self._arguments(stage), self.log_file(stage)
        if not folder.read_results().get("fit", {}).get("finished"):
            resume = [f"--ckpt_path={folder.latest.stem}"] if folder.latest else []
            log.info(f"== {stage.name}: {'resuming' if resume else 'training'} in {folder.path}")
            try:
                self.jobs.call(["fit", *arguments, *resume], log_file)
            finally:
                inputs.note_model_files()
        if stage.tuned:  # a trial never sees the test set
            return
        # A `test` by hand, with other weights or settings, replaces the scores in results.json.
        tested = folder.path / "stage-test.json"
        scores = json.dumps(folder.read_results().get("test"))
        is_tested = tested.exists() and tested.read_bytes() == scores.encode()
        if not is_tested or inputs.has_another_test_set():
            log.info(f"== {stage.name}: testing the best checkpoint")
            self.jobs.call(["test", *arguments, "--ckpt_path=best"], log_file)
            write_atomically(tested, json.dumps(folder.read_results()["test"]))
        if stage.credit and not (page := self.credit_page(stage)).exists():
            self.jobs.call(["credit", f"--checkpoint={folder.best}", f"--output={page}"], log_file)

    def _arguments(self, stage: Stage) -> list[str]:
        arguments = stage.options()
        arguments += [f"{CONFIG_IN_PLACE}={path}" for path in self.overlays] + self.overrides
        arguments.append(f"--trainer.default_root_dir={self.folder(stage.name).path}")
        if stage.init_from:
            arguments.append(f"--model.init_from={self.folder(stage.init_from).best}")
        if stage.same_time_as:
            fit = self.folder(stage.same_time_as).read_results()["fit"]
            seconds = fit["wall_time_s"] - fit["preparation_s"]  # max_time does not count it either
            arguments += [
                "--trainer.max_steps=-1",
                "--trainer.max_epochs=-1",
                f"--trainer.max_time={_duration(round(seconds))}",
            ]
        return arguments

    def _claim(self, stage: Stage) -> None:
        """Refuse to pass off work that was done with other settings as this stage's."""
        definition = {
            "configs": [read_config(path) for path in (*stage.configs, *self.overlays)],
            "set": stage.settings,
            "options": self.overrides,
            "init_from": stage.init_from and file_digest(self.folder(stage.init_from).best),
            "same_time_as": stage.same_time_as,
        }
        folder = self.folder(stage.name)
        path = folder.path / "stage.json"
        text = json.dumps(definition, indent=2, sort_keys=True, default=str)
        require(
            not folder.latest or (path.exists() and path.read_text(encoding="utf-8") == text),
            f"{folder.path} was trained with other settings or from other weights (see "
            f"{path.name} there). Repeat those, "
            "choose another --output, or delete this stage's folder and the later ones.",
        )
        write_atomically(path, text)

    def _validation_score(self, trial: Stage) -> tuple[float, float]:
        """Rank a trial by its best validation, or by its last if none beats its start."""
        run = Run(self.folder(trial.name).path)
        sign = -1 if run.config["checkpoints"]["mode"] == "min" else 1
        scores = [sign * check[run.monitor] for check in run.history if run.monitor in check]
        require(bool(scores), f"{run.path} has no score to tune by. Set checkpoints.monitor.")
        return max(scores), scores[-1]


def _copy_run(source: RunFolder, target: RunFolder) -> None:
    config = read_yaml(source.config)
    config["trainer"]["default_root_dir"] = str(target.path)
    text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    with staged(target.path) as partial:
        shutil.copytree(source.path, partial)
        write_atomically(RunFolder(partial).config, text)


def _duration(seconds: int) -> str:
    """Format a time as Lightning reads one: days:hours:minutes:seconds."""
    return f"{seconds // 86400:02}:{time.strftime('%H:%M:%S', time.gmtime(seconds))}"
