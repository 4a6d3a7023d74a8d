"""Jericho's Z-machine, with commands that can be tried and taken back."""

import ctypes
import re
import threading
import time
import warnings
from collections.abc import Collection, MutableSequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import jericho

from .action_cache import ActionCache, KeyKind
from .disassembly import Disassembly
from .objects import ObjectTree
from .references import FIRST_GLOBAL, References
from .snapshot import Snapshot
from .story import dictionary_entries, word_at
from .verb_table import grammar_lines

_MAX_COMMAND_BYTES = 78  # Frotz writes a longer one past the end of a small input buffer
_ENDLESS_AFTER_CPU_S = 2.0  # the slowest real commands take a few hundredths
_FROTZ_KEYS = re.compile(r"[\x00-\x1f\x7f\\]")  # they end the line, escape, or wait for input
_DIFF_SLOTS = 64  # 16 each of moves, attributes set, attributes cleared and watched addresses
_READ_CHAR = 246  # an opcode
_INFORM_WORK_FLAG = 25  # the attribute in which Inform's library keeps scratch marks

# Where Jericho has no bindings, the score and the ending are read from the text.
_SCORE = re.compile(r"scored?(?: is| of| would be|:)? (-?\d+)(?:\D{1,30}?(?:of|possible) (\d+))?")
_ENDING = re.compile(
    r"(?:Would you like to|Do you want to|\(Type) RESTART\b.{1,200}\bQUIT\b.{0,200}\Z"
    r"|\*\*\* +(?:You have (?:won|died)|The End) +\*\*\*\s*\Z",
    re.DOTALL,
)
_PROMPT_AND_STATUS = re.compile(r"\A\s*>[^\n]*|\n>[^\n]*\s*\Z")
_SCORED = re.compile(r"score has (?:just )?gone (?:up|down)")


class Effect(NamedTuple):
    """Records what a command did. Commands with equal effects are interchangeable."""

    changes: bytes  # as Jericho's world-change detection records them
    scored: int
    ended: bool


NO_EFFECT = Effect(bytes(4 * _DIFF_SLOTS), 0, False)


