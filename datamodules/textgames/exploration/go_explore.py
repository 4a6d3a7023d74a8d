"""Explore from an archive of states, and show the agent the best route that was found."""

import json
from dataclasses import dataclass

import numpy as np

from ...common.errors import require_positive, require_share
from ..collection.pool import GamePool
from ..collection.self_imitation import BestEpisodes
from ..engine.trajectory import Trajectory
from .archive import Archive, weighted_order
from .budget import Budget
from .demonstrator import Demonstrator
from .plans import Planner
from .scout import Knowledge, Scout
from .visit_counts import VisitCounts

_TRIAL_SHARE = 0.15  # of the emulator's steps
_DEMONSTRATE_EVERY_STEPS = 100


@dataclass(frozen=True)
class GoExplore:
    """Explores from an archive of states. The agent learns the best route by self-imitation.

    Args:
        scouts: How many games explore beside the agent's, each in a process of its own.
        moves: The moves of each such game for every step of the agent.
        patience: The moves without anything new after which it returns to another state.
        trial_seeds: On how many emulator seeds a route is tried. If its score varies, the mean is
            taken on four times as many new ones.
        until: The share of `max_time` or `max_steps` after which exploration stops, so that the
            agent has time to learn the last route.
    """

    scouts: int = 1
    moves: int = 16
    patience: int = 10
    trial_seeds: int = 24
    until: float = 0.85

    def __post_init__(self) -> None:
        require_positive(
            scouts=self.scouts,
            moves=self.moves,
            patience=self.patience,
            trial_seeds=self.trial_seeds,
        )
        require_share(until=self.until)


class Explorer:
    """Runs Go-Explore in further games of the pool, beyond the agent's."""

    def __init__(
        self,
        settings: GoExplore,
        pool: GamePool,
        best: BestEpisodes,
        generator: np.random.Generator,
    ) -> None:
        self.settings = settings
        self.generator = generator
        self.archive = Archive(pool.episode_steps)
        self.demonstrator = Demonstrator(pool, self.archive, best, settings.trial_seeds, generator)
        self._pool = pool
        self._visits = VisitCounts()
        self._planner = Planner(self._visits, generator)
        knowledge = Knowledge(self.archive, self._visits, self._planner)
        self._scouts = [
            Scout(pool.size + number, pool, knowledge, settings.patience, generator)
            for number in range(settings.scouts)
        ]
        self._trials = Budget(pool.counts, "retrial_steps")
        self._untried: dict[int, Trajectory] = {}  # the latest to reach each score
        self._steps = 0

    def step(self, progress: float) -> None:
        """`progress` is the share of the run that has passed."""
        is_exploring = progress < self.settings.until
        for _ in range(self.settings.moves if is_exploring else 0):
            self._move()
        while not is_exploring and (scores := self._scores_to_try()):
            self._try_route(scores[0])
        self._steps += 1
        is_due = self._steps % _DEMONSTRATE_EVERY_STEPS == 0
        if self.demonstrator.route and (is_due or not (is_exploring or self.demonstrator.is_shown)):
            self.demonstrator.demonstrate(self._borrow_game(), self._pool.next_seed(self.generator))

    def pack(self) -> str:
        """As one text, like the action cache. Unfinished rollouts are not kept."""
        return json.dumps({name: part.pack() for name, part in self._parts.items()})

    def unpack(self, packed: str) -> None:
        for name, state in json.loads(packed).items():
            self._parts[name].unpack(state)

    @property
    def _parts(self) -> dict[str, Archive | Demonstrator | VisitCounts | Planner]:
        return {
            "archive": self.archive,
            "guide": self.demonstrator,
            "promise": self._visits,
            "planner": self._planner,
        }

    def _move(self) -> None:
        turns = self._pool.step_first_valid({scout.index: scout.choose() for scout in self._scouts})
        for scout in self._scouts:
            turn = turns[scout.index]
            trajectory = scout.advance(turn)
            if turn.reward > 0:
                self._untried[turn.score] = trajectory
        is_between_rollouts = self._scouts[0].rollout is None
        if is_between_rollouts and self._trials.share <= _TRIAL_SHARE:
            scores = self._scores_to_try()
            weights = [rank**-2.0 for rank in range(1, len(scores) + 1)]  # the top may be luck
            for index in weighted_order(weights, self.generator)[:1]:
                self._try_route(scores[index])

    def _scores_to_try(self) -> list[int]:
        """Those above the route's, from the highest down."""
        to_beat = self.demonstrator.route_score
        return sorted((s for s in self._untried if to_beat is None or s > to_beat), reverse=True)

    def _try_route(self, score: int) -> None:
        with self._trials.spending():
            self.demonstrator.evaluate(self._borrow_game(), self._untried.pop(score), score)

    def _borrow_game(self) -> int:
        self._scouts[0].rollout = None
        return self._scouts[0].index
