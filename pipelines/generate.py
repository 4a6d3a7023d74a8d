"""`stepcredit generate`: one output line for each input line."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from ..datamodules.errors import InputError, require_positive
from ..datamodules.files.aligned import read_segments
from ..datamodules.files.locations import find_file
from ..datamodules.files.text import decode_lines


def main(command: str, arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog=f"stepcredit {command}",
        description="Translate each line. An empty line stays empty.",
    )
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="lines or WMT's SGML (default: standard input)"
    )
    parser.add_argument("--checkpoint", required=True, help="needs no other file beside it")
    parser.add_argument("--beam_size", type=int, help="1 is greedy (default: the checkpoint's)")
    parser.add_argument("--length_penalty", type=float, help="default: the checkpoint's")
    parser.add_argument("--max_length", type=int, help="in tokens (default: the checkpoint's)")
    parser.add_argument("--batch_tokens", type=int, default=2000, help="source tokens in a batch")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    parser.add_argument(
        "--import", dest="modules", action="append", default=[], metavar="MODULE",
        help="a module of yours that defines the checkpoint's network",
    )  # fmt: skip
    options = parser.parse_intermixed_args(arguments)
    require_positive(batch_tokens=options.batch_tokens)
    paths = [None if name == "-" else find_file(name) for name in options.files or ["-"]]

    import torch  # after the arguments, so that --help and a mistake are answered at once

    from ..modules.generation import GenerationModule

    sys.path.append(str(Path.cwd()))
    try:
        for name in options.modules:
            import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"--import: {error}.") from error
    model = GenerationModule.load(options.checkpoint)
    chosen = {key: vars(options)[key] for key in ("beam_size", "length_penalty", "max_length")}
    model.search = replace(model.search, **{k: v for k, v in chosen.items() if v is not None})
    try:
        model.to(options.device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Cannot use the device {options.device}: {error}") from error

    for path in paths:
        for lines in _groups(path):
            for text in model.generate(lines, options.batch_tokens, progress=len(lines) > 1):
                print(text)
            sys.stdout.flush()


def _groups(path: Path | None) -> Iterator[list[str]]:
    """A whole file, so that it is batched by length; at a terminal, each line as it is typed."""
    if path is not None:
        yield list(read_segments(path))
    elif sys.stdin.isatty():
        yield from ([line] for line in sys.stdin)
    else:
        yield list(decode_lines(sys.stdin.buffer, "standard input"))
