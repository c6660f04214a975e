"""What each column of features.csv is for. Step 2 writes it to roles.json, and the model keeps a copy."""

import dataclasses
import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from knocklib.base import files
from knocklib.base.messages import KnockError, note
from knocklib.base.spreadsheets import defused
from knocklib.formats.folder import staged
from saleslib.extra import pl
from saleslib.tables import first_line, require_columns, write_csv

FEATURES_STEP = "sales2_features.py"
WEATHER_NUMBERS = (
    *("Max_TemperatureC", "Mean_TemperatureC", "Min_TemperatureC"),
    *("Max_Humidity", "Mean_Humidity", "Min_Humidity"),
    *("Max_Wind_SpeedKm_h", "Mean_Wind_SpeedKm_h", "CloudCover", "Precipitationmm"),
)
# Columns that step 2 always makes, whatever the table calls its own.
IS_OPEN = "IsOpen"
WEEKDAY = "DayOfWeek"


@dataclass(frozen=True)
class Roles:
    target: str
    date: str
    group: str
    id: str | None
    baseline: list[str]  # the median forecast is taken within these columns
    categories: list[str]
    continuous: list[str]
    day_counts: list[str]  # continuous too, but the step from 1 day to 2 matters more than that from 11 to 12
    counting: str  # the flags of step 2 that decide what its counts mean

    @property
    def numbers(self) -> list[str]:
        return self.continuous + self.day_counts

    @property
    def inputs(self) -> list[str]:
        """The group comes first."""
        return self.categories + self.numbers


class Source(NamedTuple):
    """The table that step 2 read."""

    path: Path
    digest: str


def write_features(folder: Path, features: pl.DataFrame, roles: Roles, source: Path) -> None:
    path, home = source.resolve(), folder.resolve()  # a folder that is moved whole still finds its own files
    facts = dataclasses.asdict(roles)
    facts["source"] = [str(path.relative_to(home) if path.is_relative_to(home) else path), files.digest_of_file(path)]
    with staged(folder, ["features.csv", "roles.json"]) as temporaries:
        write_csv(temporaries["features.csv"], features)
        temporaries["roles.json"].write_bytes(json.dumps(facts, indent=1, ensure_ascii=False).encode() + b"\n")


def read_roles(folder: Path) -> tuple[Roles, Source | None]:
    """Format 1 names no source."""
    path = folder / "roles.json"
    try:
        facts = dict(json.loads(files.read_output_of(FEATURES_STEP, path)))
        name, digest = facts.pop("source", (None, None))
        return Roles(**facts), Source(folder / name, digest) if name else None
    except (ValueError, TypeError):
        raise KnockError(f"{path} is damaged; run {FEATURES_STEP}") from None


def note_if_changed(source: Source | None) -> None:
    if source and source.path.is_file() and files.digest_of_file(source.path) != source.digest:
        note(f"note: {source.path} has changed since features.csv was made, so {FEATURES_STEP} is due")


def read_features(folder: Path, roles: Roles) -> pl.DataFrame:
    """Step 2 has checked every cell, so read straight into compact types."""
    path = folder / "features.csv"
    if not path.is_file():
        raise KnockError(f"{path} is missing; run {FEATURES_STEP}")
    types = {
        **dict.fromkeys([*roles.numbers, IS_OPEN], pl.Float32),
        **dict.fromkeys([*roles.baseline, *roles.categories], pl.Categorical),
        **dict.fromkeys([roles.id] if roles.id else [], pl.String),
        roles.target: pl.Float64,
        roles.date: pl.Date,
    }
    names = {defused(name): name for name in types}
    try:
        header = pl.scan_csv(path, infer_schema=False, glob=False).collect_schema().names()
        require_columns(path, header, list(names))
        schema = {spelled: types[name] for spelled, name in names.items()}
        table = pl.read_csv(path, columns=list(names), schema_overrides=schema, infer_schema=False, glob=False)
    except pl.exceptions.PolarsError as error:
        raise KnockError(f"{path} is damaged ({first_line(error)}); run {FEATURES_STEP}") from None
    return table.rename(names)
