"""The article's three inputs: telemetry, the reference trajectory in the car's frame, a frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.compiled import compiled
from ...common.errors import require
from ..tracks.lines import Floats, Ints, LineSlots, value_at
from ..tracks.track import REFERENCE_SPACING_M, VIEW_M
from .game import State

_TELEMETRY = 10  # the velocity in the car's frame, the gauges, and the time in a mistake state
# A wider road is seen as this wide, so that it is driven no worse than the roads of training.
_WIDEST_M = 14.0
SPEED_COLUMN = 6  # which `Races` adds to a course's reference
SMALLEST_FRAME = 36  # that the convolutions accept


class Observations(NamedTuple):
    """Each array has a row for each of C cars."""

    telemetry: NDArray[np.float32]  # (C, 10)
    reference: NDArray[np.float32]  # (C, points, 3 to 6)
    frame: NDArray[np.uint8]  # (C, pixels, pixels)
    speeds: NDArray[np.float32]  # (C, points or 0)

    def with_rows(self, cars: Ints, rows: "Observations") -> "Observations":
        arrays: list[Any] = [np.array(array) for array in self]
        for array, new in zip(arrays, rows, strict=True):
            array[cars] = new
        return Observations._make(arrays)


@dataclass(frozen=True)
class Sensors:
    """The sensors decide what the agent observes.

    Args:
        reference_m: The reference trajectory's points, by their distance ahead of the car's place.
        road_edges: Give each point the room on its right and left too.
        bends: Give each point the sharpest bend since the point before it too.
        frame_pixels: The side of the frame, or 0 for none.
        speeds: Tell how much faster than the car the reference lap is at each point.
    """

    reference_m: Sequence[float] = (0, 6, 13, 22, 33, 46, 62, 80, 100, 125, 155, 190, 230)
    road_edges: bool = True
    bends: bool = True
    frame_pixels: int = 0
    speeds: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "reference_m", tuple(map(float, self.reference_m)))
        require(
            bool(self.reference_m) and all(0 <= ahead <= VIEW_M for ahead in self.reference_m),
            f"reference_m needs one or more distances from 0 to {VIEW_M}.",
        )
        require(
            self.frame_pixels == 0 or self.frame_pixels >= SMALLEST_FRAME,
            f"frame_pixels must be 0 or at least {SMALLEST_FRAME}, but is {self.frame_pixels}.",
        )

    def empty(self, cars: int) -> Observations:
        columns = 3 + 2 * self.road_edges + self.bends
        return Observations(
            np.zeros((cars, _TELEMETRY), np.float32),
            np.zeros((cars, len(self.reference_m), columns), np.float32),
            np.zeros((cars, self.frame_pixels, self.frame_pixels), np.uint8),
            np.zeros((cars, self.speeds * len(self.reference_m)), np.float32),
        )

    def read(
        self, cars: Ints, state: State, references: LineSlots, places: Floats, mistake: Floats
    ) -> Observations:
        """The frames are left black. `mistake` is the share of the time allowed that has passed."""
        observations, ahead_m = self.empty(len(cars)), np.array(self.reference_m)
        lines = references.points, references.counts, places, ahead_m
        _telemetry(observations.telemetry, cars, state.axes, state.velocity, state.gauges, mistake)
        pose, columns = (state.axes, state.position), (self.road_edges, self.bends)
        _reference(observations.reference, cars, *pose, *lines, *columns)
        if self.speeds:
            _speeds(observations.speeds, cars, state.velocity, *lines)
        return observations


@compiled()
def _telemetry(
    out: NDArray[np.float32],
    cars: Ints,
    axes: Floats,
    velocity: Floats,
    gauges: Floats,
    mistake: Floats,
) -> None:
    for row, car in enumerate(cars):
        for axis in range(3):
            speed = (axes[car, axis] * velocity[car]).sum()
            out[row, axis] = speed / (25.0 if axis == 0 else 5.0)
        out[row, 3:-1] = gauges[car]
        out[row, -1] = mistake[car]


@compiled()
def _reference(
    out: NDArray[np.float32],
    cars: Ints,
    axes: Floats,
    position: Floats,
    references: Floats,
    counts: Ints,
    places: Floats,
    ahead_m: Floats,
    road_edges: bool,
    bends: bool,
) -> None:
    """A point is given from where it would be if the line ran straight ahead from the car, and in
    a unit that grows with its distance, so that all inputs are of a size."""
    for row, car in enumerate(cars):
        line = references[car, : counts[car]]
        before = int(places[car])
        for point, ahead in enumerate(ahead_m):
            place = places[car] + ahead / REFERENCE_SPACING_M
            x = value_at(line, place, 0) - position[car, 0]
            y = value_at(line, place, 1) - position[car, 1]
            z = value_at(line, place, 2) - position[car, 2]
            for axis in range(3):
                metres = axes[car, axis, 0] * x + axes[car, axis, 1] * y + axes[car, axis, 2] * z
                out[row, point, axis] = (metres - (ahead if axis == 0 else 0)) / (4 + ahead / 4)
            if road_edges:
                right, left = value_at(line, place, 3), value_at(line, place, 4)
                out[row, point, 3] = min(right, _WIDEST_M - min(left, _WIDEST_M / 2)) / 6 - 1
                out[row, point, 4] = min(left, _WIDEST_M - min(right, _WIDEST_M / 2)) / 6 - 1
            if bends:
                here, sharpest = min(int(place), len(line) - 1), 0.0
                for index in range(min(before, here), here + 1):
                    sharpest = max(sharpest, line[index, 5])
                out[row, point, -1], before = 10 * np.sqrt(sharpest) - 0.5, here


@compiled()
def _speeds(
    out: NDArray[np.float32],
    cars: Ints,
    velocity: Floats,
    references: Floats,
    counts: Ints,
    places: Floats,
    ahead_m: Floats,
) -> None:
    for row, car in enumerate(cars):
        line, speed = references[car, : counts[car]], np.sqrt((velocity[car] ** 2).sum())
        for point, ahead in enumerate(ahead_m):
            place = places[car] + ahead / REFERENCE_SPACING_M
            out[row, point] = (value_at(line, place, SPEED_COLUMN) - speed) / (5 + ahead / 10)
