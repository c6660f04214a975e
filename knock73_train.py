"""Step 73: learn a weight for each feature, by gradient descent on the cross-entropy.

Every model is logistic regression (softmax, for more than two classes) on some view of the features:

    score = bias + evidence . trust + length_factor * X (scale * u)

    logistic  scale = 1, and no evidence: the textbook's model
    nbsvm     scale = r, each feature's Naive Bayes log-count ratio
    nbplus    also learns how far to trust Naive Bayes itself, for each family of features
    nb        Naive Bayes alone, with no descent

Shapes: m texts, n features, F families, k scores (1 for two classes, else one for each class).

Reads   sentiment.txt, features.txt
Writes  theta.npy
Example python knock73_train.py --learning-rate 0.05
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.messages import KnockError, note, progress
from knocklib.cli import Checked, param, run_step, settings_of, show_settings, with_defaults, without
from knocklib.formats import bare_weights, model
from knocklib.training import bayes, examples
from knocklib.training.batches import Batch, Rows, class_weights, in_batches, rows_of, targets_of


@dataclass(frozen=True)
class Params(Checked):
    model: str | None = param(None, "default: the recipe's", choices=("nbplus", "logistic", "nb", "nbsvm"))
    learning_rate: float | None = param(
        None, "the size of a step; this and the next defaults follow the model", above=0, metavar="A"
    )
    iterations: int | None = param(None, "passes over the data", at_least=1, metavar="N")
    batch_size: int | None = param(None, "rows in each step", at_least=1, metavar="N")
    c: float | None = param(None, "the L2 penalty is |u|^2 / 2C, so a small C keeps weights small", above=0)
    steps: str | None = param(None, "AdaGrad's, or the textbook's fixed ones", choices=("adagrad", "fixed"))
    beta: float | None = param(None, "nbsvm: how much of u to keep; the rest is its mean size", at_least=0, at_most=1)
    margin: float | None = param(None, "train as if the true class scored this much less", at_least=0, at_most=100)
    calibrate: bool | None = param(None, "scale the scores so that probabilities hold on unseen text")
    class_weight: tuple[str, ...] = param((), "`balanced`, or LABEL=WEIGHT once for each label", metavar="W")
    seed: int | None = param(None, "for the order of the rows", at_least=0, metavar="N")
    out: Path | None = param(None, "where the model goes (default: theta.npy in --dir)", metavar="FILE")
    dir: Path = param(Path("data"), "the folder that the steps share")


# What a parameter left at None becomes. `tutorial` is model `logistic` on recipe `knock`.
DEFAULTS: dict[str, dict[str, Any]] = {
    "nbplus": {"learning_rate": 0.07, "iterations": 4, "c": 0.2, "margin": 1.0, "calibrate": True},
    "large nbplus": {"learning_rate": 0.13, "iterations": 2, "c": 0.4, "margin": 1.0, "calibrate": True},
    "nbsvm": {"learning_rate": 0.03, "iterations": 4, "c": 0.1, "beta": 1.0},
    "logistic": {"learning_rate": 0.03, "iterations": 4, "c": 1e8},
    "tutorial": {"learning_rate": 6.0, "iterations": 1000, "steps": "fixed"},
}
LARGE = 6_000_000  # entries in X, from which `large nbplus` applies
SMOOTHING_TEXTS = 2.0  # nbplus acts as if every feature were in this many more texts, shared out by class size
DENSE_SPEED_UP = 7.0  # with AdaGrad, bias and trust take steps this many times larger than u's

Filled = Any  # Params, once the defaults have taken the place of None


class Weights(NamedTuple):
    bias: np.ndarray  # (k,)
    trust: np.ndarray  # (F,)
    u: np.ndarray  # (n, k), or just a batch's features


def sigmoid(z: np.ndarray) -> np.ndarray:
    """1 / (1 + e^-z), in a form that cannot overflow."""
    return np.exp(np.minimum(z, 0)) / (1 + np.exp(-np.abs(z)))


def softmax(z: np.ndarray) -> np.ndarray:
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def cross_entropy(z: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(m, 1) -log of the true class's probability, from the raw scores, so that log(0) cannot happen."""
    every_class = np.hstack([np.zeros_like(z), z]) if z.shape[1] == 1 else z
    top = every_class.max(axis=1, keepdims=True)
    log_total = top + np.log(np.exp(every_class - top).sum(axis=1, keepdims=True))
    return log_total - (z * targets).sum(axis=1, keepdims=True)


