"""Turn step 78's `--try NAME=V1,V2` into the combinations of settings that it stands for."""

import csv
import dataclasses
import itertools
import math
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from knocklib.base.messages import KnockError
from knocklib.base.types import Setting
from knocklib.cli.flags import parse
from knocklib.cli.params import flag, type_of
from knocklib.cli.scripts import as_flags

Settings = dict[str, Setting]  # some of one script's parameters, by name

MOST_COMBINATIONS = 1000  # each is a whole cross-validation, so more would take days
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def combinations(tries: Sequence[str], scripts: Sequence[Path]) -> list[list[Settings]]:
    """For each script, every combination of the values to try for its parameters. Each value is checked at once."""
    kinds = [runpy.run_path(str(script))["Params"] for script in scripts]
    fields = [
        {field.name: field for field in dataclasses.fields(kind) if type_of(field)[0] is not Path} for kind in kinds
    ]
    choices: list[dict[str, list[Setting]]] = [{} for _ in scripts]
    for one in tries:
        name, values = _split(one)
        step = next((step for step, own in enumerate(fields) if name in own), None)
        if step is None:
            known = ", ".join(flag(name).removeprefix("--") for own in fields for name in own)
            raise KnockError(f"--try {one}: there is no such parameter; choose from {known}")
        for value in values:
            try:
                setting = _checked(kinds[step], fields[step][name], value)
            except KnockError as error:
                raise KnockError(f"--try {one}: {error}") from None
            if setting not in choices[step].setdefault(name, []):
                choices[step][name].append(setting)
    count = math.prod(len(values) for own in choices for values in own.values())
    if count > MOST_COMBINATIONS:
        raise KnockError(f"--try: {count:,} combinations is over the limit of {MOST_COMBINATIONS:,}; try fewer values")
    return [[dict(zip(own, values, strict=True)) for values in itertools.product(*own.values())] for own in choices]


def _split(one: str) -> tuple[str, list[str]]:
    """The values are a row of CSV, so one that holds commas stands in double quotes."""
    name, _, listed = one.partition("=")
    values = [value.strip() for row in csv.reader(listed.splitlines(), skipinitialspace=True) for value in row]
    if not any(values):
        raise KnockError(f"--try {one}: give a parameter and its values, as in --try learning-rate=0.03,0.1")
    return name.strip().lstrip("-").replace("-", "_"), list(filter(None, values))


def _checked(kind: type, field: dataclasses.Field[Any], value: str) -> Setting:
    """The value as the script's own flag reads it."""
    if type_of(field)[0] is bool:
        if value.lower() not in TRUTHS:
            raise KnockError(f"{value} is neither true nor false")
        return TRUTHS[value.lower()]
    setting = getattr(parse(kind, as_flags({field.name: value})), field.name)
    return list(setting) if isinstance(setting, tuple) else setting
