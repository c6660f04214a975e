"""theta.npy: the weights, and behind them everything else that a prediction needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import parallel
from knocklib.base.messages import KnockError, note
from knocklib.base.sparse import Matrix
from knocklib.formats import bundle, corpus, features
from knocklib.formats.features import Features
from knocklib.formats.tasks import Task
from knocklib.text import tokens

STEP = "knock73_train.py"
FORMAT = 2
# What a header of format 1 leaves unsaid.
FORMAT_1: dict[str, Any] = {"why_positive": "the model stored it", "thresholds": [], "corpus_digest": None, "costs": []}


@dataclass(frozen=True)
class Model:
    theta: np.ndarray  # (n + 1,) for two classes, else (n + 1, K); row 0 is the bias
    task: Task
    labels: list[str]  # of two, the positive class is last
    trainer: str  # the script that made it, without .py
    settings: dict[str, Any]  # that script's parameters in effect, without paths
    features: Features
    training_texts: np.ndarray | None  # the sorted `corpus.text_ids` of the training rows
    text_columns: tuple[str, ...] = ()  # the columns of the training table, if the user chose them
    counts: bool = False  # whether a feature that occurs twice counts twice
    mean_length: float | None = None  # see `length_factors`
    why_positive: str | None = None  # of two classes, what made the last one positive; None if nothing tells
    thresholds: tuple[float, ...] = ()  # of several labels, the probability from which each is given
    corpus_digest: str | None = None  # of the sentiment.txt that it was trained on; format 1 has none
    costs: tuple[tuple[int, float], ...] = ()  # (iteration, cost) as training went

    @property
    def weights(self) -> np.ndarray:
        """theta as (n + 1, k), where k is 1 for two classes."""
        return self.theta.reshape(len(self.theta), -1)

    def scores(self, texts: Sequence[bytes]) -> np.ndarray:
        """(m, 1), the positive class's log-odds; or (m, K), for softmax."""

        def block_scores(block: Sequence[bytes]) -> np.ndarray:
            return self.scores_of(self.features.block_matrix(block, self.counts))

        return np.concatenate(parallel.each(block_scores, tokens.in_blocks(texts), "labelling"))

    def count_seen(self, rows: corpus.Corpus) -> int:
        """How many of these texts the model was trained on."""
        if self.training_texts is None:  # the tutorial keeps no record, and trains on sentiment.txt
            return len(rows.y) if rows.path.name == "sentiment.txt" else 0
        ids = np.sort(corpus.text_ids(rows.texts))
        return int(
            np.count_nonzero(self.training_texts.take(self.training_texts.searchsorted(ids), mode="clip") == ids)
        )

    def scores_of(self, X: Matrix) -> np.ndarray:
        return self.weights[0] + length_factors(X, self.mean_length) * (X @ self.weights[1:])


def chosen_classes(probabilities: np.ndarray, threshold: float | None) -> np.ndarray:
    """(m,) the likeliest class, or with a threshold: of two classes, the positive one if its probability reaches
    the threshold; of more, -1 (no answer) unless the likeliest reaches it."""
    if threshold is None:
        return probabilities.argmax(axis=1)
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= threshold).astype(int)
    return np.where(probabilities.max(axis=1) >= threshold, probabilities.argmax(axis=1), -1)


def no_answer(labels: Sequence[str]) -> str:
    """What stands in place of a label when no class reaches the threshold."""
    return next(mark for size in range(1, len(labels) + 2) if (mark := "?" * size) not in labels)


def length_factors(X: Matrix, mean_length: float | None) -> np.ndarray:
    """(m, 1) what each text's sum of weights is multiplied by, so that a long text is not surer for its length."""
    return np.ones((len(X), 1)) if mean_length is None else np.sqrt(mean_length / (1 + X.lengths))[:, None]


def is_in_range(theta: np.ndarray) -> bool:
    """Whether no weight is NaN, and no sum of them can overflow."""
    return bool(-1e100 < theta.min() <= theta.max() < 1e100)


