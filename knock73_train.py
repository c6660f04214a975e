"""Step 73: logistic regression. Learn a weight for each feature, by gradient descent.

    hypothesis  h = sigmoid(X @ theta)
    cost        the mean of -log(the probability of the true class)
    gradient    X.T @ (h - y) / m
    descent     theta -= learning_rate * gradient

X has a row for each of the m texts: a 1 for the bias, and then a 1 or a 0 for each feature. theta has a weight for each
column. y and h have a row for each text and one column, where y is 1 if the text is positive. With more than two
classes, or several labels a text, they have a column for each.

Those four are under "The textbook", just after the settings. The models that follow are the same four on another X.

Reads   sentiment.txt, features.txt
Writes  theta.npy
Example python knock73_train.py --learning-rate 0.05
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import functools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import parallel
from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step, settings_of, show_settings, without
from knocklib.formats import bare_weights, folder, model
from knocklib.formats.tasks import Task
from knocklib.training import batches, bayes, cache, calibration, encoded
from knocklib.training.batches import Batch
from knocklib.training.calibration import Trial
from knocklib.training.design import Design, design
from knocklib.training.rows import Rows, rows_of
from knocklib.training.training_set import TrainingSet


@dataclass(frozen=True)
class Params(Checked):
    """What can be asked for. A parameter left at None takes its model's own number, from just below."""

    model: str | None = param(None, "default: the recipe's", choices=("nbplus", "logistic", "nb", "nbsvm"))
    learning_rate: float | None = param(None, "the size of a step; default: the model's", above=0, metavar="A")
    iterations: int | None = param(None, "passes over the data", at_least=1, metavar="N")
    batch_size: int | None = param(None, "rows in each step", at_least=1, metavar="N")
    c: float | None = param(None, "the L2 penalty is |theta|^2 / 2C, so a small C keeps weights small", above=0)
    steps: str | None = param(None, "AdaGrad's, or the textbook's fixed ones", choices=("adagrad", "fixed"))
    beta: float | None = param(None, "nbsvm: how far weights may differ in size", at_least=0, at_most=1)
    margin: float | None = param(None, "train as if the true class scored this much less", at_least=0, at_most=100)
    calibrate: bool | None = param(None, "adjust the scores so that probabilities hold on unseen text")
    class_weight: tuple[str, ...] = param((), "`balanced`, or LABEL=WEIGHT once for each label", metavar="W")
    seed: int | None = param(None, "for the order of the rows", at_least=0, metavar="N")
    out: Path | None = param(None, "where the model goes (default: theta.npy in --dir)", metavar="FILE")
    dir: Path = param(Path("data"), "the folder that the steps share")


@dataclass(frozen=True)
class Settings(Params):
    """Params with the gaps filled. These numbers are the tutorial's, and hold after `knock72 --recipe knock`."""

    model: str = "logistic"
    learning_rate: float = 6.0
    iterations: int = 1000
    steps: str = "fixed"
    margin: float = 0.0
    seed: int = 0


# The other recipes have far more features, so their models take a few passes of small steps.
LOGISTIC = Settings(model="logistic", steps="adagrad", learning_rate=0.03, iterations=4)
NBSVM = Settings(model="nbsvm", steps="adagrad", learning_rate=0.03, iterations=4, c=0.1, beta=1.0)
NBPLUS = Settings(model="nbplus", steps="adagrad", learning_rate=0.08, iterations=3, c=0.17, margin=1.5, calibrate=True)
MANY_CLASS_NBPLUS = replace(NBPLUS, learning_rate=0.07, iterations=4, c=0.15)
LARGE_NBPLUS = replace(NBPLUS, learning_rate=0.13, iterations=2, c=0.4)

Report = Callable[[int, float, float], None]  # is given the iteration, the cost, and the last step's largest change


# The textbook
#
# X is nearly all zeros, so it is kept as a Design, not as an array. `X @ theta` and `X.T @ error` mean what they would.
# `importance` says how much each text counts. It is 1 unless --class-weight is given.


def sigmoid(z: np.ndarray) -> np.ndarray:
    """1 / (1 + e^-z), which below 0 is worked out as e^z / (1 + e^z), so that it cannot overflow."""
    return np.exp(np.minimum(z, 0)) / (1 + np.exp(-np.abs(z)))


