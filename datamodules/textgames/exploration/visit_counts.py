"""Count-based weights for exploring actions and places."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..engine.trajectory import Trajectory, reward_ids_of
from ..engine.turn import Turn, View, clauses, inventory_size, text_hash

Facts = tuple[int, ...]
NO_FACTS: Facts = (0,)  # with one that always holds, whose counts are the plain ones

_UNTRIED_HERE = 4  # times the weight, for a command never given in its place
_UNTRIED_ANYWHERE = 10  # in place of its verb's success rate
_MIN_SUCCESS_RATE = 0.005
_MIN_SUCCESS_RATE_TO_RECALL = 0.2
_ANY_COMMAND = ""


def things_in(view: View) -> list[int]:
    """Identify each clause of the inventory."""
    return list(map(text_hash, clauses(view.inventory)))


def facts_of(view: View, trajectory: Trajectory) -> Facts:
    """Identify each thing that is carried, and each reward that has been earned."""
    return *NO_FACTS, *things_in(view), *reward_ids_of(trajectory)


class VisitCounts:
    """Counts visits together with each fact, so that a new thing or reward makes a place new."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[Any, ...]] = Counter()
        self._with_fact: dict[tuple[int, str], Counter[int]] = defaultdict(Counter)
        self._offered: dict[int, dict[str, int]] = defaultdict(dict)  # by place; 0 unless it scored
        self._searched: set[int] = set()

    def action_weights(self, commands: Sequence[str], place: int, facts: Facts) -> list[float]:
        counts, weights = self._counts, []
        for command in commands:
            given, stayed = counts["given", place, command], counts["stayed", command]
            prior = self._verb_success_rate(command) if given or stayed else _UNTRIED_ANYWHERE
            success_rate = (counts["useful", place, command] + prior) / (given + 1)
            with_rarest = self._fewest(place, command, facts)
            weight = max(success_rate, _MIN_SUCCESS_RATE) / (1 + with_rarest)
            if not counts["moved", place, command]:
                # What is carried can be opened and closed in every place, to no end.
                weight /= (1 + max(stayed - given, 0) / 4) ** 0.5
            weights.append(weight if given else weight * _UNTRIED_HERE)
        return weights

    def place_weight(self, place: int, facts: Facts) -> float:
        ever, with_rarest = self._counts["in", place], self._fewest(place, _ANY_COMMAND, facts)
        return float((1 + ever) ** -0.75 * (1 + with_rarest) ** -0.5)

    def note_visit(self, place: int, facts: Facts) -> None:
        self._counts["in", place] += 1
        self._with_fact[place, _ANY_COMMAND].update(facts)

    def has_new_command(self, turn: Turn) -> bool:
        """Whether a valid action was never given here, nor anywhere else without moving."""
        return any(
            self.is_untried(turn.place, command) and not self._counts["stayed", command]
            for command in turn.view.valid_actions
        )

    def is_untried(self, place: int, command: str) -> bool:
        return not self._counts["given", place, command]

    def is_first_search(self, turn: Turn, facts: Facts) -> bool:
        """Note a search, and return whether a fact is new here, or a thing at this reply."""
        reply, known = text_hash(turn.view.observation.partition("\n")[0]), len(self._searched)
        self._searched.update(hash((turn.place, fact)) for fact in facts)
        self._searched.update(hash((reply, thing)) for thing in things_in(turn.view))
        return len(self._searched) > known

    def recall(self, turn: Turn) -> list[str]:
        """The view's valid actions, or if they were not sought, the promising ones of its place."""
        view, offered = turn.view, self._offered[turn.place]
        for command in view.valid_actions:
            offered.setdefault(command, 0)
        return list(view.valid_actions) or [
            command
            for command, scored in offered.items()
            if scored
            or not self._counts["stayed", command]
            or self._verb_success_rate(command) >= _MIN_SUCCESS_RATE_TO_RECALL
        ]

    def learn(self, before: Turn, facts: Facts, turn: Turn, was_novel: bool) -> None:
        """A command was useful if it scored, or changed something and lost no inventory."""
        view, after, place = before.view, turn.view, before.place
        command = after.previous_action
        verb = command.partition(" ")[0]
        keys: list[tuple[Any, ...]] = [("given", verb), ("given", place, command)]
        changed = was_novel or (after.look, after.inventory) != (view.look, view.inventory)
        kept_all = inventory_size(after.inventory) >= inventory_size(view.inventory)
        if turn.reward > 0 or (changed and kept_all and turn.reward == 0):
            keys += [("useful", verb), ("useful", place, command)]
        if turn.reward > 0:
            self._offered[place][command] = turn.reward
        moved = after.look and turn.place != place
        keys.append(("moved", place, command) if moved else ("stayed", command))
        self._counts.update(keys)
        self.note_visit(place, facts)
        self._with_fact[place, command].update(facts)

    def pack(self) -> dict[str, Any]:
        return {
            "counts": list(self._counts.items()),
            "offered": list(self._offered.items()),
            "with_fact": [(*key, list(counts.items())) for key, counts in self._with_fact.items()],
            "searched": sorted(self._searched),
        }

    def unpack(self, packed: dict[str, Any]) -> None:
        self._counts = Counter({tuple(key): count for key, count in packed["counts"]})
        self._offered.update(packed["offered"])
        for place, command, counts in packed.get("with_fact", ()):
            self._with_fact[place, command] = Counter(dict(counts))
        self._searched = set(packed.get("searched", ()))

    def _fewest(self, place: int, command: str, facts: Facts) -> int:
        """How often the command was given here with the fact that it has had least."""
        counts = self._with_fact.get((place, command))
        return min(counts.get(fact, 0) for fact in facts) if counts else 0

    def _verb_success_rate(self, command: str) -> float:
        verb = command.partition(" ")[0]
        return (self._counts["useful", verb] + 1) / (self._counts["given", verb] + 1)
