"""The map that the scouts draw as they play."""

from collections import Counter, defaultdict
from collections.abc import Container
from heapq import heappop, heappush
from typing import Any, NamedTuple


class Way(NamedTuple):
    """Holds the length and the first command of the shortest known way to a place."""

    moves: float  # a passage that sometimes leads elsewhere counts for more than one
    command: str


class RoomMap:
    """Counts where each command has led from each place."""

    def __init__(self) -> None:
        self._outcomes: dict[int, dict[str, Counter[int]]] = defaultdict(dict)

    def learn(self, place: int, command: str, reached: int) -> None:
        exits = self._outcomes[place]
        if reached != place or command in exits:
            exits.setdefault(command, Counter())[reached] += 1

    def ways_from(self, start: int, barred: Container[tuple[int, str]] = ()) -> dict[int, Way]:
        """Run Dijkstra's algorithm, without the barred pairs of a place and a command."""
        ways: dict[int, Way] = {}
        frontier = [(0.0, start, "")]
        while frontier:
            moves, place, first = heappop(frontier)
            if place in ways:
                continue
            ways[place] = Way(moves, first)
            for command, outcomes in self._outcomes.get(place, {}).items():
                for reached, count in outcomes.items():
                    if reached not in ways and (place, command) not in barred:
                        length = (outcomes.total() / count) ** 0.5
                        heappush(frontier, (moves + length, reached, first or command))
        return ways

    def pack(self) -> list[Any]:
        return [
            (place, command, list(outcomes.items()))
            for place, exits in self._outcomes.items()
            for command, outcomes in exits.items()
        ]

    def unpack(self, packed: list[Any]) -> None:
        for place, command, outcomes in packed:
            self._outcomes[place][command] = Counter(dict(outcomes))
