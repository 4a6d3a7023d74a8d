"""What passes between a game and its player."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

# Where nothing has an effect, as in a question or a cut scene, an agent still has to say something.
LAST_RESORTS = ("no", "wait", "yes")
_CLAUSE_END = re.compile(r"[\n\d.,:;!?()]| - | and ")


class SearchMode(IntEnum):
    """Says how thoroughly valid actions are searched for."""

    NONE = 0
    QUICK = 1  # only commands on one new object, and those that have worked before
    FULL = 2


class View(NamedTuple):
    """Holds what an agent observes at one step. The first four fields are the state s."""

    observation: str
    look: str
    inventory: str
    previous_action: str
    valid_actions: tuple[str, ...]
    score: int = 0
    moves: int = 0  # of this episode so far


STATE_FIELDS = View._fields[:4]


class Turn(NamedTuple):
    """Holds the result of a step or a reset."""

    view: View
    score: int
    reward: int = 0
    terminated: bool = False  # the story ended: won or lost
    truncated: bool = False  # it was cut off: by the step limit or by a fault
    fault: str | None = None  # "halted" by the story's own error, or the emulator was "lost"
    max_score: int | None = None
    place: int = 0  # where the player is, even in a maze or the dark. Agents do not see it

    @property
    def is_over(self) -> bool:
        return self.terminated or self.truncated

    @property
    def ending(self) -> str:
        """Say how an episode that is over has ended."""
        return self.fault or ("terminated" if self.terminated else "truncated")


def text_hash(text: str) -> int:
    """Unlike `hash`, it is the same in every process."""
    return crc32(text.encode())


@lru_cache(maxsize=4096)
def room_id(look: str) -> int:
    """Hash a room's heading and first paragraph, which dropped objects do not change."""
    return text_hash("\n".join([line for line in look.splitlines() if line.strip()][:2]))


def clauses(text: str) -> list[str]:
    """A list of things has the same ones in each of its orders."""
    return list(map(str.strip, _CLAUSE_END.split(text)))


def inventory_size(inventory: str) -> int:
    """A rough measure of what is carried, in which a lit lamp counts more than a dark one."""
    return len(set(inventory.split()))
