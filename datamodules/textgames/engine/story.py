"""Story files: where they are, and whether the emulator can be trusted with one."""

import hashlib
from importlib.util import find_spec
from pathlib import Path

from ...common.downloads import fetch
from ...common.errors import require
from ...common.locations import find_file

BUNDLED = "lighthouse"
_COMMIT = "bfd7544aa1f50549fc327bd4eb3bc8144bfd80ea"
_URL = f"https://raw.githubusercontent.com/BYU-PCCL/z-machine-games/{_COMMIT}/jericho-game-suite"

_HEADER_BYTES = 64
_LENGTH_UNITS = {1: 2, 2: 2, 3: 2, 4: 4, 5: 4, 7: 8, 8: 8}  # bytes, by Z-machine version
_OTHER_FORMATS = {
    b"Glul": "a Glulx game, which Jericho cannot play",
    b"FORM": "a Blorb package: extract its Z-code chunk first",
    b"PK\x03\x04": "a ZIP archive: unpack it first",
}


def find_story(story: str | Path) -> Path:
    """The checked file of the bundled game, of one of Jericho's games, or at a path."""
    require(
        find_spec("jericho") is not None,
        "Text games need Jericho. Install make and a C compiler, then run `pip install jericho`. "
        "It does not build on Windows: use WSL there.",
    )
    name = str(story)
    if name == BUNDLED:
        return Path(__file__).parent / "games" / f"{BUNDLED}.z5"
    games = jericho_games()
    file = next((file for file in games if name in (file, Path(file).stem)), None)
    if file and not Path(name).is_file():
        path = fetch(f"games/{file}", f"{_URL}/{file}", games[file], "md5")
        require(
            _md5(path) == games[file],
            f"{path} is not the release of {name} that Jericho knows, whose MD5 is {games[file]}. "
            "Replace the file, or give its path to play it without Jericho's bindings.",
        )
    else:
        known = ", ".join([BUNDLED, *(Path(file).stem for file in sorted(games))])
        require(
            not name.isalnum() or Path(name).exists(),
            f"{name} is neither a file nor a known game: {known}.",
        )
        path = find_file(name)
    _check(path)
    return path.absolute()


def jericho_games() -> dict[str, str]:
    """The file name and the MD5 of each game for which Jericho has bindings."""
    from jericho.defines import BINDINGS_DICT

    return {bindings["rom"]: md5 for md5, bindings in BINDINGS_DICT.items()}


def walkthrough_seed(story: Path) -> int:
    """The seed under which Jericho's walkthrough works, or 0 if it has none."""
    from jericho.defines import BINDINGS_DICT

    return int(BINDINGS_DICT.get(_md5(story), {}).get("seed", 0))


def word_at(memory: bytes | memoryview, address: int) -> int:
    return memory[address] << 8 | memory[address + 1]


def packing_factor(story: bytes) -> int:
    """The bytes for each unit of a routine's packed address (Z-Machine Standard, section 1.2.3)."""
    return 4 if story[0] == 7 else _LENGTH_UNITS[story[0]]


def dictionary_entries(story: bytes, count: int) -> range:
    """Their addresses (Z-Machine Standard, section 13)."""
    header = word_at(story, 0x08)
    header += 1 + story[header]
    size = max(story[header], 1)
    return range(header + 3, header + 3 + count * size, size)


def _md5(path: Path) -> str:
    return hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()


def _check(path: Path) -> None:
    story = path.read_bytes()
    other = _OTHER_FORMATS.get(story[:4])
    require(other is None, f"{path} is {other}.")
    not_a_story = f"{path} is not a Z-machine story file (.z3, .z5 or .z8)."
    require(len(story) >= _HEADER_BYTES, f"{not_a_story} It has only {len(story)} bytes.")
    require(story[0] != 6, f"{path} is a graphical (version 6) game, which is not supported.")
    require(story[0] in _LENGTH_UNITS, not_a_story)

    # The first instruction, dictionary, objects, globals and static memory.
    addresses = [word_at(story, field) for field in (0x06, 0x08, 0x0A, 0x0C, 0x0E)]
    length = word_at(story, 0x1A) * _LENGTH_UNITS[story[0]] or len(story)  # 0 in early games
    require(all(_HEADER_BYTES <= address < length for address in addresses), not_a_story)
    require(
        len(story) >= length,
        f"{path} is cut short: it has {len(story):,} of its {length:,} bytes. Copy it again.",
    )
