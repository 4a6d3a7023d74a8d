"""The article's rules, on a game that puts the car wherever the test says."""

import numpy as np
import pytest

from stepcredit.datamodules.driving import Sensors, Strategy
from stepcredit.datamodules.driving.collection.collector import CarCollector, CollectorConfig
from stepcredit.datamodules.driving.collection.exploration import ARTICLE_ROUNDS, Explorer
from stepcredit.datamodules.driving.race.game import State
from stepcredit.datamodules.driving.race.races import Outcome, Races
from stepcredit.datamodules.driving.simulator import Simulator
from stepcredit.datamodules.driving.tracks.track import Track
from tracks import COAST, stadium, stadium_track

MISTAKE = -50 / 3.6


class Puppet:
    cars = 1

    def load(self, car, track):
        pass

    def restart(self, car):
        self.x = self.y = self.time_s = self.checkpoints = 0
        self.finished = False

    def respawn(self, car):
        self.x, self.y = 10 * self.checkpoints, 0

    def apply(self, actions):
        self.time_s += 0.1

    def read(self):
        return State(
            *(np.array([[self.x, self.y, 0.0]]), np.eye(3)[None], np.array([[30.0, 40, 0]])),
            *(np.zeros((1, 6)), np.array([self.time_s]), np.array([self.checkpoints])),
            np.array([self.finished]),
        )


@pytest.fixture
def races():
    races = Races(Puppet(), Sensors([0, 50], bends=False))
    races.start(0, stadium_track())
    return races


def move(races, **changes):
    vars(races.game).update(changes)
    steps = races.step(np.zeros(1, int))
    return steps.rewards[0], steps.outcomes[0]


def stand(races):
    """The steps until the episode ends, and its last reward and outcome."""
    for count in range(1, 99):
        reward, outcome = move(races)
        if outcome:
            return count, pytest.approx(reward), outcome
    return None


def test_progress_is_new_metres_per_second_discounted_by_distance(races):
    way = [(3, 0), (6, -10), (9, -30), (12, -50), (15, -51), (16, 0), (14, 0), (16, 0), (17, 0)]
    rewards = [move(races, x=x, y=y)[0] for x, y in way]
    assert rewards == pytest.approx([30, 30, 15, 0, MISTAKE, 40, MISTAKE, MISTAKE, 10], abs=1e-6)


def test_the_finish_is_worth_its_speed_for_ever(races):
    assert move(races, x=3, finished=True) == (pytest.approx(50 / 0.05), Outcome.FINISHED)


def test_four_respawns_at_a_checkpoint_and_then_it_gives_up(races):
    for _ in range(2):
        assert stand(races) == (41, MISTAKE / 0.05, Outcome.RESPAWNED)
        races.respawn(0)
    move(races, x=10, checkpoints=1)
    for _ in range(4):
        assert move(races, x=15)[0] == pytest.approx(50)  # progress counts from the checkpoint
        assert stand(races) == (41, MISTAKE / 0.05, Outcome.RESPAWNED)
        races.respawn(0)
    assert stand(races) == (41, MISTAKE / 0.05, Outcome.GAVE_UP)
    assert (races.round(0).respawns, races.round(0).finished) == (6, False)


