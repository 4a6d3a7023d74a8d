"""One game that returns to a state of the archive, follows a plan, and then explores."""

from dataclasses import dataclass
from functools import partial
from itertools import filterfalse

import numpy as np

from ..collection.pool import GamePool
from ..engine.trajectory import Trajectory, TrajectoryStep
from ..engine.turn import SearchMode, Turn, room_id
from .archive import Archive, Cell, weighted_order
from .budget import Budget
from .plans import Goal, Plan, Planner
from .visit_counts import VisitCounts, facts_of

_MAX_CANDIDATES = 12  # commands for one move
# Probabilities. A return goes to a rare feature, a rarely carried thing, or else a promising cell.
_RARE, _CARRYING = 0.25, 0.2
_TO_REWARD, _TO_PLACE = 0.3, 0.4  # of each kind of plan, unless the feature was rare
_FURTHER_REWARD = 0.7  # that a reward is followed by a plan for another, and not for a place
_FURTHER_PLACE = 0.8  # that a place with nothing new to try is left for another
_LIST_ON_ARRIVAL = 0.5  # that valid actions are sought where no new pair calls for it
# A full search is made while all of them have taken less than this share of the emulator's steps.
_SHARE_FOR_ANY_STATE = 0.2
_SHARE_FOR_NEW_PAIR, _SHARE_FOR_NOVELTY, _SHARE_FOR_BOTH = 0.4, 0.45, 0.6
_SHARE_FOR_SKILLS = 0.15  # likewise, for the trials that learn a skill


@dataclass(frozen=True)
class Knowledge:
    """Holds what all scouts share."""

    archive: Archive
    visits: VisitCounts
    planner: Planner


@dataclass
class _Rollout:
    seed: int
    turn: Turn
    trajectory: Trajectory
    plan: Plan | None = None
    is_rare: bool = False
    is_exploring: bool = False
    moves_without_novelty: int = 0


