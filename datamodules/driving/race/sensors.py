"""The article's inputs (telemetry, the reference in the car's frame, a frame), and two of ours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.compiled import compiled
from ...common.errors import require
from ..tracks.lines import Floats, Ints, LineSlots, value_at
from ..tracks.performance import GRIP
from ..tracks.track import REFERENCE_SPACING_M, VIEW_M
from .game import State

_TELEMETRY = 10  # the velocity in the car's frame, the gauges, and the time in a mistake state
_SIDEWAYS_TELEMETRY = [1, 3, 4]  # the speed to the left, the yaw rate and the steering
# A wider road is seen as this wide, so that it is driven no worse than the roads of training.
_WIDEST_M = 14.0
_TURNS_AHEAD_S = 0.25, 0.5, 0.8, 1.2, 1.7, 2.4
_SLOWEST_M_PER_S = 12.0  # a slower car looks as far ahead as one at this speed
SPEED_COLUMN = 6  # which `Races` adds to a course's reference
SMALLEST_FRAME = 36  # that the convolutions accept


class Observations(NamedTuple):
    """Each array has a row for each of C cars."""

    telemetry: NDArray[np.float32]  # (C, 10)
    reference: NDArray[np.float32]  # (C, points, 3 to 6)
    frame: NDArray[np.uint8]  # (C, pixels, pixels)
    speeds: NDArray[np.float32]  # (C, points or 0)
    turns: NDArray[np.float32]  # (C, 6 or 0, 1 or 3)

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
        turns: Tell how hard the car must turn to meet the reference at six times ahead. With
            `road_edges`, tell how hard it must turn to clear each edge until then too.
    """

    reference_m: Sequence[float] = (0, 6, 13, 22, 33, 46, 62, 80, 100, 125, 155, 190, 230)
    road_edges: bool = True
    bends: bool = True
    frame_pixels: int = 0
    speeds: bool = False
    turns: bool = False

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
            np.zeros((cars, self.turns * len(_TURNS_AHEAD_S), 1 + 2 * self.road_edges), np.float32),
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
        if self.turns:
            motion = state.axes, state.position, state.velocity
            _turns(observations.turns, cars, *motion, references.points, references.counts, places)
        return observations

    def mirror(self, seen: Observations) -> Observations:
        """Return what would be observed with left and right swapped."""
        telemetry, reference = seen.telemetry.copy(), seen.reference.copy()
        telemetry[:, _SIDEWAYS_TELEMETRY] *= -1
        reference[..., 1] *= -1
        turns = -seen.turns
        if self.road_edges:
            reference[..., 3:5], turns = seen.reference[..., [4, 3]], turns[..., [0, 2, 1]]
        return Observations(telemetry, reference, seen.frame[..., ::-1], seen.speeds, turns)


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
                right, left = _seen_room(value_at(line, place, 3), value_at(line, place, 4))
                out[row, point, 3], out[row, point, 4] = right / 6 - 1, left / 6 - 1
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


@compiled()
def _turns(
    out: NDArray[np.float32],
    cars: Ints,
    axes: Floats,
    position: Floats,
    velocity: Floats,
    references: Floats,
    counts: Ints,
    places: Floats,
) -> None:
    """Seen from above, with points as complex numbers. A turn is the share of the grip that an arc
    to a point needs, positive to the left. Those to the edges bound a safe one from both sides."""
    for row, car in enumerate(cars):
        line = references[car, : counts[car]]
        here = complex(position[car, 0], position[car, 1])
        # The nose gives a car that stands its direction.
        motion = complex(velocity[car, 0] + axes[car, 0, 0], velocity[car, 1] + axes[car, 0, 1])
        speed = max(abs(motion), _SLOWEST_M_PER_S)
        into_motion = motion.conjugate() / (abs(motion) + 1e-6)
        first = int(places[car]) + 2
        for time, seconds in enumerate(_TURNS_AHEAD_S):
            last = min(int(places[car] + speed * seconds / REFERENCE_SPACING_M) + 1, len(line) - 2)
            to_line, least, most = 0.0, -np.inf, np.inf
            for i in range(min(first, last), last + 1):
                point = (complex(line[i, 0], line[i, 1]) - here) * into_motion
                chord = complex(line[i + 1, 0] - line[i - 1, 0], line[i + 1, 1] - line[i - 1, 1])
                leftwards = 1j * chord * into_motion * (0.5 / REFERENCE_SPACING_M)
                right, left = _seen_room(line[i, 3], line[i, 4])
                to_line = _curvature_to(point)
                least = max(least, _curvature_to(point - right * leftwards))
                most = min(most, _curvature_to(point + left * leftwards))
            first = last + 1
            for column in range(out.shape[2]):
                share = (to_line, least, most)[column] * speed**2 / GRIP
                out[row, time, column] = 2 * np.tanh(share / 2)


@compiled()
def _curvature_to(point: complex) -> float:
    """Of the arc that leaves the origin along the real axis."""
    return 2 * point.imag / (point.real**2 + point.imag**2 + 1e-3)


@compiled()
def _seen_room(right: float, left: float) -> tuple[float, float]:
    half = _WIDEST_M / 2
    return min(right, _WIDEST_M - min(left, half)), min(left, _WIDEST_M - min(right, half))
