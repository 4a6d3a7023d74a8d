"""Greedy laps, to judge a policy by."""

from collections.abc import Callable, Sequence

import numpy as np

from ..race.game import STEP_S, Game
from ..race.races import Outcome, Races, Round
from ..race.sensors import Sensors
from ..simulator import Simulator
from ..tracks.lines import Floats
from ..tracks.track import Track
from .collector import Policy


class Trace:
    """As a callback of `drive_laps`, it records where each car was, and how fast."""

    def __init__(self) -> None:
        self._steps: list[Floats] = []

    def __call__(self, races: Races) -> None:
        state = races.game.read()
        speeds = np.linalg.norm(state.velocity, axis=1)
        self._steps.append(np.column_stack([state.position[:, :2], speeds]))

    def line(self, car: int, lap: Round) -> Floats:
        """(steps, 3): x, y and speed."""
        return np.array([step[car] for step in self._steps[: round(lap.time_s / STEP_S) + 1]])


def drive_laps(
    policy: Policy,
    sensors: Sensors,
    tracks: Sequence[Track],
    watch: Callable[[Races], None] = lambda races: None,
    game: type[Game] = Simulator,
) -> list[Round]:
    """One round on each track, all at once. `watch` is called before every step."""
    races = Races(game(len(tracks)), sensors)
    for car, track in enumerate(tracks):
        races.start(car, track)
    rounds: dict[int, Round] = {}
    observations = races.observe(races.all_cars)
    while len(rounds) < len(tracks):
        watch(races)
        observations, _, outcomes = races.step(policy(observations).argmax(axis=1))
        for car in outcomes.nonzero()[0].tolist():
            if car in rounds:
                continue
            if outcomes[car] == Outcome.RESPAWNED:
                races.respawn(car)
                observations = races.observe(races.all_cars)
            else:
                rounds[car] = races.round(car)
    return [rounds[car] for car in range(len(tracks))]