def softmax(z: np.ndarray) -> np.ndarray:
    """The sigmoid's counterpart for more than two classes: each row's probabilities add up to 1."""
    powers = np.exp(z - z.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def log(probability: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probability, 1e-300))  # never log(0)


def hypothesis(X: Design, theta: np.ndarray, task: Task) -> np.ndarray:
    """h, the probabilities that the weights give."""
    if task is Task.MANY_CLASSES:
        return softmax(X @ theta)
    return sigmoid(X @ theta)


def cost(X: Design, y: np.ndarray, theta: np.ndarray, task: Task, importance: np.ndarray) -> float:
    """The mean of -log(the probability of the true class)."""
    m = X.shape[0]
    h = hypothesis(X, theta, task).astype(float)
    if task is Task.MANY_CLASSES:
        return -np.sum(importance * y * log(h)) / m
    return -np.sum(importance * (y * log(h) + (1 - y) * log(1 - h))) / m


def gradient(X: Design, y: np.ndarray, theta: np.ndarray, task: Task, importance: np.ndarray) -> np.ndarray:
    """How fast the cost rises with each weight: a feature is blamed for the errors of the texts that hold it."""
    m = X.shape[0]
    h = hypothesis(X, theta, task)
    return X.T @ (importance * (h - y)) / m


def descend(X: Design, rows: Rows, settings: Settings, report: Report | None) -> np.ndarray:
    """From zeros, step against the gradient. `rows` holds y and the importance.

    In the tutorial each batch is all of X, y and theta, and none of the three `if`s applies.
    """
    whole_theta = np.zeros(X.shape[1], X.dtype)
    adagrad, watcher = AdaGrad(X, settings), Watcher(X, rows, settings, report)

    for batch in batches.passes(X, rows, settings.batch_size, settings.iterations, settings.c, show=bool(report)):
        theta = whole_theta[batch.places]  # the weights of the features that this batch's texts hold
        grad = gradient(batch.X, batch.y, theta, rows.task, batch.importance)
        learning_rate: float | np.ndarray = settings.learning_rate
        if settings.c:
            grad += batch.penalty * theta  # the L2 penalty pulls each weight towards 0
        if settings.steps == "adagrad":
            learning_rate = adagrad.learning_rates(batch, grad)

        theta -= learning_rate * grad

        if settings.model == "nbplus":
            theta[X.trust] = np.maximum(theta[X.trust], 0)  # a few of that model's weights must not go below 0
        whole_theta[batch.places] = theta
        watcher.after_step(batch, whole_theta, learning_rate, grad)
    return whole_theta


def logistic(rows: Rows, settings: Settings, report: Report | None) -> np.ndarray:
    """The textbook's model. Like each of the others, it gives the bias and then a row for each feature."""
    X = make_X(rows, settings)
    learnt = X.weights(descend(X, rows, settings, report))
    return np.vstack([learnt.bias, learnt.features], dtype=float)


# That is all of the tutorial. Next is what the loop calls on.

REPORTS = 10  # how often the cost is reported
WATCHED_ROWS = 1000  # with small batches, the cost is taken on this many rows
DENSE_SPEED_UP = 7.0  # with AdaGrad, a column that every text holds takes steps this many times larger, to keep up


class AdaGrad:
    """A learning rate for each weight: smaller where its gradients have been large, and falling to 0 by the end."""

    def __init__(self, X: Design, settings: Settings) -> None:
        self.learning_rate = settings.learning_rate
        one_wrong_text = 1 / (settings.batch_size or len(X))  # its gradient; a start from 0 would make every step full
        self.squares = np.full(X.shape[1], one_wrong_text**2, X.dtype)

    def learning_rates(self, batch: Batch, grad: np.ndarray) -> np.ndarray:
        squares = self.squares[batch.places] + grad**2
        self.squares[batch.places] = squares
        return self.learning_rate * batch.share_left / np.sqrt(squares)


