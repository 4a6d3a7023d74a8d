"""The words that a story's parser knows."""

import re
from dataclasses import dataclass
from itertools import groupby

from .turn import View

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
_WORD = re.compile(r"[a-z0-9]+|[^a-z0-9\s-]")
_COMMAND_END = re.compile(r"[.,;]| then | and ")


@dataclass(frozen=True)
class Lexicon:
    """Holds a story's vocabulary, which keeps only the first `word_length` letters of a word."""

    words: frozenset[str]
    nouns: frozenset[str]  # and adjectives
    verbs: tuple[str, ...]  # without synonyms; those that players type most come first
    outside_verbs: frozenset[str]  # leave the game, write files or show its state for debugging
    word_length: int

    def words_in(self, text: str) -> list[str]:
        """The known ones, whole, each once."""
        words = dict.fromkeys(_WORD.findall(text.lower()))
        return [w for w in words if w.isalnum() and w[: self.word_length] in self.words]

    def nouns_in(self, text: str) -> dict[str, bool]:
        """Each noun or adjective, and whether it ends a phrase in this text."""
        words = _WORD.findall(text.lower())
        known = list(map(self._is_noun, words))
        nouns: dict[str, bool] = {}
        for word, is_noun, next_is_noun in zip(words, known, [*known[1:], False], strict=False):
            if is_noun:
                nouns[word] = nouns.get(word, False) or not next_is_noun
        return nouns

    def phrases_in(self, text: str) -> list[str]:
        """Each run of several nouns and adjectives, and before it its last two words."""
        runs = (
            list(run)
            for is_noun, run in groupby(_WORD.findall(text.lower()), self._is_noun)
            if is_noun
        )
        return [" ".join(words) for run in runs if len(run) > 1 for words in (run[-2:], run)]

    def things_in(self, view: View) -> list[str]:
        """The nouns that end a phrase of the inventory or the look."""
        nouns = self.nouns_in(view.inventory) | self.nouns_in(view.look)
        return [noun for noun, is_last in nouns.items() if is_last and noun not in DIRECTIONS]

    def stays_in_the_game(self, command: str) -> bool:
        verbs = (verb for part in _COMMAND_END.split(command.lower()) for verb in part.split()[:1])
        return not any(verb[: self.word_length] in self.outside_verbs for verb in verbs)

    def _is_noun(self, word: str) -> bool:
        """Inform 7 lists punctuation as nouns."""
        return word[: self.word_length] in self.nouns and word.isalnum() and word not in _NOT_THINGS
