"""The rules of an episode, on an emulator in this process."""

import time
from collections import Counter
from collections.abc import MutableSequence, Sequence
from pathlib import Path

from ..actions.grammar import read_lexicon
from ..actions.valid_actions import ValidActions
from ..engine.action_cache import ActionCache
from ..engine.emulator import Emulator
from ..engine.lexicon import Lexicon
from ..engine.trajectory import MAX_TRIES, ReplayResult, Trajectory, line_hashes
from ..engine.turn import LAST_RESORTS, SearchMode, Turn, View, room_id, text_hash

_QUERIES = "look", "inventory"


class Game:
    """Plays episodes of one story, and finds the valid actions of each state."""

    def __init__(
        self,
        story: Path,
        episode_steps: int,
        check_actions: bool,
        look_costs_moves: bool = False,
        current_attempt: MutableSequence[int] | None = None,
    ) -> None:
        self.cache = ActionCache()
        self.emulator = Emulator(story, self.cache, current_attempt)
        self._valid_actions = ValidActions(self.emulator, self.cache) if check_actions else None
        self._episode_steps = episode_steps
        self._look_costs_moves = look_costs_moves
        self._seed = 0
        self._commands: list[str] = []
        self._score = 0
        self._last = "", ""  # reply and command
        self._world_changed = False
        self._paid_replies: dict[str, str] = {}  # to the queries, if they cost moves
        self._counts: Counter[str] = Counter()

    @property
    def history(self) -> tuple[int, list[str]]:
        """The episode's seed and commands, from which `resume` rebuilds it in another process."""
        return self._seed, self._commands

    def resume(self, seed: int, commands: Sequence[str]) -> int:
        """Return the score."""
        self._start(seed)
        for command in commands:
            self._send(command)
        self._read_score()
        return self._score

    def reset(self, seed: int, search: SearchMode = SearchMode.FULL) -> Turn:
        self._start(seed)
        return self.observe(search)

    def step(self, command: str, search: SearchMode = SearchMode.FULL) -> Turn:
        self._send(command)
        self._counts["env_steps"] += 1
        return self._turn(search)

    def step_first_valid(self, commands: Sequence[str]) -> Turn:
        """Play the first of them that has an effect, without a search for valid actions."""
        assert self._valid_actions is not None
        return self.step(self._valid_actions.first_with_effect(commands), SearchMode.NONE)

    def replay(self, seed: int, trajectory: Trajectory) -> ReplayResult:
        """Play a new episode along a trajectory, without a search for valid actions."""
        self._start(seed)
        on_track = 0
        for index, move in enumerate(trajectory):
            is_there = self.emulator.current_location() in (0, move.place) and not self._is_over()
            on_track += is_there and on_track == index
            for _ in range(MAX_TRIES):
                if self._is_over():
                    break
                as_before = text_hash(self._send(move.command).strip()) == move.reply
                if (
                    as_before
                    or not move.obstacle
                    or move.obstacle not in line_hashes(self._ask("look"))
                ):
                    break
        self._counts["return_steps"] += len(self._commands)
        if not self.emulator.halted:
            self._read_score()
        look, inventory = map(self._ask, _QUERIES)
        return ReplayResult(list(self._commands), self._score, look, inventory, on_track)

    def observe(self, search: SearchMode) -> Turn:
        """Return the current turn, as after `replay`."""
        return self._turn(search)._replace(reward=0)

    def lexicon(self) -> Lexicon:
        return read_lexicon(self.emulator)

    def filter_commands(
        self, commands: Sequence[str], listed: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        assert self._valid_actions is not None
        return self._valid_actions.filter_commands(commands, listed)

    def equivalent(self, command: str, listed: Sequence[str]) -> str:
        return self._valid_actions.equivalent(command, listed) if self._valid_actions else command

    def offer(self, command: str) -> Turn:
        """Return the current turn, whose quick list has the command from now on."""
        if self._valid_actions is not None:
            self._turn(SearchMode.QUICK)
            self._valid_actions.offer(command)
        return self.observe(SearchMode.QUICK)

    def take_counts(self) -> Counter[str]:
        """The work since the last call."""
        counts, self._counts = self._counts, Counter()
        counts["emulator_steps"], self.emulator.commands_sent = self.emulator.commands_sent, 0
        if self._valid_actions is not None:
            counts.update(self._valid_actions.counts)
            self._valid_actions.counts.clear()
        return counts

    def _start(self, seed: int) -> None:
        self._seed, self._commands, self._score = seed, [], 0
        self._last = self.emulator.start(seed), ""
        self._world_changed = False
        self._pay_for_queries()

    def _send(self, command: str) -> str:
        self._commands.append(command)
        self._last = self.emulator.send(command), command
        self._world_changed = self.emulator.world_changed
        self._pay_for_queries()
        return self._last[0]

    def _pay_for_queries(self) -> None:
        self._paid_replies = {}
        for query in _QUERIES if self._look_costs_moves else ():
            if self._takes_commands():
                self._paid_replies[query] = self.emulator.send(query)
                if self.emulator.ended:  # the turn that passed was the last
                    self._last = self._last[0] + self._paid_replies[query], self._last[1]

    def _takes_commands(self) -> bool:
        """At a prompt for a key, "look" would press L."""
        return not (self.emulator.halted or self.emulator.ended or self.emulator.awaits_key)

    def _is_over(self) -> bool:
        is_out_of_steps = len(self._commands) >= self._episode_steps
        return is_out_of_steps or self.emulator.halted or self.emulator.ended

    def _ask(self, query: str) -> str:
        if not self._takes_commands():
            return ""
        if self._look_costs_moves:
            return self._paid_replies[query].strip()
        self.emulator.mark()
        return self.emulator.attempt(query)[0].strip()

    def _read_score(self) -> int | None:
        """Mark the moment, and return the game's maximum."""
        self.emulator.mark()
        score, max_score = self.emulator.score()
        self._score = self._score if score is None else score
        return max_score

    def _turn(self, search: SearchMode) -> Turn:
        emulator, (observation, command) = self.emulator, self._last
        view = View(observation.strip(), "", "", command, (), self._score, len(self._commands))
        if emulator.halted:
            return Turn(view, self._score, truncated=True, fault="halted")

        max_score = self._read_score()
        score, reward = self._score, self._score - view.score
        view = view._replace(score=score)
        if emulator.ended:
            return Turn(view, score, reward, terminated=True, max_score=max_score)

        began_ns = time.process_time_ns()
        view = view._replace(look=self._ask("look"), inventory=self._ask("inventory"))
        if self._valid_actions is not None and search != SearchMode.NONE:
            quick = search == SearchMode.QUICK
            found = self._valid_actions.find(view, self._world_changed, quick)
            if found and quick:  # so that an agent can keep what it has won
                found = tuple(sorted({*found, "wait"}))
            view = view._replace(valid_actions=found or LAST_RESORTS)
            self._counts["search_cpu_us"] += (time.process_time_ns() - began_ns) // 1000
        truncated = view.moves >= self._episode_steps
        place = emulator.location() or room_id(view.look)
        return Turn(view, score, reward, truncated=truncated, max_score=max_score, place=place)
