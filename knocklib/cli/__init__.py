"""Turn a script's `Params` dataclass into its flags, and its failures into one line."""

import argparse
import dataclasses
import io
import math
import operator
import os
import signal
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from knocklib.base.messages import KnockError, note, printable

Params = TypeVar("Params")

BOUNDS = {"at_least": operator.ge, "above": operator.gt, "at_most": operator.le, "below": operator.lt}


def param(default: Any, help: str, **rules: Any) -> Any:
    """Declare one field of a `Params` dataclass.

    Rules: `at_least`, `above`, `at_most`, `below`, `choices`, `positional=True`, `metavar`,
    and `quiet=True` to keep a field out of the printed settings.
    A `tuple[T, ...]` field takes a repeated flag, and a `tuple[T, T]` field takes two values.
    """
    return dataclasses.field(default=default, metadata={"help": help, **rules})


@dataclasses.dataclass(frozen=True)
class Checked:
    """The base of every `Params`: a flag, an edited default and a keyword all meet the same checks."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            _check(field, getattr(self, field.name))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_defaults(params: Params, defaults: Mapping[str, Any]) -> Params:
    """Fill the fields that are still None from a table of defaults."""
    unset = {name: value for name, value in defaults.items() if getattr(params, name) is None}
    return dataclasses.replace(typing.cast(Any, params), **unset)


def without(params: Params, names: Sequence[str], reason: str) -> Params:
    """Unset parameters that would be ignored. Asking for one by its flag is an error."""
    defaults = {field.name: field.default for field in dataclasses.fields(typing.cast(Any, params))}
    for name in names:
        if getattr(params, name) != defaults[name]:
            raise KnockError(f"{flag(name)} has no effect {reason}; leave it out")
    return dataclasses.replace(typing.cast(Any, params), **dict.fromkeys(names))


def settings_of(params: Any) -> dict[str, Any]:
    """The parameters in effect as JSON would hold them, without the paths."""
    values = {field.name: getattr(params, field.name) for field in dataclasses.fields(params)}
    kept = {name: value for name, value in values.items() if value is not None and not isinstance(value, os.PathLike)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in kept.items()}


def show_settings(params: Any) -> None:
    """Print the parameters in effect, leaving out those that are unset and free text."""
    shown = []
    for field in dataclasses.fields(params):
        value = getattr(params, field.name)
        if value is None or value is False or value == () or field.metadata.get("quiet"):
            continue
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        shown.append(f"{field.name}={text}")
    note(printable("settings: " + " ".join(shown)))


def run_step(kind: type[Params], run: Callable[[Params], int | None], argv: Sequence[str] | None) -> int:
    """Parse the flags, run the step, and return its exit status."""
    _speak_utf8()
    # Once it has freed a block this large, glibc reuses the memory of numpy's temporaries instead of remapping it.
    bytes(30_000_000)
    # Unwinding on SIGTERM lets a half-written temporary file be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = run(parse(kind, argv, run.__globals__.get("__doc__")))
        sys.stdout.flush()
        return status or 0
    except BrokenPipeError:
        _discard_stdout()
        return 0
    except KeyboardInterrupt:
        note("interrupted")
        return 130
    except KnockError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("out of memory; use fewer rows or fewer features")
    except OSError as error:
        _discard_stdout()
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def parse(kind: type[Params], argv: Sequence[str] | None, description: str | None = None) -> Params:
    parser = _Parser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False)
    fields = dataclasses.fields(typing.cast(Any, kind))
    for field in fields:
        _add_argument(parser, field)
    given = vars(parser.parse_intermixed_args(argv) if _can_intermix(argv) else parser.parse_args(argv))
    values = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in given.items()
        if value is not None and value != []
    }
    return kind(**values)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise KnockError(f"{message} (see --help)")


def _can_intermix(argv: Sequence[str] | None) -> bool:
    """argparse loses the meaning of `--` when flags may stand between positional arguments."""
    return "--" not in (sys.argv[1:] if argv is None else argv)


def _add_argument(parser: argparse.ArgumentParser, field: dataclasses.Field[Any]) -> None:
    rules = field.metadata
    kind: Any = field.type
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        kind = typing.get_args(kind)[0]
    parts = typing.get_args(kind)
    text = rules.get("help", "")
    if field.default is not None and field.default is not False and field.default != ():
        default = " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        text += f" (default: {default})"
    options: dict[str, Any] = {"help": text.replace("%", "%%"), "default": None}
    if kind is bool:
        options["action"] = argparse.BooleanOptionalAction
    else:
        options.update(type=parts[0] if parts else kind, choices=rules.get("choices"), metavar=rules.get("metavar"))
    if rules.get("positional"):
        parser.add_argument(field.name, nargs="*" if parts else "?", **options)
        return
    if parts:
        options.update({"action": "append"} if parts[-1] is ... else {"nargs": len(parts)})
    parser.add_argument(flag(field.name), **options)


def _check(field: dataclasses.Field[Any], setting: Any) -> None:
    for value in setting if isinstance(setting, tuple) else [setting]:
        if value is None:
            continue
        if isinstance(value, float) and not math.isfinite(value):
            raise KnockError(f"{flag(field.name)} must be a finite number, not {value}")
        choices = field.metadata.get("choices")
        if choices and value not in choices:
            raise KnockError(f"{flag(field.name)} must be one of {', '.join(map(str, choices))}, not {value}")
        for rule, holds in BOUNDS.items():
            if rule in field.metadata and not holds(value, field.metadata[rule]):
                bound = f"{rule.replace('_', ' ')} {field.metadata[rule]}"
                raise KnockError(f"{flag(field.name)} must be {bound}, not {value}")


def _speak_utf8() -> None:
    """The same bytes come out whatever the locale."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def _discard_stdout() -> None:
    """If stdout cannot take what is buffered, Python must not try again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: str) -> int:
    note(f"error: {printable(message)}")
    return 2
