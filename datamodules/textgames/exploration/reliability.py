"""Learn which commands need luck, from the returns that fail."""

from collections import Counter
from typing import Any

from ..engine.trajectory import Trajectory

_PRIOR_SUCCESSES = 3


class Reliability:
    """Counts, for each command in each place, how often a replay has stayed on track after it."""

    def __init__(self) -> None:
        self._tries: Counter[tuple[int, str]] = Counter()
        self._failures: Counter[tuple[int, str]] = Counter()

    def of(self, trajectory: Trajectory) -> float:
        """The chance of its riskiest step."""
        risky = self._failures.keys() & _keys(trajectory)
        risks = (self._failures[key] / (self._tries[key] + _PRIOR_SUCCESSES) for key in risky)
        return 1 - max(risks, default=0)

    def learn(self, taken: Trajectory, has_failed: bool) -> None:
        """A failure is blamed on what was done in the last place."""
        self._tries.update(_keys(taken))
        if has_failed and taken:
            start = len(taken) - 1
            while start and taken[start - 1].place == taken[-1].place:
                start -= 1
            self._failures.update(_keys(taken[start:]))

    def pack(self) -> list[Any]:
        return [(*key, tries, self._failures[key]) for key, tries in sorted(self._tries.items())]

    def unpack(self, packed: list[Any]) -> None:
        for place, command, tries, failures in packed:
            self._tries[place, command] = tries
            if failures:
                self._failures[place, command] = failures


def _keys(trajectory: Trajectory) -> set[tuple[int, str]]:
    return {(step.place, step.command) for step in trajectory}
