"""A parallel corpus as a config describes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import require
from ..files.aligned import is_sgml, read_aligned
from ..files.cache import file_digest
from ..files.locations import find_file
from ..files.tables import read_table


class Example(NamedTuple):
    source: str
    references: list[str]  # without the empty ones


@dataclass
class Corpus:
    """Source sentences with one or more references each.

    Args:
        source: A file of lines or of WMT's SGML; with `table`, a column's name.
        target: The same for the references. A list gives several.
        table: A TSV, CSV or JSON Lines file that holds both.
    """

    source: str
    target: str | list[str]
    table: str | None = None

    def __iter__(self) -> Iterator[Example]:
        files = self._files()
        if self.table is None:
            for source, *references in read_aligned(files):
                yield Example(source, [text for text in references if text])
            return
        for line, (sources, *columns) in read_table(files[0], self._names()):
            require(
                len(sources) <= 1,
                f"{files[0]}, line {line}: {self.source!r} is a list. Give one source per line.",
            )
            yield Example("".join(sources), [text for texts in columns for text in texts if text])

    def fingerprint(self) -> object:
        """Everything that decides the examples, for cache keys."""
        contents = [(file_digest(path), is_sgml(path)) for path in self._files()]
        return [contents, self._names() if self.table else None]

    def _names(self) -> list[str]:
        targets = [self.target] if isinstance(self.target, str) else self.target
        require(bool(targets), f"The corpus of {self.source} names no target.")
        return [self.source, *targets]

    def _files(self) -> list[Path]:
        return [find_file(name) for name in ([self.table] if self.table else self._names())]
