"""Games side by side, with the commands that each offers."""

import sys
from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path

import numpy as np

from ...common.errors import InputError, require, require_positive
from ..actions.proposer import ActionProposer
from ..actions.source import ActionSource
from ..engine.story import walkthrough_seed
from ..engine.trajectory import ReplayResult, Trajectory
from ..engine.turn import LAST_RESORTS, SearchMode, Turn, View
from .processes import GameProcesses

_STARTS = 3  # tries, before the story itself takes the blame
_MAX_SEED = 2**31 - 1


class GamePool:
    """Runs copies of one story in lockstep, with one cache of valid actions.

    Args:
        story: A checked story file.
        size: The number of games.
        episode_steps: The steps after which an episode is truncated.
        check_actions: Whether the emulator finds valid ones, and checks the sources' commands.
        deadline_s: How long a step may take before its emulator is replaced.
        sources: They propose further commands.
        emulator_seed: The seed of every episode, or None for a new one each time.
        look_costs_moves: Whether `look` and `inventory` are played, and not rolled back.
    """

    def __init__(
        self,
        story: Path,
        size: int,
        episode_steps: int,
        check_actions: bool,
        deadline_s: float,
        sources: Sequence[ActionSource] = (),
        emulator_seed: int | None = None,
        look_costs_moves: bool = False,
    ) -> None:
        require_positive(environments=size, episode_steps=episode_steps, deadline_s=deadline_s)
        require(
            emulator_seed is None
            or (isinstance(emulator_seed, Integral) and 0 <= emulator_seed <= _MAX_SEED),
            f"emulator_seed must be an integer from 0 to {_MAX_SEED}, but is {emulator_seed!r}.",
        )
        self.emulator_seed = walkthrough_seed(story) if emulator_seed == 0 else emulator_seed
        self.story = story
        self.size = size
        self.episode_steps = episode_steps
        self.check_actions = check_actions
        self._sources = sources
        self._proposer: ActionProposer | None = None
        settings = {
            "story": story,
            "episode_steps": episode_steps,
            "check_actions": check_actions,
            "look_costs_moves": look_costs_moves,
        }
        self._processes = GameProcesses(settings, deadline_s)
        self._scores: dict[int, int] = {}
        self.cache = self._processes.cache
        self.counts = self._processes.counts

    @property
    def process_ids(self) -> list[int]:
        return self._processes.ids

    def next_seed(self, generator: np.random.Generator) -> int:
        """Return the emulator seed for a new episode."""
        if self.emulator_seed is None:
            return int(generator.integers(1, _MAX_SEED))
        return int(self.emulator_seed)

    def reset(self, index: int, seed: int, search: SearchMode = SearchMode.FULL) -> Turn:
        for _ in range(_STARTS):
            turn = self._turns("reset", {index: (seed, search)}, search)[index]
            if not turn.is_over:
                return turn
        deadline_s = self._processes.deadline_s
        cause = {
            "lost": f"the emulator crashed, or needed more than deadline_s ({deadline_s})",
            "halted": "it halted with an error",
            None: "it ended at once",
        }[turn.fault]
        raise InputError(f"{self.story} does not start: {cause}. Is the file damaged?")

    def step(
        self, commands: Mapping[int, str], search: SearchMode = SearchMode.FULL
    ) -> dict[int, Turn]:
        running = {p: (c, search) for p, c in commands.items() if self._processes.is_running(p)}
        turns = self._turns("step", running, search)
        return {index: turns.get(index) or self._lost(index, commands[index]) for index in commands}

    def step_first_valid(self, commands: Mapping[int, Sequence[str]]) -> dict[int, Turn]:
        """Play the first of each game's commands that has an effect. Nothing is then offered."""
        if not self.check_actions:
            return self.step({index: choices[0] for index, choices in commands.items()})
        return self._turns(
            "step_first_valid", {p: (choices,) for p, choices in commands.items()}, SearchMode.NONE
        )

    def replay(self, index: int, seed: int, trajectory: Trajectory) -> ReplayResult:
        """Play a new episode along a trajectory. `observe` then gives the turn at its end."""
        result = self._processes.call("replay", {index: (seed, trajectory)})[index]
        return result or ReplayResult([], 0, "", "")

    def observe(self, index: int, search: SearchMode) -> Turn:
        return self._turns("observe", {index: (search,)}, search)[index]

    def offer(self, index: int, command: str) -> Turn:
        """Like a quick `observe`, but the state's list gains a command, valid or not."""
        return self._turns("offer", {index: (command,)}, SearchMode.QUICK)[index]

    def equivalent_action(self, index: int, view: View, command: str) -> str:
        """The valid action that does what a command does, if there is one."""
        if command in view.valid_actions or not view.valid_actions:
            return command
        replies = self._processes.call("equivalent", {index: (command, view.valid_actions)})
        return replies[index] or command

    def close(self) -> None:
        self._processes.close()

    def _turns(
        self, method: str, arguments: Mapping[int, tuple[object, ...]], search: SearchMode
    ) -> dict[int, Turn]:
        results: dict[int, Turn | None] = self._processes.call(method, arguments)
        views = {index: turn.view for index, turn in results.items() if turn and turn.view.look}
        has_sources = bool(self._sources) and search != SearchMode.NONE
        extra = self._extra_commands(views) if has_sources and views else {}
        turns = {}
        for index, turn in results.items():
            if turn is None or not self._processes.is_running(index):
                command = str(arguments[index][0]) if method == "step" else ""
                turns[index] = self._lost(index, command)
                continue
            commands = sorted({*turn.view.valid_actions, *extra.get(index, ())})
            if has_sources and not commands and not (turn.terminated or turn.fault):
                commands = list(LAST_RESORTS)
            turns[index] = turn._replace(view=_interned(turn.view, commands))
            self._scores[index] = turn.score
            self.counts["halted"] += turn.fault == "halted"
        return turns

    def _extra_commands(self, views: Mapping[int, View]) -> dict[int, list[str]]:
        if self._proposer is None:
            (lexicon,) = self._processes.call("lexicon", {min(views): ()}).values()
            require(lexicon is not None, f"The dictionary of {self.story} could not be read.")
            self._proposer = ActionProposer(self._sources, lexicon, self.cache)
        proposer = self._proposer
        if not self.check_actions:
            return {index: proposer.unchecked(view) for index, view in views.items()}

        tries = {
            index: (proposer.candidates(view), view.valid_actions) for index, view in views.items()
        }
        kept = {}
        filtered = self._processes.call(
            "filter_commands", {p: pair for p, pair in tries.items() if pair[0]}
        )
        for index, result in filtered.items():
            if result is not None:
                replies, kept[index] = result
                heard = dict(zip(tries[index][0], replies, strict=True))
                proposer.learn(views[index], heard, kept[index])
        return kept

    def _lost(self, index: int, command: str) -> Turn:
        """It ends the episode. The next `reset` starts a new process."""
        score = self._scores.get(index, 0)
        return Turn(View("", "", "", command, (), score), score, truncated=True, fault="lost")


def _interned(view: View, commands: Sequence[str]) -> View:
    """A replay buffer holds the same few thousand texts over and over."""
    return View._make([*map(sys.intern, view[:4]), tuple(map(sys.intern, commands)), *view[5:]])