class Watcher:
    """Reports the cost before the first step, and now and then after a pass."""

    def __init__(self, X: Design, rows: Rows, settings: Settings, report: Report | None) -> None:
        self.report, self.task, self.iterations = report, rows.task, settings.iterations
        if report:
            self.batch = batches.first_rows(X, rows, max(WATCHED_ROWS, settings.batch_size or len(X)))
            report(0, self.cost_at(np.zeros(X.shape[1], X.dtype)), 0.0)

    def cost_at(self, theta: np.ndarray) -> float:
        return float(cost(self.batch.X, self.batch.y, theta[self.batch.places], self.task, self.batch.importance))

    def after_step(self, batch: Batch, theta: np.ndarray, learning_rate: float | np.ndarray, grad: np.ndarray) -> None:
        done, every = batch.ends_pass, math.ceil(self.iterations / REPORTS)
        if self.report and done and (done % every == 0 or done == self.iterations):
            self.report(done, self.cost_at(theta), float(np.abs(learning_rate * grad).max()))


def make_X(rows: Rows, settings: Settings, start: np.ndarray | float = 0.0, **parts: Any) -> Design:
    """The textbook's X, or with `parts`, one with scaled or further columns. Its scores are offset by `start`."""
    offset = np.full(rows.y.shape, start, np.float32)
    offset[rows.y] -= settings.margin  # a margin is a handicap for the truth
    if rows.task is not Task.MANY_CLASSES:
        offset[~rows.y] += settings.margin
    if settings.steps == "fixed":
        return design(rows.X, rows.y.shape[1], np.float64, offset=offset, **parts)
    parts.setdefault("bias_scale", DENSE_SPEED_UP)
    return design(rows.X, rows.y.shape[1], np.float32, offset=offset, **parts)  # quicker, and precise enough


# Naive Bayes, and the models that build X from it


def log_count_ratios(rows: Rows) -> np.ndarray:
    """r = log((p / sum p) / (q / sum q)), where p = 1 + a feature's count in a class, and q = 1 + that outside."""
    counts = bayes.counted(rows, rows.credence)
    inside = counts.inside.astype(float)
    p, q = 1 + inside, 1 + counts.total - inside
    return np.log((p / p.sum(axis=0)) / (q / q.sum(axis=0)))


def naive_bayes(rows: Rows, settings: Settings, report: Report | None) -> np.ndarray:
    """No descent: a class's score is log P(class) + the sum of log P(feature | class)."""
    sizes = np.maximum((rows.importance * rows.y).sum(axis=0), 1e-9)  # never log(0)
    if rows.task is Task.MANY_CLASSES:
        p = 1 + bayes.label_counts(rows.X, rows.y, rows.credence).astype(float)
        return np.log(np.vstack([sizes / sizes.sum(), p / p.sum(axis=0)]))
    other_sizes = np.maximum((rows.importance * ~rows.y).sum(axis=0), 1e-9)
    return np.vstack([np.log(sizes / other_sizes), log_count_ratios(rows)])


def nbsvm(rows: Rows, settings: Settings, report: Report | None) -> np.ndarray:
    """Each feature's column is multiplied by its ratio r, so one that Naive Bayes finds telling moves freely."""
    r = log_count_ratios(rows)
    X = make_X(rows, settings, column_scale=r)
    theta = descend(X, rows, settings, report)
    if settings.beta is not None:  # Wang and Manning's interpolation
        of_features = theta[-r.size :]
        of_features[:] = settings.beta * of_features + (1 - settings.beta) * np.abs(of_features).mean()
    learnt = X.weights(theta)
    return np.vstack([learnt.bias, learnt.features], dtype=float)


# nbplus's numbers, chosen by cross-validation inside training data.
SMOOTHING = 0.6  # a feature is taken to be in this many more texts of the smaller side, and in proportion of the other
LEAST_RATIO = 0.45  # a feature moves as freely as one of this ratio, however little Naive Bayes sees in it
FREEDOM, FREEDOM_OF_LETTERS = 9.0, 5.4  # a word brings many runs of letters, so each of those moves less
TURN = 4.0  # a turned ratio counts this much more, since it must also undo the votes of the word's plain features
NEGATION_DOUBT = 5.0  # until about this much is seen of negated words, they are taken to be turned round
SURE_WORD = 5  # a word in this many texts lends half its ratio
# Trust is learnt on every word that a negation reaches, and in long sentences most are not the one that it denies.
# In "not bad" it is, so the model counts what is borrowed this much more, for about 0.1 point on long sentences.
TURN_EMPHASIS = 1.35


