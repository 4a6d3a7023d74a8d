"""Configs and recipes by name, such as `translation/multi30k_mle`."""

from pathlib import Path

from .. import configs
from ..datamodules.errors import InputError

ROOT = Path(configs.__file__).parent
# As --config, but it overrides the options before it, as an overlay does a recipe's settings.
CONFIG_IN_PLACE = "--config_in_place"


def find_config(name: str, folder: Path = Path()) -> Path:
    """The file `name` in `folder`, or else the shipped config or recipe of that name."""
    shipped = name.removesuffix(".yaml") + ".yaml"
    for path in (folder / Path(name).expanduser(), ROOT / shipped, ROOT / "recipes" / shipped):
        if path.exists() and not path.is_dir():
            return path
    names = sorted(p.relative_to(ROOT).with_suffix("").as_posix() for p in ROOT.rglob("*.yaml"))
    raise InputError(f"{name} is neither a file nor a shipped config: {', '.join(names)}.")