def scores(w: Weights, scale: np.ndarray, batch: Batch) -> np.ndarray:
    trusted = np.einsum("mfk,f->mk", batch.evidence, w.trust) if len(w.trust) else 0
    return w.bias + trusted + batch.length_factor * (batch.X @ (scale * w.u)) - batch.handicap


def cost(w: Weights, scale: np.ndarray, batch: Batch) -> float:
    """The summed cross-entropy of a batch, and its share of the penalty |u|^2 / 2C."""
    loss = batch.weight * cross_entropy(scores(w, scale, batch), batch.targets)
    return float(loss.sum(dtype=float) + (batch.penalty * w.u**2).sum(dtype=float) / 2)


def gradient(w: Weights, scale: np.ndarray, batch: Batch) -> Weights:
    """The derivative of `cost` by each weight. For the textbook's model it is X'(h - y)."""
    z = scores(w, scale, batch)
    h = sigmoid(z) if z.shape[1] == 1 else softmax(z)
    error = batch.weight * (h - batch.targets)  # (m, k)
    by_u = batch.X.transposed_times(batch.length_factor * error)
    by_u *= scale
    by_u += batch.penalty * w.u
    return Weights(error.sum(axis=0), np.einsum("mfk,mk->f", batch.evidence, error), by_u)


def part_for(batch: Batch, w: Weights, scale: np.ndarray) -> tuple[Weights, np.ndarray]:
    """The weights and scales of just the features that a batch holds."""
    return Weights(w.bias, w.trust, w.u.take(batch.features, axis=0)), scale.take(batch.features, axis=0)


def adagrad_change(g: Weights, squares: Weights, features: np.ndarray, rate: float) -> Weights:
    """rate * g / sqrt(the sum of its squares so far): smaller steps where gradients have been large."""
    so_far = Weights(squares.bias, squares.trust, squares.u.take(features, axis=0))
    for total, part in zip(so_far, g, strict=True):
        total += part * part
    arrays.set_rows(squares.u, features, so_far.u)
    rates = (DENSE_SPEED_UP * rate, DENSE_SPEED_UP * rate, rate)
    return Weights(*(each * part / np.sqrt(total) for each, part, total in zip(rates, g, so_far, strict=True)))


def descent(w: Weights, scale: np.ndarray, batches: list[Batch], params: Filled) -> Iterator[Weights]:
    """Gradient descent on w, in place; yields each step's change. The textbook's has one batch and fixed steps."""
    squares = Weights(*map(np.ones_like, w))
    steps = params.iterations * len(batches)
    for step in range(steps):
        batch = batches[step % len(batches)]
        now, batch_scale = part_for(batch, w, scale)
        g = gradient(now, batch_scale, batch)
        if params.steps == "fixed":
            change = Weights(*(params.learning_rate / len(batch.X) * part for part in g))
        else:  # the rate falls in a line to 0
            change = adagrad_change(g, squares, batch.features, params.learning_rate * (1 - step / steps))
        arrays.set_rows(w.u, batch.features, now.u - change.u)
        w.bias[:] -= change.bias
        # Trust stays at 0 or above: left-out evidence leaks its text's label, with the opposite sign.
        w.trust[:] = np.maximum(w.trust - change.trust, 0)
        yield change


def trained(rows: Rows, scale: np.ndarray, evidence: np.ndarray | None, params: Filled, report: bool) -> Weights:
    """Descend from zeros, printing the mean cost of the first 1,000 rows or so, and E, the largest last change."""
    scale = scale.astype(rows.weight.dtype, copy=False)
    evidence = np.empty((len(rows.y), 0, scale.shape[1]), scale.dtype) if evidence is None else evidence
    batches = in_batches(rows, evidence, params.batch_size, params.c, params.margin)
    w = Weights(*(np.zeros(shape, scale.dtype) for shape in (scale.shape[1], evidence.shape[1], scale.shape)))
    if not report:
        for _ in descent(w, scale, batches, params):
            pass
        return w

    def mean_cost() -> float:
        some = batches[: math.ceil(1000 / params.batch_size)]
        return sum(cost(*part_for(batch, w, scale), batch) for batch in some) / sum(len(batch.X) for batch in some)

    first_cost = last_cost = mean_cost()
    print(f"iteration 0\tcost {first_cost!r}")
    steps, every = params.iterations * len(batches), math.ceil(params.iterations / 10) * len(batches)
    for step, change in enumerate(progress(descent(w, scale, batches, params), "training", steps), 1):
        if step % every == 0 or step == steps:
            if not math.isfinite(last_cost := mean_cost()):
                break
            largest = max(float(np.abs(part).max(initial=0)) for part in change)
            print(f"iteration {step // len(batches)}\tcost {last_cost!r}\tE {largest!r}")
    if not last_cost <= 1.01 * first_cost:  # with nothing to learn, it may drift up a hair
        note("warning: the cost rose, so the steps are too large; lower --learning-rate")
    return w


