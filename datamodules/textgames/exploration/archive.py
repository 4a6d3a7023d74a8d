"""Go-Explore's archive: states to return to, each with the best trajectory to it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..collection.experience import Indexer
from ..engine.trajectory import Trajectory, TrajectoryStep
from ..engine.turn import Turn, clauses, inventory_size, room_id, text_hash
from .reliability import Reliability
from .visit_counts import NO_FACTS, Facts, VisitCounts, facts_of, things_in

_BASE_VALUE = 20  # of a player who carries nothing, in words of an inventory
_VALUE_SCALE = 6  # a cell whose value is so much lower is chosen e times less often
_SPARE_FAILURES = 2
_LOST_FEATURE_VISITS = 10  # counted against a feature whose cells have all been dropped


@dataclass(eq=False)
class Cell:
    """Holds an archived state: the trajectory to it, and how its returns have gone."""

    trajectory: Trajectory
    score: int
    room: int
    place: int
    facts: Facts
    value: float
    returns: int = 0
    failures: int = 0


@dataclass
class _Level:
    chosen: int = 0
    cells: dict[int, Cell] = field(default_factory=dict)  # by feature


class Archive:
    """Keeps one cell for each feature, which is a room or a clause of text, at each score.

    The cell is the state with the largest inventory, the most moves left and the least need for
    luck. Whole states would be too many: every object can be dropped in every room.
    """

    def __init__(self, episode_steps: int) -> None:
        self._episode_steps = episode_steps
        self.reliability = Reliability()
        self._levels: dict[int, _Level] = defaultdict(_Level)  # by score
        self._visits: Counter[int] = Counter()  # by feature
        self._things: dict[int, None] = {}  # the features of inventories

    def __len__(self) -> int:
        return sum(len(set(level.cells.values())) for level in self._levels.values())

    def is_novel(self, turn: Turn) -> bool:
        """Whether it holds something that was never seen, at any score."""
        return not all(feature in self._visits for feature in _features(turn))

    def add(self, turn: Turn, trajectory: Trajectory) -> bool:
        """Return whether the state holds something new at its score."""
        view, share_left = turn.view, 1 - len(trajectory) / self._episode_steps
        value = (_BASE_VALUE + inventory_size(view.inventory)) * share_left
        value *= self.reliability.of(trajectory)
        room, facts = room_id(view.look), facts_of(view, trajectory)
        cell = Cell(trajectory, view.score, room, turn.place, facts, value)
        features = _features(turn)
        self._visits.update(features)
        self._things |= dict.fromkeys(things_in(view))
        return self._keep(cell, features)

    def choose_promising(self, visits: VisitCounts, generator: np.random.Generator) -> Cell | None:
        """Prefer a high score for few moves, a new score, and a place that was seldom visited."""
        moves = {
            score: min(len(cell.trajectory) for cell in level.cells.values())
            for score, level in self._levels.items()
            if level.cells
        }
        if not moves:
            return None
        # Nobody knows what a move is worth in points, so its price is drawn anew each time.
        price = generator.exponential() * (max(moves) - min(moves)) / self._episode_steps
        levels = [self._levels[s] for s in sorted(moves, key=lambda s: price * moves[s] - s)]
        weights = [(10 + level.chosen) ** -0.5 / rank for rank, level in enumerate(levels, start=1)]
        level = levels[weighted_order(weights, generator)[0]]
        level.chosen += 1

        cells = list(dict.fromkeys(level.cells.values()))
        best = max(cell.value for cell in cells)
        in_place = Counter(cell.place for cell in cells)
        weights = [
            visits.place_weight(cell.place, cell.facts)
            / in_place[cell.place]
            * math.exp((cell.value - best) / _VALUE_SCALE)
            / (1 + cell.returns)
            for cell in cells
        ]
        return cells[weighted_order(weights, generator)[0]]

    def choose_rare(self, generator: np.random.Generator) -> Cell | None:
        """Prefer a feature that has seldom been seen, at whatever score."""
        return self._choose_by_feature(list(self._visits), 2, generator)

    def choose_carrying(self, generator: np.random.Generator) -> Cell | None:
        """Prefer a thing that has seldom been carried."""
        return self._choose_by_feature(list(self._things), 0.5, generator)

    def note_return(self, cell: Cell, has_arrived: bool, steps_on_track: int) -> None:
        """Drop a cell whose trajectory fails under most seeds."""
        self.reliability.learn(cell.trajectory[:steps_on_track], has_failed=not has_arrived)
        cell.returns, cell.failures = cell.returns + has_arrived, cell.failures + (not has_arrived)
        if cell.failures > cell.returns + _SPARE_FAILURES:
            level = self._levels[cell.score]
            level.cells = {
                feature: other for feature, other in level.cells.items() if other is not cell
            }

    def pack(self) -> dict[str, Any]:
        """Each distinct cell and move is stored once."""
        cells, moves = Indexer(), Indexer()
        levels: list[Any] = []
        for score, level in self._levels.items():
            numbers = [(feature, cells[cell]) for feature, cell in level.cells.items()]
            levels.append(([], {"score": score, "chosen": level.chosen, "cells": numbers}))
        return {
            "levels": levels,
            "cells": [_pack_cell(cell, moves) for cell in cells],
            "moves": list(moves),
            "heard": list(self._visits),
            "reliability": self.reliability.pack(),
            "things": list(self._things),
            "visits": list(self._visits.values()),
        }

    def unpack(self, packed: dict[str, Any]) -> None:
        """A stored level may name a set of rewards. Levels with one score are merged."""
        moves = [TrajectoryStep(*move) for move in packed["moves"]]
        for _, level in packed["levels"]:
            self._levels[level["score"]].chosen += level["chosen"]
            cells: dict[int, Cell] = {}
            for feature, number in level["cells"]:
                if number not in cells:
                    cells[number] = _unpack_cell(packed["cells"][number], level["score"], moves)
                self._keep(cells[number], [feature])
        self.reliability.unpack(packed.get("reliability", []))
        self._things = dict.fromkeys(packed.get("things", ()))
        visits = packed.get("visits", [1] * len(packed["heard"]))
        self._visits = Counter(dict(zip(packed["heard"], visits, strict=True)))

    def _choose_by_feature(
        self, features: list[int], power: float, generator: np.random.Generator
    ) -> Cell | None:
        if not features:
            return None
        visits = np.fromiter(map(self._visits.__getitem__, features), float)
        feature = features[(generator.exponential(size=len(visits)) * visits**power).argmin()]
        cells = [level.cells[feature] for level in self._levels.values() if feature in level.cells]
        self._visits[feature] += 1 if cells else _LOST_FEATURE_VISITS
        weights = [cell.value**2 for cell in cells]
        return cells[weighted_order(weights, generator)[0]] if cells else None

    def _keep(self, cell: Cell, features: Sequence[int]) -> bool:
        cells = self._levels[cell.score].cells
        known = len(cells)
        cells |= {f: cell for f in features if f not in cells or cells[f].value < cell.value}
        return len(cells) > known


def weighted_order(weights: list[float], generator: np.random.Generator) -> list[int]:
    """All indices, in the order of a weighted draw without replacement."""
    races = generator.exponential(size=len(weights)) / np.maximum(weights, 1e-300)
    return list(races.argsort().tolist())


def _pack_cell(cell: Cell, moves: Indexer) -> dict[str, Any]:
    return {
        "way": [moves[move] for move in cell.trajectory],
        "room": cell.room,
        "place": cell.place,
        "facts": cell.facts,
        "worth": cell.value,
        "returns": cell.returns,
        "failures": cell.failures,
    }


def _unpack_cell(packed: dict[str, Any], score: int, moves: list[TrajectoryStep]) -> Cell:
    trajectory, facts = tuple(moves[n] for n in packed["way"]), packed.get("facts", NO_FACTS)
    record = packed["worth"], packed["returns"], packed["failures"]
    return Cell(trajectory, score, packed["room"], packed.get("place", 0), tuple(facts), *record)


def _features(turn: Turn) -> list[int]:
    said = clauses(f"{turn.view.observation}\n{turn.view.inventory}")
    return [hash((turn.place, room_id(turn.view.look))), *map(text_hash, said)]
