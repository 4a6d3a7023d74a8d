"""Plans that take a scout to a place, or to a reward that another trajectory has earned."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..engine.trajectory import MAX_TRIES, Trajectory, TrajectoryStep, line_hashes
from ..engine.turn import Turn
from .archive import weighted_order
from .room_map import RoomMap, Way
from .visit_counts import VisitCounts, facts_of

_NEARBY_MOVES = 4  # a place so far away is chosen half as often as the scout's own
_UNKNOWN_WAY = Way(20, "")  # to a place that the map does not reach yet
_MAX_RETURNS = 2  # to places already left, on the way to one step
_SKIPS_AHEAD = 0.5  # the probability that a plan starts after the last step that is done
_TRIES_PER_SUCCESS = 8  # a skill that needs more is learned anew


class Goal(NamedTuple):
    """Identifies a place, or the `nth` reward with one id."""

    id: int
    nth: int = 0

    @staticmethod
    def last_reward(trajectory: Trajectory) -> "Goal":
        reward_id = trajectory[-1].reward_id
        return Goal(reward_id, sum(move.reward_id == reward_id for move in trajectory))


@dataclass
class Skill:
    """Holds the commands that a goal needs, without the moves between their places."""

    goal: Goal
    reward: int
    steps: list[TrajectoryStep]
    tries: int = 0
    successes: int = 0

    @property
    def success_rate(self) -> float:
        return (1 + self.successes) / (1 + self.tries)


class Plan:
    """Takes each step in its own place, and goes from one to the next by the map.

    A step without a command only goes there. One whose place is out of reach is left out.
    """

    def __init__(self, room_map: RoomMap, steps: Sequence[TrajectoryStep], skill: Skill) -> None:
        self.steps = deque(steps)
        self.skill = skill
        self._map = room_map
        self._taken: set[tuple[int, str]] = set()  # exits, on the way to the next step
        self._repeats: list[TrajectoryStep] = []

    def next_command(self, turn: Turn) -> str | None:
        """Return None once the plan is done."""
        if self._repeats and self._repeats[-1].obstacle in line_hashes(turn.view.look):
            return self._repeats.pop().command
        self._repeats, place = [], turn.place
        while self.steps:
            target = self.steps[0].place
            if target != place and (command := self._exit(place, target)):
                return command
            step = self.steps.popleft()
            self._taken.clear()
            if target == place and step.command:
                self._repeats = [step] * (MAX_TRIES - 1) if step.obstacle else []
                return step.command
        return None

    def _exit(self, place: int, target: int) -> str | None:
        """A scout that is back in a place takes another exit: the first was shut, or misled it."""
        returns = len(self._taken) - len({taken for taken, _ in self._taken})
        way = self._map.ways_from(place, self._taken).get(target)
        if way is None or returns > _MAX_RETURNS:
            return None
        self._taken.add((place, way.command))
        return way.command


class Planner:
    """Keeps the map, and a skill for each goal: a reward or a place."""

    def __init__(self, visits: VisitCounts, generator: np.random.Generator) -> None:
        self.map = RoomMap()
        self._visits = visits
        self._generator = generator
        self._skills: dict[Goal, Skill] = {}

    def has_skill(self, goal: Goal) -> bool:
        """Whether it has one that works."""
        skill = self._skills.get(goal)
        return skill is not None and skill.tries <= _TRIES_PER_SUCCESS * (1 + skill.successes)

    def learn_skill(
        self, goal: Goal, trajectory: Trajectory, reward: int, reaches: Callable[[Trajectory], bool]
    ) -> None:
        """Leave out every command without which the last step still `reaches` the goal."""
        for _ in range(2):  # a cut may allow another, or have been unlucky
            for index in reversed(range(len(trajectory) - 1)):
                shorter = trajectory[:index] + trajectory[index + 1 :]
                stays = trajectory[index].place == trajectory[index + 1].place
                if stays and reaches(shorter):
                    trajectory = shorter
        needed = [a for a, b in pairwise(trajectory) if a.place == b.place]
        last = trajectory[-1] if goal.nth else _go_to(goal.id)
        self._skills[goal] = Skill(goal, reward, [*needed, last])

    def to_reward(self, turn: Turn, trajectory: Trajectory, moves_left: int) -> Plan | None:
        """Plan for a reward that the trajectory lacks, preferring many points for few moves."""
        ways = self.map.ways_from(turn.place)
        earned, done = Counter(move.reward_id for move in trajectory), self._done(trajectory)
        options, weights = [], []
        for goal, skill in self._skills.items():
            if earned[goal.id] == goal.nth - 1:
                steps = self._remaining(skill, done)
                farthest = max(ways.get(step.place, _UNKNOWN_WAY).moves for step in steps)
                if (moves := farthest + len(steps)) <= moves_left:
                    options.append((steps, skill))
                    weights.append((skill.success_rate * skill.reward / moves) ** 2)
        if not options:
            return None
        return self._plan(*options[weighted_order(weights, self._generator)[0]])

    def to_place(self, turn: Turn, trajectory: Trajectory, moves_left: int) -> Plan | None:
        """Plan for a place nearby that has seldom been visited with one of the scout's facts."""
        ways, facts = self.map.ways_from(turn.place), facts_of(turn.view, trajectory)
        skills, weights = [], []
        for place, way in ways.items():
            if 0 < way.moves <= moves_left:
                skill = self._skills.get(Goal(place)) or Skill(Goal(place), 0, [_go_to(place)])
                skills.append(skill)
                weight = self._visits.place_weight(place, facts) * skill.success_rate
                weights.append(weight / (_NEARBY_MOVES + way.moves))
        if not skills:
            return None
        skill = skills[weighted_order(weights, self._generator)[0]]
        return self._plan(self._remaining(skill, self._done(trajectory)), skill)

    def pack(self) -> dict[str, Any]:
        return {"map": self.map.pack(), "skills": list(map(astuple, self._skills.values()))}

    def unpack(self, packed: dict[str, Any]) -> None:
        self.map.unpack(packed["map"])
        for goal, reward, steps, *record in packed["skills"]:
            skill = Skill(Goal(*goal), reward, list(map(TrajectoryStep._make, steps)), *record)
            self._skills[skill.goal] = skill

    def _done(self, trajectory: Trajectory) -> set[tuple[str, int]]:
        """A step counts as done if its command was given in the same place, or got its reply."""
        return {(m.command, alike) for m in trajectory for alike in (m.place, m.reply)}

    def _remaining(self, skill: Skill, done: set[tuple[str, int]]) -> list[TrajectoryStep]:
        """What comes before a step that is done may have been done in other words."""
        steps: list[TrajectoryStep] = []
        skips_ahead = self._generator.random() < _SKIPS_AHEAD
        for step in skill.steps[:-1]:
            if done.isdisjoint((step.command, n) for n in (step.place, step.reply)):
                steps.append(step)
            elif skips_ahead:
                steps.clear()
        return [*steps, skill.steps[-1]]

    def _plan(self, steps: list[TrajectoryStep], skill: Skill) -> Plan:
        skill.tries += 1
        return Plan(self.map, steps, skill)


def _go_to(place: int) -> TrajectoryStep:
    return TrajectoryStep("", 0, 0, 0, 0, place)