def log_count_ratios(rows: Rows) -> np.ndarray:
    """(n, k) r = log((p / sum p) / (q / sum q)), where p = 1 + the counts in a class, and q = 1 + those outside."""
    p, q = (1 + counts for counts in bayes.inside_and_outside(rows.counts))
    return np.log(p / q * (q.sum(axis=0, dtype=float) / p.sum(axis=0, dtype=float)).astype(p.dtype))


def ratios_and_evidence(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """(n, k) r, normalised within each family; and (m, F, k) each text's sum of r over each family, with r
    counted as if that text were not there. So `trust` learns how well Naive Bayes does on unseen text."""
    counts = rows.counts_without_copies()
    share = np.clip(targets_of(rows.y, rows.classes).mean(axis=0), 1e-3, 1 - 1e-3).astype(np.float32)
    extra_p, extra_q = SMOOTHING_TEXTS * share, SMOOTHING_TEXTS * (1 - share)
    all_inside, all_outside = bayes.inside_and_outside(bayes.family_totals(counts, rows.family))
    sizes = np.maximum(np.bincount(rows.family), 1).astype(np.float32)[:, None]
    norms = (all_outside + sizes * extra_q) / (all_inside + sizes * extra_p)  # sum q / sum p, for each family

    def ratios(counts: np.ndarray, spare: np.ndarray, family: np.ndarray) -> tuple[np.ndarray, ...]:
        """r; then r without one text of the class itself; then without one of another class."""
        inside, outside = bayes.inside_and_outside(counts)
        p, q, norm = inside + extra_p, outside + extra_q, norms.take(family, axis=0)
        still_known = (spare > 0) & (inside + outside > 1)
        return (
            np.log(p / q * norm) * (spare >= 0),
            np.log((p - (inside > 0)) / q * norm) * still_known,
            np.log(p / (q - (outside > 0)) * norm) * still_known,
        )

    r, own, other = arrays.in_parts(ratios, counts, bayes.row_totals(rows.counts) - rows.min_count, rows.family)
    evidence = bayes.family_sums(rows.X, rows.y, own, other, rows.family)
    evidence *= rows.length_factor[:, :, None]
    if rows.classes > 2:  # softmax sees only the differences between classes
        evidence -= evidence.mean(axis=2, keepdims=True)
    return r, evidence


def naive_bayes(rows: Rows) -> np.ndarray:
    """theta for score = log P(class) + the sum of log P(feature | class); of two classes, the difference."""
    p = 1 + rows.counts
    theta = np.log(np.vstack([np.bincount(rows.y, rows.weight[:, 0]) / rows.weight.sum(), p / p.sum(axis=0)]))
    return theta[:, 1:] - theta[:, :1] if rows.classes == 2 else theta


def logistic(rows: Rows, params: Filled, report: bool) -> np.ndarray:
    w = trained(rows, np.ones((rows.X.width, 1 if rows.classes == 2 else rows.classes)), None, params, report)
    return np.vstack([w.bias, w.u])


def nbsvm(rows: Rows, params: Filled, report: bool) -> np.ndarray:
    r = log_count_ratios(rows)
    w = trained(rows, r, None, params, report)
    u = params.beta * w.u + (1 - params.beta) * np.abs(w.u).mean()  # Wang & Manning's interpolation
    return np.vstack([w.bias, r * u])


def nbplus(rows: Rows, params: Filled, report: bool) -> np.ndarray:
    """theta[f] = trust[family of f] r[f] + scale[f] u[f]"""
    family = rows.family
    r, evidence = ratios_and_evidence(rows)
    spread = np.sqrt(np.einsum("mfk,mfk->mf", evidence, evidence).mean(axis=0, dtype=float) / r.shape[1])
    spread = spread.astype(r.dtype) + 1e-6
    evidence /= spread[:, None]  # so that one learning rate suits every family

    # How freely u may move each weight: more where Naive Bayes sees a signal, less when texts hold many features.
    is_letters = np.array([name.startswith("char") for name in rows.family_names])
    freedom = np.where(is_letters, 5.4, 9.0) / np.sqrt(1 + rows.X.lengths.mean())
    scale = np.sqrt(r**2 + 0.45**2) * freedom.astype(r.dtype).take(family)[:, None]

    w = trained(rows, scale, evidence, params, report)
    return np.vstack([w.bias, (w.trust / spread).take(family)[:, None] * r + scale * w.u])


def fitted(rows: Rows, params: Filled, report: bool) -> np.ndarray:
    """theta, of (n + 1, k)."""
    with np.errstate(all="ignore"):  # overflow is reported once, in words
        if params.model == "nb":
            return naive_bayes(rows)
        return {"logistic": logistic, "nbsvm": nbsvm, "nbplus": nbplus}[params.model](rows, params, report)


def confidence(rows: Rows, params: Filled) -> float:
    """What to multiply scores by so that probabilities hold on unseen text, found by holding some texts out."""
    training, held_out = rows.trial_split()
    if len(held_out.y) == 0 or training.X.width == 0 or len(set(training.y.tolist())) < 2:
        return 1.0
    theta = fitted(training, params, report=False)
    z = theta[0] + held_out.length_factor * (held_out.X @ theta[1:])
    targets = targets_of(held_out.y, rows.classes)
    factors = 2.0 ** np.linspace(-4, 2, 61)
    with np.errstate(all="ignore"):
        costs = [(held_out.weight * cross_entropy(factor * z, targets)).sum() for factor in factors]
    return float(factors[np.argmin(costs + 4 * (factors - 1) ** 2)])  # few texts cannot move it far from 1


def in_effect(params: Params, data: examples.Examples) -> Params:
    recipe, m = data.features.settings.recipe, len(data.y)
    name = params.model or data.features.recipe.model
    params = with_defaults(without(params, ["beta"] * (name != "nbsvm"), f"on model {name}"), {"model": name})
    if name == "nb":
        descent = ["learning_rate", "iterations", "batch_size", "c", "steps", "margin", "calibrate", "seed"]
        return without(params, descent, "on model nb")
    # A small corpus needs small batches to get enough steps; with many classes, each step is costly.
    batch_size = max(min(128, m // (150 if len(data.labels) <= 10 else 75)), m // 400, 1)
    if name == "nbplus" and len(data.X.columns) > LARGE:
        name, batch_size = "large nbplus", max(min(1000, m // 70), m // 400, 1)
    params = with_defaults(params, DEFAULTS["tutorial" if (recipe, name) == ("knock", "logistic") else name])
    batch_size = m if params.steps == "fixed" else batch_size
    return with_defaults(params, {"steps": "adagrad", "batch_size": batch_size, "seed": 0})


def run(params: Params) -> None:
    out = examples.model_path(params.dir, params.out)
    data = examples.load(params.dir)
    params = in_effect(params, data)
    show_settings(params)
    counts = params.model == "logistic" and data.has_counts
    X = data.matrix(counts)
    mean_length = 1 + float(X.lengths.mean()) if params.model == "nbplus" else None
    weight = class_weights(data, params.class_weight)[data.y]
    if params.model == "nbplus":  # a corpus given twice over holds no more than it did once
        weight /= data.usual_copies()
    # Single precision is quicker, and its error is far below that of a few AdaGrad passes.
    rows = rows_of(data, X, mean_length, weight.astype("f4" if params.steps == "adagrad" else "f8"), params.seed or 0)

    theta, factor = parallel.both(
        lambda: fitted(rows, params, report=True), lambda: confidence(rows, params) if params.calibrate else 1.0
    )
    theta = np.multiply(theta, factor, dtype=float)
    if not model.is_in_range(theta):
        raise KnockError("the cost rose beyond all bounds, so no model was written; lower --learning-rate")
    learnt = data.model(theta, "knock73_train", settings_of(params), counts=counts, mean_length=mean_length)
    bare_weights.write(out, learnt)
    note(f"wrote {out}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
