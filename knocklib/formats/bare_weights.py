"""Weights alone, as np.save writes them, made into a model again by the files beside them.

Weights do not tell their classes, nor how a text's features are scaled, and np.save over theta.npy wipes the header
that did. So a trainer leaves a copy of the header beside the model, in theta.npy.json.
"""

import base64
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError, note
from knocklib.formats import bundle, features, folder, model
from knocklib.formats.model import STEP, Model
from knocklib.formats.tasks import Task

# What says how a model came about. The rest of a header says what its weights mean.
HISTORY = ("trainer", "settings", "asked", "costs", "corpus_digest", "examples_digest", "training_texts")


def write(path: Path, trained: Model, by_step: bool = True) -> None:
    """The whole model, and if that is beside its features, the copy of its header."""
    model.write(path, trained, by_step)
    if path.suffix == ".npy" and path.is_file() and path.with_name("features.json").exists():
        texts = base64.b64encode(np.asarray(trained.training_texts).tobytes()).decode()
        header = model.header_of(trained) | {"features": trained.features.digest, "training_texts": texts}
        files.write_text(_header_path(path), json.dumps(header))


def read(path: Path) -> Model:
    """A whole model, or one put together round weights alone."""
    try:
        return model.read(path)
    except model.OnlyWeightsError:
        if not path.with_name("features.txt").exists():
            raise KnockError(f"{path} holds weights alone; put it beside the features.txt that they are for") from None
    theta = np.load(path)
    if theta.dtype.kind not in "fiu" or not theta.size or not model.is_in_range(theta.astype(float)):
        raise KnockError(f"{path} is damaged, or is not a model; run {STEP}")
    theta = theta.astype(float)
    trained = _edited(path, theta) if path.with_name("features.json").exists() else _tutorials(path.parent, theta)
    if theta.shape != trained.shape:
        raise KnockError(f"{path} has the shape {theta.shape}, but the features beside it need {trained.shape}")
    return trained


def _header_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def _edited(path: Path, theta: np.ndarray) -> Model:
    """The model that the weights were taken from, with these in place of its own."""
    stored = features.read(path.parent)
    own = _header_path(path)
    candidates = [own] if own.exists() else sorted(path.parent.glob("*.npy.json"))
    try:
        headers = {each: json.loads(each.read_bytes()) for each in candidates}
        headers = {each: header for each, header in headers.items() if header["features"] == stored.digest}
        if not headers:
            return _like_whole_model(path, theta, stored.digest)
        source, header = _agreed(path, headers)
        texts = np.frombuffer(base64.b64decode(header["training_texts"]), "<u8")
        trained = model.from_header(header, theta, stored.parsed(), texts if texts.size else None)
    except bundle.DAMAGE:
        raise KnockError(f"{path} holds weights alone, and the .npy.json beside it is damaged; run {STEP}") from None
    note(f"note: {path} holds weights alone; their labels and scaling are those in {source.name}")
    return trained


def _agreed(path: Path, headers: dict[Path, dict[str, Any]]) -> tuple[Path, dict[str, Any]]:
    """Weights under a new name may come from any model of these features, so those must all read them alike."""
    meanings = [{name: value for name, value in header.items() if name not in HISTORY} for header in headers.values()]
    if any(meaning != meanings[0] for meaning in meanings):
        raise KnockError(
            f"{path} holds weights alone, and the models beside it would read them differently; "
            f"copy the right one of {', '.join(each.name for each in headers)} to {_header_path(path).name}"
        )
    usual = _header_path(path.with_name(folder.MODEL))
    source = usual if usual in headers else next(iter(headers))
    return source, headers[source]


def _like_whole_model(path: Path, theta: np.ndarray, features_digest: str) -> Model:
    """A model of format 1 has no theta.npy.json, but it may still stand whole beside its edited weights."""
    try:
        whole = model.read(path.with_name(folder.MODEL))
    except KnockError:
        whole = None
    if whole is None or whole.features.digest != features_digest:
        raise KnockError(f"{path} holds weights alone, and no model of the features beside it is known; run {STEP}")
    note(f"note: {path} holds weights alone; their labels and scaling are those in {folder.MODEL}")
    return replace(whole, theta=theta)


def _tutorials(beside: Path, theta: np.ndarray) -> Model:
    """The tutorial writes no features.json, and has one recipe and one pair of classes."""
    chosen, trainer = features.read_tutorial(beside), STEP.removesuffix(".py")
    why = "it is the larger number"
    return Model(theta, Task.TWO_CLASSES, ["-1", "+1"], trainer, {}, chosen, None, why_positive=why)
