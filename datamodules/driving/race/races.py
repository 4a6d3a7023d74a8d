"""The article's rules for a round, for every car of a game at once."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.compiled import compiled
from ...common.errors import require_rate
from ..tracks.lines import Flags, Floats, Ints, LineSlots, project, value_at
from ..tracks.reference_lap import fastest_speeds
from ..tracks.track import REFERENCE_RUN_UP, REFERENCE_SPACING_M
from .game import STEP_S, Course, Game
from .reward import MISTAKE, TOO_FAR_M, Reward, is_mistake, paced, perpetuity, step_reward
from .sensors import SPEED_COLUMN, Observations, Sensors

_MISTAKE_STEPS = round(4 / STEP_S)
_RESPAWNS_PER_CHECKPOINT = 4
_WINDOW = 10  # segments of the reference on each side of the last place: 200 m/s
_WINDOWS_TO_A_RESPAWN = 3  # the real game puts a car some way from where it passed the checkpoint
_CRAWLING_M_PER_S = 7.0  # a round that is slower is cut off


class Outcome(IntEnum):
    """Every outcome but the first ends an episode, and those after the second end a round."""

    DRIVING = 0
    RESPAWNED = 1
    FINISHED = 2
    GAVE_UP = 3
    TIMED_OUT = 4  # not the article's: a truncation, so the state keeps its value


class Steps(NamedTuple):
    """One step has this result for each car."""

    observations: Observations  # where an episode has ended, its true last one
    rewards: Floats
    outcomes: Ints

    @property
    def terminated(self) -> Flags:
        return np.asarray((self.outcomes != Outcome.DRIVING) & ~self.truncated)

    @property
    def truncated(self) -> Flags:
        return np.asarray(self.outcomes == Outcome.TIMED_OUT)


class Round(NamedTuple):
    """A round is one attempt at a lap, with its respawns."""

    track: str
    finished: bool
    time_s: float
    reference_lap_s: float
    respawns: int
    progress: float  # the share of the lap

    def summary(self) -> str:
        how = f"finished in {self.time_s:.2f} s" if self.finished else f"{self.progress:.0%} driven"
        return f"{self.track}: {how}; respawns: {self.respawns}"


class Races:
    """It rewards the cars of a game, and ends their episodes and rounds.

    After a step, the caller must `respawn` or `start` each car whose episode has ended.

    Args:
        game: Where the cars drive.
        sensors: What is observed.
        discount: The learner's, which sets the rewards for finishing and for respawning.
        reward: The article's `progress`, or the `pace` against the reference lap.
    """

    def __init__(
        self,
        game: Game,
        sensors: Sensors = Sensors(),
        discount: float = 0.95,
        reward: Reward = "progress",
    ) -> None:
        require_rate(discount=discount)
        self.game = game
        self.sensors = sensors
        self.discount = discount
        self.reward = reward
        self.all_cars = np.arange(game.cars)
        self._tracks: dict[int, Course] = {}
        self._references = LineSlots(game.cars, SPEED_COLUMN + 1)
        # Places on the reference, as fractional indices.
        self._places, self._furthest, self._checkpoint_places = np.zeros((3, game.cars))
        self._names = np.full(game.cars, "", object)
        self._lengths_m, self._reference_laps_s = np.ones((2, game.cars))
        counters = np.zeros((4, game.cars), np.int64)
        self._mistake_steps, self._checkpoints, self._respawns_here, self._respawns = counters

    def start(self, car: int, track: Course) -> None:
        """Begin a round."""
        if self._tracks.get(car) is not track:
            self.game.load(car, track)
            self._tracks[car] = track
            speeds = fastest_speeds(track.reference[:, 5].copy(), REFERENCE_SPACING_M)
            self._references.put(car, np.column_stack([track.reference, speeds]))
            self._names[car], self._lengths_m[car] = track.name, track.length_m
            self._reference_laps_s[car] = track.reference_lap_s
        self.game.restart(car)
        self._checkpoints[car] = self._respawns_here[car] = self._respawns[car] = 0
        self._checkpoint_places[car] = REFERENCE_RUN_UP
        self._locate(car)

    def respawn(self, car: int) -> None:
        self.game.respawn(car)
        self._respawns_here[car] += 1
        self._respawns[car] += 1
        self._locate(car)

    def step(self, actions: Ints) -> Steps:
        self.game.apply(actions)
        self._state = state = self.game.read()
        rewards, outcomes = _judge(
            state.position,
            state.velocity,
            state.checkpoints,
            state.finished,
            self._references.points,
            self._references.counts,
            self._places,
            self._furthest,
            self._checkpoint_places,
            self._mistake_steps,
            self._checkpoints,
            self._respawns_here,
            self.discount,
            state.step_s,
            self.reward == "pace",
        )
        time_limits_s = 60 + self._lengths_m / _CRAWLING_M_PER_S
        overdue = (outcomes == Outcome.DRIVING) & (state.race_time_s > time_limits_s)
        outcomes[overdue] = Outcome.TIMED_OUT
        return Steps(self.observe(self.all_cars), rewards, outcomes)

    @property
    def is_late(self) -> bool:
        """Whether the last step was late."""
        return self._state.is_late

    def observe(self, cars: Ints) -> Observations:
        mistake = self._mistake_steps / _MISTAKE_STEPS
        observations = self.sensors.read(cars, self._state, self._references, self._places, mistake)
        if self.sensors.frame_pixels:
            observations = observations._replace(
                frame=self.game.frames(cars, self.sensors.frame_pixels)
            )
        return observations

    def round(self, car: int) -> Round:
        """Tell how the car's round stands."""
        return Round(**{field: values.item(car) for field, values in self.rounds().items()})

    def rounds(self) -> dict[str, NDArray[Any]]:
        """Return each field of `Round`, for all cars."""
        driven_m = (self._furthest - REFERENCE_RUN_UP) * REFERENCE_SPACING_M
        shares = np.minimum(np.maximum(driven_m / self._lengths_m, 0.0), 1.0)
        return {
            "track": self._names.copy(),
            "finished": self._state.finished.astype(np.bool_),
            "time_s": self._state.race_time_s.astype(np.float64),
            "reference_lap_s": self._reference_laps_s.copy(),
            "respawns": self._respawns.copy(),
            "progress": np.where(self._state.finished, 1.0, shares),
        }

    def _locate(self, car: int) -> None:
        """The furthest point goes back with the car, or it could never catch up within 4 s."""
        self._state = self.game.read()
        place, position = self._checkpoint_places[car], self._state.position[car]
        for _ in range(_WINDOWS_TO_A_RESPAWN):
            place = project(self._tracks[car].reference, position, place, _WINDOW)[0]
        self._places[car] = self._furthest[car] = place
        self._mistake_steps[car] = 0


