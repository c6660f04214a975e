"""Forecast the rows whose target is blank, or look at the embeddings that were learnt.

Reads   model.npz, and features.csv and roles.json for a forecast.
Writes  submission.csv, in Kaggle's form: Id and Sales. Without ids: the group, the date and the forecast.
        With --export or --neighbours it makes no forecast.

Example: python tabular/sales4_predict.py --neighbours DayOfWeek
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from knocklib.base.files import refuse_to_overwrite
from knocklib.base.messages import KnockError, note, printable
from knocklib.cli import Checked, param, run_step, show_settings
from tabular.extra import pl
from tabular.model import UNKNOWN, Model, Network, encode, from_log, load_model
from tabular.roles import IS_OPEN, Roles, read_features, read_roles
from tabular.tables import safe_name, write_table


@dataclass(frozen=True)
class Params(Checked):
    out: Path | None = param(None, "the file to write (default: submission.csv, or embeddings.csv, in --dir)")
    export: str | None = param(None, "write this category's embeddings, a level a row", metavar="CATEGORY")
    neighbours: str | None = param(None, "list the most alike levels of this category", metavar="CATEGORY")
    level: str | None = param(None, "list the neighbours of this level only")
    top: int = param(3, "how many neighbours to list", at_least=1)
    dir: Path = param(Path("data-tabular"), "the folder of working files")


ROWS_AT_A_TIME = 8192
SIGNIFICANT_DIGITS = 6


def output(network: Network, codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    values = np.hstack([*(table[column] for table, column in zip(network.embeddings, codes.T, strict=True)), numbers])
    for weights, biases in zip(network.weights[:-1], network.biases[:-1], strict=True):
        values = np.maximum(values @ weights + biases, 0)
    return (values @ network.weights[-1] + network.biases[-1])[:, 0]


def forecast(model: Model, rows: pl.DataFrame) -> np.ndarray:
    """A closed day's forecast is 0."""
    parts = []
    for part in rows.iter_slices(ROWS_AT_A_TIME):
        codes, numbers = encode(part, model.roles, model.encoding)
        mean_output = np.mean([output(network, codes, numbers) for network in model.networks], axis=0)
        parts.append(from_log(model.group_levels[codes[:, 0]] + model.spread * mean_output))
    return np.concatenate(parts) * rows[IS_OPEN].to_numpy()


def rows_to_forecast(table: pl.DataFrame, roles: Roles) -> tuple[pl.DataFrame, list[str]]:
    """Return the rows, and the columns that name them. A blank among past sales has no id and is not asked for."""
    rows = table.filter(pl.col(roles.target).is_null())
    if rows.is_empty():
        raise KnockError(f"nothing to forecast: add test.csv, or rows with a blank {roles.target}, and run from there")
    if roles.id and rows[roles.id].count():
        if unnamed := rows[roles.id].null_count():
            note(printable(f"{unnamed:,} rows with a blank {roles.target} have no {roles.id}, and are left out"))
        return rows.drop_nulls(roles.id), [roles.id]
    return rows, [roles.group, roles.date]


def note_unseen_levels(model: Model, rows: pl.DataFrame) -> None:
    for name, levels in model.encoding.levels.items():
        cells = rows[name].cast(pl.String).drop_nulls()
        unseen = cells.filter(~cells.is_in(levels))
        if len(unseen):
            note(printable(f"{name}: {len(unseen):,} rows have a level that training never saw, such as {unseen[0]}"))


def submission(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    rows, key = rows_to_forecast(table, model.roles)
    note_unseen_levels(model, rows.filter(pl.col(IS_OPEN) == 1))
    if days := model.settings.get("valid_days"):
        note(f"the model has not seen the last {days} days; sales3_train.py --valid-days 0 trains on them too")
    values = pl.Series(model.roles.target, forecast(model, rows)).round_sig_figs(SIGNIFICANT_DIGITS)
    return rows.select(key).cast(pl.String).with_columns(values)


def embeddings_of(model: Model, category: str) -> tuple[list[str], np.ndarray]:
    """The levels, and for each its vectors from all the networks side by side: their axes cannot be averaged."""
    if category not in model.roles.categories:
        raise KnockError(f"the model has no category {category}; it has {', '.join(model.roles.categories)}")
    place = model.roles.categories.index(category)
    vectors = np.hstack([network.embeddings[place] for network in model.networks])
    return model.encoding.levels[category], np.delete(vectors, UNKNOWN, axis=0)


def nearest(vectors: np.ndarray, place: int, top: int) -> list[tuple[int, float]]:
    """The other rows at the smallest angle to this one, with their cosines."""
    lengths = np.linalg.norm(vectors, axis=1).clip(1e-12)
    cosines = vectors @ vectors[place] / (lengths * lengths[place])
    order = np.argsort(-cosines, kind="stable")
    return [(int(other), float(cosines[other])) for other in order[order != place][:top]]


def print_neighbours(model: Model, category: str, level: str | None, top: int) -> None:
    levels, vectors = embeddings_of(model, category)
    if level is not None and safe_name(level) not in levels:
        raise KnockError(f"{category} has no level {level}; its first levels are {', '.join(levels[:10])}")
    for place in range(len(levels)) if level is None else [levels.index(safe_name(level))]:
        found = [f"{levels[other]} ({cosine:.2f})" for other, cosine in nearest(vectors, place, top)]
        print("\t".join(map(printable, [levels[place], *found])))


def run(params: Params) -> None:
    show_settings(params)
    if params.level is not None and not params.neighbours:
        raise KnockError("--level goes with --neighbours")
    if params.neighbours and (params.export or params.out):
        raise KnockError("--neighbours prints its list; use --export and --out in a run of their own")
    model = load_model(params.dir / "model.npz")
    if params.neighbours:
        print_neighbours(model, params.neighbours, params.level, params.top)
        return
    path = params.out or params.dir / ("embeddings.csv" if params.export else "submission.csv")
    refuse_to_overwrite(path, [params.dir / name for name in ("model.npz", "features.csv", "roles.json", "joined.csv")])
    if params.export:
        levels, vectors = embeddings_of(model, params.export)
        axes = {f"{params.export}_{axis}": values for axis, values in enumerate(vectors.T, 1)}
        table = pl.DataFrame({params.export: levels, **axes})
    else:
        if read_roles(params.dir).counting != model.roles.counting:
            raise KnockError(f"the model learnt from features made with {model.roles.counting}; run sales3_train.py")
        table = submission(model, read_features(params.dir, model.roles))
    write_table(path, table)
    note(printable(f"{path}: {len(table):,} rows"))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
