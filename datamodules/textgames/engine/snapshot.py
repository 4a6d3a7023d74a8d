"""Save and restore the whole interpreter.

Jericho's `set_state` restores the story's memory and registers. It leaves out the interpreter's own
state, such as keys that were typed ahead, text that is not yet printed and the selected window.
"""

import ctypes
from typing import Any

# Frotz keeps its state in global variables, most of them private. They lie between these.
_LANDMARKS = (
    *("halted_message", "next_action", "screen_buffer_ptr", "ram_diff_value", "emulator_halted"),
    *("next_opcode", "pcp", "sp", "fp", "stack", "frame_count", "f_setup", "header"),
)
_UNDO_SLOTS = 10  # the index of this setting among the integers of `f_setup`


class Snapshot:
    """Holds one saved state of a loaded Frotz library. It is void once the story is restarted."""

    def __init__(self, library: Any) -> None:
        addresses = [ctypes.addressof(ctypes.c_char.in_dll(library, name)) for name in _LANDMARKS]
        self._variables = _bytes_at(min(addresses), max(addresses) - min(addresses))
        self._settings = (ctypes.c_int * (_UNDO_SLOTS + 1)).in_dll(library, "f_setup")
        self._library = library
        self.save()

    def save(self) -> None:
        address = ctypes.c_void_p.in_dll(self._library, "zmp").value or 0
        self._story = _bytes_at(address, ctypes.c_long.in_dll(self._library, "story_size").value)
        self.live_memory = self._story[: self._library.getRAMSize()]
        self._saved_variables = bytes(self._variables)
        self.memory = bytes(self.live_memory)

    def suspend_undo(self) -> None:
        """Until `restore`. The undo history is on the heap, where it could not be restored."""
        self._settings[_UNDO_SLOTS] = 0

    def restore(self) -> None:
        self._variables[:] = self._saved_variables
        self.live_memory[:] = self.memory

    def read(self, addresses: slice) -> bytes:
        """From the story's memory as it is now."""
        return bytes(self._story[addresses])

    def repair(self, story: bytes) -> None:
        """Undo what a runtime error may have written beyond the dynamic memory."""
        start, end = len(self.memory), min(len(story), len(self._story))
        self._story[start:end] = story[start:end]


def _bytes_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")
