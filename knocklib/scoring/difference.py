"""What changed between two models. Features are matched by name, and labels however they are spelled."""

import math
from collections.abc import Sequence

import numpy as np

from knocklib.base.messages import printable
from knocklib.formats import labels
from knocklib.formats.model import Model
from knocklib.formats.tasks import Task
from knocklib.scoring import report
from knocklib.scoring.weights import centred, largest, settings_in, shown_names, spelled

WORDS_LISTED = 8  # of the stop words or labels that only one model has


def between(old: Model, new: Model, tolerance: float, most: int) -> tuple[list[str], bool]:
    """The parts of a report whose lists have at most `most` lines, and whether the models differ."""
    in_old = new.features.columns_in(old.features)
    is_dropped = np.ones(old.features.size + 1, bool)  # the spare last place takes the -1s
    is_dropped[in_old] = False
    added, dropped = np.flatnonzero(in_old < 0), np.flatnonzero(is_dropped[:-1])
    parts, has_moved = _moved_weights(old, new, in_old, tolerance, most)
    for title, trained, columns in [("features added", new, added), ("features dropped", old, dropped)]:
        if len(columns):
            parts.append(_unshared(title, trained, columns, most))
    differ = has_moved or len(added) > 0 or len(dropped) > 0 or not _use_weights_alike(old, new, tolerance)
    return [_changed_settings(old, new), *parts], differ


def _only_in(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    return [label for label, number in zip(ours, labels.numbers_among(ours, theirs), strict=True) if number < 0]


def _use_weights_alike(old: Model, new: Model, tolerance: float) -> bool:
    """Whether equal features and weights would give equal answers."""
    if _only_in(old.labels, new.labels) or _only_in(new.labels, old.labels):
        return False
    ways = [(m.task, m.features.way_of_reading, m.counts, m.mean_length is None) for m in (old, new)]
    if ways[0] != ways[1]:
        return False
    gaps = [(old.mean_length or 0) - (new.mean_length or 0)]
    if new.task is Task.SEVERAL_LABELS:
        gaps += list(np.take(old.thresholds, labels.numbers_among(new.labels, old.labels)) - new.thresholds)
    return max(map(abs, gaps)) <= tolerance


def _changed_settings(old: Model, new: Model) -> str:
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
        ("classes added", _only_in(new.labels, old.labels)),
        ("classes dropped", _only_in(old.labels, new.labels)),
    ]:
        if words:
            more = f", ... ({len(words):,} in all)" if len(words) > WORDS_LISTED else ""
            rows.append([name, ", ".join(words[:WORDS_LISTED]) + more])
    texts = [trained.training_texts for trained in (old, new)]
    if texts[0] is not None and texts[1] is not None and not np.array_equal(texts[0], texts[1]):
        rows.append(["training texts", f"{len(texts[0]):,} -> {len(texts[1]):,}, not the same ones"])
    return "settings that differ\n" + report.table(rows, "<<") if rows else "the settings are the same"


