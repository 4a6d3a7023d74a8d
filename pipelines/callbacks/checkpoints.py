"""`checkpoints/best.ckpt` and `checkpoints/last.ckpt`."""

import logging
import math
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import torch
from filelock import FileLock
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from ...datamodules.common.errors import InputError, require
from ...datamodules.common.lightning_internals import checkpoint_of_this_rank
from ...datamodules.common.writing import replacing
from ...modules.common.resumable import Diverged
from ..reports.run_folder import folder_of, is_dry_run
from .interruption import ForcedStop

log = logging.getLogger(__name__)


class Checkpoints(Checkpoint):
    """Save the last and the best weights after each validation, and the last on an interruption.

    A generation run that fails between two updates, as when its reward raises, saves the last too.

    Without validation, they are saved after each epoch, and ranked if `monitor` is logged.

    A whole validation before step 1 (`num_sanity_val_steps: -1`) competes too, so fine-tuning
    that only does harm leaves the starting weights as the best.

    Args:
        monitor: The logged metric that ranks checkpoints. Without one, the last is the best.
        mode: Whether its best value is the highest or the lowest.
    """

    def __init__(self, monitor: str | None = None, mode: Literal["max", "min"] = "max") -> None:
        self.monitor = monitor
        self.mode = mode
        self.best_score: float | None = None
        self.best_step: int | None = None
        self._training_began = False
        self._last_saved_step: int | None = None
        self._has_new_weights = False  # that are whole: no update or save is under way

    def state_dict(self) -> dict[str, Any]:
        ranking = [self.monitor, self.mode]
        return {"best_score": self.best_score, "best_step": self.best_step, "ranking": ranking}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        ranking = [self.monitor, self.mode]
        if state_dict.get("ranking", ranking) == ranking:  # or the scores cannot be compared
            self.best_score, self.best_step = state_dict["best_score"], state_dict["best_step"]

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if type(trainer.strategy.checkpoint_io) is TorchCheckpointIO:
            trainer.strategy.checkpoint_io = AtomicCheckpointIO()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._training_began = True
        if not trainer.strategy.broadcast(folder_of(trainer).best.exists()):  # a new folder
            self.best_score = self.best_step = None

    def on_before_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._has_new_weights = False

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # An agent's step changes its replay buffer and several networks, so it is never whole.
        self._has_new_weights = getattr(trainer.lightning_module, "family", None) == "generation"
        last_epoch = trainer.current_epoch + 1 == trainer.max_epochs
        if trainer.global_step == trainer.max_steps or (last_epoch and trainer.is_last_batch):
            trainer.should_stop = True  # so that the final weights are validated

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        partial = trainer.sanity_checking and trainer.num_sanity_val_steps != math.inf
        if trainer.state.fn == "fit" and not partial:
            self._save(trainer, self._score(trainer))
        elif partial and self._looks_misspelt(trainer):
            self._score(trainer)  # it is refused now, and not after the first epoch

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if not trainer.enable_validation:  # an agent is ranked by its training episodes
            is_ranked = {self.monitor, "episodes/score"} & set(trainer.callback_metrics)
            self._save(trainer, self._score(trainer) if is_ranked else None)
        elif trainer.should_stop and self._last_saved_step != trainer.global_step:
            # check_val_every_n_epoch left the final weights without a score.
            self._write(trainer, folder_of(trainer).last)
            if self.best_step is None:
                self._save(trainer, None)

    def on_exception(
        self, trainer: Trainer, pl_module: LightningModule, exception: BaseException
    ) -> None:
        is_alone = trainer.world_size == 1  # Ctrl-C finds each rank at another point
        stops = SIGTERMException | KeyboardInterrupt if is_alone else SIGTERMException
        last = folder_of(trainer).last
        # Before training begins, a resumed run has not yet restored what last.ckpt holds.
        if isinstance(exception, stops) and self._training_began:
            self._write(trainer, last)
            if trainer.is_global_zero:
                log.info(f"Interrupted. To resume, add --ckpt_path {last}")
        elif self._can_rescue(trainer, exception):
            with suppress(InputError, OSError):  # the first error is the one to show
                self._write(trainer, last, with_other_ranks=is_alone)
                log.info(f"Saved step {trainer.global_step}. To resume, add --ckpt_path {last}")

    def _can_rescue(self, trainer: Trainer, exception: BaseException) -> bool:
        is_failure = isinstance(exception, Exception | ForcedStop)
        has_all_weights = trainer.world_size == 1 or isinstance(trainer.strategy, DDPStrategy)
        is_sound = self._has_new_weights and not isinstance(exception, Diverged)
        return is_failure and is_sound and has_all_weights

    def _looks_misspelt(self, trainer: Trainer) -> bool:
        """Before training, only the validation's metrics have been logged."""
        name = self.monitor or ""
        alike = get_close_matches(name, trainer.callback_metrics, 1, 0.8)
        return name.startswith("val/") and bool(alike)

    def _score(self, trainer: Trainer) -> float | None:
        if self.monitor is None:
            return None
        if self.monitor in trainer.callback_metrics:
            # A training metric differs between ranks, which must agree on whether to save.
            return trainer.strategy.broadcast(float(trainer.callback_metrics[self.monitor]))
        resume = ""
        if self._training_began:  # the work so far should not be lost to a misspelling
            self._write(trainer, folder_of(trainer).last)
            resume = " Then resume with --ckpt_path last."
        raise InputError(
            f"The best checkpoint is to be chosen by {self.monitor!r}, but nothing logs that. Set "
            f"checkpoints.monitor to one of {list(trainer.callback_metrics)}, or add the callback "
            f"that logs it.{resume}"
        )

    def _save(self, trainer: Trainer, score: float | None) -> None:
        sign = 1 if self.mode == "max" else -1
        if score is None or self.best_score is None or sign * score > sign * self.best_score:
            self.best_score, self.best_step = score, trainer.global_step
            self._write(trainer, folder_of(trainer).best)
        if not trainer.sanity_checking:
            self._last_saved_step = trainer.global_step
            self._write(trainer, folder_of(trainer).last)

    def _write(self, trainer: Trainer, path: Path, with_other_ranks: bool = True) -> None:
        self._has_new_weights = False
        finite = [weights.isfinite().all() for weights in trainer.lightning_module.parameters()]
        require(
            all(finite),
            f"The weights are not finite after step {trainer.global_step}, and are not saved. "
            "Resume with a lower learning rate, or in a higher precision.",
        )
        if is_dry_run(trainer):
            return
        folder = folder_of(trainer)
        unchanged = folder.best if path == folder.last else folder.last
        if with_other_ranks:
            if trainer.is_global_zero:
                folder.retire_scores(unchanged)
            trainer.save_checkpoint(path, weights_only=False)  # with the optimizer's state
            return
        # `save_checkpoint` would wait for the other ranks, which wait for this one's gradients.
        checkpoint = checkpoint_of_this_rank(trainer)
        with FileLock(folder.path / ".saving"):  # several may have failed
            folder.retire_scores(unchanged)
            trainer.strategy.checkpoint_io.save_checkpoint(checkpoint, path)


class AtomicCheckpointIO(TorchCheckpointIO):
    """Write a checkpoint beside its final path, and rename it.

    Lightning moves the file from the temporary folder, which across disks is a copy.
    """

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        if "://" in str(path):
            super().save_checkpoint(checkpoint, path, storage_options)
            return
        with replacing(Path(path)) as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:  # its archive fails to close, which hides a full disk
                if isinstance(error.__context__, OSError):
                    raise error.__context__ from None
                raise