def smoothed_ratio(inside: np.ndarray, outside: np.ndarray, share: np.ndarray, smoothing: float) -> np.ndarray:
    """r again, smoothed so that one chance text of a rare class proves little."""
    extra = smoothing / np.minimum(share, 1 - share)
    return np.log((1 + inside / (extra * share)) / (1 + outside / (extra * (1 - share))))


def purity(inside: np.ndarray, outside: np.ndarray, share: np.ndarray) -> np.ndarray:
    """How far a word belongs to one class alone. Among hundreds of classes, r is large for any word seen there once."""
    return (inside - share * (inside + outside)) / (inside + outside + 1) / np.sqrt(share * (1 - share))


def negated_ratios(counts: bayes.Counts, ratio: bayes.Vote) -> np.ndarray:
    """Few words are often seen negated, so each borrows from its plain ratio: turned round, or as it is.

    The corpus says which. "Not good" is the opposite of "good", but "not my card" is still about a card.
    """
    share = counts.rows.shares.astype(np.float32)
    inside, total = counts.when_not_negated()
    negated_inside, negated_total = counts.when_negated()
    r = ratio(inside, total - inside, share)
    # How the labels of negated words lean with r, against how they would if negation changed nothing.
    seen = np.sum(r * (negated_inside - negated_total * share), dtype=float)
    if_unchanged = np.sum(r * negated_total * (inside - total * share) / (total + 2), dtype=float)
    meaning_kept = np.clip(seen / (if_unchanged + NEGATION_DOUBT), 0, 1)
    sureness = total / (total + SURE_WORD)
    return (1 - (1 + TURN) * (1 - meaning_kept) ** 2) * sureness * r


def log_prior(rows: Rows) -> np.ndarray:
    """The scores that give each label its share of the rows."""
    if rows.task is Task.MANY_CLASSES:
        return np.log(rows.shares)
    return np.log(rows.shares / (1 - rows.shares))


