"""Several arrays in one .npy file: the first, a JSON header, the others, and a checksum. Never pickle."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from knocklib.base import files, parallel

# What a damaged or foreign file can raise while it is read and its parts are put together.
DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, EOFError, MemoryError, RecursionError)


def write(path: Path, header: dict[str, Any], arrays: Sequence[np.ndarray]) -> None:
    with files.replacing(path) as file:
        write_to(file, header, arrays)


def write_to(file: BinaryIO, header: dict[str, Any], arrays: Sequence[np.ndarray]) -> None:
    parts = [arrays[0], from_text(json.dumps(header, sort_keys=True)), *arrays[1:]]
    parts = [np.ascontiguousarray(part) for part in parts]
    _, checksum = parallel.both(lambda: _save(file, parts), lambda: _checksum(parts))
    _save(file, [from_text(checksum)])


def _save(file: BinaryIO, parts: list[np.ndarray]) -> None:
    """The same bytes as np.save, which hides the reason when a write fails."""
    for part in parts:
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(part))
        file.write(_bytes_of(part))


def read(path: Path) -> tuple[dict[str, Any] | None, list[np.ndarray]]:
    """The header and the arrays. A plain .npy file has no header. Raises one of DAMAGE."""
    parts = []
    with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
        while file.peek(1):
            try:
                parts.append(np.lib.format.read_array(file, allow_pickle=False))
            except Exception as error:  # numpy parses the header as Python, which fails in many ways
                raise ValueError("not an array") from error
    if len(parts) == 1:
        return None, parts
    if as_text(parts.pop()) != _checksum(parts):
        raise ValueError("wrong checksum")
    return dict(json.loads(as_text(parts.pop(1)))), parts


def from_text(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


def as_text(array: np.ndarray) -> str:
    return array.tobytes().decode()


def _bytes_of(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _checksum(parts: list[np.ndarray]) -> str:
    shapes = repr([(part.dtype.str, part.shape, part.flags.c_contiguous) for part in parts])
    return files.digest(shapes.encode(), *map(_bytes_of, parts))
