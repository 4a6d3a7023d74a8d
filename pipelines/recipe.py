"""A recipe: the stages of an experiment, and what each starts from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from ..datamodules.errors import InputError, require
from ..datamodules.files.text import read_lines
from .shipped import find_config

_STAGE_KEYS = ("config", "set", "for_each", "init_from", "same_time_as")


@dataclass(frozen=True)
class Stage:
    name: str
    configs: list[Path]
    settings: dict[str, Any]  # dotted keys, as on the command line
    init_from: str | None
    same_time_as: str | None
    varied: list[str]  # the keys of for_each


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load("\n".join(read_lines(path)))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error


def read_recipe(name: str) -> list[Stage]:
    """The stages of a recipe file, or of a shipped recipe, in their order."""
    path = find_config(name)
    recipe = _mapping(read_yaml(path), str(path), ("stages", "set"))
    shared = _mapping(recipe.get("set") or {}, f"{path}: set")
    stages: list[Stage] = []
    for stage_name, fields in _mapping(recipe.get("stages"), f"{path}: stages").items():
        place = f"{path}: stage {stage_name!r}"
        require(
            bool(re.fullmatch(r"\w[\w+.-]*", stage_name)),
            f"{place} names a folder, so use only letters, digits and + . _ -",
        )
        fields = _mapping(fields, place, _STAGE_KEYS)
        require(bool(fields.get("config")), f"{place} needs a config.")
        for key in ("init_from", "same_time_as"):
            require(
                fields.get(key) in [None, *(stage.name for stage in stages)],
                f"{place}: {key} must name an earlier stage, not {fields.get(key)!r}. "
                f"So far there are {[stage.name for stage in stages]}.",
            )
        configs = fields["config"] if isinstance(fields["config"], list) else [fields["config"]]
        paths = [find_config(str(config), path.parent) for config in configs]
        settings = shared | _mapping(fields.get("set") or {}, f"{place}: set")
        starts = fields.get("init_from"), fields.get("same_time_as")
        for suffix, varied in _combinations(fields.get("for_each") or {}, f"{place}: for_each"):
            name = stage_name + suffix
            require(
                all(name != stage.name for stage in stages),
                f"{place} would share the folder {name} with another.",
            )
            stages.append(Stage(name, paths, settings | varied, *starts, list(varied)))
    require(bool(stages), f"{path} has no stages.")
    return stages


def _combinations(value: object, place: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each choice of one value per key, with the suffix for its folder."""
    lists = _mapping(value, place)
    for key, values in lists.items():
        require(
            isinstance(values, list) and bool(values), f"{place}: {key} needs a list of values."
        )
    for values in product(*lists.values()):
        labels = (Path(v).stem if isinstance(v, str) and "/" in v else str(v) for v in values)
        suffix = "".join("-" + re.sub(r"[^\w+.-]+", "_", label) for label in labels)
        yield suffix, dict(zip(lists, values, strict=True))


def _mapping(value: object, place: str, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place} must be a mapping of names to values.")
    for key in value:
        require(keys is None or key in keys, f"{place} has the unknown key {key!r}; use {keys}.")
    return {str(key): item for key, item in value.items()}
