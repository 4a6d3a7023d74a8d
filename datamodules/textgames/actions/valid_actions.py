"""The valid actions of a state: from the cache, or else from a search."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from string import ascii_lowercase, digits
from zlib import crc32

from ..engine.action_cache import ActionCache, KeyKind
from ..engine.emulator import NO_EFFECT, Effect, Emulator
from ..engine.lexicon import DIRECTIONS
from ..engine.turn import View, clauses, text_hash
from .local_state import LocalState
from .search import Search

_RECHECK_EVERY_HITS = 50
_RECHECKED_HITS = 8  # the first in each room, so that random exits are soon noticed
_NOVEL_TEXTS = 12  # in one room at one score, that are taken for signs of a hidden change
_ALIASED_MOVES = 12  # by one command in one room
_KEYS = (" ", "y", "n", "", *digits, *ascii_lowercase)  # the empty command is Enter


class ValidActions:
    """Finds the commands that change the world, one for each distinct effect."""

    def __init__(self, emulator: Emulator, cache: ActionCache) -> None:
        self.counts: Counter[str] = Counter()
        self._emulator = emulator
        self._cache = cache
        self._search = Search(emulator, cache, self.counts)
        self._idle = NO_EFFECT  # what is about to happen, whatever the player does
        self._last_lookup = 0, 0  # its state's fingerprint, and the number of its move
        self._quick_key: int | None = None  # of the last list, if a quick search gave it
        self._hits = 0

    def find(self, view: View, world_changed: bool, quick: bool) -> tuple[str, ...]:
        """The valid actions at the emulator's mark, in alphabetical order."""
        self._quick_key = None
        if self._emulator.awaits_key:
            return self._keys()
        state = self._search.reader.read(view.look, view.inventory)
        self._idle = self._effect("wait")
        key = self._key(state)
        if quick:
            return self._find_quickly(key, state)
        # As in a desert whose squares look alike: the world has changed, and the state has not.
        is_aliased = self._last_lookup == (state.fingerprint, view.moves - 1) and world_changed
        # Some commands seem to change the world every time, so only their first few uses count.
        is_aliased = is_aliased and self._is_among_first(
            _ALIASED_MOVES, state.room, text_hash(view.previous_action)
        )
        self._last_lookup = state.fingerprint, view.moves
        novel_text = self._novel_text(view)
        # Where people chatter, new text comes with every move and means little.
        is_telling = bool(novel_text) and self._is_among_first(_NOVEL_TEXTS, state.room, view.score)
        is_new_score = self._is_among_first(1, KeyKind.NOTABLE, state.room, view.score)
        signs = novel_text, is_aliased or is_telling, is_new_score
        search = partial(self._search.full, state, self._idle, *signs)
        is_new_look = self._is_among_first(1, text_hash(view.look))  # the key ignores word order
        self.counts["lookups"] += 1
        if key not in self._cache.entries:
            self._cache.add(key, search().values())
            return self._cache[key]

        self._hits += 1
        self.counts["hits"] += 1
        if self._hits % _RECHECK_EVERY_HITS == 0:
            self.counts["rechecks"] += 1
            self.counts["stale_hits"] += self._recheck(key, state, search())
        elif (
            novel_text
            or is_aliased
            or is_new_look
            or is_new_score
            or self._is_among_first(_RECHECKED_HITS, state.room)
        ):
            self._recheck(key, state, search())
        else:
            return self._cache[key]
        return self._cache[self._key(state)]

    def filter_commands(
        self, commands: Sequence[str], listed: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """Each command's reply, and the first command for each effect that the list lacks."""
        replies = []
        lacking: dict[Effect, str] = {}
        for command in commands:
            reply, effect = self._search.attempt(command)
            replies.append(reply)
            if effect not in (NO_EFFECT, self._idle):
                lacking.setdefault(effect, command)
        for command in listed if lacking else ():
            lacking.pop(self._effect(command), None)
        return replies, list(lacking.values())

    def first_with_effect(self, commands: Sequence[str]) -> str:
        """Or else the last."""
        idle = NO_EFFECT, self._effect("wait")
        working = (c for c in commands if c == "wait" or self._effect(c) not in idle)
        return next(working, commands[-1])

    def equivalent(self, command: str, listed: Sequence[str]) -> str:
        """The listed command with the same effect, or else the command itself.

        A quick list that lacks its effect gains it: the list may be older than that discovery.
        """
        effect = self._effect(command)
        if effect == NO_EFFECT:
            return command
        equivalent = next((other for other in listed if self._effect(other) == effect), None)
        if equivalent is None:
            self.offer(command)
        return equivalent or command

    def offer(self, command: str) -> None:
        """Add a command to the last list, if a quick search gave it."""
        if self._quick_key is not None:
            self._cache.add(self._quick_key, [command])

    def _keys(self) -> tuple[str, ...]:
        """At a prompt for a single key, one key for each distinct outcome."""
        outcomes: dict[tuple[str, Effect], str] = {}
        for key in _KEYS:
            reply, effect = self._search.attempt(key)
            outcomes.setdefault((reply.strip().removeprefix(key), effect), key)  # without its echo
        return tuple(sorted(outcomes.values()))

    def _find_quickly(self, key: int, state: LocalState) -> tuple[str, ...]:
        if key not in self._cache.entries:
            key = hash((KeyKind.QUICK, key))
        if key not in self._cache.entries:
            self._cache.add(key, self._search.quick(state, self._idle).values())
        self._quick_key = key
        return self._cache[key]

    def _key(self, state: LocalState) -> int:
        """Unstable commands depend on something that the state does not show, so they are tried."""
        idle = self._idle
        unstable = self._cache[hash((KeyKind.UNSTABLE, state.room))]
        answers = (crc32(self._effect(command).changes) for command in unstable)
        hidden = crc32(idle.changes), idle.scored, idle.ended, *map(text_hash, unstable), *answers
        return hash((KeyKind.ACTIONS, state.fingerprint, *hidden))

    def _novel_text(self, view: View) -> str:
        """What the story has never said before: the only sign of many a change in its globals."""
        said = (clause for clause in clauses(view.observation) if clause not in view.look)
        is_first_time = self._cache.is_first_time
        return ". ".join(c for c in said if is_first_time(hash((KeyKind.TRIED, text_hash(c)))))

    def _is_among_first(self, count: int, *context: int) -> bool:
        """Count an event in all processes, and return whether it is one of the first so many."""
        keys = (hash((KeyKind.TRIED, KeyKind.UNSTABLE, *context, n)) for n in range(count))
        return any(map(self._cache.is_first_time, keys))

    def _recheck(self, key: int, state: LocalState, found: dict[Effect, str]) -> bool:
        """Compare a cached list with a search, and return whether it was wrong."""
        offered = {command: self._effect(command) for command in self._cache[key]}
        missing = [command for effect, command in found.items() if effect not in offered.values()]
        useless = [command for command, effect in offered.items() if effect == NO_EFFECT]
        if wrong := missing + useless:
            exits = DIRECTIONS if set(wrong).intersection(DIRECTIONS) else ()  # they vary together
            self._cache.add(hash((KeyKind.UNSTABLE, state.room)), [*wrong, *exits])
            self._cache.add(self._key(state), found.values())
        return bool(wrong)

    def _effect(self, command: str) -> Effect:
        return self._search.attempt(command)[1]
