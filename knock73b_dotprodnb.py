"""Step 73b: DotProdNB, the lecture's model that learns how far to trust each feature's Naive Bayes ratio.

    output = softmax over classes c of the sum, over the features f present, of (w[f] + 0.4) r[f, c] / 10

Reads   sentiment.txt, features.txt; and a labelled file to watch, if one is given
Writes  theta.npy, in the same form as step 73
Example python knock73b_dotprodnb.py data/test.txt --epochs 3
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib.base import arrays
from knocklib.base.messages import KnockError, note, progress
from knocklib.base.sparse import Matrix
from knocklib.cli import Checked, param, run_step, settings_of, show_settings
from knocklib.formats import bare_weights, corpus
from knocklib.training import bayes, examples


@dataclass(frozen=True)
class Params(Checked):
    held_out: Path | None = param(None, "labelled texts to score after each epoch", positional=True, metavar="FILE")
    epochs: int = param(3, "passes over the data", at_least=1, metavar="N")
    learning_rate: float = param(0.02, "Adam's step size at the start of each epoch", above=0, metavar="A")
    weight_decay: float = param(1e-6, "pulls w to 0, and so the model to Naive Bayes", at_least=0, metavar="W")
    batch_size: int = param(64, "rows in each step", at_least=1, metavar="N")
    seed: int = param(0, "for the first weights and the order of the rows", at_least=0, metavar="N")
    out: Path | None = param(None, "where the model goes (default: theta.npy in --dir)", metavar="FILE")
    dir: Path = param(Path("data"), "the folder that the steps share")


W_ADJUST, R_ADJUST = 0.4, 10.0
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def log_ratios(X: Matrix, y: np.ndarray, classes: int) -> np.ndarray:
    """(n, K) r[f, c] = log(the share of class c's texts that hold f / the same for the other classes)."""
    counts, sizes = bayes.class_counts(X, y, classes), np.bincount(y, minlength=classes)
    inside = (counts + 1) / (sizes + 1)
    outside = (counts.sum(axis=1, keepdims=True) - counts + 1) / (len(y) - sizes + 1)
    return np.log(inside / outside).astype(np.float32)


def feature_weights(w: np.ndarray, r: np.ndarray) -> np.ndarray:
    """(n, K) from w of (n,)."""
    return (w[:, None] + W_ADJUST) * r / R_ADJUST


def cost(outputs: np.ndarray, y: np.ndarray) -> float:
    """The mean absolute difference from the one-hot labels. As outputs sum to 1, that is 2 (1 - output[y]) / K."""
    return float(np.mean(2 * (1 - outputs[np.arange(len(y)), y]) / outputs.shape[1]))


def cost_and_gradient(w: np.ndarray, r: np.ndarray, X: Matrix, y: np.ndarray) -> tuple[float, np.ndarray]:
    outputs = softmax(X @ feature_weights(w, r))  # (m, K)
    targets = np.arange(r.shape[1]) == y[:, None]
    by_score = 2 * outputs[targets][:, None] * (outputs - targets) / outputs.size
    return cost(outputs, y), np.einsum("fc,fc->f", X.transposed_times(by_score), r) / R_ADJUST


def rate_share(step: int, steps: int) -> float:
    """A short, gentle start while Adam's averages settle, then half a cosine wave down to 0."""
    return 0.01 if step < steps // 20 else (1 + math.cos(math.pi * step / steps)) / 2


def epochs_of_adam(
    X: Matrix, y: np.ndarray, r: np.ndarray, rows: np.ndarray, params: Params
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield w and the mean loss after each epoch."""
    random = np.random.default_rng(params.seed)
    w = random.uniform(-0.1, 0.1, X.width).astype(np.float32)
    for epoch in range(1, params.epochs + 1):
        mean, square = np.zeros_like(w), np.zeros_like(w)  # Adam starts afresh
        batches = np.array_split(random.permutation(rows), math.ceil(len(rows) / params.batch_size))
        total = 0.0
        for step, batch in enumerate(progress(batches, f"epoch {epoch}", len(batches)), 1):
            used, narrow = X.rows(batch).narrowed()
            loss, gradient = cost_and_gradient(w.take(used), r.take(used, axis=0), narrow, y[batch])
            total += loss * len(batch)
            g = params.weight_decay * w
            g[used] += gradient
            rate = params.learning_rate * rate_share(step - 1, len(batches))
            rate *= math.sqrt(1 - BETA2**step) / (1 - BETA1**step)
            for part in arrays.cache_sized(len(w)):
                mean[part] += (1 - BETA1) * (g[part] - mean[part])
                square[part] += (1 - BETA2) * (g[part] ** 2 - square[part])
                w[part] -= rate * mean[part] / (np.sqrt(square[part]) + EPSILON)
        yield w, total / len(rows)


def run(params: Params) -> None:
    show_settings(params)
    out = examples.model_path(params.dir, params.out, params.held_out)
    data = examples.load(params.dir)
    X = data.matrix(counts=False)
    r = log_ratios(X, data.y, len(data.labels))
    if params.held_out:
        held = corpus.read_for(params.held_out, data.labels)
        held_X = data.features.matrix(held.texts, counts=False)
        held_y = np.array([data.labels.index(label) if label in data.labels else -1 for label in held.labels])[held.y]

    with np.errstate(all="ignore"):
        for epoch, (w, loss) in enumerate(epochs_of_adam(X, data.y, r, data.shuffled_rows(params.seed), params), 1):
            weights = feature_weights(w, r).astype(float)
            if not np.isfinite(weights).all():
                raise KnockError("the weights rose beyond all bounds; lower --learning-rate")
            report = f"epoch {epoch}\tloss {loss:.6f}"
            if params.held_out:
                report += f"\theld-out accuracy {np.mean((held_X @ weights).argmax(axis=1) == held_y):.4f}"
            print(report)

    if loss > 1.01 * cost(softmax(X @ feature_weights(np.zeros_like(w), r)), data.y) + 0.01:
        note("warning: the cost rose above that of Naive Bayes, so the steps are too large; lower --learning-rate")

    # Softmax of two scores is the sigmoid of their difference.
    weights = weights[:, 1:] - weights[:, :1] if len(data.labels) == 2 else weights
    theta = np.vstack([np.zeros(weights.shape[1]), weights])
    bare_weights.write(out, data.model(theta, "knock73b_dotprodnb", settings_of(params)))
    note(f"wrote {out}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
