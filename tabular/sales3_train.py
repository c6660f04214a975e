"""Learn an embedding for each category, and networks that turn embeddings and numbers into a forecast.

Reads   features.csv and roles.json.
Writes  model.npz.

The last --valid-days are held out, and each epoch prints their RMSPE beside that of a median. For a real
forecast, train again on everything with --valid-days 0.

Example: python tabular/sales3_train.py --epochs 5 --hidden 256 --hidden 128
"""

import dataclasses
import itertools
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# Each network gets one thread, so its sums run in one order on any number of cores. numpy reads these as it loads.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import numpy as np

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from knocklib.base.messages import KnockError, note, printable, progress
from knocklib.cli import Checked, param, run_step, show_settings, with_defaults
from tabular.extra import pl
from tabular.model import UNKNOWN, Model, Network, encode, fit_encoding, from_log, save_model
from tabular.roles import IS_OPEN, Roles, read_features, read_roles
from tabular.scores import median_forecast, rmspe


@dataclass(frozen=True)
class Params(Checked):
    valid_days: int = param(48, "how many of the last days to hold out; 0 trains on all", at_least=0, at_most=36500)
    networks: int = param(4, "how many networks to train and average", at_least=1, at_most=100)
    hidden: tuple[int, ...] = param((128, 64), "a ReLU layer's width; repeat the flag for more", at_least=1)
    epochs: int = param(3, "an epoch draws as many rows as there are", at_least=1)
    batch_size: int | None = param(None, "rows a step (default: 1/500 of the rows, from 16 to 512)", at_least=1)
    learning_rate: float = param(0.01, "Adam's step at its peak", above=0, at_most=1)
    weight_decay: float = param(0.1, "pull of every weight towards 0", at_least=0, at_most=1)
    huber: float = param(0.1, "errors in log target beyond this count linearly, not squared", above=0)
    half_life: float = param(365.0, "a row this many days older is drawn half as often", at_least=1)
    without: tuple[str, ...] = param((), "an input to leave out, in place of the usual ones; '' keeps all")
    seed: int = param(0, "seed of the first weights and the order of rows", at_least=0)
    threads: int | None = param(None, "networks trained at once (default: one a core)", at_least=1)
    dir: Path = param(Path("data-tabular"), "the folder of working files")


# These all but name the date, so a network uses them to memorise past days and forecasts the worse for it.
USUALLY_WITHOUT = (
    *("WeekOfYear", "Trend", "TrendGermany", "Mean_TemperatureC", "Min_TemperatureC"),
    *("Max_Humidity", "Min_Humidity", "Max_Wind_SpeedKm_h"),
)
BETA1, BETA2, EPSILON = 0.9, 0.99, 1e-9
WARM_UP = 0.05
ROWS_AT_A_TIME = 2048
# Each past day has an effect of its own, shared by all groups: its pull towards 0, and how far a step moves it.
DAY_EFFECT_PULL, DAY_EFFECT_RATE = 0.1, 0.01
# The correction of each group's level: the days it looks at, their half-life, and its pull towards 0, in days.
RECENT_DAYS, RECENT_HALF_LIFE, RECENT_PRIOR = 90, 21, 8


@dataclass(frozen=True)
class Rows:
    codes: np.ndarray  # (rows, categories)
    numbers: np.ndarray  # (rows, continuous)
    wanted: np.ndarray  # (rows,): what the network should put out
    ages: np.ndarray  # (rows,): days before the last day of training

    def __getitem__(self, chosen: np.ndarray) -> "Rows":
        return Rows(self.codes[chosen], self.numbers[chosen], self.wanted[chosen], self.ages[chosen])


