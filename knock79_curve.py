"""Step 79: draw what a threshold would trade, and whether the probabilities mean what they say.

Of two classes, the left panel is precision against recall. Of more, it is accuracy against the share of rows answered.

Reads   result.txt, from step 76 or 78, and result.json if there is one
Writes  curve.png; prints the figures that are marked on it
Example python knock79_curve.py
"""

import itertools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import arrays, files
from knocklib.base.messages import KnockError, note, printable
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats import results
from knocklib.formats.results import Results
from knocklib.scoring import metrics, report


@dataclass(frozen=True)
class Params(Checked):
    file: Path | None = param(None, "the results (default: result.txt in --dir)", positional=True, metavar="FILE")
    out: Path | None = param(None, "where the picture goes (default: curve.png in --dir)", metavar="FILE")
    dir: Path = param(Path("data"), "the folder that the steps share")


MARKED_THRESHOLDS = (0.5, 0.7, 0.9, 0.99)
POINTS_DRAWN = 4000  # more than the picture has pixels across
LONGEST_LABEL_DRAWN = 24
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"


def sweep(scores: np.ndarray, is_hit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the highest down, how many rows reach it, and how many of those are hits."""
    falling, ties = arrays.tally(np.sort(-scores))
    return -falling, np.cumsum(ties), np.sort(-scores[is_hit]).searchsorted(falling, side="right")


def precision_and_recall(found: Results) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thresholds on the positive class's probability, from the highest down, and the two figures at each."""
    chances = np.where(found.predicted == found.positive, found.probability, 1 - found.probability)
    thresholds, claimed, hits = sweep(chances, found.true == found.positive)
    return thresholds, hits / claimed, hits / hits[-1]


def average_precision(precision: np.ndarray, recall: np.ndarray) -> float:
    return float((precision * np.diff(recall, prepend=0)).sum())


def short_threshold(thresholds: np.ndarray, index: int) -> float:
    """The number with the fewest digits that picks the same rows as `thresholds[index]`."""
    if index + 1 == len(thresholds):
        return 0.0
    high, low = thresholds[index : index + 2].tolist()
    return next((short for digits in range(1, 17) if low < (short := round((low + high) / 2, digits)) < high), high)


def thinned(*curves: np.ndarray) -> list[np.ndarray]:
    kept = np.linspace(0, len(curves[0]) - 1, min(len(curves[0]), POINTS_DRAWN)).round().astype(int)
    return [curve[kept] for curve in curves]


def drawable(label: str) -> str:
    """A label for a title. The font lacks some scripts, and would draw them as boxes."""
    from matplotlib import font_manager

    letters = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    fits = len(label) <= LONGEST_LABEL_DRAWN and label.isprintable() and all(ord(char) in letters for char in label)
    return f"“{label}”" if fits else "the positive class"


def draw_precision_and_recall(axes: Any, found: Results, positive: str) -> list[list[str]]:
    thresholds, precision, recall = precision_and_recall(found)
    f1 = 2 * precision * recall / np.where(recall > 0, precision + recall, 1)
    best, area = int(f1.argmax()), average_precision(precision, recall)
    threshold = short_threshold(thresholds, best)
    steps = thinned(np.append(0, recall), np.append(precision[0], precision))
    axes.step(*steps, where="pre", color=BLUE, label=f"average precision {area:.3f}")
    marked = f"best F1 {f1[best]:.3f}, at threshold {threshold}"
    axes.plot(recall[best], precision[best], "o", color=ORANGE, label=marked)
    axes.axhline(precision[-1], color=GREY, linestyle="--", linewidth=1, label=f"guessing {precision[-1]:.3f}")
    axes.set(xlabel="recall", ylabel="precision", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    axes.set_title(f"Finding {drawable(positive)}", parse_math=False)
    trade = f"precision {precision[best]:.4f}, recall {recall[best]:.4f}"
    return [
        ["average precision", f"{area:.6f} for {positive}"],
        ["best F1", f"{f1[best]:.6f} with --threshold {threshold}: {trade}"],
    ]


def draw_accuracy_and_coverage(axes: Any, found: Results) -> list[list[str]]:
    thresholds, answered, right = sweep(found.probability[found.is_answered], found.is_right[found.is_answered])
    share, accuracy = answered / len(found.true), right / answered
    overall = f"accuracy {accuracy[-1]:.4f} on {share[-1]:.1%} of the rows"
    axes.plot(*thinned(share, accuracy), ".-", markevery=[-1], color=BLUE, label=f"every answer: {accuracy[-1]:.3f}")
    figures = [["every answer", overall]]
    for threshold, marker in zip(MARKED_THRESHOLDS, itertools.cycle("os^D")):
        if reached := np.count_nonzero(thresholds >= threshold):
            x, y = share[reached - 1], accuracy[reached - 1]
            axes.plot(x, y, marker, color=ORANGE, label=f"threshold {threshold}: {y:.3f} on {x:.0%}")
            figures.append([f"--threshold {threshold}", f"accuracy {y:.4f} on {x:.1%} of the rows"])
    axes.set(xlabel="share of rows answered", ylabel="accuracy of the answers", xlim=(-0.02, 1.02))
    axes.set_title("Answering only when sure")
    return figures


def draw_calibration(axes: Any, found: Results) -> list[list[str]]:
    bins = metrics.calibration(found)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="perfect")
    axes.plot(bins.probability, bins.accuracy, color=BLUE, linewidth=1, label=f"calibration error {bins.error:.3f}")
    axes.scatter(bins.probability, bins.accuracy, s=6 + 150 * bins.rows / bins.rows.max(), color=BLUE, clip_on=False)
    limits = (min(bins.probability.min(), bins.accuracy.min(), 0.5) - 0.03, 1.02)
    axes.set(xlabel="probability of the predicted label", ylabel="accuracy", xlim=limits, ylim=limits)
    axes.set_title("Calibration (larger dots hold more rows)")
    return [["calibration error", f"{bins.error:.6f}"]]


def blank_figure() -> Any:
    try:
        from matplotlib.figure import Figure  # pyplot would look for a display
    except ImportError:
        raise KnockError(f"the picture needs matplotlib; run {sys.executable} -m pip install matplotlib") from None
    return Figure(figsize=(10, 4.8), dpi=110, layout="constrained")


def run(params: Params) -> None:
    show_settings(params)
    path, out = params.file or params.dir / "result.txt", params.out or params.dir / "curve.png"
    if out.suffix.lower() != ".png":
        raise KnockError(f"{out}: the picture is a PNG; give --out a name that ends in .png")
    files.refuse_to_overwrite(out, [path])
    found = results.read(path)
    if not found.is_answered.any():
        raise KnockError(f"{path}: no row has an answer; run knock76_label.py with a lower --threshold")
    if found.positive is not None and found.positive not in found.true:
        raise KnockError(f"{path}: no row is truly {found.labels[found.positive]}; label a file with both classes")

    figure = blank_figure()
    left, right = figure.subplots(1, 2)
    if found.positive is None:
        figures = draw_accuracy_and_coverage(left, found)
    else:
        figures = draw_precision_and_recall(left, found, found.labels[found.positive])
    figures += draw_calibration(right, found)
    for axes in (left, right):
        axes.grid(alpha=0.25)
        axes.legend(loc="best")
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(report.described(len(found.true), found.origin.kind if found.origin else None))
    with files.replacing(out) as file:
        figure.savefig(file, format="png")
    report.note_flattery(found)
    print(report.table(figures, "<<"))
    note(printable(f"wrote {out}"))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
