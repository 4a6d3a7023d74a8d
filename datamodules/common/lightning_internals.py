"""Every use of what Lightning does not document, each where no public hook serves.

Its tests run against the installed Lightning. Run them before raising the bound in pyproject.toml.
"""

import math
import time
from subprocess import Popen
from typing import Any

from lightning import Callback, Trainer

_COUNTS = ("ready", "started", "processed", "completed")


def stop_after_this_batch(trainer: Trainer, stop: bool) -> None:
    """Have Lightning raise SIGTERMException once the batch and any validation after it are done."""
    trainer._signal_connector.received_sigterm = stop


def launched_processes(trainer: Trainer) -> list[Popen[bytes]]:
    """Return the processes of the other ranks, if this one started them."""
    return list(getattr(trainer.strategy.launcher, "procs", []))


def checkpoint_of_this_rank(trainer: Trainer) -> dict[str, Any]:
    """Return what `save_checkpoint` would write, without waiting for the other ranks."""
    return trainer._checkpoint_connector.dump_checkpoint(weights_only=False)


def will_log(trainer: Trainer) -> bool:
    """Whether the loggers will write what the current step logs."""
    return trainer._logger_connector.should_update_logs


def log_at_global_step(trainer: Trainer) -> None:
    """Have the loggers count updates, not batches. Call it after a batch's last update."""
    trainer.fit_loop.epoch_loop._batches_that_stepped = trainer.global_step - 1


def count_update(trainer: Trainer) -> None:
    """Advance `global_step` for a manual update that did not go through the optimizer's `step`."""
    progress = trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress
    progress.increment_ready()
    progress.increment_completed()


def batches_begun(trainer: Trainer) -> int:
    """Count the training batches of this epoch, including those from before it was resumed."""
    return trainer.fit_loop.epoch_loop.batch_progress.current.ready


class SharedClock(Callback):
    """Let rank 0 decide when a `val_check_interval` that is a time has passed.

    Lightning asks each rank's own clock, and they hang if only some begin to validate.
    """

    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        interval = trainer._val_check_time_interval
        if interval is None or trainer.world_size == 1:
            return
        if math.isfinite(trainer._last_val_time):  # Lightning has just set it
            self._since = trainer._last_val_time
        is_due = trainer.strategy.broadcast(time.monotonic() - self._since >= interval)
        trainer._last_val_time = -math.inf if is_due else math.inf


def may_name_a_class(checkpoint: dict[str, Any]) -> bool:
    """Whether `load_from_checkpoint` could import a class that the hyperparameters name.

    LightningCLI's parser takes a bare string for a class too, wherever one would fit.
    """
    settings = checkpoint.get("hyper_parameters", {})
    given = (v for name, v in settings.items() if name not in ("_instantiator", "_class_path"))
    return "_instantiator" in settings and not all(isinstance(v, int | float | None) for v in given)


class SavedProgress:
    """The loop counters in a checkpoint, which are changed in place before Lightning reads them."""

    def __init__(self, checkpoint: dict[str, Any]) -> None:
        loop = checkpoint["loops"]["fit_loop"]
        self._epochs = loop["epoch_progress"]
        self._batches = loop["epoch_loop.batch_progress"]
        self._validation = loop["epoch_loop.val_loop.batch_progress"]

    @classmethod
    def of(cls, checkpoint: dict[str, Any]) -> "SavedProgress | None":
        return cls(checkpoint) if "loops" in checkpoint else None

    @property
    def epoch(self) -> int:
        return int(self._epochs["current"]["processed"])

    @property
    def batches(self) -> int:
        """How many batches of the epoch are done."""
        return int(self._batches["current"]["processed"])

    @batches.setter
    def batches(self, count: int) -> None:
        self._batches["current"] |= dict.fromkeys(_COUNTS, count)

    def rewind_to_last_update(self, batches_per_update: int) -> None:
        """Put the counters between two updates, from where Lightning neither skips nor repeats."""
        epochs, batches, validation = self._epochs, self._batches, self._validation
        done = self.batches
        is_whole = batches["is_last_batch"] and done == batches["current"]["ready"]
        lost = 0 if is_whole else done % batches_per_update  # gradients are not saved
        for counts in (batches["current"], batches["total"]):
            counts |= dict.fromkeys(_COUNTS, counts["processed"] - lost)
        batches["is_last_batch"] = is_whole

        if done and self.epoch == epochs["current"]["started"]:
            # The epoch was closed: either the next one begins, or a limit had cut this one short.
            for counts in (epochs["current"], epochs["total"]):
                counts["processed"] = counts["completed"] = counts["started"] - (not is_whole)
            if is_whole:
                batches |= {"current": dict.fromkeys(_COUNTS, 0), "is_last_batch": False}

        if validation["total"]["ready"] > validation["total"]["completed"]:  # begin it again
            validation["total"] = dict(zip(_COUNTS, (1, 1, 0, 0), strict=True))
            validation |= {"current": dict.fromkeys(_COUNTS, 0), "is_last_batch": False}
