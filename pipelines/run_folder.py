"""The files that a run leaves behind."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..datamodules.errors import InputError
from ..datamodules.files.cache import write_atomically

RESULTS_FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.ckpt"

    @property
    def last(self) -> Path:
        return self.path / "checkpoints" / "last.ckpt"

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def predictions(self) -> Path:
        return self.path / "predictions.txt"

    @property
    def coco_results(self) -> Path:
        return self.path / "predictions.json"

    def outputs(self, split: str) -> Path:
        return self.path / f"{split}.jsonl"

    def episodes(self, split: str) -> Path:
        return self.path / f"{split}_episodes.csv"

    def read_results(self) -> dict[str, Any]:
        if not self.results.exists():
            return {"format": RESULTS_FORMAT}
        try:
            return dict(json.loads(self.results.read_text(encoding="utf-8")))
        except ValueError as error:
            raise InputError(f"{self.results} is damaged ({error}). Move it away.") from error

    def write_results(self, results: dict[str, Any]) -> None:
        write_atomically(self.results, json.dumps(results, indent=2) + "\n")
