"""What training and prediction must agree on: how rows become numbers, and the model file."""

import dataclasses
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError
from knocklib.formats.folder import staged
from saleslib.extra import pl
from saleslib.roles import IS_OPEN, Roles

FORMAT = 2
UNKNOWN = 0  # the code of a blank cell, and of a level that training never saw
MOST_DEVIATIONS = 3  # a freak number moves the network no further than a merely unusual one
LARGEST_LOG = 100  # so that even a badly trained model's forecasts stay finite


@dataclass(frozen=True)
class Encoding:
    """All that is learnt from the training rows about the inputs."""

    levels: dict[str, list[str]]  # for each category; level i has code i + 1
    scales: dict[str, list[float]]  # for each continuous column: lowest, highest, mean, standard deviation


@dataclass(frozen=True)
class Network:
    embeddings: list[np.ndarray]  # for each category, (levels + 1, width)
    weights: list[np.ndarray]  # for each layer, (inputs, outputs)
    biases: list[np.ndarray]  # for each layer, (outputs,)


@dataclass(frozen=True)
class Model:
    """log(forecast + the group's offset) = the group's level + spread * the mean output of the networks."""

    roles: Roles
    encoding: Encoding
    spread: float
    group_levels: np.ndarray  # by the group's code
    group_offsets: np.ndarray  # likewise; 0 unless the group has days of 0, which have no logarithm
    networks: list[Network]
    settings: dict[str, object]
    history_digest: str | None  # of the days that it learnt from or held out; format 1 has none


def history(table: pl.DataFrame, roles: Roles) -> pl.DataFrame:
    """The open days with a known target of 0 or more, in an order that does not depend on the file's."""
    return table.filter((pl.col(IS_OPEN) == 1) & (pl.col(roles.target) >= 0)).sort(roles.date, roles.group)


def history_digest(days: pl.DataFrame, roles: Roles) -> str:
    groups = days[roles.group].cast(pl.String).str.join("\n")[0]
    return files.digest(groups.encode(), *(days[name].to_numpy().tobytes() for name in (roles.date, roles.target)))


def raw_numbers(table: pl.DataFrame, roles: Roles, name: str) -> np.ndarray:
    values = table[name].to_numpy().astype(np.float64)
    return np.log1p(values) if name in roles.day_counts else values


def fit_encoding(table: pl.DataFrame, roles: Roles) -> Encoding:
    levels = {name: sorted(table[name].unique().drop_nulls(), key=lambda v: (len(v), v)) for name in roles.categories}
    scales = {}
    for name in roles.numbers:
        values = raw_numbers(table, roles, name)
        values = values[~np.isnan(values)]
        is_informative = values.size and values.min() < values.max()
        scale = (values.min(), values.max(), values.mean(), values.std()) if is_informative else (0, 0, 0, 1)
        scales[name] = [float(value) for value in scale]
    return Encoding(levels, scales)


def encode(table: pl.DataFrame, roles: Roles, encoding: Encoding) -> tuple[np.ndarray, np.ndarray]:
    """Return codes (rows, categories), the group's first, and standardised numbers (rows, continuous).

    A blank number becomes the mean. A ReLU network extrapolates in straight lines, so numbers are held to the
    range that training saw.
    """
    codes = np.empty((len(table), len(roles.categories)), np.int32)
    for place, name in enumerate(roles.categories):
        known = table[name].cast(pl.Enum(encoding.levels[name]), strict=False)
        codes[:, place] = (known.to_physical().cast(pl.Int32) + 1).fill_null(UNKNOWN).to_numpy()
    numbers = np.empty((len(table), len(roles.numbers)), np.float32)
    for place, name in enumerate(roles.numbers):
        lowest, highest, mean, deviation = encoding.scales[name]
        values = (raw_numbers(table, roles, name).clip(lowest, highest) - mean) / deviation
        numbers[:, place] = np.where(np.isnan(values), 0, values.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS))
    return codes, numbers


def from_outputs(model: Model, groups: np.ndarray, mean_output: np.ndarray) -> np.ndarray:
    """The forecasts for rows with these group codes."""
    logs = model.group_levels[groups] + model.spread * mean_output
    return (np.exp(logs.clip(max=LARGEST_LOG)) - model.group_offsets[groups]).clip(min=0)


def save_model(path: Path, model: Model) -> None:
    """An .npz of plain arrays and one JSON text. Each layer's array holds that layer of every network."""
    header = {
        "format": FORMAT,
        "roles": dataclasses.asdict(model.roles),
        "encoding": dataclasses.asdict(model.encoding),
        "spread": model.spread,
        "settings": model.settings,
        "history_digest": model.history_digest,
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "group_levels": model.group_levels,
        "group_offsets": model.group_offsets,
    }
    for part in dataclasses.fields(Network):
        for place, layers in enumerate(zip(*(getattr(net, part.name) for net in model.networks), strict=True)):
            arrays[f"{part.name}_{place}"] = np.stack(layers)
    with staged(path.parent, [path.name]) as temporaries, open(temporaries[path.name], "wb") as file:
        np.savez(file, **arrays)


def load_model(path: Path) -> Model:
    if not path.is_file():
        raise KnockError(f"{path} is missing; run sales3_train.py")
    try:
        with open(path, "rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        header = json.loads(arrays["header"].tobytes())
        if header["format"] == 1:
            header["history_digest"], arrays["group_offsets"] = None, np.zeros_like(arrays["group_levels"])
        elif header["format"] != FORMAT:
            raise KnockError(f"{path} is from another version of this program; run sales3_train.py")
        parts = [[arrays[key] for key in arrays if key.startswith(part.name)] for part in dataclasses.fields(Network)]
        count = len(arrays["weights_0"])
        return Model(
            roles=Roles(**header["roles"]),
            encoding=Encoding(**header["encoding"]),
            spread=header["spread"],
            group_levels=arrays["group_levels"],
            group_offsets=arrays["group_offsets"],
            networks=[Network(*([stack[member] for stack in part] for part in parts)) for member in range(count)],
            settings=header["settings"],
            history_digest=header["history_digest"],
        )
    except (zipfile.BadZipFile, ValueError, KeyError, TypeError, IndexError, EOFError):
        raise KnockError(f"{path} is not a model, or is damaged; run sales3_train.py") from None