def test_progress_ends_a_mistake_state(races):
    assert not any(move(races, x=step // 40 + 1)[1] for step in range(200))


def test_a_crawling_round_is_truncated_not_terminated(races):
    vars(races.game).update(time_s=999, x=1)
    steps = races.step(np.zeros(1, int))
    assert (steps.truncated[0], steps.terminated[0]) == (True, False)


def test_the_reference_is_seen_in_the_cars_frame(races):
    move(races, x=5, y=2)
    here, ahead = races.observe(races.all_cars).reference[0]
    assert here.tolist() == pytest.approx([0, -2 / 4, 0, 0, 0], abs=1e-5)
    assert ahead.tolist() == pytest.approx([0, -2 / 16.5, 0, 0, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("room", "seen"), [((3, 4), (3, 4)), ((1, 13), (1, 13)), ((2, 40), (2, 12)), ((9, 60), (7, 7))]
)
def test_a_road_is_never_seen_wider_than_14_m_or_than_it_is(races, room, seen):
    centre = stadium_track().centre.copy()
    centre[:, 2:] = room
    races.start(0, Track("wide", centre))
    rooms = (races.observe(races.all_cars).reference[0, 1, 3:] + 1) * 6
    assert rooms == pytest.approx(seen, abs=1e-3)


def test_pace_is_the_time_gained_on_the_reference_whose_speed_is_seen():
    races = Races(Puppet(), Sensors([0, 50], speeds=True), reward="pace")
    races.start(0, stadium_track())
    points = 100 / 3.6
    for x in 3, 9:
        metres = x - races.game.x
        reward, _ = move(races, x=x)
        speed = 50 + 5 * races.observe(races.all_cars).speeds[0, 0]
        assert speed == pytest.approx(np.sqrt(2 * 8.5 * (20 + x)), rel=0.02)  # from the run-up
        assert reward == pytest.approx((metres / speed - 0.1) / 0.1 * points)
    assert move(races)[0] == pytest.approx(MISTAKE - points)
    assert stand(races) == (40, (MISTAKE - points) / 0.05, Outcome.RESPAWNED)
    races.respawn(0)
    assert move(races, x=3, finished=True) == (0, Outcome.FINISHED)


@pytest.mark.parametrize("road_edges", [False, True])
def test_turns_are_the_grip_that_arcs_to_the_line_and_past_the_edges_need(road_edges):
    centre = stadium_track().centre.copy()
    centre[:, 2:] = 3, 5
    game = Simulator(1)
    races = Races(game, Sensors(road_edges=road_edges, turns=True))
    game.start_offsets[0] = 0.2  # 1 m to the left
    races.start(0, Track("road", centre))
    shares = 2 * np.arctanh(races.observe(races.all_cars).turns[0] / 2)

    def arc(ahead_m, left_m):
        return 12**2 * 2 * left_m / (ahead_m**2 + left_m**2) / 15

    # At 12 m/s, the third time's points lie 10 m ahead and the sixth's 24 to 30 m.
    columns = 3 if road_edges else 1
    assert shares[2] == pytest.approx([arc(10, -1), arc(10, -4), arc(10, 4)][:columns], rel=0.02)
    assert shares[5] == pytest.approx([arc(30, -1), arc(30, -4), arc(30, 4)][:columns], rel=0.02)


def test_each_strategys_probabilities():
    best = [Strategy(temperature=t).probabilities()[-1] for t in (0.9, 1, 1.1, 400)]
    assert best == pytest.approx([0.51, 0.63, 0.75, 1], abs=0.006)
    explorer = Explorer(ARTICLE_ROUNDS, np.random.default_rng(0))
    q = np.tile(np.roll(np.arange(12.0), 3), (20_000, 1))  # the best is 2, then 1
    for number, shares in [(0, [0.2 / 12, 0.8 + 0.2 / 12]), (3, [0.233, 0.632]), (9, [0, 1])]:
        counts = np.bincount(explorer.choose(q, np.full(len(q), number)))
        assert counts[1:3] / len(q) == pytest.approx(shares, abs=0.01)


def test_a_collector_loads_a_new_map_every_ten_rounds_and_reports_respawns():
    tracks = [Track(str(number), stadium()) for number in range(30)]
    config = CollectorConfig(tracks, [Strategy()] * 10, Sensors(), 0.95, 1, 21 * 5 * 41)
    time_steps, rounds = CarCollector(config, [0]).collect(lambda seen: np.eye(12)[[COAST]])
    names = [each.track for each in rounds]
    assert names == [names[0]] * 10 + [names[10]] * 10 + [names[20]]
    assert len(set(names)) == 3
    assert time_steps.reward[time_steps.terminated] == pytest.approx([MISTAKE / 0.05] * 105)
    # An episode's true last observation, after 4 s of mistakes, precedes the next one's first.
    assert time_steps.observation[0][41:43, -1].tolist() == pytest.approx([41 / 40, 0])
    assert time_steps.first[41:43].tolist() == [False, True]
