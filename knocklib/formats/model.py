"""theta.npy: the weights, and behind them everything else that a prediction needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files, parallel
from knocklib.base.messages import KnockError
from knocklib.base.sparse import Matrix
from knocklib.formats import bundle, corpus, features, folder, vectors
from knocklib.formats.tasks import Task
from knocklib.text import tokens
from knocklib.text.features import Features

STEP = "knock73_train.py"
FORMAT = 2
# What a header of format 1 leaves unsaid.
FORMAT_1: dict[str, Any] = {
    "why_positive": "the model stored it",
    "thresholds": [],
    "corpus_digest": None,
    "examples_digest": None,
    "costs": [],
    "python_labels": {},
}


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
    examples_digest: str | None = None  # of its texts and their labels, in any order; format 1 has none
    asked: dict[str, Any] = field(default_factory=dict)  # the parameters that the trainer was given
    costs: tuple[tuple[int, float], ...] = ()  # (iteration, cost) as training went
    python_labels: dict[str, Any] = field(default_factory=dict)  # the API's record of its caller's labels

    @property
    def weights(self) -> np.ndarray:
        """theta as (n + 1, k), where k is 1 for two classes."""
        return self.theta.reshape(len(self.theta), -1)

    @property
    def shape(self) -> tuple[int, ...]:
        """What theta's must be, for these features and labels."""
        lines = 1 + self.features.size
        return (lines,) if self.task is Task.TWO_CLASSES else (lines, len(self.labels))

    @property
    def word_weights(self) -> np.ndarray:
        """The vocabulary's rows of `weights`. Those of an encoder's vector follow them."""
        return self.weights[1 : 1 + self.features.vocabulary.size]

    def scores(self, texts: Sequence[bytes], keep_in: Path | None = None) -> np.ndarray:
        """(m, 1), the positive class's log-odds; or (m, K), for softmax. `keep_in` keeps an encoder's vectors."""

        def block_scores(block: Sequence[bytes]) -> np.ndarray:
            return self.scores_of(self.features.block_matrix(block, self.counts))

        scores = np.concatenate(parallel.each(block_scores, tokens.in_blocks(texts), "labelling"))
        if encoder := self.features.encoder:
            V = vectors.of(keep_in, encoder, texts) if keep_in else encoder.vectors(texts)
            scores += np.einsum("md,dk->mk", V, self.weights[-encoder.size :])  # `@` would vary with the threads
        return scores

    def has_seen(self, rows: corpus.Corpus) -> np.ndarray:
        """(m,) whether the model was trained on each text."""
        if self.training_texts is None:  # weights alone keep no record, and were trained on sentiment.txt
            return np.full(len(rows.y), rows.path.name == "sentiment.txt")
        ids = rows.text_ids
        return self.training_texts.take(self.training_texts.searchsorted(ids), mode="clip") == ids

    def scores_of(self, X: Matrix) -> np.ndarray:
        return scores(X, self.weights, self.mean_length)


def scores(X: Matrix, theta: np.ndarray, mean_length: float | None) -> np.ndarray:
    """(m, k) the bias, and the sum of the weights of each row's features."""
    return theta[0] + length_factors(X, mean_length) * (X @ theta[1 : 1 + X.width])


def mean_length_of(X: Matrix) -> float:
    return 1 + float(X.lengths.mean())


def length_factors(X: Matrix, mean_length: float | None) -> np.ndarray:
    """(m, 1) what each text's sum of weights is multiplied by, so that a long text is not surer for its length."""
    return np.ones((len(X), 1)) if mean_length is None else np.sqrt(mean_length / (1 + X.lengths))[:, None]


def is_in_range(theta: np.ndarray) -> bool:
    """Whether no weight is NaN, and no sum of them can overflow."""
    return bool(-1e100 < theta.min() <= theta.max() < 1e100)


class OnlyWeightsError(KnockError):
    """The file is one plain array, as np.save writes it. `bare_weights.read` knows where to find the rest."""


def header_of(model: Model) -> dict[str, Any]:
    """All that a model holds but its weights, features and training texts."""
    names = ("task", "labels", "trainer", "settings", "text_columns", "counts", "mean_length", "asked", *FORMAT_1)
    return {name: getattr(model, name) for name in names} | {"format": FORMAT}


def write(path: Path, model: Model, by_step: bool = False) -> None:
    """A step keeps an earlier theta.npy that is not its own, and marks this one as its own."""
    features_header, arrays = features.packed(model.features)
    header = header_of(model) | {"features": features_header}
    with folder.replacing(path, path.parent) if by_step else files.replacing(path) as file:
        bundle.write_to(file, header, [model.theta, np.asarray(model.training_texts), *arrays])


def read(path: Path) -> Model:
    try:
        header, arrays = bundle.read(path)
        if header is None:
            raise OnlyWeightsError(f"{path} holds weights but not their features; run {STEP}")
        if header["format"] not in (1, FORMAT):
            raise KnockError(f"{path} has format {header['format']}, from a later release; upgrade sentiment-knocks")
        if not arrays[1].size:
            raise ValueError("no training texts")
        chosen = features.unpacked(header["features"], arrays[2:])
        model = from_header(header, arrays[0], chosen, arrays[1].view(np.uint64).ravel())
        if model.theta.shape != model.shape or model.theta.dtype != np.float64:
            raise ValueError("the weights do not fit the features")
        if not is_in_range(model.theta):
            raise ValueError("a weight is out of range")
    except FileNotFoundError:
        raise KnockError(f"{path} is missing; run {STEP}") from None
    except bundle.DAMAGE:
        raise KnockError(f"{path} is damaged, or is not a model; run {STEP}") from None
    return model


def from_header(header: dict[str, Any], theta: np.ndarray, chosen: Features, texts: np.ndarray | None) -> Model:
    """Undo `header_of`. Raises one of `bundle.DAMAGE`."""
    if header["format"] == 1:
        header = header | FORMAT_1 | {"task": Task.of_classes(len(header["labels"])), "asked": header["settings"]}
    labels = [str(label) for label in header["labels"]]
    mean_length = None if header["mean_length"] is None else float(header["mean_length"])
    fewest = 1 if header["task"] == Task.SEVERAL_LABELS else 2
    if len(set(labels)) != len(labels) or len(labels) < fewest or not (mean_length is None or 0 < mean_length < 1e100):
        raise ValueError("not a model's header")
    if header["task"] == Task.SEVERAL_LABELS and len(header["thresholds"]) != len(labels):
        raise ValueError("not a threshold for each label")
    return Model(
        theta=theta,
        task=Task(header["task"]),
        labels=labels,
        trainer=str(header["trainer"]),
        settings=dict(header["settings"]),
        asked=dict(header["asked"]),
        features=chosen,
        training_texts=texts,
        text_columns=tuple(map(str, header["text_columns"])),
        counts=bool(header["counts"]),
        mean_length=mean_length,
        why_positive=header["why_positive"],
        thresholds=tuple(map(float, header["thresholds"])),
        corpus_digest=header["corpus_digest"],
        examples_digest=header.get("examples_digest"),
        costs=tuple((int(iteration), float(cost)) for iteration, cost in header["costs"]),
        python_labels=dict(header["python_labels"]),
    )
