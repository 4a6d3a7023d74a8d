"""Try the commands that may have an effect, and few others.

Jericho tries every template with every pair of objects in every state. Here a command is tried if
it has ever had an effect, or if its context is new and the story's code or replies speak for it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

from ..engine.action_cache import ActionCache, KeyKind
from ..engine.emulator import NO_EFFECT, Effect, Emulator
from ..engine.lexicon import DIRECTIONS
from .grammar import SLOT, Grammar, command_rank, fill
from .local_state import ALL, Entity, LocalState, LocalStateReader
from .relevance import Relevance
from .replies import Replies
from .synonyms import Synonyms

_ALWAYS = (*DIRECTIONS, "wait", "take all", "drop all")
_INSERT = f"put {SLOT} in {SLOT}"
_PLACING = _INSERT, f"put {SLOT} on {SLOT}"
_TAKING = "take ", "get ", "remove "
_ANY = "*"  # the slot of a template that the other entity fills


class _Outcome(NamedTuple):
    reply: str
    effect: Effect
    action: int | None


class Search:
    """Finds the preferred command for each effect at the emulator's mark."""

    def __init__(self, emulator: Emulator, cache: ActionCache, counts: Counter[str]) -> None:
        self._emulator = emulator
        self._cache = cache
        self._counts = counts
        self._grammar = Grammar(emulator)
        self._replies = Replies(self._grammar.lexicon, cache)
        self._synonyms = Synonyms(cache, self._has_special_verb)
        self.reader = LocalStateReader(emulator, self._grammar)
        self._alone, self._with_one, self._with_two = self._grammar.templates
        self._as_first = {t: fill(t, SLOT.lower(), _ANY) for t in self._with_two}
        self._as_second = {t: fill(t, _ANY, SLOT.lower()) for t in self._with_two}
        # Of the search under way:
        self._idle = NO_EFFECT
        self._outcomes: dict[str, _Outcome] = {}
        self._effects_of: dict[Entity, set[Effect]] = {}

    def full(
        self,
        state: LocalState,
        idle: Effect,
        novel_text: str,
        hidden_change: bool,
        new_score: bool,
    ) -> dict[Effect, str]:
        """Search whatever the context makes worth trying.

        Args:
            idle: The effect of waiting.
            novel_text: What the story has just said for the first time.
            hidden_change: Whether something may have changed that the local state does not show.
            new_score: Whether the score is new in this room. Its cause may have woken a fixture.
        """
        self._begin(idle)
        entities = self.reader.entities(state)
        new_here = [self._is_new(state.room, e.identity, e.state) for e in entities]
        self._try((), [*_ALWAYS, *(self._alone if hidden_change or any(new_here) else ())])

        named = self._grammar.nouns_in(novel_text)
        changed = {
            e for e in entities if self._is_new(e.identity, e.state) or e.name.split()[-1] in named
        }
        for entity in entities:
            templates = self._retries(entity, entities, state, hidden_change, new_score)
            if entity.identity == ALL:  # not every synonym takes several objects
                self._try((entity,), self._with_one if entity in changed else ())
            elif entity in changed:
                self._replies.record(entity, self._sweep((entity,), self._with_one))
            else:
                self._try((entity,), self._synonyms.without(templates))
        self._try_pairs(entities, state, changed, hidden_change)
        return self._found()

    def quick(self, state: LocalState, idle: Effect) -> dict[Effect, str]:
        """Try only new entities singly, and what has worked before."""
        self._begin(idle)
        self._try((), [*_ALWAYS, *(self._alone if self._is_new(KeyKind.QUICK, state.room) else ())])
        entities = self.reader.entities(state)
        for entity in entities:
            is_new = self._is_new(KeyKind.QUICK, entity.identity, entity.state)
            self._try((entity,), self._with_one if is_new else ())
        for pair in permutations(entities, 2):
            self._try(pair, ())
        return self._found()

    def attempt(self, command: str) -> tuple[str, Effect]:
        self._counts["attempts"] += 1
        reply, effect = self._emulator.attempt(command)
        # As in Jericho, a command that begins by taking something does not count.
        # Nor does one of our guessed templates that the parser had to complete: "(the chest)".
        completed = self._grammar.is_guessed and reply.lstrip().startswith("(")
        return reply, NO_EFFECT if completed or "(Taken)" in reply else effect

    @cached_property
    def _relevance(self) -> Relevance:
        return Relevance(self._emulator.references)

    def _retries(
        self,
        entity: Entity,
        entities: Sequence[Entity],
        state: LocalState,
        hidden_change: bool,
        new_score: bool,
    ) -> set[str]:
        """The templates whose outcome on an unchanged entity may depend on what else is new."""
        context = {state.location} if self._is_new(entity.identity, state.room) else set()
        has_new_tool = False
        for other in entities:  # "cut tree" may need the axe without naming it
            key = KeyKind.NOTABLE, entity.identity, entity.state, other.identity, other.state
            if other != entity and self._is_new(*key):
                context |= other.numbers
                has_new_tool |= other.is_carried and not entity.is_carried
        templates = set() if entity.is_carried else {f"take {SLOT}"}  # the load may be lighter now
        if context or hidden_change or (new_score and not entity.is_carried):
            templates |= self._replies.notable(entity).intersection(self._with_one)
        if context or hidden_change:
            templates.update(self._relevance.for_link(self._with_one, entity.numbers, context))
            if hidden_change or has_new_tool:
                templates.update(self._relevance.for_entity(self._with_one, entity.numbers))
        return templates

    def _try_pairs(
        self, entities: list[Entity], state: LocalState, changed: set[Entity], hidden_change: bool
    ) -> None:
        """A pair gets the templates that link it in the code, or for which either is notable."""
        objects = [e for e in entities if e.identity != ALL and e.name not in DIRECTIONS]
        for entity in objects:
            self._probe(entity, objects, entity in changed)
        as_first, as_second = {}, {}
        for entity in entities:
            notable = self._replies.notable(entity)
            as_first[entity] = {t for t, label in self._as_first.items() if label in notable}
            as_second[entity] = {t for t, label in self._as_second.items() if label in notable}

        pushes = [template for template in self._with_two if template.startswith("push ")]
        for a, b in permutations(entities, 2):
            if a.name in DIRECTIONS or b.identity == ALL:
                continue
            is_new = self._is_new(a.identity, a.state, b.identity, b.state)
            is_new = is_new or a in changed or b in changed
            if b.name in DIRECTIONS:
                self._try((a, b), pushes if (is_new or hidden_change) and not a.is_carried else ())
                continue
            templates = set()
            linked = self._relevance.for_link(self._with_two, a.numbers, b.numbers)
            if linked and (
                self._is_new(a.identity, b.identity, state.room) or is_new or hidden_change
            ):
                templates.update(linked)
            if a.identity == ALL and b.has_contents:
                templates.update(t for t in self._with_two if t.startswith(_TAKING))
            if is_new and (a.is_carried or b.is_carried):
                templates |= as_first[a] | as_second[b]
            elif is_new:
                templates |= as_first[a] & as_second[b]
            if is_new and a.is_carried:  # the probe's partner may be one that cannot be let go
                templates.update(t for t in _PLACING if t in self._as_first)
            used = self._cache[hash((KeyKind.INSTRUMENT, b.identity))]
            # A container that was full may have room again.
            templates.update(t for t in used if is_new or (a.is_carried and t == _INSERT))
            if is_new and not a.is_carried and any(t.startswith("put ") for t in used):
                templates.update(pushes)  # in Inform, "push note to bin" takes it and puts it there
            self._try((a, b), self._synonyms.without(templates) if templates else ())

    def _probe(self, entity: Entity, objects: list[Entity], has_changed: bool) -> None:
        """Put an entity in each slot of each template, beside a partner as ordinary as can be."""
        size = self._relevance.code_size
        partner = min(
            (other for other in objects if other != entity),
            key=lambda other: (not other.is_carried, " " in other.name, size(other.numbers)),
            default=None,
        )
        if partner is None:
            return
        if (
            self._is_new(KeyKind.REPLY, entity.identity, entity.state, partner.is_carried)
            or has_changed
        ):
            for labels, pair in (
                (self._as_first, (entity, partner)),
                (self._as_second, (partner, entity)),
            ):
                replies = self._sweep(pair, self._with_two)
                self._replies.record(entity, {labels[t]: reply for t, reply in replies.items()})

    def _sweep(self, entities: tuple[Entity, ...], templates: Sequence[str]) -> dict[str, str]:
        """Try every template but synonyms, and return the replies."""
        names = [entity.name for entity in entities]
        commands = {t: fill(t, *names) for t in self._synonyms.without(templates)}
        self._try(entities, commands)
        outcomes = {template: self._outcomes[command] for template, command in commands.items()}
        self._synonyms.compare({t: (outcome.action, outcome) for t, outcome in outcomes.items()})
        return {template: outcome.reply for template, outcome in outcomes.items()}

    def _try(self, entities: tuple[Entity, ...], templates: Iterable[str]) -> None:
        """Try these templates on the entities, and their commands that have worked before."""
        key = hash((KeyKind.WORKED, *(entity.identity for entity in entities)))
        names = [entity.name for entity in entities]
        commands = dict.fromkeys(self._cache[key], "") | {fill(t, *names): t for t in templates}
        if not commands:
            return
        for command in sorted(commands.keys() - self._outcomes.keys()):
            outcome = _Outcome(*self.attempt(command), self._emulator.attempted_action())
            self._outcomes[command] = outcome
            self._relevance.learn(commands[command], outcome.action)

        # "throw lamp at tree" need not be tried again if it was only "drop lamp".
        known = {NO_EFFECT, self._idle}
        if len(entities) == 2:
            known = known.union(*(self._effects_of.get(entity, ()) for entity in entities))
        working = self._preferred(c for c in commands if self._outcomes[c].effect not in known)
        if working:
            self._cache.add(key, working.values())
        if len(entities) == 1 and entities[0].identity != ALL:
            self._effects_of[entities[0]] = set(working)
        elif len(entities) == 2 and (
            used := [commands[c] for c in working.values() if commands[c]]
        ):
            self._cache.add(hash((KeyKind.INSTRUMENT, entities[1].identity)), used)

    def _has_special_verb(self, template: str) -> bool:
        addresses, length = self._emulator.tree.word_addresses, self._grammar.lexicon.word_length
        verb = addresses.get(template.split()[0][:length])
        return verb in self._emulator.references.constants

    def _begin(self, idle: Effect) -> None:
        self._idle, self._outcomes, self._effects_of = idle, {}, {}

    def _found(self) -> dict[Effect, str]:
        return self._preferred(c for c, o in self._outcomes.items() if o.effect != NO_EFFECT)

    def _preferred(self, commands: Iterable[str]) -> dict[Effect, str]:
        ranked = sorted(commands, key=command_rank, reverse=True)
        return {self._outcomes[command].effect: command for command in ranked}

    def _is_new(self, *context: int) -> bool:
        return self._cache.is_first_time(hash((KeyKind.TRIED, *context)))
