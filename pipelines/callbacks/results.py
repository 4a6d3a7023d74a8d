"""`results.json`: what a run scored, with what is needed to compare it to another."""

import json
import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from ..run_folder import RunFolder
from .checkpoints import Checkpoints


class Results(Callback):
    """Keep the run folder's results up to date.

    Another callback adds to an evaluation's record by having a dict `evaluation_details`.
    """

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self._earlier_wall_time_s = 0.0
        self._started = time.monotonic()
        self._history: list[dict[str, float]] = []
        self._final: dict[str, Any] | None = None

    @property
    def wall_time_s(self) -> float:
        return self._earlier_wall_time_s + time.monotonic() - self._started

    def state_dict(self) -> dict[str, Any]:
        return {"wall_time_s": self.wall_time_s, "history": self._history}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._earlier_wall_time_s = state_dict["wall_time_s"]
        self._history = state_dict["history"]

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.state.fn != "fit":
            self._record_evaluation(trainer, "validation", "val/")
        elif not trainer.sanity_checking or trainer.num_sanity_val_steps == float("inf"):
            progress = {"step": trainer.global_step, "wall_time_s": round(self.wall_time_s, 1)}
            self._history.append(progress | _metrics(trainer, "val/"))
            self._record_fit(trainer, finished=False)
            if trainer.sanity_checking:  # Lightning does not log it
                for logger in trainer.loggers:
                    before = {f"val/{k}": v for k, v in _metrics(trainer, "val/").items()}
                    logger.log_metrics(before, step=0)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_fit(trainer, finished=True)

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._record_evaluation(trainer, "test", "test/")

    def teardown(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        if trainer.is_global_zero and self._final is not None:
            print(json.dumps(self._final))

    def _record_fit(self, trainer: Trainer, finished: bool) -> None:
        saver = trainer.checkpoint_callback
        fit = {
            "algorithm": type(trainer.lightning_module).__name__,
            "finished": finished,
            "steps": trainer.global_step,
            "wall_time_s": round(self.wall_time_s, 1),
            "best_step": saver.best_step if finished and isinstance(saver, Checkpoints) else None,
            "device": trainer.strategy.root_device.type,
            "processes": trainer.world_size,
            "threads": torch.get_num_threads(),
            "history": self._history,
        }
        self._record(trainer, "fit", fit)

    def _record_evaluation(self, trainer: Trainer, split: str, prefix: str) -> None:
        record = {"metrics": _metrics(trainer, prefix), "checkpoint": str(trainer.ckpt_path)}
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            record |= getattr(callback, "evaluation_details", {})
        self._record(trainer, split, record)

    def _record(self, trainer: Trainer, section: str, record: dict[str, Any]) -> None:
        if not trainer.is_global_zero or trainer.fast_dev_run:
            return
        folder = RunFolder(Path(trainer.default_root_dir))
        results = folder.read_results()
        if section == "fit":  # scores of earlier weights no longer describe this run
            results = {"format": results["format"]}
        packages = ("stepcredit", "torch", "lightning")
        versions = {"python": platform.python_version()} | {p: version(p) for p in packages}
        data = getattr(getattr(trainer, "datamodule", None), "description", None)
        origin = {"seed": self._seed, "versions": versions, "data": data}
        self._final = origin | results | {section: record}
        folder.write_results(self._final)


def _metrics(trainer: Trainer, prefix: str) -> dict[str, float]:
    logged = trainer.callback_metrics.items()
    return {name.removeprefix(prefix): float(v) for name, v in logged if name.startswith(prefix)}
