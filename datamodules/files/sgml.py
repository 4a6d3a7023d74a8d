"""WMT's SGML test sets. They are not XML: a bare ampersand is ordinary text."""

import re
from pathlib import Path
from xml.sax.saxutils import unescape

from ..errors import InputError
from .text import read_lines

SegmentId = tuple[str, str]  # document, segment

_TAG = re.compile(r"<(/?)(doc|seg)(\s[^>]*)?>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")


def read_sgml(path: Path) -> list[dict[SegmentId, str]]:
    """The segments of each `sysid` in the file: one for a source, one per reference."""
    text = "\n".join(read_lines(path))
    systems: dict[str, dict[SegmentId, str]] = {}
    document: dict[str, str] = {}
    opened: re.Match[str] | None = None

    def fault(tag: re.Match[str], problem: str) -> InputError:
        line = text.count("\n", 0, tag.start()) + 1
        return InputError(f"{path}, line {line}: {problem}")

    for tag in _TAG.finditer(text):
        kind = tag[1] + tag[2].lower()
        if opened and kind != "/seg":
            break
        if kind == "doc":
            document = _attributes(tag)
        elif kind == "seg":
            opened = tag
        elif kind == "/seg":
            if opened is None:
                raise fault(tag, "this </seg> closes nothing. Add its <seg>.")
            segments = systems.setdefault(document.get("sysid", ""), {})
            key = document.get("docid", ""), _attributes(opened).get("id", f"#{len(segments)}")
            if key in segments:
                raise fault(opened, f"segment {key[1]} of {key[0]!r} occurs twice. Renumber it.")
            content = text[opened.end() : tag.start()]
            segments[key] = unescape(content, {"&quot;": '"', "&apos;": "'"})
            opened = None
    if opened:
        raise fault(opened, "this <seg> is never closed. Add its </seg>.")
    if not systems:
        raise InputError(f"{path} has no <seg> element. If it is plain text, rename it to .txt.")
    return list(systems.values())


def _attributes(tag: re.Match[str]) -> dict[str, str]:
    return {name.lower(): "".join(value) for name, *value in _ATTRIBUTE.findall(tag[3] or "")}
