"""Step 75: look inside a model, or see what changed between two.

Reads   theta.npy; with --diff, two models and, if one is given, a file of `LABEL text` lines
Prints  the heaviest features of each class, every weight, or the difference
Status  with --diff: 0 the same, 1 different, 2 trouble
Example python knock75_weights.py --top 20
        python knock75_weights.py --diff old.npy data/theta.npy data/test.txt
"""

import json
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import arrays, parallel
from knocklib.base.messages import note, printable
from knocklib.cli import Checked, flag, param, run_step, show_settings, without
from knocklib.formats import corpus, freshness, labels
from knocklib.formats.model import Model
from knocklib.scoring import report


@dataclass(frozen=True)
class Params(Checked):
    file: Path | None = param(None, "the model; with --diff, labelled texts", positional=True, metavar="FILE")
    theta: Path | None = param(None, "the model (default: theta.npy in --dir)", metavar="FILE")
    top: int = param(10, "how many features each list shows", at_least=1, metavar="N")
    all: bool = param(False, "print every weight at full precision, sorted by feature")
    diff: tuple[Path, Path] | None = param(None, "compare two models", metavar=("OLD", "NEW"))
    tolerance: float = param(0.0, "with --diff, weights this close count as equal", at_least=0, metavar="T")
    dir: Path = param(Path("data"), "the folder that the steps share")


SIGNIFICANCE = 0.05


def largest(values: np.ndarray, most: int) -> np.ndarray:
    """The indices of the largest values above 0, the largest first. Of equal ones, the earliest win."""
    sample = np.sort(values[::64])  # whatever misses a sample's top cannot be in the whole's, so few need sorting
    cut_off = sample[-most] if most <= len(sample) else 0
    found = np.flatnonzero(values >= cut_off if cut_off > 0 else values > 0)
    return found[np.argsort(-values[found], kind="stable")[:most]]


def centred(weights: np.ndarray) -> np.ndarray:
    """Softmax ignores whatever a feature adds to every class alike."""
    return weights - weights.mean(axis=1, keepdims=True)


def shown_names(trained: Model, columns: np.ndarray) -> list[str]:
    return [name.replace("\t", ": ") for name in trained.features.names(columns)]


def heaviest(trained: Model, most: int) -> Iterator[str]:
    """A list for each class of the features that speak most for it."""
    weights = trained.word_weights  # the numbers of an encoder's vector mean nothing one by one
    is_binary = weights.shape[1] == 1
    weights = np.hstack([weights, weights]) if is_binary else centred(weights)
    tops = [largest(-column if is_binary and c == 0 else column, most) for c, column in enumerate(weights.T)]
    names = iter(shown_names(trained, np.concatenate(tops)))
    for c, top in enumerate(tops):
        rows = [[f"{weight:+.4f}", name] for weight, name in zip(weights[top, c], names, strict=False)]
        yield printable(f"heaviest for {trained.labels[c]}") + "\n" + (report.table(rows, "><") or "none")


def settings_in(trained: Model) -> dict[str, Any]:
    """All that a model holds beside its classes, features and weights."""
    return {
        **{f"step 72 {flag(name)}": value for name, value in trained.features.settings.as_flags().items()},
        "encoder's revision": trained.features.encoder and trained.features.encoder.revision,
        "features.txt edited": trained.features.edited,
        "trainer": trained.trainer,
        **{f"step 73 {flag(name)}": value for name, value in trained.settings.items() if value != []},
        "positive class": trained.labels[1] if len(trained.labels) == 2 else None,
        "counts repeats": trained.counts,
        "mean length": trained.mean_length,
    }


def spelled(setting: Any) -> str:
    return "unset" if setting is None else setting if isinstance(setting, str) else json.dumps(setting)


def every_weight(trained: Model) -> Iterator[str]:
    """Blocks of lines that change only where the model does, so that any diff tool can compare them."""
    facts = settings_in(trained) | {"stop words": " ".join(sorted(trained.features.stop_words)) or None}
    yield "\n".join(printable(f"# {name}: {spelled(value)}") for name, value in facts.items() if value is not None)
    weights = trained.weights
    headings = [printable(labels.as_field(label)) for label in trained.labels[-weights.shape[1] :]]
    yield "# " + "\t".join([*headings, "feature"])
    yield "\t".join([*map(repr, weights[0].tolist()), "(bias)"])
    names = trained.features.names()
    order = np.array(sorted(range(len(names)), key=names.__getitem__))
    for part in arrays.cache_sized(len(order)):
        fields = [map(repr, column) for column in weights[order[part] + 1].T.tolist()]
        lines = ["\t".join(map(printable, names[column].split("\t"))) for column in order[part].tolist()]
        yield "\n".join(map("\t".join, zip(*fields, lines, strict=True)))


