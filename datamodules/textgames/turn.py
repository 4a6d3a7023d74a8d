"""What passes between a game and its player."""

from typing import NamedTuple


class View(NamedTuple):
    """All that an agent knows at one step. The first four fields are the state s."""

    observation: str
    look: str
    inventory: str
    previous_action: str
    valid_actions: tuple[str, ...]


STATE_FIELDS = View._fields[:4]


class Turn(NamedTuple):
    """A game's answer to a command, or its opening."""

    view: View
    score: int
    reward: int = 0
    terminated: bool = False  # the story ended: won or lost
    truncated: bool = False  # it was cut off: by the step limit or by a fault
    fault: str | None = None  # "halted" by the story's own error, or the emulator was "lost"
    max_score: int | None = None

    @property
    def is_over(self) -> bool:
        return self.terminated or self.truncated
