"""Ctrl-C and SIGTERM stop all processes after the same step."""

import logging
import signal
import sys
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import SIGTERMException

log = logging.getLogger(__name__)


class Interruption(Callback):
    """Raise SIGTERMException where the state is whole, for `Checkpoints` to save it.

    Lightning's own handlers stop in the middle of an update, and leave the ranks out of step.
    """

    def __init__(self) -> None:
        self.signal = 0
        self._has_work_to_save = False

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.signal = signal.SIGTERM if trainer.received_sigterm else 0
        for number in (signal.SIGINT, signal.SIGTERM):  # Lightning puts the earlier ones back
            signal.signal(number, self._note)

    on_sanity_check_start = on_train_start

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        self._has_work_to_save = True

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        trainer._signal_connector.received_sigterm = self._any_rank_was_signalled(trainer)

    def on_validation_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # A run that has reached its limit would not come back to its last validation.
        may_stop = self._has_work_to_save and not trainer.should_stop
        if may_stop and self._any_rank_was_signalled(trainer):
            raise SIGTERMException

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        if not isinstance(exception, SIGTERMException):  # the others would wait for this process
            for process in getattr(trainer.strategy.launcher, "procs", []):
                process.kill()

    def _note(self, number: int, _: object) -> None:
        if not self._has_work_to_save or number == self.signal == signal.SIGINT:
            sys.exit(128 + number)
        self.signal = number
        if number == signal.SIGINT:
            log.info("Stopping after this step. Ctrl-C again stops at once, without saving.")

    def _any_rank_was_signalled(self, trainer: Trainer) -> bool:
        if trainer.world_size == 1:
            return bool(self.signal)
        own = torch.tensor(int(self.signal), device=trainer.strategy.root_device)
        agreed = int(trainer.strategy.reduce(own, reduce_op="max"))
        if agreed:  # or a signal that came during the exchange would be forgotten
            self.signal = agreed
        return bool(agreed)
