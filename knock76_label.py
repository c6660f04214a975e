"""Step 76: label texts whose true labels are known, so that the model can be scored.

Reads   theta.npy, and a file of `LABEL text` lines
Writes  result.txt (true label, predicted label, its probability) and result.json
Example python knock76_label.py data/test.txt
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib.base import files
from knocklib.base.messages import note, printable
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats import corpus, freshness, labels, results
from knocklib.formats.tasks import Task
from knocklib.scoring import choice


@dataclass(frozen=True)
class Params(Checked):
    file: Path | None = param(None, "the labelled texts (default: sentiment.txt in --dir)", positional=True)
    theta: Path | None = param(None, "the model (default: theta.npy in --dir)", metavar="FILE")
    threshold: float | None = param(None, "as in step 74", at_least=0, at_most=1, metavar="P")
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


def run(params: Params) -> None:
    show_settings(params)
    path = params.file or params.dir / "sentiment.txt"
    for output in ("result.txt", "result.json"):
        files.refuse_to_overwrite(params.dir / output, [path, *filter(None, [params.theta])])
    trained = freshness.read_model(params.dir, params.theta)
    rows = corpus.read_for(path, trained.labels)

    probabilities = class_probabilities(trained.scores(rows.texts, params.dir), trained.task)
    chosen = choice.chosen(trained, probabilities, params.threshold)
    chances = np.where(chosen >= 0, probabilities[np.arange(len(chosen)), chosen], probabilities.max(axis=1))
    true = np.array(rows.labels, object)[rows.y]
    predicted = np.array([*trained.labels, results.no_answer_among(trained.labels)], object)[chosen]

    seen = int(trained.has_seen(rows).sum())
    kind = results.TRAINING if seen == len(true) else results.TEST
    if kind == results.TEST and seen:
        note(f"note: {seen:,} of these {len(true):,} texts are also training texts")
    counts = corpus.class_sizes(rows.labels, rows.y).items()
    if unknown := {label: count for label, count in counts if label not in trained.labels}:
        note(printable(f"note: labels that training never saw count as wrong: {labels.listed(unknown)}"))
    results.write(params.dir, zip(true, predicted, chances.tolist(), strict=True), trained.labels, rows, kind, seen)
    note(f"wrote {len(true):,} {kind} rows to {params.dir / 'result.txt'}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
