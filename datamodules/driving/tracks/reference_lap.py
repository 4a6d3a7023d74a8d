"""The fastest that the simulated car could follow a line, from a standing start."""

import numpy as np

from ...common.compiled import compiled
from .lines import Floats, curvatures_at, segment_lengths
from .performance import GRIP, engine, resistance


def lap_time_s(line: Floats) -> float:
    """It bounds this line only: a car that takes another can be faster."""
    total = segment_lengths(line).sum()
    distances = np.linspace(0, total, round(total) + 1)
    return time_through_s(curvatures_at(line, distances), distances[1])


def time_through_s(bends: Floats, spacing_m: float) -> float:
    """Along a line with these curvatures, at points so far apart."""
    speeds = fastest_speeds(bends, spacing_m)
    return float((2 * spacing_m / (speeds[1:] + speeds[:-1])).sum())


@compiled()
def fastest_speeds(bends: Floats, step_m: float) -> Floats:
    """At each point of a line with these curvatures, for a car that stands at the first."""
    speeds = np.sqrt(GRIP / np.maximum(bends, 1e-6))
    speeds[0] = 0.0
    for i in range(len(speeds) - 1):
        gain = min(engine(speeds[i]), _spare_grip(speeds[i], bends[i])) - resistance(speeds[i])
        speeds[i + 1] = min(speeds[i + 1], np.sqrt(speeds[i] ** 2 + 2 * gain * step_m))
    for i in range(len(speeds) - 1, 0, -1):
        loss = _spare_grip(speeds[i], bends[i]) + resistance(speeds[i])
        speeds[i - 1] = min(speeds[i - 1], np.sqrt(speeds[i] ** 2 + 2 * loss * step_m))
    return speeds


@compiled()
def _spare_grip(speed: float, bend: float) -> float:
    return float(np.sqrt(max(GRIP**2 - (speed**2 * bend) ** 2, 0.0)))
