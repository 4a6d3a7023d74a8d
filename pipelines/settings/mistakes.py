"""A short answer to settings that jsonargparse has refused.

Its own message lists every member of every union that it tried. So the settings are followed down
the constructors' signatures once more, to the first one that does not fit.
"""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin

from jsonargparse import ArgumentError

from ...datamodules.common.classes import subclasses
from ...datamodules.common.errors import InputError, did_you_mean, nearest
from .config_files import read_config
from .type_hints import (
    accepts,
    class_names,
    describe,
    is_configured,
    is_list,
    listed,
    parameters,
    union_members,
)

_LONGEST_MESSAGE = 480  # characters
# The second wording is that of older releases.
_MISSING_ARGUMENT = re.compile(r"""class_path '(.*)':\s*(?:the .* required: |.*Key ")([\w, ]+)""")


def explain(
    refusal: ArgumentError, types: dict[str, Any], sources: Iterable[tuple[Path | None, Any]]
) -> str:
    """Describe the first mistake in a few lines.

    Args:
        refusal: What jsonargparse raised.
        types: The type of each top-level setting.
        sources: The settings of each file or option in turn, with the file that they come from.
    """
    checker = _Checker(types)
    for path, settings in sources:
        checker.folder = path.parent if path else Path()
        try:
            checker.check_keys("", types, settings)
        except InputError as mistake:
            return f"{path}: {mistake}" if path else str(mistake)
    if "model" not in checker.classes:
        return "There is no model. Name a config, such as --config translation/synthetic_mle."
    if missing := _MISSING_ARGUMENT.search(str(refusal)):
        return f"{missing[1]} needs a value for {missing[2]}."
    return _shortened(str(refusal))


def check_null_options(types: dict[str, Any], sources: Iterable[tuple[Path | None, Any]]) -> None:
    """Refuse an option's null where the setting takes none, which jsonargparse lets pass."""
    checker = _Checker(types)
    for path, settings in sources:
        checker.folder = path.parent if path else Path()
        is_null = path is None and None in settings.values()
        with nullcontext() if is_null else suppress(InputError):  # others only name the classes
            checker.check_keys("", types, settings)


