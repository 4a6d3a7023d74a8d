"""A seeded grammar for synthetic pairs: an invented language, and English.

The source puts the verb last and adjectives after nouns. Subject and object come in either order
and are told apart by case endings, and adjectives agree in gender, number and case. English needs
its own agreement, `a` or `an`, irregular forms and `do`. Both sides have synonyms. Some pairs of
adjective and noun, and of verb and object, occur only in held-out sentences.
"""

import random
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple


def _concepts(text: str) -> list[list[str]]:
    return [entry.split("/") for entry in text.split()]


# A slash separates synonyms, the usual one first. A colon adds an irregular plural or past.
_BEINGS = _concepts(
    "child:children/kid man:men woman:women/lady:ladies dog/hound cat doctor/physician teacher "
    "farmer artist/painter engineer owl mouse:mice goose:geese wolf:wolves student/pupil sailor "
    "king queen thief:thieves/robber baker horse rabbit/hare friend/companion elephant uncle"
)
_THINGS = _concepts(
    "apple stone/rock boat/ship book letter/note knife:knives box:boxes/crate umbrella lamp "
    "basket coat/jacket picture/image egg key bottle ladder cup/mug drum rope/cord engine"
)
_PLACES = _concepts(
    "house/cottage forest/wood river/stream garden market bridge tower island road/street orchard"
)
_ADJECTIVES = _concepts(
    "big/large small/little old/ancient young quick/fast quiet/silent angry happy/glad red green "
    "heavy strange/odd clever/smart elegant ugly dirty/filthy pretty/lovely orange wet famous"
)
_VERBS = _concepts(
    "see:saw/notice find:found/discover take:took/grab follow/chase like/love push/shove pull/drag "
    "hide:hid/conceal bring:brought/fetch draw:drew/sketch hold:held wash/clean want buy:bought "
    "forget:forgot watch/observe lift/raise lose:lost"
)
_PREPOSITIONS = _concepts("near/beside behind in/inside beyond/past")

_CASE_ENDINGS = {"subject": ("", "i"), "object": ("m", "ns"), "place": ("l", "lis")}
_USUAL_SYNONYM = 0.7
_HELD_OUT_ONE_IN = 8


class Pair(NamedTuple):
    source: str
    target: str
    novel: bool  # whether it has a held-out combination


class _Phrase(NamedTuple):
    source: list[str]
    target: list[str]
    noun: str
    plural: bool


@dataclass
class Grammar:
    seed: int
    _stems: dict[str, list[str]] = field(default_factory=dict, init=False)
    _novel: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._random = random.Random(self.seed)

    def pair(self) -> Pair:
        self._novel = False
        subject = self._noun_phrase(_BEINGS, "subject", may_have_clause=True)
        verb, direct_object, predicate = self._predicate(subject.plural, may_have_clause=True)
        parts = [subject.source, direct_object]
        target = subject.target + predicate
        if self._random.random() < 0.5:
            preposition = self._random.choice(_PREPOSITIONS)
            place = self._noun_phrase(_PLACES, "place", may_have_clause=False)
            parts.append([*place.source, self._stem(preposition)])
            target += [self._synonym(preposition), *place.target]
        self._random.shuffle(parts)
        source = [word for part in parts for word in part] + verb
        return Pair(_sentence(source), _sentence(target), self._novel)

    def _predicate(
        self, plural: bool, may_have_clause: bool
    ) -> tuple[list[str], list[str], list[str]]:
        """The source's verb, the source's object, and the English for both."""
        verb = self._random.choice(_VERBS)
        tense = self._random.choice(["present", "past", "future"])
        negated = self._random.random() < 0.25
        thing = self._noun_phrase(_BEINGS + _THINGS, "object", may_have_clause)
        self._combine(verb[0], thing.noun)
        ending = {"present": "e", "past": "ud", "future": "ir"}[tense] + ("nt" if plural else "")
        source = [self._stem(verb) + ending] + (["nek"] if negated else [])
        english = _english_verb(self._synonym(verb), tense, negated, plural)
        return source, thing.source, english + thing.target

    def _noun_phrase(self, nouns: list[list[str]], case: str, may_have_clause: bool) -> _Phrase:
        noun = self._random.choice(nouns)
        plural, definite = self._random.random() < 0.35, self._random.random() < 0.6
        adjectives = self._random.sample(_ADJECTIVES, self._random.choice([0, 1, 1, 2]))
        for adjective in adjectives:
            self._combine(adjective[0], noun[0])
        ending = "aou"[self._hash(noun[0]) % 3] + _CASE_ENDINGS[case][plural]
        source = [self._stem(word) + ending for word in (noun, *adjectives)]
        source += ["t" + ending] if definite else []

        singular, _, irregular = self._synonym(noun).partition(":")
        target = [self._synonym(adjective) for adjective in reversed(adjectives)]
        target.append((irregular or singular + "s") if plural else singular)
        indefinite = "some" if plural else "an" if target[0][0] in "aeiou" else "a"
        target.insert(0, "the" if definite else indefinite)
        if may_have_clause and noun in _BEINGS and self._random.random() < 0.2:
            verb, direct_object, predicate = self._predicate(plural, may_have_clause=False)
            source = ["ko", *direct_object, *verb, *source]
            target += ["that", *predicate]
        return _Phrase(source, target, noun[0], plural)

    def _synonym(self, concept: list[str]) -> str:
        return concept[0] if self._random.random() < _USUAL_SYNONYM else concept[-1]

    def _stem(self, concept: list[str]) -> str:
        """One of the concept's one or two invented stems. No two concepts share a stem."""
        stems = self._stems.setdefault(concept[0], [])
        while len(stems) < 1 + self._hash("synonyms", concept[0]) % 2:
            letters = ("bdfgklmnprstvz", "aeiou") * 2 + ("dgkmnrsv",)
            stem = "".join(map(self._random.choice, letters))
            if not any(stem in taken for taken in self._stems.values()):
                stems.append(stem)
        return self._random.choice(stems)

    def _combine(self, modifier: str, noun: str) -> None:
        self._novel |= self._hash(modifier, noun) % _HELD_OUT_ONE_IN == 0

    def _hash(self, *words: str) -> int:
        return zlib.crc32(" ".join([str(self.seed), *words]).encode())


def _english_verb(entry: str, tense: str, negated: bool, plural: bool) -> list[str]:
    base, _, irregular = entry.partition(":")
    if tense == "future":
        return ["will", "not", base] if negated else ["will", base]
    if negated:
        return ["did" if tense == "past" else "do" if plural else "does", "not", base]
    if tense == "past":
        doubled = base + base[-1] if base in ("grab", "drag") else base
        return [irregular or doubled.removesuffix("e") + "ed"]
    return [base if plural else base + ("es" if base.endswith(("sh", "ch")) else "s")]


def _sentence(words: list[str]) -> str:
    return " ".join(words).capitalize() + "."