class Layout:
    """Where each array of a network lies in one vector `theta`, so that Adam can move them all at once."""

    def __init__(self, level_counts: Sequence[int], number_count: int, hidden: Sequence[int]) -> None:
        tables = [(levels + 1, embedding_width(levels + 1)) for levels in level_counts]
        self.widths = np.array([width for _, width in tables])
        layers = list(itertools.pairwise([int(self.widths.sum()) + number_count, *hidden, 1]))
        self.shapes: list[Sequence[tuple[int, ...]]] = [tables, layers, [(outputs,) for _, outputs in layers]]
        self.ends = np.cumsum([np.prod(shape) for part in self.shapes for shape in part])
        self.table_starts = np.array([0, *self.ends[: len(tables) - 1]])
        self.places_in_row = np.concatenate([np.arange(width) for width in self.widths])
        self.embedding_size = self.ends[len(tables) - 1]

    def network(self, theta: np.ndarray) -> Network:
        """Views: writing to the network writes to `theta`."""
        pieces = iter(np.split(theta, self.ends[:-1]))
        return Network(*([next(pieces).reshape(shape) for shape in part] for part in self.shapes))

    def places(self, codes: np.ndarray) -> np.ndarray:
        """theta[places] is each row's embeddings side by side: (rows, total width)."""
        places = np.repeat(self.table_starts + codes * self.widths, self.widths, axis=1)
        places += self.places_in_row
        return places


