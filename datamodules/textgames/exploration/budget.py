"""Limit a costly kind of work to a share of the emulator's steps."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    """Counts the steps of one kind of work, under its name in a pool's counts."""

    def __init__(self, counts: Counter[str], work: str) -> None:
        self._counts = counts
        self._work = work

    @property
    def share(self) -> float:
        """Of all emulator steps so far."""
        return self._counts[self._work] / max(self._counts["emulator_steps"], 1)

    @contextmanager
    def spending(self) -> Iterator[None]:
        before = self._counts["emulator_steps"]
        yield
        self._counts[self._work] += self._counts["emulator_steps"] - before
