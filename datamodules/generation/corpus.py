"""Text sources and their references, as a config describes them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, require
from ..files.aligned import is_sgml, read_aligned
from ..files.cache import file_digest, file_stamp
from ..files.datasets import open_dataset, read_dataset
from ..files.locations import find_file, find_folder
from ..files.stories import list_stories, read_story
from ..files.tables import Column, Row, read_table
from ..files.text import clean, clean_lines


class Example(NamedTuple):
    source: str
    references: list[str]  # without the empty ones


@dataclass
class Corpus:
    """Sources with one or more references each.

    Args:
        source: A file of lines or of WMT's SGML. With `table` or `dataset`, a column's name; in a
            table without a header, its number from 1.
        target: The same for the references. A list gives several.
        table: A TSV, CSV or JSON Lines file that holds both.
        dataset: The arguments of `datasets.load_dataset`, such as `path`, `name` and `split`.
        join_targets: A list in a target cell is one reference's sentences, not several references.
        stories: Instead of all these, one or more folders of CNN/Daily Mail `.story` files.
        urls: A file with the URLs or file names of the stories to read. By default, all are read.
    """

    source: str | int | None = None
    target: str | int | list[str] | list[int] | None = None
    table: str | None = None
    dataset: dict[str, Any] | None = None
    join_targets: bool = False
    stories: str | list[str] | None = None
    urls: str | None = None

    def __iter__(self) -> Iterator[Example]:
        return self.read()

    def read(self, documents: bool = False) -> Iterator[Example]:
        """For `documents`, a source cell may list sentences, and references keep their lines."""
        self._check()
        if self.stories:
            for article, summary in map(read_story, self._files()):
                yield Example(article, [summary] if summary else [])
        elif self.table or self.dataset:
            for place, (sources, *columns) in self._rows(clean_lines if documents else clean):
                require(
                    documents or len(sources) <= 1,
                    f"{place}: {self.source!r} is a list. Give one source per line.",
                )
                if self.join_targets:
                    separator = "\n" if documents else " "
                    columns = [[separator.join(filter(None, texts))] for texts in columns]
                references = [text for texts in columns for text in texts if text]
                yield Example(" ".join(filter(None, sources)), references)
        else:
            for source, *references in read_aligned(self._files()):
                yield Example(source, [text for text in references if text])

    def fingerprint(self) -> object:
        """Everything that decides the examples, for cache keys."""
        self._check()
        if self.stories:
            return list(map(file_stamp, self._files()))
        columns = [self._columns(), self.join_targets] if self.table or self.dataset else None
        if self.dataset:
            return [open_dataset(self.dataset)._fingerprint, columns]
        return [[(file_digest(path), is_sgml(path)) for path in self._files()], columns]

    def _check(self) -> None:
        given = [name for name in ("table", "dataset", "stories") if getattr(self, name)]
        require(len(given) <= 1, f"A corpus has {' and '.join(given)}. Give only one of them.")
        require(bool(self.stories) or not self.urls, "urls picks among stories. Give stories too.")
        require(
            not self.stories or (self.source is None and self.target is None),
            "A corpus of stories has no source or target. Remove them.",
        )

    def _columns(self) -> list[Column]:
        targets = self.target if isinstance(self.target, list) else [self.target]
        if self.source is None:
            raise InputError("A corpus names no source. Give source and target, or stories.")
        present = [target for target in targets if target is not None]
        require(bool(present), f"The corpus of {self.source} names no target.")
        return [self.source, *present]

    def _rows(self, clean_target: Callable[[str], str]) -> Iterator[tuple[str, Row]]:
        columns = self._columns()
        cleaners = [clean, *[clean_target] * (len(columns) - 1)]
        if self.dataset:
            return read_dataset(self.dataset, list(map(str, columns)), cleaners)
        (path,) = self._files()
        return ((f"{path}, line {line}", row) for line, row in read_table(path, columns, cleaners))

    def _files(self) -> list[Path]:
        if self.stories:
            folders = [self.stories] if isinstance(self.stories, str) else self.stories
            urls = find_file(self.urls) if self.urls else None
            return list_stories([find_folder(name) for name in folders], urls)
        return [find_file(str(name)) for name in ([self.table] if self.table else self._columns())]
