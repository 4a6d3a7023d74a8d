"""Files that hold the same segments side by side, as lines or as WMT's SGML."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..errors import InputError
from .sgml import SegmentId, read_sgml
from .text import format_suffix, read_lines, zip_aligned


def is_sgml(path: Path) -> bool:
    return format_suffix(path) in (".sgm", ".sgml", ".xml")


def _plain_lines(path: Path) -> Iterator[str]:
    """Refuse a file whose name says that its lines hold more than text."""
    if format_suffix(path) in (".csv", ".tsv", ".jsonl"):
        raise InputError(
            f"{path} is named like a table. In a config, give it as `table` and name its columns. "
            "If it has one text on each line, rename it to .txt."
        )
    return read_lines(path)


def read_segments(path: Path) -> Iterable[str]:
    """Every line of one file, blank ones too, or every segment if it is SGML."""
    if is_sgml(path):
        return [text for segments in read_sgml(path) for text in segments.values()]
    return _plain_lines(path)


def read_aligned(paths: Sequence[Path]) -> Iterator[list[str]]:
    """One row per segment: the first file's text, then that of each further file or `sysid`."""
    names: list[str] = []
    columns: list[Iterable[str]] = []
    order: dict[SegmentId, str] | None = None
    for path in paths:
        if not is_sgml(path):
            names.append(str(path))
            columns.append(_plain_lines(path))
            continue
        systems = read_sgml(path)
        if len(systems) > 1 and not columns:
            raise InputError(f"{path} holds {len(systems)} sysids. Only references may do that.")
        for segments in systems:
            order = order or segments
            names.append(str(path))
            columns.append(_in_order(segments, order, path))
    return zip_aligned(names, columns)


def _in_order(segments: dict[SegmentId, str], order: dict[SegmentId, str], path: Path) -> list[str]:
    if len(segments) != len(order):
        return list(segments.values())  # zip_aligned refuses it with both counts
    for document, segment in order:
        if (document, segment) not in segments:
            raise InputError(
                f"{path} lacks segment {segment} of document {document!r}. "
                "Check that the files belong to the same test set."
            )
    return [segments[key] for key in order]
