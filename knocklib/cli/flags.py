"""Derive a script's flags and its --help from its `Params`."""

import argparse
import dataclasses
import functools
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from knocklib.base.messages import KnockError
from knocklib.cli.params import Params, flag, type_of

# As wide as the scripts' docstrings. To ask the terminal, argparse would import shutil and three compressors.
HELP_LAYOUT = functools.partial(argparse.RawDescriptionHelpFormatter, width=120, max_help_position=32)


def parse(kind: type[Params], argv: Sequence[str] | None, description: str | None = None) -> Params:
    parser = _Parser(description=description, formatter_class=HELP_LAYOUT, allow_abbrev=False)
    for field in dataclasses.fields(kind):
        _add_argument(parser, field)
    given = vars(parser.parse_intermixed_args(argv) if _can_intermix(argv) else parser.parse_args(argv))
    return kind(**{name: value for name, value in given.items() if value is not None and value != []})


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise KnockError(f"{message} (see --help)")


def _can_intermix(argv: Sequence[str] | None) -> bool:
    """argparse loses the meaning of `--` when flags may stand between positional arguments."""
    return "--" not in (sys.argv[1:] if argv is None else argv)


def _add_argument(parser: argparse.ArgumentParser, field: dataclasses.Field[Any]) -> None:
    rules = field.metadata
    kind, parts = type_of(field)
    text = rules.get("help", "")
    if field.default is not None and field.default is not False and field.default != ():
        default = " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        text += f" (default: {default})"
    options: dict[str, Any] = {"help": text.replace("%", "%%"), "default": None}
    if kind is bool:
        options["action"] = argparse.BooleanOptionalAction
    else:
        options.update(type=kind, choices=rules.get("choices"), metavar=rules.get("metavar"))
    if rules.get("positional"):
        parser.add_argument(field.name, nargs="*" if parts else "?", **options)
        return
    if parts:
        options.update({"action": "append"} if parts[-1] is ... else {"nargs": len(parts)})
    parser.add_argument(flag(field.name), dest=field.name, **options)