def write(path: Path, model: Model) -> None:
    features_header, arrays = model.features.packed()
    header = {
        name: getattr(model, name)
        for name in ("task", "labels", "trainer", "settings", "text_columns", "counts", "mean_length", *FORMAT_1)
    }
    header |= {"format": FORMAT, "features": features_header}
    bundle.write(path, header, [model.theta, np.asarray(model.training_texts), *arrays])


def read(path: Path) -> Model:
    try:
        header, arrays = bundle.read(path)
        model = _tutorial_model(path, arrays[0]) if header is None else _whole_model(path, header, arrays)
        per_feature = () if model.task is Task.TWO_CLASSES else (len(model.labels),)
        if model.theta.shape != (model.features.vocabulary.size + 1, *per_feature) or model.theta.dtype != np.float64:
            raise ValueError("the weights do not fit the features")
        if not is_in_range(model.theta):
            raise ValueError("a weight is out of range")
    except FileNotFoundError:
        raise KnockError(f"{path} is missing; run {STEP}") from None
    except bundle.DAMAGE:
        raise KnockError(f"{path} is damaged, or is not a model; run {STEP}") from None
    return model


def read_from(folder: Path, chosen: Path | None) -> Model:
    """The model that the user chose, or else the folder's own, with a word if that is out of date."""
    own = folder / "theta.npy"
    model = read(chosen or own)
    if (chosen or own).resolve() == own.resolve() and _features_changed(folder, model):
        note(f"note: the features in {folder} have changed since this model was trained; {STEP} is due")
    return model


def _features_changed(folder: Path, model: Model) -> bool:
    try:
        return features.read(folder).digest != model.features.digest
    except KnockError:
        return False  # a model needs no features.txt beside it


def _whole_model(path: Path, header: dict[str, Any], arrays: list[np.ndarray]) -> Model:
    if header["format"] == 1:
        header = header | FORMAT_1 | {"task": Task.of_classes(len(header["labels"]))}
    elif header["format"] != FORMAT:
        raise KnockError(f"{path} has format {header['format']}, from a later release; upgrade sentiment-knocks")
    labels = [str(label) for label in header["labels"]]
    mean_length = None if header["mean_length"] is None else float(header["mean_length"])
    if (
        len(set(labels)) != len(labels)
        or len(labels) < 2
        or not arrays[1].size
        or not (mean_length is None or 0 < mean_length < 1e100)
    ):
        raise ValueError("not a model's header")
    return Model(
        theta=arrays[0],
        task=Task(header["task"]),
        labels=labels,
        trainer=str(header["trainer"]),
        settings=dict(header["settings"]),
        features=features.unpacked(header["features"], arrays[2:]),
        training_texts=arrays[1].view(np.uint64).ravel(),
        text_columns=tuple(map(str, header["text_columns"])),
        counts=bool(header["counts"]),
        mean_length=mean_length,
        why_positive=header["why_positive"],
        thresholds=tuple(map(float, header["thresholds"])),
        corpus_digest=header["corpus_digest"],
        costs=tuple((int(iteration), float(cost)) for iteration, cost in header["costs"]),
    )


def _tutorial_model(path: Path, theta: np.ndarray) -> Model:
    """Weights alone, as the tutorial saves them, mean its recipe and the features.txt beside them."""
    folder = path.parent
    if (folder / "features.json").exists() or not (folder / "features.txt").exists():
        raise KnockError(f"{path} holds weights but not their features; run {STEP}")
    chosen = features.read_tutorial(folder)
    if theta.shape != (chosen.vocabulary.size + 1,):
        raise KnockError(f"{path} does not fit the {chosen.vocabulary.size:,} features beside it; run {STEP}")
    return Model(
        theta,
        Task.TWO_CLASSES,
        ["-1", "+1"],
        STEP.removesuffix(".py"),
        {},
        chosen,
        None,
        why_positive="it is the larger number",
    )
