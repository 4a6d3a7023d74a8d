"""Synthetic circuits of straights and arcs, and mirrored, reversed and resized variants of any."""

from functools import lru_cache

import numpy as np

from .lines import Floats, left_normals, resampled
from .track import ROAD_SPACING_M, Track

_RADII_M = 12, 300
_LINE_MARGIN_M = 0.7
_SCALES = 0.75, 1.1
_WIDENINGS = 0.5, 1.5
_HALF_WIDTHS_M = 1, 100  # so that a variant stays within a track's limits


@lru_cache(maxsize=256)
def generated_track(seed: int) -> Track:
    """Those of even seeds have a race line."""
    generator = np.random.default_rng(seed)
    while (centre := _rounded(_polygon(generator), generator)) is None:
        pass
    phase = np.linspace(0, 2 * np.pi, len(centre), endpoint=False)
    half_width = generator.uniform(4.5, 7.5) + np.sin(3 * phase + generator.uniform(0, 6))
    raceline = None if seed % 2 else _raceline(centre, half_width - _LINE_MARGIN_M)
    return Track(f"generated-{seed}", np.column_stack([centre, half_width, half_width]), raceline)


def variant(track: Track, number: int) -> Track:
    """The track at another size. In turn it is mirrored, reversed, both, and neither.

    Every fifth has another width too, and its centre line as the reference.
    """
    generator = np.random.default_rng(number)
    scale = generator.uniform(*_SCALES)
    centre, raceline = track.centre * scale, track.raceline * scale
    if number % 5 == 4:
        centre[:, 2:] *= generator.uniform(*_WIDENINGS)
        raceline = centre[:, :2].copy()
    centre[:, 2:] = centre[:, 2:].clip(*_HALF_WIDTHS_M)
    is_mirrored, is_reversed = number % 2 == 0, number % 4 in (1, 2)
    if is_mirrored:
        centre[:, 1] *= -1
        raceline[:, 1] *= -1
    if is_reversed:
        centre, raceline = centre[::-1], raceline[::-1]
    if is_mirrored != is_reversed:
        centre = centre[:, [0, 1, 3, 2]]
    return type(track)(f"{track.name}, variant {number}", centre, raceline)


def _polygon(generator: np.random.Generator) -> Floats:
    """Its corners go once round the origin, so it cannot cross itself."""
    corners = generator.integers(9, 20)
    angles = (np.arange(corners) + generator.uniform(-0.4, 0.4, corners)) * 2 * np.pi / corners
    radii = generator.uniform(300, 650) * generator.uniform(0.3, 1, corners)
    stretch = generator.uniform(1, 1.6), generator.choice([-1, 1])
    return np.asarray(np.stack([np.cos(angles), np.sin(angles)], 1) * radii[:, None] * stretch)


def _rounded(polygon: Floats, generator: np.random.Generator) -> Floats | None:
    """None if a corner is too sharp for the tightest arc."""
    corners = polygon[:, 0] + 1j * polygon[:, 1]
    leaving = np.roll(corners, -1) - corners
    arriving = np.roll(leaving, 1)
    turns = np.angle(leaving / arriving)
    tangents = np.abs(np.tan(turns / 2)) + 1e-9
    widest = 0.48 * np.minimum(np.abs(leaving), np.abs(arriving)) / tangents
    if widest.min() < _RADII_M[0]:
        return None
    low, high = np.log(_RADII_M)
    radii = np.minimum(np.exp(generator.uniform(low, high, len(corners))), widest)

    pieces = [[corners[0] - arriving[0] / 2]]
    for corner, heading, turn, radius, tangent in zip(
        corners, arriving / np.abs(arriving), turns, radii, tangents, strict=True
    ):
        inward = 1j * heading * np.sign(turn) * radius
        entry = corner - heading * radius * tangent
        pieces.append(entry + inward * (1 - np.exp(1j * np.linspace(0, turn, 60))))
    points = np.concatenate(pieces)
    return resampled(np.stack([points.real, points.imag], axis=1), ROAD_SPACING_M)


def _raceline(centre: Floats, room: Floats) -> Floats:
    """Descend on the squared curvature, within the road."""
    normals, line = left_normals(centre), centre
    offsets, momentum = np.zeros(len(centre)), np.zeros(len(centre))
    for _ in range(400):
        bend = line
        for _ in range(2):
            bend = np.diff(bend, 2, axis=0, prepend=bend[-1:], append=bend[:1])
        moved = np.clip(offsets + 0.97 * momentum - 0.1 * (bend * normals).sum(1), -room, room)
        offsets, momentum = moved, moved - offsets
        line = centre + offsets[:, None] * normals
    return line
