"""From the lists, generators, arrays and data frames that users hold to checked rows. Rows count from 0."""

import math
import numbers
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from knocklib.formats import corpus


class InputError(ValueError, TypeError):
    """An argument that cannot be used. Like scikit-learn's own, it is caught as either kind of error."""


def rows_of(values: Any, what: str) -> list[Any]:
    """The items of a column as plain Python values. A table of one column is that column; a wider one gives lists."""
    if type(values) is list:
        return values
    if is_table(values):
        table = as_array(values)
        return (table[:, 0] if table.shape[1] == 1 else table).tolist()
    if hasattr(values, "to_pylist"):  # Arrow
        values = values.to_pylist()
    elif hasattr(values, "to_list"):  # pandas and polars, whose arrays would turn integers with a gap into floats
        values = values.to_list()
    elif hasattr(values, "__array__"):
        values = np.asarray(values).tolist()
    if isinstance(values, str | bytes):
        raise InputError(f"{what} must be a list or a column, not a single string; for one, write [{shown(values)}]")
    if isinstance(values, Mapping | set | frozenset) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a list or a column, not {type(values).__name__}")
    return list(values)


def is_table(values: Any) -> bool:
    return len(getattr(values, "shape", ())) == 2


def as_array(table: Any) -> np.ndarray:
    return np.asarray(table.toarray() if hasattr(table, "toarray") else table)  # the first is scipy's sparse


def texts_of(values: Any) -> list[bytes]:
    """The texts as sentiment.txt would hold them."""
    if is_table(values) and values.shape[1] != 1:
        raise InputError(f"texts must be one column, not a table of {values.shape[1]}; choose one, or join them")
    return [
        corpus.encoded(text if isinstance(text, str) else _decoded(text, row))
        for row, text in enumerate(rows_of(values, "texts"))
    ]


def _decoded(text: object, row: int) -> str:
    if is_missing(text):
        raise InputError(f'row {row}: the text is missing ({text}); drop the row, or fill it with ""')
    if not isinstance(text, bytes):
        raise InputError(f"row {row}: a text must be a string, not {type(text).__name__}: {shown(text)}")
    try:
        return text.decode()
    except UnicodeDecodeError:
        raise InputError(f"row {row}: the bytes are not UTF-8; decode them first") from None


def weights_of(values: Any, texts: int) -> np.ndarray:
    """(m,) from `sample_weight`."""
    weights = rows_of(values, "sample_weight")
    check_length(len(weights), "weight", texts)
    for row, weight in enumerate(weights):
        if not (isinstance(weight, numbers.Real | np.bool_) and 0 <= float(weight) < math.inf):
            raise InputError(f"row {row}: sample_weight must be a finite number, 0 or more, not {shown(weight)}")
    if not any(weights):
        raise InputError("every sample_weight is zero; at least one must be more")
    return np.array(weights, float)


def check_length(length: int, what: str, texts: int) -> None:
    if length != texts:
        lacking = what if length < texts else "text"
        raise InputError(f"{texts} texts but {length} {what}s: row {min(length, texts)} has no {lacking}")


def is_missing(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value))


def shown(value: object) -> str:
    return reprlib.repr(value)
