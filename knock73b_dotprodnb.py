"""Step 73b: DotProdNB, the lecture's model that learns how far to trust each feature's Naive Bayes ratio.

    output = softmax over classes c of the sum, over the features f present, of (w[f] + 0.4) r[f, c] / 10

Reads   sentiment.txt, features.txt; and a labelled file to watch, if one is given
Writes  theta.npy, in the same form as step 73
Example python knock73b_dotprodnb.py data/test.txt --epochs 3
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from knocklib.base import arrays
from knocklib.base.messages import KnockError, note, progress
from knocklib.base.sparse import Matrix
from knocklib.cli import Checked, param, run_step, settings_of, show_settings
from knocklib.formats import bare_weights, corpus, folder, labels
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from knocklib.training import bayes, cache
from knocklib.training.training_set import TrainingSet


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


W_ADJUST, R_ADJUST = 0.4, 10.0  # the lecture's: with w at 0, the model is a cautious Naive Bayes
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # Adam's usual ones
LOSS_DRIFT = 0.015  # with nothing to learn, the loss may rise this much


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def log_ratios(X: Matrix, y: np.ndarray, classes: int) -> np.ndarray:
    """(n, K) r[f, c] = log(the share of class c's texts that hold f / the same for the other classes)."""
    counts, sizes = bayes.label_counts(X, y[:, None] == np.arange(classes)), np.bincount(y, minlength=classes)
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


def train(data: TrainingSet, params: Params) -> Iterator[tuple[Model, float]]:
    """Yield the model and the mean loss after each epoch."""
    if data.task is Task.SEVERAL_LABELS:
        raise KnockError("DotProdNB gives a text one label; for several, use knock73_train.py")
    X, settings = data.matrix(counts=False), settings_of(params)
    r = log_ratios(X, data.y, len(data.labels))
    with np.errstate(all="ignore"):  # overflow is reported once, in words
        for w, loss in epochs_of_adam(X, data.y, r, data.shuffled_rows(params.seed), params):
            weights = feature_weights(w, r).astype(float)
            if not np.isfinite(weights).all():
                raise KnockError("the weights rose beyond all bounds; lower --learning-rate")
            if data.task is Task.TWO_CLASSES:  # softmax of two scores is the sigmoid of their difference
                weights = weights[:, 1:] - weights[:, :1]
            theta = np.zeros((1 + data.features.size, weights.shape[1]))  # no bias, and no use for an encoder
            theta[1 : 1 + X.width] = weights
            yield data.model(theta, "knock73b_dotprodnb", settings=settings, asked=settings), loss


def naive_bayes_loss(data: TrainingSet) -> float:
    """The loss before anything is learnt."""
    X = data.matrix(counts=False)
    r = log_ratios(X, data.y, len(data.labels))
    return cost(softmax(X @ feature_weights(np.zeros(X.width, np.float32), r)), data.y)


def accuracy(trained: Model, X: Matrix, y: np.ndarray) -> float:
    scores = trained.scores_of(X)
    if trained.task is Task.TWO_CLASSES:
        return float(np.mean((scores[:, 0] > 0) == y))
    return float(np.mean(scores.argmax(axis=1) == y))


def run(params: Params) -> None:
    show_settings(params)
    out = params.out or params.dir / "theta.npy"
    folder.check_output(out, params.dir, step=73, inputs=[params.held_out])
    data = cache.load(params.dir)
    if params.held_out:
        held = corpus.read_for(params.held_out, data.labels, data.task)
        held_X = data.features.matrix(held.texts, counts=False)
        held_y = np.array(labels.numbers_among(held.labels, data.labels))[held.y]

    costs = []
    for epoch, (trained, loss) in enumerate(train(data, params), 1):
        costs.append((epoch, loss))
        watched = f"\theld-out accuracy {accuracy(trained, held_X, held_y):.4f}" if params.held_out else ""
        print(f"epoch {epoch}\tloss {loss:.6f}{watched}")
    if loss > naive_bayes_loss(data) + LOSS_DRIFT:
        note("warning: the cost rose above that of Naive Bayes, so the steps are too large; lower --learning-rate")
    bare_weights.write(out, replace(trained, costs=tuple(costs)))
    note(f"wrote {out}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
