"""Forecast the rows whose target is blank, or look at the embeddings that were learnt.

Reads   model.npz, and features.csv and roles.json for a forecast.
Writes  submission.csv, in Kaggle's form: Id and Sales. Without ids: the group, the date and the forecast.
        With --export or --neighbours it makes no forecast.

Example: python tabular/sales4_predict.py --neighbours DayOfWeek
"""

import sys
from pathlib import Path

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from knocklib.base.messages import KnockError, note, printable
from knocklib.base.spreadsheets import defused
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats.folder import check_output
from saleslib.extra import pl
from saleslib.model import UNKNOWN, Model, Network, encode, from_outputs, history, history_digest, load_model
from saleslib.roles import IS_OPEN, Roles, note_if_changed, read_features, read_roles
from saleslib.tables import write_csv, write_table


@dataclass(frozen=True)
class Params(Checked):
    out: Path | None = param(None, "the file to write (default: submission.csv, or embeddings.csv, in --dir)")
    export: str | None = param(None, "write this category's embeddings, a level a row", metavar="CATEGORY")
    neighbours: str | None = param(None, "list the most alike levels of this category", metavar="CATEGORY")
    level: str | None = param(None, "list the neighbours of this level only")
    top: int = param(3, "how many neighbours to list", at_least=1)
    dir: Path = param(Path("data-tabular"), "the folder of working files")


ROWS_AT_A_TIME = 8192  # so that memory does not grow with the rows to forecast
SIGNIFICANT_DIGITS = 6  # all that float32 has
SHORTEST_VECTOR = 1e-12  # a vector of zeros must not divide by 0
SHOWN_LEVELS = 10  # enough to show how they are spelled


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
        parts.append(from_outputs(model, codes[:, 0], mean_output))
    return np.concatenate(parts) * rows[IS_OPEN].to_numpy()


def rows_to_forecast(table: pl.DataFrame, roles: Roles) -> tuple[pl.DataFrame, list[str]]:
    """Return the rows, and the columns that name them. A blank among past sales has no id and is not asked for."""
    rows = table.filter(pl.col(roles.target).is_null())
    if rows.is_empty():
        raise KnockError(f"nothing to forecast: add test.csv, or rows with a blank {roles.target}, and run from there")
    if roles.id and rows[roles.id].count():
        return rows.drop_nulls(roles.id), [roles.id]
    return rows, [roles.group, roles.date]


def submission(model: Model, table: pl.DataFrame) -> pl.DataFrame:
    rows, key = rows_to_forecast(table, model.roles)
    values = pl.Series(model.roles.target, forecast(model, rows)).round_sig_figs(SIGNIFICANT_DIGITS)
    return rows.select(key).cast(pl.String).with_columns(values)


def cautions(model: Model, table: pl.DataFrame) -> Iterator[str]:
    """What the reader of a forecast should know."""
    roles = model.roles
    if model.history_digest and model.history_digest != history_digest(history(table, roles), roles):
        yield f"note: the model was trained on other {roles.target} than features.csv holds, so sales3_train.py is due"
    elif days := model.settings.get("valid_days"):
        yield f"the model has not seen the last {days} days; sales3_train.py --valid-days 0 trains on them too"
    rows, _ = rows_to_forecast(table, roles)
    if unnamed := table[roles.target].null_count() - len(rows):
        yield f"{unnamed:,} rows with a blank {roles.target} have no {roles.id}, and are left out"
    open_rows = rows.filter(pl.col(IS_OPEN) == 1)
    for name, levels in model.encoding.levels.items():
        cells = open_rows[name].cast(pl.String).drop_nulls()
        unseen = cells.filter(~cells.is_in(levels))
        if len(unseen):
            yield f"{name}: {len(unseen):,} rows have a level that training never saw, such as {unseen[0]}"


def embeddings_of(model: Model, category: str) -> tuple[list[str], np.ndarray]:
    """The levels, and for each its vectors from all the networks side by side: their axes cannot be averaged."""
    if category not in model.roles.categories:
        raise KnockError(f"the model has no category {category}; it has {', '.join(model.roles.categories)}")
    place = model.roles.categories.index(category)
    vectors = np.hstack([network.embeddings[place] for network in model.networks])
    return model.encoding.levels[category], np.delete(vectors, UNKNOWN, axis=0)


def nearest(vectors: np.ndarray, place: int, top: int) -> list[tuple[int, float]]:
    """The other rows at the smallest angle to this one, with their cosines."""
    lengths = np.linalg.norm(vectors, axis=1).clip(SHORTEST_VECTOR)
    cosines = vectors @ vectors[place] / (lengths * lengths[place])
    order = np.argsort(-cosines, kind="stable")
    return [(int(other), float(cosines[other])) for other in order[order != place][:top]]


def print_neighbours(model: Model, category: str, level: str | None, top: int) -> None:
    levels, vectors = embeddings_of(model, category)
    if level is not None and defused(level) not in levels:
        raise KnockError(f"{category} has no level {level}; its first levels are {', '.join(levels[:SHOWN_LEVELS])}")
    for place in range(len(levels)) if level is None else [levels.index(defused(level))]:
        found = [f"{levels[other]} ({cosine:.2f})" for other, cosine in nearest(vectors, place, top)]
        print("\t".join(map(printable, [levels[place], *found])))


def read_features_for(model: Model, folder: Path) -> pl.DataFrame:
    """features.csv, if its columns mean what they meant in training."""
    (roles, source), learnt = read_roles(folder), model.roles
    note_if_changed(source)
    if roles.counting != learnt.counting:
        raise KnockError(f"the model learnt from features made with {learnt.counting}; run sales3_train.py")
    columns = [roles.target, roles.date, roles.id, *roles.inputs]
    for name in filter(None, [learnt.target, learnt.date, learnt.id, *learnt.inputs]):
        if name not in columns:
            raise KnockError(f"the model learnt from a table with the column {name}; run sales3_train.py")
    return read_features(folder, learnt)


def working_files(folder: Path) -> list[Path]:
    """What the other steps read and write, the user's own daily table among them."""
    paths = [folder / name for name in ("joined.csv", "features.csv", "roles.json", "model.npz")]
    if (folder / "roles.json").exists() and (source := read_roles(folder)[1]):
        paths.append(source.path)
    return [*paths, *folder.glob("sample/*")]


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
    check_output(path, params.dir, inputs=working_files(params.dir))
    if params.export:
        levels, vectors = embeddings_of(model, params.export)
        axes = {f"{params.export}_{axis}": values for axis, values in enumerate(vectors.T, 1)}
        table = pl.DataFrame({params.export: levels, **axes})
    else:
        features = read_features_for(model, params.dir)
        for caution in cautions(model, features):
            note(caution)
        table = submission(model, features)
    if path.parent.resolve() == params.dir.resolve():
        write_table(path, table)
    else:
        write_csv(path, table)
    note(f"{path}: {len(table):,} rows")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
