"""Keep the route with the best mean score, and demonstrate it to the agent."""

from functools import cache, partial
from statistics import fmean
from typing import Any

import numpy as np

from ..collection.experience import Transition
from ..collection.pool import GamePool
from ..collection.self_imitation import BestEpisodes
from ..engine.trajectory import Trajectory, TrajectoryStep
from ..engine.turn import SearchMode, View
from .archive import Archive
from .routes import Replay, beats, replace_no_op, shorten

_RETRIALS = 4  # new seeds for each trial seed
_COST_PER_MOVE = 0.002  # as a share of the score, so that noise does not favour a detour


class Demonstrator:
    """Keeps the best trajectory, the route, and records it as episodes for self-imitation.

    It borrows one of the explorer's games between two rollouts.

    Args:
        trial_seeds: On how many emulator seeds every trajectory is tried.
    """

    def __init__(
        self,
        pool: GamePool,
        archive: Archive,
        best: BestEpisodes,
        trial_seeds: int,
        generator: np.random.Generator,
    ) -> None:
        self._pool = pool
        self._archive = archive
        self._best = best
        self._generator = generator
        self._seeds = list(dict.fromkeys(pool.next_seed(generator) for _ in range(trial_seeds)))
        self.route: Trajectory = ()
        self.route_score: float | None = None
        self._with_inventory: Trajectory = ()  # the last trajectory that was shortened
        self._best_score: int | None = None
        self._demonstrations = 0  # of this route

    @property
    def is_shown(self) -> bool:
        """Whether the route has been demonstrated as often as it was tried."""
        return self._demonstrations >= len(self._seeds)

    def evaluate(self, index: int, trajectory: Trajectory, score: int) -> None:
        """Make a trajectory the route if its mean score is higher. It once reached `score`."""
        replay, seeds = cache(partial(self._pool.replay, index)), self._seeds
        to_beat = -float("inf") if self.route_score is None else self.route_score
        if self._best_score is None or score > self._best_score:
            self._best_score = score  # even if it was luck, the archive gets a shortened copy
        elif not beats(replay, trajectory, seeds, to_beat, score):
            return

        # What is carried may be needed later, but the agent needs only what scores.
        self._with_inventory = shorten(
            replay, trajectory, seeds, self._with_inventory, keep_inventory=True
        )
        shortest = shorten(replay, self._with_inventory, seeds, self.route, keep_inventory=False)
        luckiest = {
            option: max(seeds, key=lambda seed: replay(seed, option).score)
            for option in (shortest, self._with_inventory, trajectory)
        }
        for option in dict.fromkeys([shortest, self._with_inventory]):
            self._record_episode(index, option, luckiest[option], SearchMode.NONE)
        means = {option: self._mean_score(replay, option, to_beat) for option in luckiest}
        chosen = max(means, key=lambda option: means[option] * (1 - _COST_PER_MOVE * len(option)))
        if means[chosen] > to_beat:
            self.route, self.route_score = chosen, means[chosen]
            self._best.clear()  # the policy could not tell which of two routes it is on
            self._demonstrations = 0
            self.demonstrate(index, luckiest[chosen])

    def _mean_score(self, replay: Replay, trajectory: Trajectory, to_beat: float) -> float:
        """Luck on the trial seeds would win, so a mean that depends on luck is taken again."""
        scores = [replay(seed, trajectory).score for seed in self._seeds]
        if fmean(scores) > to_beat and min(scores) < max(scores):
            fresh = [self._pool.next_seed(self._generator) for _ in range(_RETRIALS * len(scores))]
            scores = [replay(seed, trajectory).score for seed in fresh]
        return fmean(scores)

    def demonstrate(self, index: int, seed: int) -> None:
        self._demonstrations += 1
        self._best.add(self._record_episode(index, self.route, seed, SearchMode.QUICK))

    def pack(self) -> dict[str, Any]:
        return {
            "seeds": self._seeds,
            "route": self.route,
            "route_score": self.route_score,
            "record": self._best_score,
        }

    def unpack(self, packed: dict[str, Any]) -> None:
        self._seeds, self._best_score = packed["seeds"], packed["record"]
        self.route = tuple(TrajectoryStep(*move) for move in packed["route"])
        self.route_score = packed["route_score"]

    def _record_episode(
        self, index: int, trajectory: Trajectory, seed: int, search: SearchMode
    ) -> list[Transition]:
        """Replay step by step. The archive gets the states, and the agent the transitions."""
        pool = self._pool
        commands, score, *_ = pool.replay(index, seed, trajectory)
        before = pool.reset(index, seed, search)
        episode: list[Transition] = []
        walked: Trajectory = ()
        for step, command in enumerate(commands):
            view = before.view
            offered = pool.equivalent_action(index, view, command)
            if view.valid_actions and offered not in view.valid_actions:
                view = pool.observe(index, search).view  # which may list it now
            if view.valid_actions and offered not in view.valid_actions:
                replay = partial(pool.replay, index, seed)
                offered = replace_no_op(replay, commands, step, view.valid_actions, score)
            if view.valid_actions and offered not in view.valid_actions:
                view = pool.offer(index, offered).view  # or the agent could not follow the route
            commands[step] = offered
            turn = pool.step({index: offered}, search)[index]
            if turn.fault is None and offered in view.valid_actions:
                episode.append(Transition.of(view, turn))
            if turn.is_over:
                return episode
            before, walked = turn, (*walked, TrajectoryStep.of(before, turn))
            self._archive.add(turn, walked)
        if search == SearchMode.NONE:
            return episode
        return episode + self._wait_out(index, before.view, search)

    def _wait_out(self, index: int, view: View, search: SearchMode) -> list[Transition]:
        """The rest of the episode, unless it costs: wandering on could lose what was won."""
        rest: list[Transition] = []
        while "wait" in view.valid_actions:
            turn = self._pool.step({index: "wait"}, search)[index]
            if turn.reward < 0 or turn.fault:
                return []
            rest.append(Transition.of(view, turn))
            if turn.is_over:
                break
            view = turn.view
        return rest
