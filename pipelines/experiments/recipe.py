"""A recipe: the stages of an experiment, and what each starts from."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from ...datamodules.common.errors import InputError, did_you_mean, require
from ...datamodules.readers.text import read_yaml
from ..settings.config_files import find_config

TRIALS = ".trials"  # hidden, so that `compare DIR/*` does not take them for runs
_STAGE_KEYS = ("config", "set", "for_each", "seeds", "tune", "init_from", "same_time_as", "credit")


@dataclass(frozen=True)
class Stage:
    """A stage is one run of a recipe, with one seed and one combination of settings."""

    name: str  # its folder
    kind: str  # its name in the recipe, which its seeds and combinations share
    configs: list[Path]
    settings: dict[str, Any]  # dotted keys, as on the command line
    init_from: str | None
    same_time_as: str | None
    varied: list[str]  # the keys of for_each, seeds and tune
    credit: bool = False  # whether it gets a page of credit per token
    trials: tuple["Stage", ...] = ()  # the best of them adds its tuned settings
    tuned: dict[str, Any] = field(default_factory=dict)  # what a trial tries

    @property
    def needs(self) -> set[str]:
        starts = {name for name in (self.init_from, self.same_time_as) if name}
        return starts | {trial.name for trial in self.trials}

    def options(self) -> list[str]:
        """Its configs and settings, as they would be typed after `fit`."""
        options = [f"--config={path}" for path in self.configs]
        for key, value in self.settings.items():
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            options.append(f"--{key}={text}")
        return options


def read_recipe(name: str) -> list[Stage]:
    """The stages of a recipe file, or of a shipped recipe, in their order."""
    path, recipe = _open(name)
    shared = _mapping(recipe.get("set") or {}, f"{path}: set")
    stages: list[Stage] = []
    for kind, fields in _mapping(recipe.get("stages"), f"{path}: stages").items():
        place = f"{path}: stage {kind!r}"
        require(
            bool(re.fullmatch(r"\w[\w+.-]*", kind)),
            f"{place} names a folder, so use only letters, digits and + . _ -",
        )
        fields = _mapping(fields, place, _STAGE_KEYS)
        require(bool(fields.get("config")), f"{place} needs a config.")
        earlier = [stage.name for stage in stages if not stage.tuned]
        for key in ("init_from", "same_time_as"):
            require(
                fields.get(key) in [None, *earlier],
                f"{place}: {key} must name an earlier stage, not {fields.get(key)!r}. "
                f"So far there are {earlier}.",
            )
        configs = fields["config"] if isinstance(fields["config"], list) else [fields["config"]]
        paths = [find_config(str(config), path.parent) for config in configs]
        settings = shared | _mapping(fields.get("set") or {}, f"{place}: set")
        starts = fields.get("init_from"), fields.get("same_time_as")
        credit = fields.get("credit", False)
        require(isinstance(credit, bool), f"{place}: credit is true or false, not {credit!r}.")
        plain = Stage(kind, kind, paths, settings, *starts, [], credit)
        for stage in _expand(plain, fields, place):
            require(
                all(stage.name != other.name for other in stages),
                f"{place} would share the folder {stage.name} with another.",
            )
            stages.append(stage)
    require(bool(stages), f"{path} has no stages.")
    return stages


def read_baseline(name: str) -> str | None:
    """The stage from which the report measures gains, if the recipe names one."""
    path, recipe = _open(name)
    baseline: str | None = recipe.get("baseline")
    kinds = list(_mapping(recipe.get("stages"), f"{path}: stages"))
    require(baseline in [None, *kinds], f"{path}: baseline must be one of {kinds}.")
    return baseline


def _open(name: str) -> tuple[Path, dict[str, Any]]:
    path = find_config(name)
    return path, _mapping(read_yaml(path), str(path), ("stages", "set", "baseline"))


def _expand(plain: Stage, fields: dict[str, Any], place: str) -> Iterator[Stage]:
    """Yield each combination's trials, which have the first seed, and then a stage per seed."""
    each, tune = (_mapping(fields.get(k) or {}, f"{place}: {k}") for k in ("for_each", "tune"))
    seed_list = {"seed_everything": fields["seeds"]} if "seeds" in fields else {}
    seeds = list(_combinations(seed_list, f"{place}: seeds"))
    keys = [*each, *tune, *seed_list]
    require(len(set(keys)) == len(keys), f"{place} varies a key twice: {keys}.")
    require("seed_everything" not in tune, f"{place}: a seed is nothing to tune.")

    for suffix, varied in _combinations(each, f"{place}: for_each"):
        name, settings = plain.name + suffix, plain.settings | varied
        trials = tuple(
            replace(
                plain,
                name=f"{TRIALS}/{name}{label}",
                settings=settings | seeds[0][1] | tuned,
                varied=keys,
                tuned=tuned,
            )
            for label, tuned in _combinations(tune, f"{place}: tune")
            if tuned
        )
        yield from trials
        for label, seed in seeds:
            own = settings | seed
            yield replace(plain, name=name + label, settings=own, varied=keys, trials=trials)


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
        if keys is not None and key not in keys:
            guess = did_you_mean(str(key), keys)
            raise InputError(f"{place} has the unknown key {key!r}; use {keys}.{guess}")
    return {str(key): item for key, item in value.items()}