@compiled()
def _judge(
    positions: Floats,
    velocities: Floats,
    passed: Ints,
    finished: Flags,
    references: Floats,
    counts: Ints,
    places: Floats,
    furthest: Floats,
    checkpoint_places: Floats,
    mistake_steps: Ints,
    checkpoints: Ints,
    respawns_here: Ints,
    discount: float,
    step_s: float,
    is_paced: bool,
) -> tuple[Floats, Ints]:
    window = max(_WINDOW, round(_WINDOW * step_s / STEP_S))
    rewards, outcomes = np.zeros(len(places)), np.zeros(len(places), np.int64)
    for car in range(len(places)):
        line = references[car, : counts[car]]
        places[car], distance_m = project(line, positions[car], places[car], window)
        progress_m = (places[car] - furthest[car]) * REFERENCE_SPACING_M
        if distance_m <= TOO_FAR_M:
            furthest[car] = max(furthest[car], places[car])
        if passed[car] > checkpoints[car]:
            checkpoints[car], checkpoint_places[car] = passed[car], places[car]
            respawns_here[car] = 0

        reward, mistake = step_reward(progress_m, distance_m, step_s), MISTAKE
        if is_paced:
            speed = value_at(line, places[car], SPEED_COLUMN)
            reward, mistake = paced(reward, speed), paced(mistake, speed)
        rewards[car] = reward
        mistake_steps[car] = mistake_steps[car] + 1 if is_mistake(progress_m, distance_m) else 0
        if finished[car]:
            finish = 0.0 if is_paced else np.sqrt((velocities[car] ** 2).sum())
            rewards[car], outcomes[car] = perpetuity(finish, discount), Outcome.FINISHED
        elif mistake_steps[car] > _MISTAKE_STEPS:
            rewards[car] = perpetuity(mistake, discount)
            gives_up = respawns_here[car] >= _RESPAWNS_PER_CHECKPOINT
            outcomes[car] = Outcome.GAVE_UP if gives_up else Outcome.RESPAWNED
    return rewards, outcomes
