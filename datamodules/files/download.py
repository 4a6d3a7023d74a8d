"""Public data sets, fetched once and checked against their checksums."""

from pathlib import Path

from ..errors import InputError
from .locations import cache_root, data_root


def fetch(name: str, url: str, sha256: str) -> Path:
    """The file `name` under STEPCREDIT_DATA or, failing that, a download of it in the cache."""
    root = data_root()
    if root is not None and (root / name).is_file():
        return root / name

    import pooch

    path = cache_root() / "downloads" / name
    try:
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, progressbar=True)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Could not download {url}: {error}\n"
            f"Try again, or put the file at $STEPCREDIT_DATA/{name}."
        ) from error
    return path
