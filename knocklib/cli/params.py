"""A script's parameters: how they are declared, checked, filled in and shown."""

import dataclasses
import operator
import os
import sys
import types
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from knocklib.base.messages import KnockError, note
from knocklib.base.types import Setting

if typing.TYPE_CHECKING:
    from _typeshed import DataclassInstance

Params = TypeVar("Params", bound="Checked")

BOUNDS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}
KINDS = {bool: "True or False", int: "a whole number", float: "a finite number", str: "a string", Path: "a path"}


def param(default: Any, help: str, **rules: Any) -> Any:
    """Declare one field of a `Params` dataclass.

    Rules: `at_least`, `above`, `at_most`, `below`, `choices`, `positional=True`, `metavar`,
    and `quiet=True` to keep a field out of the printed settings.
    A `tuple[T, ...]` field takes a repeated flag, and a `tuple[T, T]` field takes two values.
    """
    return dataclasses.field(default=default, metadata={"help": help, **rules})


@dataclasses.dataclass(frozen=True)
class Checked:
    """The base of every `Params`: a flag, an edited default and a keyword all meet the same checks.

    Each value takes its field's own type, so `1`, `1.0` and `np.float64(1)` give the same model. None means unset.
    """

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if (setting := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, _checked(field, setting))


def flag(name: str) -> str:
    """A word of Python's own, such as `try`, needs an underscore after it to be the name of a field."""
    return "--" + name.removesuffix("_").replace("_", "-")


def type_of(field: dataclasses.Field[Any]) -> tuple[Any, tuple[Any, ...]]:
    """The type of each of a field's values; and if it holds a tuple, what stands in the tuple's brackets."""
    kind: Any = field.type
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kind = typing.get_args(kind)[0]
    parts = typing.get_args(kind)
    return parts[0] if parts else kind, parts


def _checked(field: dataclasses.Field[Any], setting: Any) -> Any:
    kind, parts = type_of(field)
    if not parts:
        return _checked_value(field, kind, setting)
    setting = _plain(setting)
    values = setting if isinstance(setting, tuple | list) else [setting]
    if parts[-1] is not ... and len(values) != len(parts):
        raise KnockError(f"{flag(field.name)} takes {len(parts)} values, not {len(values)}")
    return tuple(_checked_value(field, kind, value) for value in values)


def _plain(value: Any) -> Any:
    """numpy's numbers and arrays as Python's own. Importing numpy to ask would double the time of step 71."""
    return value.tolist() if hasattr(value, "tolist") else value


def _checked_value(field: dataclasses.Field[Any], kind: Any, given: Any) -> Any:
    def refusal(wanted: str) -> KnockError:
        return KnockError(f"{flag(field.name)} must be {wanted}, not {given!r}")

    given = _plain(given)
    if not _can_be(kind, given):
        raise refusal(KINDS[kind])
    value = kind(given)
    if (choices := field.metadata.get("choices")) and value not in choices:
        raise refusal(f"one of {', '.join(map(str, choices))}")
    for rule, holds in BOUNDS.items():
        if rule in field.metadata and not holds(value, field.metadata[rule]):
            raise refusal(f"{rule.replace('_', ' ')} {field.metadata[rule]}")
    return value


def _can_be(kind: Any, value: Any) -> bool:
    if kind is Path:
        return isinstance(value, str | os.PathLike)
    if kind not in (int, float):
        return isinstance(value, kind)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return abs(value) <= sys.float_info.max and (kind is float or value % 1 == 0)  # false for NaN, too


def with_defaults(params: Params, defaults: Mapping[str, object]) -> Params:
    """Fill the fields that are still None from a table of defaults."""
    unset = {name: value for name, value in defaults.items() if getattr(params, name) is None}
    return dataclasses.replace(params, **unset)


def without(params: Params, names: Sequence[str], reason: str) -> Params:
    """Unset parameters that would be ignored. Asking for one by its flag is an error."""
    defaults = {field.name: field.default for field in dataclasses.fields(params)}
    for name in names:
        if getattr(params, name) != defaults[name]:
            raise KnockError(f"{flag(name)} has no effect {reason}; leave it out")
    return dataclasses.replace(params, **dict.fromkeys(names))


def settings_of(params: Checked) -> dict[str, Setting]:
    """The parameters that are set, without the paths."""
    values = {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}
    kept = {name: value for name, value in values.items() if value is not None and not isinstance(value, Path)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in kept.items()}


def show_settings(params: "DataclassInstance") -> None:
    """Print the parameters in effect, leaving out those that are unset and free text."""
    shown = []
    for field in dataclasses.fields(params):
        value = getattr(params, field.name)
        if value is None or value is False or value == () or field.metadata.get("quiet"):
            continue
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        shown.append(f"{field.name.removesuffix('_')}={text}")
    note("settings: " + " ".join(shown))
