"""Step 79: see what a threshold would trade, and whether the probabilities mean what they say.

A threshold keeps the answers whose probability reaches it. Precision is the share of those that are right, and recall
is the share of all the right answers that they include.

Reads   result.txt, from step 76 or 78; with --cost, theta.npy
Writes  curve.png, and prints the figures that are marked on it; with --cost, cost.png
Prints  with --precision or --recall, just the threshold that gives it
Example python knock79_curve.py
        python knock79_curve.py --precision 0.9
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import math
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from knocklib.base import arrays
from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step, show_settings, without
from knocklib.formats import folder, freshness, labels, model
from knocklib.formats.results import Results
from knocklib.formats.tasks import Task
from knocklib.scoring import choice, metrics, pictures, report
from knocklib.scoring.metrics import Curve


@dataclass(frozen=True)
class Params(Checked):
    file: Path | None = param(
        None, "the results (default: result.txt in --dir); with --cost, the model", positional=True, metavar="FILE"
    )
    precision: float | None = param(None, "find the threshold for this precision", above=0, at_most=1, metavar="P")
    recall: float | None = param(None, "find the threshold for this recall", above=0, at_most=1, metavar="R")
    positive: str | None = param(None, "the label to look for", metavar="LABEL")
    cost: bool = param(False, "draw the cost as it fell in step 73")
    out: Path | None = param(None, "where the picture goes (default: curve.png or cost.png in --dir)", metavar="FILE")
    dir: Path = param(Path("data"), "the folder that the steps share")


MARKED_THRESHOLDS = (0.5, 0.7, 0.9, 0.99)  # of many classes, where no one threshold is the best
LOWEST_THRESHOLD_DIGITS = 4  # it has no neighbour below, so it is simply rounded down

Figures = list[list[str]]  # rows of a table


class Candidates(NamedTuple):
    """The answers that a threshold may keep."""

    chances: np.ndarray
    is_right: np.ndarray
    wanted: int  # how many right answers there are to find


def candidates(found: Results) -> Candidates:
    """The answers that name the positive label, or if there is none, any label."""
    positive = found.positive
    if found.task is Task.SEVERAL_LABELS:
        wanted = slice(None) if positive is None else positive
        chances, is_right = found.probability[:, wanted], found.true[:, wanted]
        is_known = chances > 0  # without result.npy, only the labels that were given have a probability
        return Candidates(chances[is_known], is_right[is_known], int(is_right.sum()))
    if positive is None:
        return Candidates(*metrics.answers_given(found), len(found.true))
    is_named, is_right = found.predicted == positive, found.true == positive
    if found.task is Task.TWO_CLASSES:
        return Candidates(np.where(is_named, found.probability, 1 - found.probability), is_right, int(is_right.sum()))
    return Candidates(found.probability[is_named], is_right[is_named], int(is_right.sum()))


def curve_of(found: Results) -> Curve:
    """Lower the threshold past each probability in turn, counting the answers kept and the hits among them."""
    chances, is_right, wanted = candidates(found)
    negated, ties = arrays.tally(np.sort(-chances))  # negated, to sort from the highest down
    hits = np.sort(-chances[is_right]).searchsorted(negated, side="right")
    return Curve(-negated, np.cumsum(ties), hits, wanted)


def short_threshold(thresholds: np.ndarray, index: int) -> float:
    """The number with the fewest digits that picks the same rows as `thresholds[index]`."""
    if index + 1 == len(thresholds):
        return math.floor(thresholds[index] * 10**LOWEST_THRESHOLD_DIGITS) / 10**LOWEST_THRESHOLD_DIGITS
    high, low = thresholds[index : index + 2].tolist()
    return next((short for digits in range(1, 17) if low < (short := round((low + high) / 2, digits)) < high), high)


def flags_for(found: Results, threshold: float) -> str:
    """What to give step 74 or 76. They need the class too, unless it is the model's own and known to be meant."""
    if found.task is Task.TWO_CLASSES and found.why_positive in (None, labels.CHOSEN_AS_POSITIVE):
        return f"--threshold {threshold} --positive {shlex.quote(subject(found))}"
    return f"--threshold {threshold}"


def subject(found: Results) -> str:
    return "all labels together" if found.positive is None else found.labels[found.positive]


def reaching(found: Results, name: str, target: float) -> Figures:
    """Of the thresholds whose precision or recall reaches the target, the one that is best at the other."""
    curve, other_name = curve_of(found), "recall" if name == "precision" else "precision"
    figure, other = getattr(curve, name), getattr(curve, other_name)
    title = f"{name} {target:g} for {subject(found)}"
    if not (figure >= target).any():
        return [[title, f"cannot be reached: the most is {figure.max(initial=0):.4f}"]]
    best = int(np.where(figure >= target, other, -1).argmax())
    hits, kept = int(curve.hits[best]), int(curve.kept[best])
    return [
        [title, flags_for(found, short_threshold(curve.thresholds, best))],
        ["  precision", share(hits, kept, "answers kept are right")],
        ["  recall", share(hits, curve.wanted, "right answers are kept")],
    ]