def embedding_width(levels_with_unknown: int) -> int:
    """The lecture's rule."""
    return min(50, (levels_with_unknown + 1) // 2)


def first_theta(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    theta = np.zeros(layout.ends[-1], np.float32)
    network = layout.network(theta)
    for table in network.embeddings:
        table[:] = rng.normal(0, 0.1, table.shape)
        table[UNKNOWN] = 0  # so an unseen level pushes the forecast neither way
    for weights in network.weights:
        weights[:] = rng.normal(0, len(weights) ** -0.5, weights.shape)
    return theta


def forward(network: Network, embedded: np.ndarray, numbers: np.ndarray) -> list[np.ndarray]:
    """Every layer's values: the input (rows, inputs) first, the output (rows, 1) last."""
    layers = [np.hstack([embedded, numbers])]
    for weights, biases in zip(network.weights, network.biases, strict=True):
        values = layers[-1] @ weights
        values += biases
        layers.append(values if weights is network.weights[-1] else np.maximum(values, 0, out=values))
    return layers


def cost_and_gradients(
    theta: np.ndarray, day_effects: np.ndarray, layout: Layout, rows: Rows, huber: float
) -> tuple[float, np.ndarray, np.ndarray]:
    """The mean of Huber(output + day effect - wanted) + pull * day effect**2 / 2, and its two gradients.

    Huber is error**2 / 2 up to `huber` and a straight line beyond, so that freak sales count less.
    A day that was good everywhere is one fact, not a thousand. Its effect takes that up, or the network would learn
    to know the day by its weather. Forecasts use no day effect.
    """
    network, places = layout.network(theta), layout.places(rows.codes)
    layers = forward(network, theta.take(places), rows.numbers)
    effects = day_effects[rows.ages, None]
    error = layers[-1] + effects - rows.wanted[:, None]
    slope = error.clip(-huber, huber)
    cost = float(np.mean(slope * (error - slope / 2) + DAY_EFFECT_PULL * effects**2 / 2))
    day_gradient = np.bincount(rows.ages, (slope + DAY_EFFECT_PULL * effects)[:, 0], len(day_effects)) / len(error)

    weight_gradients, bias_gradients = [], []
    delta = slope / len(error)  # d cost / d (a layer's values before its ReLU), from the last layer to the first
    for depth in reversed(range(len(network.weights))):
        weight_gradients.append((layers[depth].T @ delta).ravel())
        bias_gradients.append(delta.sum(axis=0))
        if depth:
            delta = np.dot(delta, network.weights[depth].T)
            delta *= layers[depth] > 0
    delta = delta @ network.weights[0][: places.shape[1]].T
    # An embedding's gradient is the sum over the rows that looked it up.
    embedding_gradient = np.bincount(places.ravel(), delta.ravel(), layout.embedding_size)
    gradient = np.concatenate([embedding_gradient, *weight_gradients[::-1], *bias_gradients[::-1]], dtype=theta.dtype)
    return cost, gradient, day_gradient


class Adam:
    """Move each weight by its gradient's running mean, over the root of its running mean square."""

    def __init__(self, theta: np.ndarray) -> None:
        self.theta, self.steps = theta, 0
        self.mean, self.mean_square = np.zeros_like(self.theta), np.zeros_like(self.theta)

    def step(self, gradient: np.ndarray, rate: float, weight_decay: float) -> None:
        self.steps += 1
        self.mean += (1 - BETA1) * (gradient - self.mean)
        self.mean_square += (1 - BETA2) * (gradient * gradient - self.mean_square)
        unbias = (1 - BETA2**self.steps) ** 0.5 / (1 - BETA1**self.steps)  # both means start from 0
        self.theta *= 1 - rate * weight_decay
        self.theta -= rate * unbias * self.mean / (np.sqrt(self.mean_square) + EPSILON)


@dataclass(frozen=True)
class Learner:
    """One network in training. It shares nothing that changes with the others."""

    adam: Adam
    day_effects: np.ndarray
    rng: np.random.Generator


def drawn_rows(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many rows as there are, in random order, each drawn within one of its fair number of times."""
    shares = np.cumsum(weights)
    marks = (np.arange(len(weights)) + rng.random()) / len(weights) * shares[-1]
    return rng.permutation(np.searchsorted(shares, marks))


def train_epoch(learner: Learner, layout: Layout, rows: Rows, spread: float, params: Params) -> float:
    """Return the mean cost. Over all epochs the learning rate climbs briefly, then falls in a line to 0."""
    adam, effects, huber = learner.adam, learner.day_effects, params.huber / spread
    order = drawn_rows(0.5 ** (rows.ages / params.half_life), learner.rng)
    batches = np.array_split(order, max(1, len(order) // (params.batch_size or 1)))
    costs = []
    with np.errstate(all="ignore"):  # the caller checks that the cost is finite
        for batch in batches:
            done = (adam.steps + 0.5) / (params.epochs * len(batches))
            cost, gradient, day_gradient = cost_and_gradients(adam.theta, effects, layout, rows[batch], huber)
            rate = params.learning_rate * min(done / WARM_UP, (1 - done) / (1 - WARM_UP))
            adam.step(gradient, rate, params.weight_decay)
            # A row's error may move its day's effect only a little, however small the batch.
            effects -= DAY_EFFECT_RATE * min(len(effects), 2 * len(batch)) * day_gradient
            costs.append(cost)
    return sum(costs) / len(costs)


def mean_output(thetas: Sequence[np.ndarray], layout: Layout, codes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    total = np.zeros(len(codes))
    networks = [layout.network(theta) for theta in thetas]
    for start in range(0, len(total), ROWS_AT_A_TIME):
        part = slice(start, start + ROWS_AT_A_TIME)
        places = layout.places(codes[part])
        for theta, network in zip(thetas, networks, strict=True):
            total[part] += forward(network, theta.take(places), numbers[part])[-1][:, 0]
    return total / len(thetas)


def mean_by_group(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The unknown group gets the mean of all."""
    means = np.bincount(groups, values, count) / np.bincount(groups, minlength=count).clip(1)
    means[UNKNOWN] = values.mean()
    return means


def recent_drift(groups: np.ndarray, errors: np.ndarray, ages: np.ndarray, count: int, huber: float) -> np.ndarray:
    """How far above the networks each group has lately been, in log target: a new rival, say, or a wider road."""
    weights = 0.5 ** (ages / RECENT_HALF_LIFE)
    total = np.bincount(groups, weights * errors.clip(-2 * huber, 2 * huber), count)
    return total / (np.bincount(groups, weights, count) + RECENT_PRIOR)


def without_inputs(roles: Roles, names: Sequence[str]) -> Roles:
    for name in names:
        if name and name not in roles.categories[1:] + roles.numbers:
            raise KnockError(f"--without {name}: choose from {', '.join(roles.categories[1:] + roles.numbers)}")
    left_out = set(names or USUALLY_WITHOUT) - {roles.group}
    if found := [name for name in roles.categories + roles.numbers if name in left_out]:
        note(printable(f"without: {', '.join(found)}"))
    kept = {
        role: [name for name in getattr(roles, role) if name not in left_out]
        for role in ("categories", "continuous", "day_counts")
    }
    return Roles(**{**dataclasses.asdict(roles), **kept})


def split_by_date(table: pl.DataFrame, roles: Roles, valid_days: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Training and held-out rows, in an order that does not depend on the file's."""
    known = (pl.col(IS_OPEN) == 1) & pl.col(roles.target).is_not_null()
    if unusable := table.select((known & (pl.col(roles.target) <= 0)).sum()).item():
        note(printable(f"{unusable:,} open days are left out: {roles.target} is 0 or less, so has no percentage error"))
    table = table.filter(known & (pl.col(roles.target) > 0)).sort(roles.date, roles.group)
    if table.is_empty():
        raise KnockError(f"no open day has {roles.target} above 0, so there is nothing to learn from")
    count = int((ages_in_days(table[roles.date]) >= valid_days).sum())
    if not count:
        raise KnockError(f"--valid-days {valid_days} holds out every row; lower it")
    return table[:count], table[count:]


def ages_in_days(dates: pl.Series) -> np.ndarray:
    days = dates.to_physical().to_numpy()
    return days.max() - days


def fit(train: pl.DataFrame, valid: pl.DataFrame, roles: Roles, params: Params) -> Model:
    encoding = fit_encoding(train, roles)
    layout = Layout([len(levels) for levels in encoding.levels.values()], len(roles.numbers), params.hidden)
    codes, numbers = encode(train, roles, encoding)
    log_target, ages = np.log(train[roles.target].to_numpy()), ages_in_days(train[roles.date])
    # The networks learn only how a day differs from its group's usual level, in standard deviations.
    usual = mean_by_group(codes[:, 0], log_target, len(encoding.levels[roles.group]) + 1)
    excess = log_target - usual[codes[:, 0]]
    spread = max(float(excess.std()), 1e-6)
    rows = Rows(codes, numbers, (excess / spread).astype(np.float32), ages)
    recent = rows[ages < RECENT_DAYS]
    (valid_codes, valid_numbers), actual = encode(valid, roles, encoding), valid[roles.target].to_numpy()
    baseline = rmspe(actual, median_forecast(train, valid, roles)) if len(valid) else None

    learners = [
        Learner(Adam(first_theta(layout, rng)), np.zeros(ages.max() + 1, np.float32), rng)
        for rng in np.random.default_rng(params.seed).spawn(params.networks)
    ]
    thetas = [learner.adam.theta for learner in learners]
    with ThreadPoolExecutor(params.threads or os.cpu_count()) as pool:
        for epoch in range(1, params.epochs + 1):
            costs = pool.map(lambda learner: train_epoch(learner, layout, rows, spread, params), learners)
            cost = sum(progress(costs, f"epoch {epoch}", len(learners))) / len(learners)
            if not np.isfinite(cost):
                raise KnockError("the cost rose beyond all bounds; lower --learning-rate")
            if baseline is not None or epoch == params.epochs:
                errors = spread * (recent.wanted - mean_output(thetas, layout, recent.codes, recent.numbers))
                levels = usual + recent_drift(recent.codes[:, 0], errors, recent.ages, len(usual), params.huber)
            score = ""
            if baseline is not None:
                log_forecast = levels[valid_codes[:, 0]] + spread * mean_output(
                    thetas, layout, valid_codes, valid_numbers
                )
                score = f"  held-out RMSPE {rmspe(actual, from_log(log_forecast)):.4f}  median baseline {baseline:.4f}"
            print(f"epoch {epoch}  cost {cost:.4f}{score}", flush=True)

    settings = {name: value for name, value in dataclasses.asdict(params).items() if name not in ("dir", "threads")}
    return Model(roles, encoding, spread, levels, [layout.network(theta) for theta in thetas], settings)


def run(params: Params) -> None:
    roles = without_inputs(read_roles(params.dir), params.without)
    train, valid = split_by_date(read_features(params.dir, roles), roles, params.valid_days)
    # A small table needs small batches, or it would get too few steps.
    params = with_defaults(params, {"batch_size": min(max(len(train) // 500, 16), 512)})
    show_settings(params)
    note(f"training on {len(train):,} rows up to {train[roles.date][-1]}; {len(valid):,} later rows are held out")
    save_model(params.dir / "model.npz", fit(train, valid, roles, params))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