def nbplus(rows: Rows, settings: Settings, report: Report | None) -> np.ndarray:
    """nbsvm, with columns of evidence in front: what Naive Bayes says of the text, by each kind of feature.

    Each text's evidence is counted as if that text were not there, so its weights learn how far to trust Naive Bayes
    on unseen text. They stay at 0 or above, since leaving a text out leaks its label with the opposite sign.
    """
    counts = bayes.counted(rows, rows.credence / rows.copies)  # the copies of a text add up to one
    smoothing = SMOOTHING * (2 / rows.classes) ** 0.25  # the more classes, the smaller their counts
    ratio = functools.partial(smoothed_ratio, smoothing=smoothing)
    witnesses = bayes.Witnesses(counts, ratio, purity, borrowed=negated_ratios(counts, ratio))
    mean_length = model.mean_length_of(rows.X)
    length_factor = model.length_factors(rows.X, mean_length).astype(np.float32)

    evidence = witnesses.evidence()  # (texts, kinds, scores)
    evidence *= length_factor[:, :, None]
    if rows.task is Task.MANY_CLASSES:  # softmax sees only the differences between classes
        evidence -= evidence.mean(axis=2, keepdims=True)
    spread = np.sqrt(np.einsum("mfk,mfk->mf", evidence, evidence).mean(axis=0, dtype=float) / rows.y.shape[1])

    freedom = np.where(rows.is_of_kind("char3", "char4"), FREEDOM_OF_LETTERS, FREEDOM) / math.sqrt(mean_length)
    if rows.task is Task.TWO_CLASSES:
        cells, scale = None, np.hypot(witnesses.ratios, LEAST_RATIO) * freedom[:, None]
    else:  # a feature gets a weight of its own only for the labels that it was seen with
        cells = counts.cells
        scale = np.hypot(witnesses.ratios.take(cells), LEAST_RATIO) * freedom.take(cells // rows.y.shape[1])

    X = make_X(
        rows,
        settings,
        start=log_prior(rows),
        evidence=evidence,
        evidence_scale=DENSE_SPEED_UP / (spread + 1e-6),  # so that one learning rate suits every kind
        row_scale=length_factor,
        column_scale=scale,
        cells=cells,
    )
    learnt = X.weights(descend(X, rows, settings, report))
    del X, evidence  # to make room for theta
    witnesses.add_votes(learnt.trust, TURN_EMPHASIS, to=learnt.features)
    return np.vstack([log_prior(rows) + learnt.bias, learnt.features], dtype=float)


MODELS = {"logistic": logistic, "nb": naive_bayes, "nbsvm": nbsvm, "nbplus": nbplus}


# Recipe `pretrained` adds a second model, on the encoder's vectors. In one descent with them, the words would learn a
# few rows by heart and leave the vectors nothing to learn.

VECTOR_SETTINGS = Settings(steps="adagrad", learning_rate=3.0, iterations=8)
BIAS_SLOW_DOWN = 0.1  # a vector's many small columns need that rate; the bias, which starts at the prior, does not
TRUST_SETTINGS = Settings(model="nbplus", steps="adagrad", learning_rate=2.0, iterations=100)
TRUST_IN_ADVANCE = (2.0, 0.0)  # in the vectors' model and in the words', until held-out rows show better
TRUST_SPEEDS = (1.0, 0.15)  # the two agree so closely that at one speed they would rise together, and not settle


def on_vectors(rows: Rows) -> np.ndarray:
    """Logistic regression on the vectors alone. More classes need larger weights to tell them apart."""
    settings = replace(VECTOR_SETTINGS, c=math.sqrt(rows.classes), batch_size=math.ceil(len(rows.y) / STEPS_A_PASS))
    rows, vectors = rows.without_words(), encoded.Standardised(rows)
    X = make_X(rows, settings, log_prior(rows), dense=vectors.columns, bias_scale=BIAS_SLOW_DOWN)
    learnt = X.weights(descend(X, rows, settings, None))
    return vectors.theta(log_prior(rows) + learnt.bias, learnt.dense)


def with_vectors(rows: Rows, of_words: np.ndarray, words_trial: Trial) -> tuple[np.ndarray, Trial]:
    """The two models' theta and trial. Their scores of the held-out rows are the X that tells how far to trust each."""
    trial = calibration.held_out(rows, lambda seen, unseen: encoded.scores(unseen.vectors, on_vectors(seen)))
    held_out, prior = rows.without_words().only(trial.rows), log_prior(rows)
    evidence = np.stack([trial.scores - prior, words_trial.scores - prior], axis=1)
    experience = min(len(trial.rows) / calibration.ENOUGH_HELD_OUT, 1)  # a few rows favour either model by chance
    trust = (1 - experience) * np.array(TRUST_IN_ADVANCE)
    if experience:
        offset = prior + np.einsum("mfk,f->mk", evidence, trust)
        speeds = experience**2 * np.array(TRUST_SPEEDS)
        X = make_X(held_out, TRUST_SETTINGS, offset, evidence=evidence, evidence_scale=speeds, bias_scale=0)
        trust += X.weights(descend(X, held_out, TRUST_SETTINGS, None)).trust
    trial = trial._replace(scores=prior + np.einsum("mfk,f->mk", evidence, trust))
    return encoded.added(prior, trust, on_vectors(rows), of_words), trial


# The step

LARGE = 6_000_000  # entries in X, from which fewer passes over larger batches do as well
MOST_WEIGHTS_AT_ONCE = 20_000_000  # past this, a trial beside the real fit would take gigabytes more
# A pass is of about this many steps. Small batches learn more from a pass, until there are too many of them.
STEPS_A_PASS, MOST_STEPS_A_PASS = 70, 400
LARGEST_BATCH, LARGEST_BATCH_OF_LARGE_NBPLUS = 128, 1000


def settings_for(params: Params, data: TrainingSet) -> Settings:
    """Each setting is what was asked for, or else the model's, or else what suits the corpus."""
    name = params.model or data.features.recipe.model
    if name != "nbsvm":
        params = without(params, ["beta"], f"on model {name}")
    if name == "nb":
        of_descent = ["learning_rate", "iterations", "batch_size", "c", "steps", "margin", "calibrate", "seed"]
        params, own = without(params, of_descent, "on model nb"), Settings(model="nb")
    elif name == "logistic":
        own = Settings() if data.features.recipe.model == "logistic" else LOGISTIC
    elif name == "nbsvm":
        own = NBSVM
    elif len(data.X.columns) > LARGE:
        own = LARGE_NBPLUS
    else:
        own = MANY_CLASS_NBPLUS if data.task is Task.MANY_CLASSES else NBPLUS
    settings = replace(own, **{name: value for name, value in vars(params).items() if value is not None})
    if settings.steps == "adagrad" and not settings.batch_size:
        m, largest = len(data.X), LARGEST_BATCH_OF_LARGE_NBPLUS if own is LARGE_NBPLUS else LARGEST_BATCH
        return replace(settings, batch_size=max(min(m // STEPS_A_PASS, largest), m // MOST_STEPS_A_PASS, 1))
    return settings


def train(data: TrainingSet, params: Params, report: Report | None = None) -> model.Model:
    settings = settings_for(params, data)
    fit = np.errstate(all="ignore")(MODELS[settings.model])  # overflow is reported once, in words
    is_nbplus = settings.model == "nbplus"
    has_counts = settings.model == "logistic" and data.features.recipe.has_counts
    rows = rows_of(data, data.matrix(has_counts), data.row_weights(settings.class_weight), settings.seed)
    if is_nbplus:  # a corpus given twice over holds no more than it did once
        rows = replace(rows, importance=rows.importance * np.mean(1 / rows.copies))
    costs = []

    def record(iteration: int, mean_cost: float, change: float) -> None:
        costs.append((iteration, mean_cost))
        if report:
            report(iteration, mean_cost, change)

    def trial_scores(seen: Rows, unseen: Rows) -> np.ndarray:
        mean_length = model.mean_length_of(seen.X) if is_nbplus else None
        return model.scores(unseen.X, fit(seen, settings, None), mean_length)

    needs_trial = settings.calibrate or data.task is Task.SEVERAL_LABELS or data.vectors is not None
    trial, theta = parallel.both(
        lambda: calibration.held_out(rows, trial_scores) if needs_trial else None,
        lambda: fit(rows, settings, record),
        in_turn=rows.X.width * rows.y.shape[1] > MOST_WEIGHTS_AT_ONCE,
    )
    if not model.is_in_range(theta):
        raise KnockError("the cost rose beyond all bounds, so no model was written; lower --learning-rate")
    if trial and data.vectors is not None:
        theta, trial = with_vectors(rows, theta, trial)

    factor, shifts, thresholds = 1.0, np.zeros(1), tuple[float, ...]()
    if trial and settings.calibrate:
        link = softmax if data.task is Task.MANY_CLASSES else sigmoid
        factor, shifts = calibration.calibration(rows, trial, log_prior(rows), link)
        theta *= factor
        theta[0] += shifts
    if trial and data.task is Task.SEVERAL_LABELS:
        thresholds = calibration.thresholds(sigmoid(factor * trial.scores + shifts), trial.y)
    return data.model(
        theta,
        "knock73_train",
        settings=settings_of(settings),
        asked=settings_of(params),
        counts=has_counts,
        mean_length=model.mean_length_of(rows.X) if is_nbplus else None,
        thresholds=thresholds,
        costs=tuple(costs),
    )


def print_cost(iteration: int, mean_cost: float, change: float) -> None:
    """E is the tutorial's name for the largest change."""
    if iteration == 0:
        print(f"iteration 0\tcost {mean_cost!r}")
    elif math.isfinite(mean_cost):
        print(f"iteration {iteration}\tcost {mean_cost!r}\tE {change!r}")


def run(params: Params) -> None:
    out = params.out or params.dir / "theta.npy"
    folder.check_output(out, params.dir, step=73)
    data = cache.load(params.dir)
    show_settings(settings_for(params, data))
    trained = train(data, params, print_cost)
    if trained.costs and trained.costs[-1][1] > 1.01 * trained.costs[0][1]:  # with nothing to learn, it drifts a hair
        note("warning: the cost rose, so the steps are too large; lower --learning-rate")
    bare_weights.write(out, trained)
    note(f"wrote {out}")


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
