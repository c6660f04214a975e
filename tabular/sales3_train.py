"""Learn an embedding for each category, and networks that turn embeddings and numbers into a forecast.

Reads   features.csv and roles.json.
Writes  model.npz.

The last --valid-days are held out, and each epoch prints two errors on them beside those of a median: RMSPE, which
cannot count days of 0, and WAPE, which does. For a real forecast, train again on everything with --valid-days 0.

Example: python tabular/sales3_train.py --epochs 5 --hidden 256 --hidden 128
"""

import sys
from pathlib import Path

if not __package__:  # run as a file: the project's root is not on the path yet
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import dataclasses
import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

# Each network gets one thread, so its sums run in one order on any number of cores. numpy reads these as it loads.
os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import numpy as np

from knocklib.base.messages import KnockError, note, progress
from knocklib.cli import Checked, param, run_step, show_settings, with_defaults
from saleslib.extra import pl
from saleslib.model import (
    UNKNOWN,
    Model,
    Network,
    encode,
    fit_encoding,
    from_outputs,
    history,
    history_digest,
    save_model,
)
from saleslib.roles import IS_OPEN, Roles, note_if_changed, read_features, read_roles
from saleslib.scores import median_forecast, rmspe, wape


@dataclass(frozen=True)
class Params(Checked):
    valid_days: int = param(48, "how many of the last days to hold out; 0 trains on all", at_least=0, at_most=36500)
    networks: int = param(4, "how many networks to train and average", at_least=1, at_most=100)
    hidden: tuple[int, ...] = param((128, 64), "a ReLU layer's width; repeat the flag for more", at_least=1)
    epochs: int = param(3, "an epoch draws as many rows as there are, or more from a small table", at_least=1)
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
MEASURES = {"RMSPE": rmspe, "WAPE": wape}
BETA1, BETA2, EPSILON = 0.9, 0.99, 1e-9  # Adam's, with a short memory of squares for a short run
WARM_UP = 0.05  # the share of the steps over which the rate climbs, while Adam's means are still rough
ROWS_AT_A_TIME = 2048  # their layers fit in the processor's cache
WIDEST_EMBEDDING = 50  # the lecture's
FIRST_EMBEDDING_SPREAD = 0.1  # small beside the standardised numbers, so that an embedding must earn its say
SMALLEST_SPREAD = 1e-6  # a constant target must not divide by 0
# A small table needs small batches, and a tiny one its rows several times over, or it would get too few steps.
STEPS_AN_EPOCH, SMALLEST_BATCH, LARGEST_BATCH = 500, 16, 512
FEWEST_ROWS_AN_EPOCH = 2000  # more begin to memorise it
# Each past day has an effect of its own, shared by all groups: its pull towards 0, and how far a step moves it.
DAY_EFFECT_PULL, DAY_EFFECT_RATE = 0.1, 0.01
# The correction of each group's level: the days it looks at, their half-life, and its pull towards 0, in days.
RECENT_DAYS, RECENT_HALF_LIFE, RECENT_PRIOR = 90, 21, 8
RECENT_ERROR_CAP = 2  # times --huber, so that one freak day cannot move a level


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
    return min(WIDEST_EMBEDDING, (levels_with_unknown + 1) // 2)


def first_theta(layout: Layout, rng: np.random.Generator) -> np.ndarray:
    theta = np.zeros(layout.ends[-1], np.float32)
    network = layout.network(theta)
    for table in network.embeddings:
        table[:] = rng.normal(0, FIRST_EMBEDDING_SPREAD, table.shape)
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


def drawn_rows(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """So many rows, in random order, each drawn within one of its fair number of times."""
    shares = np.cumsum(weights)
    marks = (np.arange(count) + rng.random()) / count * shares[-1]
    return rng.permutation(np.searchsorted(shares, marks))


def train_epoch(learner: Learner, layout: Layout, rows: Rows, spread: float, params: Params) -> float:
    """Return the mean cost. Over all epochs the learning rate climbs briefly, then falls in a line to 0."""
    adam, effects, huber = learner.adam, learner.day_effects, params.huber / spread
    count = max(len(rows.ages), FEWEST_ROWS_AN_EPOCH)
    order = drawn_rows(0.5 ** (rows.ages / params.half_life), count, learner.rng)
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


def zero_offsets(groups: np.ndarray, target: np.ndarray, count: int) -> np.ndarray:
    """What to add to each group's target, so that 0 has a logarithm: its share of zeros, times its typical other day.

    So the unit of the target does not matter, and a group without zeros is left as it is.
    """
    is_zero = target == 0
    share = mean_by_group(groups, is_zero, count)
    typical = np.exp(mean_by_group(groups[~is_zero], np.log(target[~is_zero]), count))
    typical[share == 1] = target[~is_zero].min()
    return share * typical


def recent_drift(groups: np.ndarray, errors: np.ndarray, ages: np.ndarray, count: int, huber: float) -> np.ndarray:
    """How far above the networks each group has lately been, in log target: a new rival, say, or a wider road."""
    weights = 0.5 ** (ages / RECENT_HALF_LIFE)
    cap = RECENT_ERROR_CAP * huber
    total = np.bincount(groups, weights * errors.clip(-cap, cap), count)
    return total / (np.bincount(groups, weights, count) + RECENT_PRIOR)


def without_inputs(roles: Roles, names: Sequence[str]) -> Roles:
    for name in names:
        if name and name not in roles.inputs[1:]:
            raise KnockError(f"--without {name}: choose from {', '.join(roles.inputs[1:])}")
    left_out = set(names or USUALLY_WITHOUT) - {roles.group}
    kept = {
        role: [name for name in getattr(roles, role) if name not in left_out]
        for role in ("categories", "continuous", "day_counts")
    }
    return Roles(**{**dataclasses.asdict(roles), **kept})


def split_by_date(days: pl.DataFrame, roles: Roles, valid_days: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Training and held-out rows, of days that are in order of date."""
    if not (days[roles.target] > 0).any():
        raise KnockError(f"no open day has {roles.target} above 0, so there is nothing to learn from")
    count = int((ages_in_days(days[roles.date]) >= valid_days).sum())
    if not (days[roles.target][:count] > 0).any():
        raise KnockError(f"--valid-days {valid_days} holds out every row with {roles.target} above 0; lower it")
    return days[:count], days[count:]


def ages_in_days(dates: pl.Series) -> np.ndarray:
    days = dates.to_physical().to_numpy()
    return days.max() - days


class Epoch(NamedTuple):
    number: int
    cost: float
    errors: dict[str, tuple[float, float]]  # for each measure, the model's and the median's on the held-out days


def with_batch_size(params: Params, rows: int) -> Params:
    return with_defaults(params, {"batch_size": min(max(rows // STEPS_AN_EPOCH, SMALLEST_BATCH), LARGEST_BATCH)})


def fit(days: pl.DataFrame, roles: Roles, params: Params, report: Callable[[Epoch], None] = lambda _: None) -> Model:
    """Learn from a table's `history`."""
    train, valid = split_by_date(days, roles, params.valid_days)
    params = with_batch_size(params, len(train))
    encoding = fit_encoding(train, roles)
    layout = Layout([len(levels) for levels in encoding.levels.values()], len(roles.numbers), params.hidden)
    codes, numbers = encode(train, roles, encoding)
    groups, group_count = codes[:, 0], len(encoding.levels[roles.group]) + 1
    target, ages = train[roles.target].to_numpy(), ages_in_days(train[roles.date])
    offsets = zero_offsets(groups, target, group_count)
    log_target = np.log(target + offsets[groups])
    # The networks learn only how a day differs from its group's usual level, in standard deviations.
    usual = mean_by_group(groups, log_target, group_count)
    excess = log_target - usual[groups]
    spread = max(float(excess.std()), SMALLEST_SPREAD)
    rows = Rows(codes, numbers, (excess / spread).astype(np.float32), ages)
    recent = rows[ages < RECENT_DAYS]

    learners = [
        Learner(Adam(first_theta(layout, rng)), np.zeros(ages.max() + 1, np.float32), rng)
        for rng in np.random.default_rng(params.seed).spawn(params.networks)
    ]
    thetas = [learner.adam.theta for learner in learners]
    settings = {name: value for name, value in dataclasses.asdict(params).items() if name not in ("dir", "threads")}
    networks, digest = [layout.network(theta) for theta in thetas], history_digest(days, roles)

    def model_so_far() -> Model:
        errors = spread * (recent.wanted - mean_output(thetas, layout, recent.codes, recent.numbers))
        levels = usual + recent_drift(recent.codes[:, 0], errors, recent.ages, group_count, params.huber)
        return Model(roles, encoding, spread, levels, offsets, networks, settings, digest)

    def held_out_errors() -> dict[str, tuple[float, float]]:
        valid_codes, valid_numbers = encode(valid, roles, encoding)
        outputs = mean_output(thetas, layout, valid_codes, valid_numbers)
        actual, forecast = valid[roles.target].to_numpy(), from_outputs(model_so_far(), valid_codes[:, 0], outputs)
        median = median_forecast(train, valid, roles)
        return {name: (error(actual, forecast), error(actual, median)) for name, error in MEASURES.items()}

    with ThreadPoolExecutor(params.threads or os.cpu_count()) as pool:
        for epoch in range(1, params.epochs + 1):
            costs = pool.map(lambda learner: train_epoch(learner, layout, rows, spread, params), learners)
            cost = sum(progress(costs, f"epoch {epoch}", len(learners))) / len(learners)
            if not np.isfinite(cost):
                raise KnockError("the cost rose beyond all bounds; lower --learning-rate")
            report(Epoch(epoch, cost, held_out_errors() if len(valid) else {}))
    return model_so_far()


def print_epoch(epoch: Epoch) -> None:
    line = f"epoch {epoch.number}  cost {epoch.cost:.4f}"
    for name, (error, baseline) in epoch.errors.items():
        line += f"  held-out {name} {error:.4f}  median baseline {baseline:.4f}"
    print(line, flush=True)


def run(params: Params) -> None:
    offered, source = read_roles(params.dir)
    note_if_changed(source)
    roles = without_inputs(offered, params.without)
    table = read_features(params.dir, roles)
    if left_out := [name for name in offered.inputs if name not in roles.inputs]:
        note(f"without: {', '.join(left_out)}")
    if negative := ((table[IS_OPEN] == 1) & (table[roles.target] < 0)).sum():
        note(f"{negative:,} open days are left out: {roles.target} is below 0")
    days = history(table, roles)
    del table  # it is as large again as the days
    train, valid = split_by_date(days, roles, params.valid_days)
    show_settings(with_batch_size(params, len(train)))
    note(f"training on {len(train):,} rows up to {train[roles.date][-1]}; {len(valid):,} later rows are held out")
    save_model(params.dir / "model.npz", fit(days, roles, params, print_epoch))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