class Emulator:
    """Runs one story. `mark` saves the state that `attempt` restores.

    Args:
        story: A checked story file.
        cache: It lists the commands that must not be attempted.
        current_attempt: Its one entry holds an attempt's key while it runs. If this process
            crashes, its parent adds that key to the cache.
    """

    def __init__(
        self,
        story: Path,
        cache: ActionCache | None = None,
        current_attempt: MutableSequence[int] | None = None,
    ) -> None:
        self._cache = cache or ActionCache()
        self._current_attempt = current_attempt or [0]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", jericho.UnsupportedGameWarning)
            self.frotz: Any = jericho.FrotzEnv(str(story))
        self._library = self.frotz.frotz_lib
        self.has_bindings: bool = self.frotz.is_fully_supported
        self._halted = ctypes.c_int.in_dll(self._library, "emulator_halted")
        self._running: object = None  # a new object for each command, while it runs
        self._text = ""
        self.commands_sent = 0
        self._closed = threading.Event()
        threading.Thread(target=self._halt_endless_commands, daemon=True).start()

        entries = self.frotz.get_dictionary()
        # Jericho's own `word` fails on some accented letters.
        words = [entry._word.decode("cp1252", "replace") for entry in entries]
        self._dictionary_size = len(words)
        self.dictionary: dict[str, Any] = dict(zip(words, entries, strict=True))
        self._contents = contents = story.read_bytes()
        # Synonymous verbs end alike: with the number of their grammar, and a spare byte.
        addresses = dictionary_entries(contents, len(words))
        ends = (address + addresses.step for address in addresses)
        self.meanings = {w: contents[end - 2 : end] for w, end in zip(words, ends, strict=True)}
        self._snapshot = Snapshot(self._library)
        self._is_known = bool(self.frotz.bindings)  # TextWorld's games have only some bindings
        self._is_inform = contents[0x3C:0x3E] == b"6."
        self.tree = ObjectTree(contents, words, self._is_noise)
        self._globals = slice(word_at(contents, 0x0C), word_at(contents, 0x0C) + 2 * 240)
        self._globals_after = contents[self._globals]  # the last attempt
        self.mark()

    @cached_property
    def references(self) -> References:
        return References(Disassembly(self._contents, self._dictionary_size), self.tree.values)

    def close(self) -> None:
        self._closed.set()

    def start(self, seed: int) -> str:
        """Restart, and return the opening text."""
        self.frotz._seed = seed  # `seed(0)` would take the clock in a story without a walkthrough
        self._running = object()
        self._text = self._without_prompt(self.frotz.reset()[0])
        self._running = None
        self.mark()
        return self._text

    def send(self, command: str) -> str:
        command = _FROTZ_KEYS.sub(" ", command)[:_MAX_COMMAND_BYTES]
        encoded = command.encode("ascii" if command.isascii() else "cp1252", "replace")
        self._running = object()
        self.commands_sent += 1
        reply = self._library.step(encoded + b"\n")
        self._running = None
        text = reply.decode("ascii" if reply.isascii() else "cp1252", "replace")  # ASCII is faster
        self._text = self._without_prompt(text)
        return self._text

    @property
    def halted(self) -> bool:
        """The story made an error or never came back: unlike an ending, no fault of the player."""
        return self._halted.value > 0

    @property
    def ended(self) -> bool:
        if not self.has_bindings:
            return _ENDING.search(self._text) is not None
        return not self.halted and bool(self._library.game_over() or self._library.victory())

    @property
    def awaits_key(self) -> bool:
        """The story reads a single key, as at "Press SPACE", and not a command."""
        return bool(self._library.get_opcode() == _READ_CHAR)

    @property
    def world_changed(self) -> bool:
        """Whether the last command that was not taken back changed it."""
        return bool(self._library.world_changed())

    def mark(self) -> None:
        self._snapshot.save()
        self.memory = self._snapshot.memory
        self._marked_text = self._text
        self._marked_score = self._library.get_score()
        self._marked_location = self.location() or crc32(self._text.encode())

    def attempt(self, command: str) -> tuple[str, Effect]:
        """A command's reply and effect at the marked moment, to which the game then returns."""
        fatal_key = hash((KeyKind.FATAL, self._marked_location, crc32(command.encode())))
        if fatal_key in self._cache.entries:
            return "", NO_EFFECT
        self._current_attempt[0] = fatal_key
        self._snapshot.suspend_undo()
        text = self.send(command)
        self._current_attempt[0] = 0
        if self.halted:
            effect = NO_EFFECT
            self._snapshot.repair(self._contents)
        else:
            effect = self._effect()
        self._globals_after = self._snapshot.read(self._globals)
        self._snapshot.restore()
        self._text = self._marked_text
        return text, effect

    def attempted_action(self) -> int | None:
        """The number of the action that the parser made of the last attempt, if that shows."""
        at = 2 * (self.references.action_variable - FIRST_GLOBAL)
        action = word_at(self._globals_after, at)
        return None if action == word_at(self.memory, self._globals.start + at) else action

    def score(self) -> tuple[int | None, int | None]:
        """The score at the marked moment and the game's maximum, where the game tells them."""
        if self.has_bindings:
            return self._marked_score, self._library.get_max_score()
        found = _SCORE.search(self._text if self.ended else self.attempt("score")[0])
        if found is None:
            return None, None
        return int(found[1]), int(found[2]) if found[2] else None

    def location(self) -> int:
        """The object that holds the player at the marked moment, or 0 if that is unknown."""
        return self._location_in(self.memory)

    def current_location(self) -> int:
        """Like `location`, but now."""
        return self._location_in(self._snapshot.live_memory)

    def carried(self) -> Collection[int]:
        """The objects within the player at the marked moment. There are none without bindings."""
        player = self.frotz.player_obj_num
        return self.tree.contents(self.memory, player) if self.has_bindings else ()

    def grammar_lines(self, verb: str) -> list[list[str | None]]:
        words = {address: word for word, address in self.tree.word_addresses.items()}
        return grammar_lines(self._contents, self.meanings[verb][0], words)

    def watched_memory(self) -> bytes:
        """The bytes outside the object tree that Jericho counts as the world's state."""
        watched = ctypes.create_string_buffer(self._library.get_special_ram_size())
        self._library.get_special_ram(watched)
        return watched.raw

    def name_of(self, number: int) -> str:
        """Empty for the player, and in a story without bindings."""
        found = self.frotz.get_object(number)
        return (
            "" if found is None or number == self.frotz.player_obj_num else str(found.name).lower()
        )

    def _location_in(self, memory: bytes | memoryview) -> int:
        return self.tree.parent(memory, self.frotz.player_obj_num) if self.has_bindings else 0

    def _without_prompt(self, text: str) -> str:
        return text if self.has_bindings else _PROMPT_AND_STATUS.sub("", text)

    def _effect(self) -> Effect:
        if self.has_bindings:
            scored = self._library.get_score() - self._marked_score
        else:
            scored = int(_SCORED.search(self._text) is not None)
        if self._is_known:
            changes = bytes(self._diff()) if self.world_changed else NO_EFFECT.changes
        else:  # Jericho's record would be full of scratch marks that nobody has listed for it
            now = self._snapshot.read(slice(len(self.memory)))
            found = self.tree.changes(self.memory, now) or (scored and self._text.strip())
            changes = repr(found).encode() if found else NO_EFFECT.changes
        return Effect(changes, scored, self.ended)

    def _diff(self) -> Any:
        """Jericho's record of the last command: objects in one half, and values in the other."""
        diff = (ctypes.c_uint16 * (2 * _DIFF_SLOTS))()
        self._library.get_cleaned_world_diff(diff, ctypes.byref(diff, 2 * _DIFF_SLOTS))
        return diff

    def _is_noise(self, number: int, attribute: int) -> bool:
        if self.has_bindings:
            return bool(self._library.ignore_attr_diff(number, attribute))
        return self._is_inform and attribute == _INFORM_WORK_FLAG

    def _halt_endless_commands(self) -> None:
        """The interpreter's loop checks its halt flag, which another thread can set."""
        watched, since_cpu_s = None, 0.0
        while not self._closed.wait(_ENDLESS_AFTER_CPU_S / 8):
            if (running := self._running) is None or running is not watched:
                watched, since_cpu_s = running, time.process_time()
            elif time.process_time() - since_cpu_s > _ENDLESS_AFTER_CPU_S:
                self._halted.value = 1
