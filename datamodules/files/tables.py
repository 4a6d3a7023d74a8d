"""Named columns of TSV, CSV and JSON Lines files."""

import csv
import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ..errors import InputError
from .text import clean, format_suffix, read_lines

Column = str | int  # a name, or a number from 1 where there is no header
Row = list[list[str]]  # per column, its texts: a JSON list holds several, and null none

_HEADER_SEARCH_LINES = 30  # room for a title above the header
_MAX_CELL_CHARACTERS = 1 << 24
_SPREADSHEET_CELL = r'(?:"(?=[^"]*(?:[,;\t\n]|""))(?:[^"]|"")*+"|[^"\t\n]*+)'
_SPREADSHEET_RECORD = re.compile(rf"{_SPREADSHEET_CELL}(?:\t{_SPREADSHEET_CELL})*+")


def read_table(
    path: Path, columns: Sequence[Column], cleaners: Sequence[Callable[[str], str]]
) -> Iterator[tuple[int, Row]]:
    """The line number and cells of each row, through their column's cleaner. Names ignore case."""
    first = next((line for line in read_lines(path) if line.strip()), "")
    if format_suffix(path) in (".jsonl", ".ndjson", ".json") or first.lstrip().startswith("{"):
        rows = _read_json_lines(path, list(map(str, columns)))
    else:
        rows = _read_delimited(path, columns, first)
    for number, row in rows:
        yield number, [list(map(tidy, texts)) for tidy, texts in zip(cleaners, row, strict=True)]


def _fold(name: str) -> str:
    return clean(name.replace("_", " ")).casefold()


def _read_json_lines(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(read_lines(path), start=1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            # Numbers stay as they were written.
            record = json.loads(line, parse_int=str, parse_float=str, strict=False)
        except json.JSONDecodeError as error:
            raise InputError(f"{place}: {error.msg}. Write one JSON object on each line.") from None
        yield number, [record_texts(record, column, place) for column in columns]


def record_texts(record: object, column: str, place: str) -> list[str]:
    """The texts under a key of a JSON-like record. A dot in `column` reaches into an object."""
    value = record
    nested = not (isinstance(record, dict) and column in record)
    for key in column.split(".") if nested else [column]:
        if not isinstance(value, dict):
            raise InputError(f"{place}: expected an object with the key {key!r}.")
        name = key if key in value else next((k for k in value if _fold(k) == _fold(key)), None)
        if name is None:
            raise InputError(f"{place}: there is no key {key!r}. Choose from {list(value)}.")
        value = value[name]
    values = value if isinstance(value, list) else [value]
    texts = [text for text in values if isinstance(text, str)]
    if len(texts) + values.count(None) < len(values):
        raise InputError(f"{place}: {column!r} is not text. Name a nested key as `outer.inner`.")
    if any(re.search("[\0\ud800-\udfff]", text) for text in texts):
        raise InputError(f"{place}: {column!r} holds an escape that is no character. Remove it.")
    return texts


def _read_delimited(
    path: Path, wanted_columns: Sequence[Column], first: str
) -> Iterator[tuple[int, Row]]:
    columns = list(map(str, wanted_columns))
    if all(column.isdecimal() for column in columns):
        header_line, header, delimiter = 0, "", _guess_delimiter(path, first)
        first_cells = first.split("\t") if delimiter == "\t" else _split(first, delimiter)
        if all(cell.startswith('"') and cell.endswith('"') for cell in first.split(delimiter)):
            header = first  # it shows that the whole file is quoted
        names = [str(number) for number in range(1, len(first_cells) + 1)]
        if not set(columns) <= set(names):
            raise InputError(f"{path} has the columns 1 to {len(names)}, not {columns}.")
    else:
        header_line, header, delimiter = _find_header(path, columns)
        names = [_fold(name) for name in _split(header, delimiter)]
    for column in columns:
        if names.count(_fold(column)) > 1:
            raise InputError(f"{path}, line {header_line}: two columns are {column!r}. Rename one.")
    wanted = [names.index(_fold(column)) for column in columns]
    lines = islice(read_lines(path), header_line, None)
    if (
        delimiter in ",;"
        or '"' in header
        or _has_spreadsheet_quotes(path, header_line, len(names), delimiter)
    ):
        records = _quoted_records(lines, delimiter, path, header_line)
    else:
        records = enumerate((line.split(delimiter) for line in lines), start=header_line + 1)
    named = max(index for index, name in enumerate(names) if name) + 1
    for number, cells in records:
        if not any(cell.strip() for cell in cells):
            continue
        if len(cells) <= max(wanted) or any(cell.strip() for cell in cells[named:]):
            raise InputError(
                f"{path}, line {number}: found {len(cells)} cells in a table of {named}. "
                f"Give every column a cell, and quote a cell that holds {delimiter!r}."
            )
        yield number, [[cells[index]] for index in wanted]


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _guess_delimiter(path: Path, first: str) -> str:
    if "\t" in first or format_suffix(path) == ".tsv":
        return "\t"
    return max(",;|", key=lambda delimiter: len(_split(first, delimiter)))


def _find_header(path: Path, columns: Sequence[str]) -> tuple[int, str, str]:
    """The number, text and delimiter of the first line that names every column."""
    head = list(islice(read_lines(path), _HEADER_SEARCH_LINES))
    for number, line in enumerate(head, start=1):
        for delimiter in "\t,;|":
            if {_fold(c) for c in columns} <= {_fold(cell) for cell in _split(line, delimiter)}:
                return number, line, delimiter
    first = head[0][:200] if head else ""
    raise InputError(
        f"{path}: no header names the columns {list(columns)}; line 1 is {first!r}. "
        "Change the names in the config, or give numbers from 1 if there is no header."
    )


def _quoted_records(
    lines: Iterator[str], delimiter: str, path: Path, header_line: int
) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    reader = csv.reader(
        (line.replace("\r", " ").rstrip(" ") + "\n" for line in lines),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    number = header_line + 1
    try:
        for cells in reader:
            yield number, cells
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {number}: broken quoting ({error}). "
            "Put the cell in double quotes, and double each quote inside it."
        ) from None


def _has_spreadsheet_quotes(path: Path, header_line: int, width: int, delimiter: str) -> bool:
    """Whether every quote in a file of tabs or bars is one that a spreadsheet would have written.

    Corpora keep quotes as plain text. Read as quoting, a stray one would swallow later rows.
    """
    pending: list[str] = []
    quotes = 0
    for line in islice(read_lines(path), header_line, None):
        pending.append(line.replace(delimiter, "\t"))
        quotes += line.count('"')
        if quotes % 2:
            continue
        if quotes and not _SPREADSHEET_RECORD.fullmatch("\n".join(pending)):
            return False
        if len(pending) > 1 and all(part.count("\t") == width - 1 for part in pending):
            return False  # whole rows, which happen to open and close a quotation
        pending, quotes = [], 0
    return not pending