class _Checker:
    """Follow settings in their order, remembering the class that each has been given so far."""

    def __init__(self, types: dict[str, Any]) -> None:
        self.types = types
        self.classes: dict[str, type] = {}
        self.folder = Path()

    def check_keys(self, owner: str, types: dict[str, Any], settings: dict[Any, Any]) -> None:
        for dotted, value in settings.items():
            key, _, rest = str(dotted).partition(".")
            value = {rest: value} if rest else value
            key = key.removesuffix("+")
            if key == "init_args" and owner and isinstance(value, dict):
                self.check_keys(owner, types, value)
            elif key in types:
                name = f"{owner}.{key}" if owner else key
                appends = str(dotted).endswith("+") and not rest and not isinstance(value, list)
                self._check(name, types[key], [value] if appends else value)
            elif key not in ("class_path", "dict_kwargs"):
                raise InputError(self._unknown_key(owner, types, key, rest))

    def _check(self, name: str, hint: Any, value: Any) -> None:
        members = union_members(hint)
        classes = [member for member in members if is_configured(member)]
        items = [get_args(m)[0] for m in members if is_list(m)]
        plain = [member for member in members if member not in classes and not is_list(member)]
        if isinstance(value, dict) and list(value) == ["help"]:
            value = value["help"]  # --model.help CLASS
        if isinstance(value, list) and items:
            for item in value:
                self._check(name, items[0], item)
        elif isinstance(value, str) and get_origin(hint) is type:
            _find_class(name, hint, list(get_args(hint)), value)
        elif (value is None and classes) or any(accepts(member, value) for member in plain):
            return
        elif isinstance(value, dict) and not classes and items and is_configured(items[0]):
            self._check(name, items[0], value)  # an option such as --list.key sets the last item
        elif isinstance(value, dict) and classes:
            if "class_path" in value:
                self.classes[name] = _find_class(name, hint, classes, str(value["class_path"]))
            by_fit = max(classes, key=lambda kind: len(parameters(kind).keys() & value.keys()))
            self.check_keys(name, parameters(self.classes.get(name, by_fit)), value)
        elif isinstance(value, str) and classes and value.endswith((".yaml", ".yml", ".json")):
            path = self.folder / value
            if not path.is_file():
                raise InputError(f"{name}: there is no file {path}.")
            self._check(name, hint, read_config(path))
        elif isinstance(value, str) and not all(map(is_dataclass, classes)):
            self.classes[name] = _find_class(name, hint, classes, value)
        else:
            choices = [str(c) for m in members if get_origin(m) is Literal for c in get_args(m)]
            raise InputError(
                f"{name} cannot be {listed([repr(value)])}.{did_you_mean(str(value), choices)}\n"
                f"It takes {describe(hint)}."
            )

    def _unknown_key(self, owner: str, types: dict[str, Any], key: str, rest: str) -> str:
        prefix = f"{owner}." if owner else ""
        # After a near neighbour, the likeliest is the right name in the wrong place.
        elsewhere = [
            name
            for name in self._all_names("", self.types)
            if nearest(key, [name.rpartition(".")[2]], cutoff=0.9)
        ]
        elsewhere.sort(key=lambda name: (not name.startswith(prefix), name.count(".")))
        guesses = [prefix + near for near in [nearest(key, types, cutoff=0.75)] if near]
        guesses += elsewhere + [prefix + near for near in [nearest(key, types, 0.5)] if near]
        hint = f" Did you mean {guesses[0]}{rest and '.'}{rest}?" if guesses else ""
        kind = self.classes[owner].__name__ if owner in self.classes else None
        if not types and kind is None:
            hint, where = "", f"Choose a class first, with --{owner} CLASS or `class_path`."
        elif owner in ("model", "data"):
            where = f"`stepcredit fit --{owner}.help {kind}` lists the settings of {kind}."
        elif owner == "trainer":
            where = "`stepcredit fit --help` lists the trainer's settings."
        else:
            where = f"{kind or owner or 'The top level'} has {listed(types)}."
        return f"There is no setting {prefix}{key}.{hint}\n{where}"

    def _all_names(self, prefix: str, types: dict[str, Any]) -> Iterator[str]:
        for key, hint in types.items():
            name = prefix + key
            yield name
            fixed = (m for m in union_members(hint) if is_configured(m) and not class_names(m))
            if name.count(".") < 3 and (kind := self.classes.get(name) or next(fixed, None)):
                yield from self._all_names(f"{name}.", parameters(kind))


def _find_class(name: str, hint: Any, bases: list[type], given: str) -> type:
    known = {kind.__name__: kind for base in bases for kind in (base, *subclasses(base))}
    if given in known:
        return known[given]
    reason = ""
    if "." in given:
        try:
            found = resolve_name(given)
        except Exception as error:  # importing runs the user's code
            reason = f": {error}"
        else:
            if isinstance(found, type) and issubclass(found, tuple(bases)):
                return found
    names = [each for base in bases for each in class_names(base)]
    raise InputError(
        f"{name} cannot be {given}{reason}.{did_you_mean(given.rpartition('.')[2], names)}\n"
        f"It takes {describe(hint)}."
    )


def _shortened(message: str) -> str:
    """Keep jsonargparse's own words, without its account of unions."""
    noise = (
        "Does not validate",
        "Subtypes:",
        "Errors:",
        "Given value",
        "Expected a <class 'NoneType",
    )
    lines = (line.strip(" -") for line in message.splitlines())
    kept = dict.fromkeys(line for line in lines if not line.startswith(noise))
    return textwrap.shorten(" ".join(kept), _LONGEST_MESSAGE, placeholder=" ...")
