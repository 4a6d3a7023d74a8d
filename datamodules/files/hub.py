"""Pretrained models, by name or folder."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .locations import data_root


@contextmanager
def loading_pretrained(name: str, kind: str) -> Iterator[str]:
    """Give the name to pass to `from_pretrained`, and explain a failure to load it."""
    from safetensors import SafetensorError
    from transformers.utils import logging

    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    path = Path(name).expanduser()
    folders = (folder for folder in (path, (data_root() or Path()) / path) if folder.is_dir())
    try:
        yield str(next(folders, name))
    except InputError:
        raise
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Could not load {name} as {kind}: {reason}\n"
            "Give the name of a model on the Hugging Face Hub, or a folder that holds one."
        ) from error
