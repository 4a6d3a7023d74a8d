"""The commands that a story might understand: its templates and its nouns."""

import re
from functools import lru_cache
from typing import Any

from jericho.defines import BASIC_ACTIONS, ILLEGAL_ACTIONS, NO_EFFECT_ACTIONS
from jericho.util import verb_usage_count

from .emulator import Emulator

SLOT = "OBJ"
DIRECTIONS = (
    *("north", "south", "west", "east", "northwest", "southwest", "northeast", "southeast"),
    *("up", "down"),
)
# Dictionaries list these as nouns, but they name no thing of their own.
_NOT_THINGS = frozenset(
    """a all an and another any both but d e each every everything except her him his i it its me my
    myself n of one other s self some that the their them these this those to u w you your yourself
    """.split()  # noqa: SIM905
)
# For stories without bindings, beside each verb of their own with and without an object.
_PHRASES = (
    *("turn on OBJ", "turn off OBJ", "take off OBJ", "look under OBJ", "look in OBJ"),
    *("put OBJ in OBJ", "put OBJ on OBJ", "give OBJ to OBJ", "show OBJ to OBJ"),
    *("unlock OBJ with OBJ", "lock OBJ with OBJ", "attack OBJ with OBJ", "cut OBJ with OBJ"),
    *("light OBJ with OBJ", "dig OBJ with OBJ", "fill OBJ with OBJ", "tie OBJ to OBJ"),
    *("throw OBJ at OBJ", "ask OBJ about OBJ", "pour OBJ in OBJ", "use OBJ on OBJ"),
)
_WORD = re.compile(r"[a-z0-9]+|[^a-z0-9\s-]")


class Grammar:
    """`templates[n]` are the commands with n slots for nouns."""

    def __init__(self, emulator: Emulator) -> None:
        entries = emulator.dictionary
        self.word_length = max((len(word) for word in entries), default=1)
        flagged = {word for word, entry in entries.items() if entry.is_noun or entry.is_adj}
        self._nouns = flagged or set(entries)

        generator = emulator.frotz.act_gen
        templates = generator.templates if generator else self._guess_templates(entries)
        self.templates = [
            [template for template in dict.fromkeys(templates) if template.count(SLOT) == slots]
            for slots in range(3)
        ]
        self.nouns_in = lru_cache(maxsize=4096)(self._nouns_in)

    def _nouns_in(self, text: str) -> dict[str, bool]:
        """Each noun or adjective of the dictionary, and whether it ends a phrase in this text."""
        words = _WORD.findall(text.lower())
        known = [w[: self.word_length] in self._nouns and w not in _NOT_THINGS for w in words]
        nouns: dict[str, bool] = {}
        for word, is_noun, next_is_noun in zip(words, known, [*known[1:], False], strict=False):
            if is_noun and word.isalnum():
                nouns[word] = nouns.get(word, False) or not next_is_noun
        return nouns

    def _guess_templates(self, entries: dict[str, Any]) -> list[str]:
        # These leave the game, write files or read the story's state for debugging.
        unwanted = [*ILLEGAL_ACTIONS, *NO_EFFECT_ACTIONS, "undo", "oops", "transcript", "unscript"]
        cut = {word[: self.word_length] for word in unwanted}
        verbs = [
            word
            for word, entry in entries.items()
            if entry.is_verb and not entry.is_meta and word not in cut
            if word.isalpha() and len(word) > 1
        ]
        phrases = [p for p in _PHRASES if p.split()[0][: self.word_length] in verbs]
        return [*BASIC_ACTIONS, *verbs, *(f"{verb} {SLOT}" for verb in verbs), *phrases]


def fill(template: str, *nouns: str) -> str:
    for noun in nouns:
        template = template.replace(SLOT, noun, 1)
    return template


@lru_cache(maxsize=65536)
def plainness(command: str) -> tuple[object, ...]:
    """A sort key: of commands with one effect, the first is the one that players would type."""
    words = command.split()
    vague = command not in DIRECTIONS, len(words), "all" in words
    return *vague, -verb_usage_count(command), len(command), command
