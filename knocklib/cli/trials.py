"""Turn step 78's `--try NAME=V1,V2` into the combinations of settings that it stands for."""

import csv
import dataclasses
import itertools
import math
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from knocklib.base.messages import KnockError
from knocklib.base.types import Setting
from knocklib.cli.flags import parse
from knocklib.cli.params import flag, type_of
from knocklib.cli.scripts import as_flags

Settings = dict[str, Setting]  # some of one script's parameters, by name

MOST_COMBINATIONS = 1000  # each is a whole cross-validation, so more would take days
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Tried(NamedTuple):
    """For each step, every combination of the values to try. With nothing to try, that is one, and it is empty."""

    in_72: list[Settings]
    in_73: list[Settings]


def combinations(tries: Sequence[str], featuriser: Path, trainer: Path) -> Tried:
    """Each value is checked at once, by the script that would be given it."""
    choices: dict[Path, dict[str, list[Setting]]] = {featuriser: {}, trainer: {}}
    for one in tries:
        try:
            name, values = _split(one)
            script, kind, field = _parameter(name, [trainer, featuriser])
            settings = choices[script].setdefault(name, [])
            for setting in (_checked(kind, field, value) for value in values):
                if setting not in settings:
                    settings.append(setting)
        except KnockError as error:
            raise KnockError(f"--try {one}: {error}") from None
    count = math.prod(len(settings) for own in choices.values() for settings in own.values())
    if count > MOST_COMBINATIONS:
        raise KnockError(f"--try: {count:,} combinations is over the limit of {MOST_COMBINATIONS:,}; try fewer values")
    return Tried(_product(choices[featuriser]), _product(choices[trainer]))


def _product(choices: dict[str, list[Setting]]) -> list[Settings]:
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def _parameter(name: str, scripts: Sequence[Path]) -> tuple[Path, type, dataclasses.Field[Any]]:
    """The script that has a parameter, its Params, and the field. A path is no setting to try."""
    known = []
    for script in scripts:
        kind = runpy.run_path(str(script))["Params"]
        for field in dataclasses.fields(kind):
            if type_of(field)[0] is Path:
                continue
            if field.name == name:
                return script, kind, field
            known.append(flag(field.name).removeprefix("--"))
    raise KnockError(f"there is no such parameter; choose from {', '.join(sorted(known))}")


def _split(one: str) -> tuple[str, list[str]]:
    """The values are a row of CSV, so one that holds commas stands in double quotes."""
    name, _, listed = one.partition("=")
    values = [value.strip() for row in csv.reader(listed.splitlines(), skipinitialspace=True) for value in row]
    if not any(values):
        raise KnockError("give a parameter and its values, as in --try learning-rate=0.03,0.1")
    return name.strip().lstrip("-").replace("-", "_"), list(filter(None, values))


def _checked(kind: type, field: dataclasses.Field[Any], value: str) -> Setting:
    """The value as the script's own flag reads it."""
    if type_of(field)[0] is bool:
        if value.lower() not in TRUTHS:
            raise KnockError(f"{value} is neither true nor false")
        return TRUTHS[value.lower()]
    setting = getattr(parse(kind, as_flags({field.name: value})), field.name)
    return list(setting) if isinstance(setting, tuple) else setting
