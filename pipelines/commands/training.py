"""`fit`, `validate`, `test` and `predict`: LightningCLI, with one folder per run."""

import json
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import ProgressBar, TQDMProgressBar
from lightning.pytorch.loggers import TensorBoardLogger, WandbLogger
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ...datamodules.common.errors import InputError
from ...datamodules.common.lightning_internals import SharedClock
from ..callbacks import slurm
from ..callbacks.checkpoints import Checkpoints
from ..callbacks.interruption import Interruption
from ..callbacks.results import Results
from ..callbacks.save_config import SaveConfig
from ..noise import silence_lightning_noise
from ..settings.run_selection import RunCLI

log = logging.getLogger(__name__)


def main(command: str, arguments: list[str]) -> None:
    silence_lightning_noise()
    # A config may name the user's own classes in the current folder, as under `python -m`.
    sys.path.append(str(Path.cwd()))
    sys.argv[1:] = [command, *arguments]  # Lightning starts further processes with these
    try:
        cli = TrainingCLI()
    except MisconfigurationException as error:
        raise InputError(str(error)) from error
    except ValueError as error:
        if "`val_check_interval`" not in str(error):  # Lightning checks it only inside `fit`
            raise
        raise InputError(str(error)) from error
    if cli.results.written is not None:
        if summary := cli.summary(cli.results.written):
            log.info(summary)
        print(json.dumps(cli.results.written))


class TrainingCLI(RunCLI):
    """Give the trainer the callbacks and the logger that fill a run folder, and run the command."""

    def before_instantiate_classes(self) -> None:
        super().before_instantiate_classes()
        stored = self.folder.read_identity() if self.folder.latest else None
        self._id = (stored and stored.id) or uuid4().hex[:16]
        self._given_logger = self.settings.clone().trainer.logger
        self._direct_wandb()

    def _direct_wandb(self) -> None:
        """Every command of a run logs to one W&B run, whose files lie in the run folder."""
        given = self.settings.trainer.logger
        for logger in given if isinstance(given, list) else [given]:
            if str(getattr(logger, "class_path", "")).endswith("WandbLogger"):
                arguments = logger.init_args
                if arguments.save_dir in (".", self.configured_folder):
                    arguments.save_dir = str(self.folder.path)
                arguments.name = arguments.name or self.folder.path.resolve().name
                arguments.id = arguments.id or os.environ.get("WANDB_RUN_ID") or self._id

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        init = self.config_init[self.subcommand]
        given = init.trainer.callbacks or []
        callbacks: list[Callback] = list(given) if isinstance(given, list) else [given]
        if init.trainer.enable_checkpointing is not False:
            callbacks.insert(0, init.checkpoints)
        has_bar = any(isinstance(callback, ProgressBar) for callback in callbacks)
        if init.trainer.enable_progress_bar is not False and not has_bar:
            # In a log file, every redraw would be a line.
            callbacks.append(TQDMProgressBar(refresh_rate=1 if sys.stderr.isatty() else 50))
        seed = self.settings.seed_everything
        self.results = Results(seed=None if seed is False else seed)
        self._requeue_signal = slurm.requeue_signal(init.trainer.plugins)
        self.interruption = Interruption(self._requeue_signal)
        callbacks += [self.results, self.interruption, SharedClock()]
        if self.subcommand == "fit":
            self._save_config = SaveConfig(self._id)
            callbacks.append(self._save_config)

        logger = init.trainer.logger
        if logger in (None, True):
            folder = self.folder
            logger = TensorBoardLogger(folder.path, folder.logs.name, "", default_hp_metric=False)
        return super().instantiate_trainer(callbacks=callbacks, logger=logger, **kwargs)

    def fit(self, **arguments: Any) -> None:
        config = self.settings.clone()
        config.ckpt_path = None  # or `test --config config.yaml` would score the resumed one
        config.trainer.logger = self._given_logger  # or a run from this config would share it
        self._save_config.config = self.command_parser.dump(config, skip_none=False)
        writes = self.trainer.is_global_zero and not self.settings.trainer.fast_dev_run
        with self._training_here() if writes else nullcontext():
            self._call(self.trainer.fit, **arguments)

    def validate(self, **arguments: Any) -> None:
        self._call(self.trainer.validate, **arguments | {"verbose": False})  # it is printed as JSON

    def test(self, **arguments: Any) -> None:
        self._call(self.trainer.test, **arguments | {"verbose": False})

    def predict(self, **arguments: Any) -> None:
        self._call(self.trainer.predict, **arguments)

    def summary(self, results: dict[str, Any]) -> str:
        """One line for a person, as the JSON is for programs."""
        if self.subcommand != "fit":
            split = "test" if self.subcommand == "test" else "validation"
            metrics = results[split]["metrics"].items()
            shown = (f"{k} {v:.4g}" for k, v in metrics if v or not k.startswith("cut_"))
            return f"Scores on the {split} set: {', '.join(shown)}"
        saver, history = self.trainer.checkpoint_callback, results["fit"]["history"]
        if not isinstance(saver, Checkpoints) or not saver.monitor or saver.best_score is None:
            return ""
        first = history[0] if history and history[0]["step"] == 0 else {}
        before = first.get(saver.monitor.removeprefix("val/"))
        start = "" if before is None else f" (it was {before:.4g} at the start)"
        best = f"{saver.monitor} is {saver.best_score:.4g} at step {saver.best_step:,}"
        return f"The best {best}{start}, in {self.folder.best}"

    @contextmanager
    def _training_here(self) -> Iterator[None]:
        folder = self.folder
        with folder.claimed():
            logs = set(folder.logs.glob("*"))
            try:
                yield
            except (ValueError, MisconfigurationException):
                if not self._save_config.is_written:  # a refused resume leaves no empty log
                    for path in set(folder.logs.glob("*")) - logs:
                        with suppress(OSError):
                            path.unlink()
                raise
            finally:
                if self.interruption.signal == self._requeue_signal:
                    slurm.requeue(folder)

    def _call(self, command: Callable[..., object], **arguments: Any) -> None:
        with redirect_stdout(sys.stderr):  # for Lightning's bars and tables
            try:
                command(**arguments | {"weights_only": True})
            except SIGTERMException:
                # Lightning would exit with 0. Only local rank 0 exits with an error, because
                # Lightning kills it as soon as a process that it started fails.
                number = self.interruption.signal or signal.SIGTERM
                sys.exit(0 if self.trainer.local_rank else 128 + number)
            for logger in self.trainer.loggers:
                if isinstance(logger, WandbLogger):  # or it would print after the results
                    logger.experiment.finish()
