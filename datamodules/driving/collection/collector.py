"""The article's collector: it loads maps, cycles the exploration and runs the RL loop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.replay.prioritized import TimeSteps
from ..race.game import Game
from ..race.races import Outcome, Races, Round
from ..race.reward import Reward
from ..race.sensors import Sensors
from ..simulator import Simulator
from ..tracks.lines import Ints
from ..tracks.track import Track
from .exploration import Explorer, Strategy

Policy = Callable[[Any], NDArray[np.floating]]  # from observations to their Q-values


@dataclass(frozen=True)
class CollectorConfig:
    """A collector of simulated cars is made from these settings."""

    tracks: Sequence[Track]
    rounds: Sequence[Strategy]  # of one map
    sensors: Sensors
    discount: float
    cars: int
    rollout_steps: int
    game: type[Game] = Simulator
    reward: Reward = "progress"


class RolloutBatch(NamedTuple):
    """A collector sends this to the learner for each set of weights that it gets."""

    time_steps: TimeSteps
    episodes: list[Any]  # the results of those that have ended, or for cars of their rounds


class Actor:
    """It acts in any game by an exploring policy, and returns the rows for the replay buffer."""

    def __init__(self, races: Races, explorer: Explorer) -> None:
        self._races, self._explorer = races, explorer
        self._observations = races.sensors.empty(races.game.cars)

    def reset(self, cars: Ints) -> TimeSteps:
        """Begin the episodes of cars that have just started or respawned."""
        starts = self._races.observe(cars)
        self._observations = self._observations.with_rows(cars, starts)
        return TimeSteps.of_starts(cars, starts)

    def step(self, policy: Policy, round_numbers: Ints) -> tuple[TimeSteps, Ints]:
        """Move every car by one step, and return each car's `Outcome` too."""
        q, cars = policy(self._observations), self._races.all_cars
        actions = self._explorer.choose(q, round_numbers)
        steps = self._races.step(actions)
        self._observations = steps.observations
        greedy = q[cars, actions] == q.max(axis=1)
        first = np.full(len(cars), self._races.is_late)  # so that no transition leads to it
        rows = TimeSteps(
            cars, first, actions, greedy, steps.rewards, steps.terminated, self._observations
        )
        return rows, steps.outcomes


class CarCollector:
    """It drives a number of cars, each of which takes a new map after its last round."""

    def __init__(self, config: CollectorConfig, seed: Sequence[int]) -> None:
        self._config = config
        self._generator = np.random.default_rng(seed)
        rules = config.sensors, config.discount, config.reward
        self.races = Races(config.game(config.cars), *rules)
        self._actor = Actor(self.races, Explorer(config.rounds, self._generator))
        # The cars begin at different rounds, so that every strategy is always in use.
        self.round_numbers = np.arange(config.cars) % len(config.rounds)
        self.tracks = [self._draw_track() for _ in range(config.cars)]
        for car, track in enumerate(self.tracks):
            self.races.start(car, track)
        self._unsent = [self._actor.reset(self.races.all_cars)]

    def collect(self, policy: Policy) -> RolloutBatch:
        time_steps, self._unsent = self._unsent, []
        rounds: list[Round] = []
        for _ in range(self._config.rollout_steps):
            rows, outcomes = self._actor.step(policy, self.round_numbers)
            time_steps.append(rows)
            if (ended := outcomes.nonzero()[0]).size:
                for car in ended.tolist():
                    if outcomes[car] == Outcome.RESPAWNED:
                        self.races.respawn(car)
                    else:
                        rounds.append(self.races.round(car))
                        self._next_round(car)
                time_steps.append(self._actor.reset(ended))
        return RolloutBatch(TimeSteps.joined(time_steps), rounds)

    def close(self) -> None:
        pass

    def _next_round(self, car: int) -> None:
        self.round_numbers[car] = (self.round_numbers[car] + 1) % len(self._config.rounds)
        if self.round_numbers[car] == 0:
            self.tracks[car] = self._draw_track()
        self.races.start(car, self.tracks[car])

    def _draw_track(self) -> Track:
        return self._config.tracks[int(self._generator.integers(len(self._config.tracks)))]
