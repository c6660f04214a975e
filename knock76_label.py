"""Step 76: label texts whose true labels are known, so that the model can be scored.

Reads   theta.npy, and a file of `LABEL text` lines
Writes  result.txt (true label, predicted label, its probability) and result.json
Example python knock76_label.py data/test.txt
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib.base import files
from knocklib.base.messages import note
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats import corpus, freshness, labels, results
from knocklib.formats.corpus import Corpus
from knocklib.formats.model import Model
from knocklib.formats.results import Origin, Results
from knocklib.formats.tasks import Task
from knocklib.scoring import choice, report


@dataclass(frozen=True)
class Params(Checked):
    file: Path | None = param(None, "the labelled texts (default: sentiment.txt in --dir)", positional=True)
    theta: Path | None = param(None, "the model (default: theta.npy in --dir)", metavar="FILE")
    threshold: float | None = param(None, "as in step 74", at_least=0, at_most=1, metavar="P")
    positive: str | None = param(None, "of two classes, the one to look for (default: the model's)", metavar="LABEL")
    dir: Path = param(Path("data"), "the folder that the steps share")


def sigmoid(z: np.ndarray) -> np.ndarray:
    """1 / (1 + e^-z), in a form that cannot overflow."""
    return np.exp(np.minimum(z, 0)) / (1 + np.exp(-np.abs(z)))


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def class_probabilities(scores: np.ndarray, task: Task) -> np.ndarray:
    """(m, K) a probability for each label."""
    if task is Task.TWO_CLASSES:  # the one score is the positive class's
        return sigmoid(np.hstack([-scores, scores]))
    return softmax(scores) if task is Task.MANY_CLASSES else sigmoid(scores)


def label(trained: Model, rows: Corpus, threshold: float | None = None, vectors_in: Path | None = None) -> Results:
    """`vectors_in` is a folder that keeps an encoder's vectors, for a model that has one."""
    probabilities = class_probabilities(trained.scores(rows.texts, vectors_in), trained.task)
    return choice.judged(trained, rows, probabilities, threshold)


def run(params: Params) -> None:
    show_settings(params)
    path, model_path = params.file or params.dir / "sentiment.txt", params.theta or params.dir / "theta.npy"
    for output in ("result.txt", "result.json"):
        files.refuse_to_overwrite(params.dir / output, [path, model_path])
    trained = choice.with_positive(freshness.read_model(params.dir, model_path), params.positive)
    model_digest = freshness.fingerprint(model_path)
    choice.check_threshold(trained, params.threshold)
    rows = corpus.read_for(path, trained.labels, trained.task)

    found = label(trained, rows, params.threshold, params.dir)

    report.note_positive(found)
    seen = int(trained.has_seen(rows).sum())
    kind = results.TRAINING if seen == len(rows.y) else results.TEST
    if kind == results.TEST and seen:
        note(f"note: {seen:,} of these {len(rows.y):,} texts are also training texts")
    if unknown := {name: count for name, count in rows.counts().items() if name not in trained.labels}:
        note(f"note: labels that training never saw count as wrong: {labels.listed(unknown)}")
    results.write(params.dir, found, Origin(trained.labels, kind, seen, path, rows.digest, model_path, model_digest))
    note(f"wrote {report.described(len(rows.y), kind)} to {params.dir / 'result.txt'}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