def class_numbers(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """Each label's place among others, however they spell it, or -1."""
    position = {labels.class_of(label): index for index, label in enumerate(among)}
    return np.array([position.get(labels.class_of(label), -1) for label in names], int)


def only_in(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    return [label for label, number in zip(ours, class_numbers(ours, theirs), strict=True) if number < 0]


def picked(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`weights[rows]`, without a copy in the usual case that they are all the rows in order."""
    return weights if np.array_equal(rows, np.arange(len(weights))) else weights[rows]


def weights_for(trained: Model, classes: list[str], centre: bool) -> np.ndarray:
    """(n + 1, k) the weights that decide among these classes; of two, the second's lead over the first."""
    weights, wanted = trained.weights, class_numbers(classes, trained.labels)
    if weights.shape[1] == 1:
        return weights if wanted[1] == 1 else -weights
    if len(classes) == 2:
        return weights[:, wanted[1:]] - weights[:, wanted[:1]]
    weights = picked(weights.T, wanted).T
    return centred(weights) if centre else weights


def changed_settings(old: Model, new: Model) -> str:
    before, after = settings_in(old), settings_in(new)
    rows = [
        [name, f"{spelled(before.get(name))} -> {spelled(after.get(name))}"]
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    old_stops, new_stops = old.features.stop_words, new.features.stop_words
    for name, words in [
        ("stop words added", sorted(new_stops - old_stops)),
        ("stop words dropped", sorted(old_stops - new_stops)),
        ("classes added", only_in(new.labels, old.labels)),
        ("classes dropped", only_in(old.labels, new.labels)),
    ]:
        if words:
            rows.append([name, ", ".join(words[:8]) + f", ... ({len(words):,} in all)" * (len(words) > 8)])
    texts = [trained.training_texts for trained in (old, new)]
    if texts[0] is not None and texts[1] is not None and not np.array_equal(texts[0], texts[1]):
        rows.append(["training texts", f"{len(texts[0]):,} -> {len(texts[1]):,}, not the same ones"])
    return "settings that differ\n" + report.table(rows, "<<") if rows else "the settings are the same"


def read_text_alike(old: Model, new: Model, tolerance: float) -> bool:
    """Whether equal features and weights would give equal scores."""
    ways = [(m.features.way_of_reading, m.counts, m.mean_length is None) for m in (old, new)]
    return ways[0] == ways[1] and abs((old.mean_length or 0) - (new.mean_length or 0)) <= tolerance


def listing(
    title: str, trained: Model, classes: Sequence[str], columns: np.ndarray, size: np.ndarray, most: int, **shown: Any
) -> str:
    """The weights with the largest `size`. That and each of `shown` has a row for each of the model's `columns`."""
    rows, of_class = np.divmod(largest(size.ravel(), most), size.shape[1])
    cells = {heading: [f"{weight:+.6g}" for weight in weights[rows, of_class]] for heading, weights in shown.items()}
    if size.shape[1] > 1:
        cells["class"] = [classes[c] for c in of_class]
    cells["feature"] = shown_names(trained, columns[rows])
    lines = [list(cells), *zip(*cells.values(), strict=True)]
    return f"{title}\n{report.table(lines, '>' * len(shown) + '<<')}" if len(rows) else title


def length(weights: np.ndarray) -> float:
    return math.sqrt(np.einsum("ij,ij->", weights, weights))


def moved_weights(old: Model, new: Model, in_old: np.ndarray, params: Params) -> tuple[list[str], bool]:
    """What became of the weights that both models have, and whether any moved by more than the tolerance."""
    only_new = only_in(new.labels, old.labels)
    classes = [label for label in new.labels if label not in only_new]
    if len(classes) < 2:
        return ["the models do not share two classes, so their weights cannot be compared"], True
    centre = not len(classes) == len(old.labels) == len(new.labels)
    old_weights, new_weights = weights_for(old, classes, centre), weights_for(new, classes, centre)
    shared = np.flatnonzero(in_old >= 0)
    before, after = picked(old_weights[1:], in_old.take(shared)), picked(new_weights[1:], shared)
    change, bias_change = after - before, np.abs(new_weights[0] - old_weights[0])
    size = np.abs(change)
    facts = [["largest change", f"{size.max(initial=0):.6g}"]]
    size[size <= params.tolerance] = 0
    moved, is_flipped = (
        np.count_nonzero(size),
        (((before < 0) & (after > 0)) | ((before > 0) & (after < 0))) & (size > 0),
    )

    facts.insert(0, ["weights that moved", f"{moved:,} of {size.size:,}"])
    old_length, new_length = length(before), length(after)
    facts.append(["length (L2)", f"{old_length:.6g} -> {new_length:.6g}; of the change, {length(change):.6g}"])
    if old_length and new_length:
        facts.append(["cosine", f"{np.einsum('ij,ij->', before, after) / old_length / new_length:.6f}"])
    c = bias_change.argmax()
    which = "bias" if len(classes) == 2 else f"bias that moved most, of {classes[c]}"
    facts.append([which, f"{old_weights[0, c]:+.6g} -> {new_weights[0, c]:+.6g}"])
    parts = [report.table(facts, "<<")]
    shown = {"old": before, "new": after, "change": change}
    if moved:
        title = printable(f"moved most (+ is towards {classes[1]})") if len(classes) == 2 else "moved most"
        parts.append(listing(title, new, classes, shared, size, params.top, **shown))
    if flipped := np.count_nonzero(is_flipped):
        title = f"changed sign: {flipped:,}"
        parts.append(listing(title, new, classes, shared, size * is_flipped, params.top, **shown))
    return parts, bool(moved or bias_change[c] > params.tolerance)


def unshared(title: str, trained: Model, columns: np.ndarray, most: int) -> str:
    """The heaviest of the features that only this model has."""
    weights = trained.weights[1:].take(columns, axis=0)
    title += f": {len(columns):,}"
    if weights.shape[1] == 1:
        title += printable(f" (+ is towards {trained.labels[1]})")
    else:
        weights = centred(weights)
    return listing(title, trained, trained.labels, columns, np.abs(weights), most, weight=weights)


def difference(old: Model, new: Model, params: Params) -> tuple[list[str], bool]:
    """The parts of the report, and whether the models differ. Features are matched by name, and classes by label."""
    in_old = new.features.columns_in(old.features)
    is_dropped = np.ones(old.features.size + 1, bool)  # the spare last place takes the -1s
    is_dropped[in_old] = False
    added, dropped = np.flatnonzero(in_old < 0), np.flatnonzero(is_dropped[:-1])
    parts, has_moved = moved_weights(old, new, in_old, params)
    for title, trained, columns in [("features added", new, added), ("features dropped", old, dropped)]:
        if len(columns):
            parts.append(unshared(title, trained, columns, params.top))
    same_classes = not only_in(old.labels, new.labels) and not only_in(new.labels, old.labels)
    same_shape = same_classes and len(added) == len(dropped) == 0 and read_text_alike(old, new, params.tolerance)
    return [changed_settings(old, new), *parts], has_moved or not same_shape


def mcnemar(only_old_right: int, only_new_right: int) -> float:
    """McNemar's exact test: how often a fair coin would split these rows at least as unevenly."""
    n, k = only_old_right + only_new_right, np.arange(1, min(only_old_right, only_new_right) + 1)
    log_binomials = np.append(0, np.cumsum(np.log((n - k + 1) / k)))
    return min(1.0, math.exp(np.logaddexp.reduce(log_binomials) - (n - 1) * math.log(2)))


def predictions(trained: Model, rows: corpus.Corpus, classes: list[str]) -> np.ndarray:
    """(m,) index into `classes`."""
    scores = trained.scores(rows.texts)
    chosen = (scores[:, 0] > 0).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
    return class_numbers(trained.labels, classes)[chosen]


def contest(old: Model, new: Model, path: Path) -> str:
    """How the two models do on the same labelled texts."""
    classes = new.labels + only_in(old.labels, new.labels)
    rows = corpus.read_for(path, classes)
    true = class_numbers(rows.labels, classes)[rows.y]
    if seen := max(old.has_seen(rows).sum(), new.has_seen(rows).sum()):
        note(f"note: {seen:,} of these {len(true):,} texts are training texts, which favour the model that memorises")
    if unknown := np.count_nonzero(true < 0):
        note(f"note: rows with a label that neither model knows count as wrong: {unknown:,}")
    before, after = predictions(old, rows, classes), predictions(new, rows, classes)
    mended, broken = int(np.sum((before != true) & (after == true))), int(np.sum((before == true) & (after != true)))
    p = mcnemar(broken, mended)
    better = f"the {'new' if mended > broken else 'old'} model is better by more than chance"
    facts = [
        ["predictions flipped", f"{np.sum(before != after):,}: {mended:,} now right, {broken:,} now wrong"],
        ["accuracy", f"{np.mean(before == true):.6f} -> {np.mean(after == true):.6f}"],
        ["McNemar's exact test", f"p = {p:.3g}: {better if p < SIGNIFICANCE else 'no more than chance'}"],
    ]
    return printable(f"on {report.described(len(true), None)} of {path}") + "\n" + report.table(facts, "<<")


def run(params: Params) -> int:
    if params.diff:
        show_settings(without(params, ["theta", "all"], "with --diff"))
        old, new = parallel.each(lambda path: freshness.read_model(params.dir, path), params.diff)
        parts, differ = difference(old, new, params)
        if params.file:
            parts.append(contest(old, new, params.file))
        within = f", to within {params.tolerance:g}" if params.tolerance else ""
        print(*parts, "the models differ" if differ else f"the models are the same{within}", sep="\n\n")
        return int(differ)

    params = without(params, ["tolerance"], "without --diff")
    if params.file:
        params = without(params, ["theta"], "when the model is given as FILE")
    if params.all:  # no settings on stderr: git would show them in the middle of its diff
        params = without(params, ["top"], "with --all")
        for block in every_weight(freshness.read_model(params.dir, params.file or params.theta)):
            print(block)
    else:
        show_settings(params)
        print(*heaviest(freshness.read_model(params.dir, params.file or params.theta), params.top), sep="\n\n")
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
