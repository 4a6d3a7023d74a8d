"""What a run folder says about its scores, and whether two runs' can be compared."""

import csv
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from ....datamodules.common.errors import InputError, require
from ....datamodules.readers.text import read_lines, read_yaml
from ..run_folder import RESULTS_FORMAT, RunFolder

TRAINING_SCORE = "training_score"  # the mean of a game's last training episodes, as papers give it


def is_reward(metric: str) -> bool:
    """Whether a metric is the reward or one of its parts."""
    return metric.partition("/")[0] == "reward"


class Run:
    """Read a run folder's config, scores, history and outputs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = RunFolder(path)
        results = self.folder.read_results()
        require(
            results.get("format", 0) <= RESULTS_FORMAT,
            f"{self.folder.results} is of a newer format. Upgrade stepcredit.",
        )
        with self.reading(self.folder.results):
            self.seed: int | None = results.get("seed")
            self.fit: dict[str, Any] = results.get("fit", {})
            self.test: dict[str, Any] = results.get("test", {})
            self.history: list[dict[str, float]] = self.fit.get("history", [])
            self.data = str(self.test.get("data") or self.fit.get("data") or "the test set")
            self.signatures: dict[str, str] = self.test.get("signatures", {})
            self.scores = {name: float(v) for name, v in self.test.get("metrics", {}).items()}
            if self.history and "score" in self.history[-1] and self.data == self.fit.get("data"):
                self.scores[TRAINING_SCORE] = self.history[-1]["score"]
        config = read_yaml(self.folder.config) if self.folder.config.exists() else None
        self.config: dict[str, Any] = config if isinstance(config, dict) else {}

    @property
    def minutes(self) -> float | None:
        """The time in training and validation. Only a first run prepares the data."""
        return self.minutes_at(self.fit["wall_time_s"]) if self.fit else None

    def minutes_at(self, wall_time_s: float) -> float:
        return max(0.0, wall_time_s - float(self.fit["preparation_s"])) / 60

    @property
    def monitor(self) -> str:
        """The metric that ranks its checkpoints, by its name in the history."""
        return str(self.config.get("checkpoints", {}).get("monitor") or "").rpartition("/")[2]

    @property
    def start(self) -> Path:
        """The checkpoint that it started from; empty if there is none."""
        return Path(self.config.get("model", {}).get("init_args", {}).get("init_from") or "")

    @property
    def last_episodes(self) -> int:
        """How many episodes its training score is the mean of."""
        callbacks = self.config.get("trainer", {}).get("callbacks") or []
        settings = (c.get("init_args") or {} for c in callbacks if isinstance(c, dict))
        return next((s["last_episodes"] for s in settings if "last_episodes" in s), 100)

    @cached_property
    def outputs(self) -> list[dict[str, Any]]:
        """Each test example's source, references, hypothesis and rewards; none for an agent."""
        path = self.folder.outputs("test")
        if "examples" not in self.test or not path.exists():
            return []
        with self.reading(path):
            records = (json.loads(line) for line in read_lines(path) if line)
            texts = "source", "references", "hypothesis"
            return [{k: r[k] for k in (*texts, *filter(is_reward, r))} for r in records]

    def episodes(self, split: str) -> list[dict[str, float]]:
        """Read each episode's step, score and emulator seed. Only text games have any."""
        path = self.folder.episodes(split)
        if not path.exists():
            return []
        with self.reading(path):
            rows = csv.DictReader(read_lines(path))
            return [{k: float(row[k]) for k in ("step", "score", "emulator_seed")} for row in rows]

    @cached_property
    def conditions(self) -> dict[str, object]:
        """All that must agree between two runs, wherever both state it."""
        if "laps" in self.test:
            laps = self.test["laps"]
            test_set = repr(
                sorted((lap["track"], round(lap["reference_lap_s"], 1)) for lap in laps)
            )
        else:
            test_set = self.test.get("examples_sha256", self.data)
        data = self.config.get("data", {}).get("init_args", {})
        stated = {
            "test set": test_set,
            "story file": self.test.get("story_sha256"),
            "episode length": data.get("episode_steps") if TRAINING_SCORE in self.scores else None,
            **{f"signature of {name}": text for name, text in self.signatures.items()},
        }
        return {name: value for name, value in stated.items() if value is not None}

    def conflict(self, other: "Run") -> str | None:
        """Why their scores cannot be compared, if so."""
        for name, own in self.conditions.items():
            if (theirs := other.conditions.get(name, own)) != own:
                return (
                    f"{self.path} ({self.data}) and {other.path} ({other.data}) differ in their "
                    f"{name}: {own} against {theirs}."
                )
        return None

    @staticmethod
    @contextmanager
    def reading(path: Path) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not as stepcredit wrote it ({error!r}).") from error


def find_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run folder, or a folder of them. A folder that is named twice counts once."""
    found: dict[Path, Path] = {}
    for path in paths:
        require(path.exists(), f"There is no folder {path}. Check the path.")
        if RunFolder(path).results.exists():
            found.setdefault(path.resolve(), path)
        elif path.is_dir():  # a pattern such as runs/* also names the reports beside the runs
            inner = [p.parent for p in sorted(path.glob("[!.]*/results.json"))]
            require(
                bool(inner) or (path / "report.html").exists(),
                f"{path} holds no results.json, and no run folder that has one.",
            )
            found |= {p.resolve(): p for p in inner if p.resolve() not in found}
    require(bool(found), "None of these is a run folder.")
    return [Run(path) for path in found.values()]


def by_conditions(runs: Sequence[Run]) -> list[list[Run]]:
    """Group the runs into sets that can be compared with each other."""
    sets: list[list[Run]] = []
    for run in runs:
        alike = next((s for s in sets if not any(map(run.conflict, s))), None)
        if alike is None:
            sets.append(alike := [])
        alike.append(run)
    return sets
