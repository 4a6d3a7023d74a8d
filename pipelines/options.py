"""What the commands' parsers share."""

from argparse import ArgumentParser
from typing import Any


def command_parser(command: str, description: str, **settings: Any) -> ArgumentParser:
    # An abbreviated option would stop working once another began with the same letters.
    return ArgumentParser(
        f"stepcredit {command}", description=description, allow_abbrev=False, **settings
    )