def _picked(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`weights[rows]`, without a copy in the usual case that they are all the rows in order."""
    return weights if np.array_equal(rows, np.arange(len(weights))) else weights[rows]


def _weights_for(trained: Model, shared: list[str], task: Task, centre: bool) -> np.ndarray:
    """(n + 1, k) the weights that a model of that task, and of the shared labels alone, would have."""
    weights, wanted = trained.weights, np.array(labels.numbers_among(shared, trained.labels))
    if trained.task is Task.TWO_CLASSES:
        return weights if wanted[1] == 1 else -weights
    if task is Task.TWO_CLASSES:
        return weights[:, wanted[1:]] - weights[:, wanted[:1]]
    weights = _picked(weights.T, wanted).T
    return centred(weights) if centre and task is Task.MANY_CLASSES else weights


def _moved_weights(old: Model, new: Model, in_old: np.ndarray, tolerance: float, most: int) -> tuple[list[str], bool]:
    """What became of the weights that both models have, and whether any moved by more than the tolerance."""
    only_new = set(_only_in(new.labels, old.labels))
    classes = [label for label in new.labels if label not in only_new]
    is_several = new.task is Task.SEVERAL_LABELS
    if is_several != (old.task is Task.SEVERAL_LABELS):
        return ["only one of the models gives a text several labels, so their weights cannot be compared"], True
    if len(classes) < (1 if is_several else 2):
        return ["the models share too few labels, so their weights cannot be compared"], True
    task = new.task if is_several else Task.of_classes(len(classes))
    centre = not len(classes) == len(old.labels) == len(new.labels)
    old_weights, new_weights = (_weights_for(trained, classes, task, centre) for trained in (old, new))

    shared = np.flatnonzero(in_old >= 0)
    before, after = _picked(old_weights[1:], in_old.take(shared)), _picked(new_weights[1:], shared)
    change = after - before
    size = np.abs(change)
    size[size <= tolerance] = 0
    is_flipped = (((before < 0) & (after > 0)) | ((before > 0) & (after < 0))) & (size > 0)
    moved, flipped = np.count_nonzero(size), np.count_nonzero(is_flipped)

    bias_change = np.abs(new_weights[0] - old_weights[0])
    k = bias_change.argmax()
    bias = "bias" if task is Task.TWO_CLASSES else f"bias that moved most, of {classes[k]}"
    facts = [
        ["weights that moved", f"{moved:,} of {size.size:,}"],
        *_sizes(before, after, change),
        [bias, f"{old_weights[0, k]:+.6g} -> {new_weights[0, k]:+.6g}"],
    ]
    parts = [report.table(facts, "<<")]
    shown = {"old": before, "new": after, "change": change}
    if moved:
        parts.append(_listing("moved most" + _direction(task, classes), new, task, classes, shared, size, most, shown))
    if flipped:
        parts.append(_listing(f"changed sign: {flipped:,}", new, task, classes, shared, size * is_flipped, most, shown))
    return parts, bool(moved or bias_change[k] > tolerance)


def _sizes(before: np.ndarray, after: np.ndarray, change: np.ndarray) -> list[list[str]]:
    old_length, new_length, distance = (math.sqrt(np.einsum("ij,ij->", w, w)) for w in (before, after, change))
    facts = [
        ["largest change", f"{max(change.max(initial=0), -change.min(initial=0)):.6g}"],
        ["length (L2)", f"{old_length:.6g} -> {new_length:.6g}; of the change, {distance:.6g}"],
    ]
    if old_length and new_length:
        facts.append(["cosine", f"{np.einsum('ij,ij->', before, after) / old_length / new_length:.6f}"])
    return facts


def _direction(task: Task, classes: Sequence[str]) -> str:
    return printable(f" (+ is towards {classes[1]})") if task is Task.TWO_CLASSES else ""


def _unshared(title: str, trained: Model, columns: np.ndarray, most: int) -> str:
    """The heaviest of the features that only this model has."""
    weights = trained.weights[1:].take(columns, axis=0)
    if trained.task is Task.MANY_CLASSES:
        weights = centred(weights)
    title = f"{title}: {len(columns):,}{_direction(trained.task, trained.labels)}"
    return _listing(title, trained, trained.task, trained.labels, columns, np.abs(weights), most, {"weight": weights})


def _listing(
    title: str,
    trained: Model,
    task: Task,
    classes: Sequence[str],
    columns: np.ndarray,
    size: np.ndarray,
    most: int,
    shown: dict[str, np.ndarray],
) -> str:
    """The weights with the largest `size`. That and each of `shown` has a row for each of the model's `columns`."""
    rows, of_class = np.divmod(largest(size.ravel(), most), size.shape[1])
    cells = {heading: [f"{weight:+.6g}" for weight in weights[rows, of_class]] for heading, weights in shown.items()}
    if task is not Task.TWO_CLASSES:
        cells["class"] = [classes[k] for k in of_class]
    cells["feature"] = shown_names(trained, columns[rows])
    lines = [list(cells), *zip(*cells.values(), strict=True)]
    return f"{title}\n{report.table(lines, '>' * len(shown) + '<<')}" if len(rows) else title