class Scout:
    """Chooses the moves of one game of the pool."""

    def __init__(
        self,
        index: int,
        pool: GamePool,
        knowledge: Knowledge,
        patience: int,
        generator: np.random.Generator,
    ) -> None:
        self.index = index
        self.rollout: _Rollout | None = None
        self._pool = pool
        self._archive, self._visits = knowledge.archive, knowledge.visits
        self._planner = knowledge.planner
        self._patience = patience
        self._generator = generator
        self._searches = Budget(pool.counts, "full_search_steps")
        self._trials = Budget(pool.counts, "skill_trial_steps")
        self._lessons: dict[Goal, tuple[int, Trajectory, Turn]] = {}  # with seed and end

    def choose(self) -> list[str]:
        """Return candidates for the next move, of which the first with an effect is played."""
        while True:
            if self.rollout is None:
                self._learn_skills()
                self.rollout = self._return()
            if self.rollout and (commands := self._candidates(self.rollout)):
                return commands
            self.rollout = None

    def advance(self, turn: Turn) -> Trajectory:
        """Learn from the move's outcome, and return the trajectory that it ends."""
        rollout = self.rollout
        assert rollout is not None
        before, command = rollout.turn, turn.view.previous_action
        is_novel = self._archive.is_novel(turn)
        # A command that shows no effect has a hidden one, which may have made others possible.
        looks_alike = before.view[1:3] == turn.view[1:3]
        is_hidden = looks_alike and self._visits.is_untried(before.place, command)
        if rollout.is_exploring:
            self._visits.learn(before, facts_of(before.view, rollout.trajectory), turn, is_novel)
        rollout.turn = turn
        rollout.trajectory += (TrajectoryStep.of(before, turn),)
        goals = self._note_goals(rollout)
        if turn.is_over:
            self.rollout = None
            return rollout.trajectory

        self._planner.map.learn(before.place, command, turn.place)
        has_stalled = not self._archive.add(turn, rollout.trajectory) and rollout.is_exploring
        rollout.moves_without_novelty = rollout.moves_without_novelty + 1 if has_stalled else 0
        if rollout.moves_without_novelty >= self._patience:
            self.rollout = None
        elif rollout.is_exploring:
            needs_list = is_novel or is_hidden or not self._visits.recall(turn)
            self._search(rollout, needs_list, is_novel or is_hidden)
        elif (plan := rollout.plan) and plan.skill.goal in goals:
            plan.skill.successes += 1
            rollout.plan = self._next_plan(rollout, plan.skill.goal)
        return rollout.trajectory

    def _return(self) -> _Rollout | None:
        """On a new seed every time, so that the archive builds only on what can be done again."""
        generator, seed = self._generator, self._pool.next_seed(self._generator)
        draw, archive = generator.random(), self._archive
        if draw < _RARE:
            cell = archive.choose_rare(generator)
        else:
            cell = archive.choose_carrying(generator) if draw < _RARE + _CARRYING else None
        is_rare = draw < _RARE and cell is not None
        cell = cell or archive.choose_promising(self._visits, generator)
        if cell is None:
            start = self._pool.reset(self.index, seed, SearchMode.QUICK)
            archive.add(start, ())
            return _Rollout(seed, start, ())
        if (turn := self._replay(seed, cell)) is None:
            return None
        rollout = _Rollout(seed, turn, cell.trajectory, is_rare=is_rare)
        if not is_rare and (draw := generator.random()) < _TO_REWARD + _TO_PLACE:
            rollout.plan = self._plan(rollout, for_reward=draw < _TO_REWARD)
        return rollout

    def _replay(self, seed: int, cell: Cell) -> Turn | None:
        result, turn = self._pool.replay(self.index, seed, cell.trajectory), None
        if result.look and (result.score, room_id(result.look)) == (cell.score, cell.room):
            turn = self._pool.observe(self.index, SearchMode.NONE)
        has_arrived = turn is not None and not turn.is_over
        self._archive.note_return(cell, has_arrived, result.steps_on_track)
        return turn if has_arrived else None

    def _plan(self, rollout: _Rollout, for_reward: bool) -> Plan | None:
        moves_left = self._pool.episode_steps - rollout.turn.view.moves
        start = rollout.turn, rollout.trajectory, moves_left
        return (for_reward and self._planner.to_reward(*start)) or self._planner.to_place(*start)

    def _next_plan(self, rollout: _Rollout, reached: Goal) -> Plan | None:
        """A reward leads on to another goal, and so does a place with no new command to try."""
        if reached.nth:
            return self._plan(rollout, for_reward=self._generator.random() < _FURTHER_REWARD)
        if self._generator.random() >= _FURTHER_PLACE:
            return None
        self._search(rollout, needs_list=False, is_novel=False)
        if self._visits.has_new_command(rollout.turn):
            return None
        self._visits.note_visit(reached.id, facts_of(rollout.turn.view, rollout.trajectory))
        return self._plan(rollout, for_reward=False)

    def _candidates(self, rollout: _Rollout) -> list[str]:
        """There are none if the game was lost in a search."""
        if not (rollout.is_exploring or rollout.turn.is_over):
            if rollout.plan and (command := rollout.plan.next_command(rollout.turn)):
                return [command]
            rollout.is_exploring = True
            self._search(rollout, self._generator.random() < _LIST_ON_ARRIVAL, rollout.is_rare)
        if (turn := rollout.turn).is_over:
            return []
        commands = self._visits.recall(turn) or ["wait"]  # none may be left
        facts = facts_of(turn.view, rollout.trajectory)
        weights = self._visits.action_weights(commands, turn.place, facts)
        return [commands[i] for i in weighted_order(weights, self._generator)[:_MAX_CANDIDATES]]

    def _search(self, rollout: _Rollout, needs_list: bool, is_novel: bool) -> None:
        """Look for valid actions as thoroughly as the state deserves and the budget allows."""
        share, facts = self._searches.share, facts_of(rollout.turn.view, rollout.trajectory)
        is_affordable = share < (_SHARE_FOR_BOTH if is_novel else _SHARE_FOR_NEW_PAIR)
        if (
            (is_affordable and self._visits.is_first_search(rollout.turn, facts))
            or (is_novel and share < _SHARE_FOR_NOVELTY)
            or (needs_list and share < _SHARE_FOR_ANY_STATE)
        ):
            with self._searches.spending():
                rollout.turn = self._pool.observe(self.index, SearchMode.FULL)
        elif needs_list and not rollout.turn.view.valid_actions:
            rollout.turn = self._pool.observe(self.index, SearchMode.QUICK)

    def _note_goals(self, rollout: _Rollout) -> list[Goal]:
        """Return those that the last move reached, and remember to learn their skills."""
        turn = rollout.turn
        goals = [Goal.last_reward(rollout.trajectory)] if turn.reward > 0 else []
        goals += [Goal(turn.place)] if turn.place else []
        for goal in filterfalse(self._planner.has_skill, goals):
            if goal not in self._lessons or len(rollout.trajectory) < len(self._lessons[goal][1]):
                self._lessons[goal] = rollout.seed, rollout.trajectory, turn
        return goals

    def _learn_skills(self) -> None:
        """Between rollouts, since the trials need the game."""
        while self._lessons and self._trials.share <= _SHARE_FOR_SKILLS:
            goal = next(iter(self._lessons))
            seed, trajectory, end = self._lessons.pop(goal)
            with self._trials.spending():
                reaches = partial(self._reaches, goal, seed, end)
                self._planner.learn_skill(goal, trajectory, end.reward, reaches)

    def _reaches(self, goal: Goal, seed: int, end: Turn, trajectory: Trajectory) -> bool:
        """A second seed gets a try, since leaving a command out changes the luck of the rest."""
        pool, index = self._pool, self.index
        for trial in dict.fromkeys([seed, pool.next_seed(self._generator)]):
            if pool.replay(index, trial, trajectory[:-1]).look:
                turn = pool.step({index: trajectory[-1].command}, SearchMode.NONE)[index]
                if turn.place == end.place and (turn.reward >= end.reward or not goal.nth):
                    return True
        return False
