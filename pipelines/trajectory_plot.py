"""A reference trajectory as a picture."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from ..datamodules.driving.trajectories.trajectory import Trajectory, distances_m
from ..datamodules.files.writing import replacing


def draw_trajectory(path: Path, trajectory: Trajectory, title: str) -> None:
    """From above, coloured by the distance driven, over the height along the way."""
    points = trajectory.points[:: len(trajectory.points) // 20_000 + 1]
    along_m = distances_m(points)
    figure = Figure(figsize=(8, 9), layout="constrained")
    above, side = figure.subplots(2, height_ratios=(4, 1))
    for axes, line in (above, points[:, :2]), (side, np.column_stack([along_m, points[:, 2]])):
        steps = np.stack([line[:-1], line[1:]], axis=1)
        axes.add_collection(LineCollection(list(steps), array=along_m[1:], capstyle="round", lw=2))
        axes.plot(*line[0], "o", color="tab:green", label="start")
        axes.plot(*line[-1], "s", color="black", label="finish")
        axes.autoscale()
    above.set(xlabel="x (m)", ylabel="y (m)")
    above.set_title(title, parse_math=False)  # Trackmania's names are full of dollar signs
    above.axis("equal")
    above.legend(loc="upper right")
    side.set(xlabel="distance (m)", ylabel="height (m)")
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