def share(part: int, whole: int, what: str) -> str:
    low, high = metrics.wilson_interval(part, whole)
    return f"{part / whole:.4f}: {part:,} of {whole:,} {what}; 95% interval {low:.4f} to {high:.4f}"


def best_f1(found: Results, curve: Curve) -> tuple[Figures, list[pictures.Mark]]:
    best = int(curve.f1.argmax())
    threshold = short_threshold(curve.thresholds, best)
    trade = f"precision {curve.precision[best]:.4f}, recall {curve.recall[best]:.4f}"
    figures = [
        ["average precision", f"{curve.average_precision:.6f} for {subject(found)}"],
        ["best F1", f"{curve.f1[best]:.6f} with {flags_for(found, threshold)}: {trade}"],
    ]
    return figures, [(best, f"best F1 {curve.f1[best]:.3f}, at threshold {threshold}")]


def accuracy_when_sure(curve: Curve) -> tuple[Figures, list[pictures.Mark]]:
    """Of many classes, precision is the accuracy of the rows that are answered."""
    accuracy, answered = curve.precision, curve.kept / curve.wanted

    def trade(place: int) -> str:
        return f"accuracy {accuracy[place]:.4f} on {answered[place]:.1%} of the rows"

    figures, marks = [["every answer", trade(-1)]], []
    for threshold in MARKED_THRESHOLDS:
        last = int(np.count_nonzero(curve.thresholds >= threshold)) - 1
        if last >= 0:
            figures.append([f"--threshold {threshold}", trade(last)])
            marks.append((last, f"threshold {threshold}: {accuracy[last]:.3f} on {answered[last]:.0%}"))
    return figures, marks


def by_label(found: Results) -> Figures:
    rows = [["label", "average precision", "best F1", "at threshold"]]
    for number, label in enumerate(found.labels):
        curve = curve_of(replace(found, positive=number))
        if curve.hits.any():
            best = int(curve.f1.argmax())
            threshold = short_threshold(curve.thresholds, best)
            rows.append([label, f"{curve.average_precision:.4f}", f"{curve.f1[best]:.4f}", str(threshold)])
    return rows


def picture_path(params: Params, name: str, source: Path) -> Path:
    out = params.out or params.dir / name
    if out.suffix.lower() != ".png":
        raise KnockError(f"{out}: the picture is a PNG; give --out a name that ends in .png")
    folder.check_output(out, params.dir, inputs=[source])
    return out


def draw_costs(params: Params) -> None:
    path = params.file or params.dir / "theta.npy"
    out, costs = picture_path(params, "cost.png", path), freshness.read_model(params.dir, path).costs
    if not costs:
        raise KnockError(f"{path} holds no costs; run {model.STEP}, with a --model that descends")
    pictures.save(pictures.of_costs(costs), out)
    for iteration, cost in (costs[0], costs[-1]):
        print(f"iteration {iteration}\tcost {cost!r}")
    note(f"wrote {out}")


def draw_curve(found: Results, path: Path, out: Path) -> None:
    curve = curve_of(found)
    if not len(curve.thresholds):
        raise KnockError(f"{path}: no row has an answer to draw; run knock76_label.py with a lower --threshold")
    is_about_accuracy = found.task is Task.MANY_CLASSES and found.positive is None
    figures, marks = accuracy_when_sure(curve) if is_about_accuracy else best_f1(found, curve)
    pictures.save(pictures.of_results(found, curve, marks, is_about_accuracy), out)
    print(report.table([*figures, ["calibration error", f"{metrics.calibration(found).error:.6f}"]], "<<"))
    if found.task is Task.SEVERAL_LABELS and found.positive is None:
        print("\n" + report.table(by_label(found), "<>><"))
    note(f"wrote {out}")


def run(params: Params) -> None:
    if params.cost:
        show_settings(without(params, ["precision", "recall", "positive"], "with --cost"))
        draw_costs(params)
        return
    show_settings(params)
    path = params.file or params.dir / "result.txt"
    targets = {name: target for name, target in [("precision", params.precision), ("recall", params.recall)] if target}
    out = picture_path(params, "curve.png", path)
    found = choice.about(freshness.read_results(path), params.positive)
    if targets and found.task is Task.TWO_CLASSES and found.why_positive is None:
        raise choice.which_is_positive(found.labels)
    if candidates(found).wanted == 0:
        wanted = "labelled" if found.positive is None else subject(found)
        raise KnockError(f"{path}: no row is truly {wanted}; label a file that has some")
    report.note_positive(found)
    report.note_flattery(found)
    for name, target in targets.items():
        print(report.table(reaching(found, name, target), "<<"))
    if params.out or not targets:
        draw_curve(found, path, out)


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
