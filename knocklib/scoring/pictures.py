"""Step 79's pictures. matplotlib is imported only when one is drawn."""

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from knocklib.base import files
from knocklib.base.messages import KnockError
from knocklib.formats.results import Results
from knocklib.scoring import metrics, report
from knocklib.scoring.metrics import Calibration, Curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Mark = tuple[int, str]  # a place in the curve, and its legend

POINTS_DRAWN = 4000  # more than the picture has pixels across
LONGEST_LABEL_DRAWN = 24  # characters that fit in a title
PANEL_INCHES = (5, 4.8)
WHOLE_RANGE = (-0.02, 1.02)  # with room for a line along either edge
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#777777"  # told apart by colour-blind readers too


def of_results(found: Results, curve: Curve, marks: Sequence[Mark], is_about_accuracy: bool) -> "Figure":
    figure = _blank_figure(panels=2)
    left, right = figure.axes
    if is_about_accuracy:
        _draw_accuracy_and_coverage(left, curve, marks)
    else:
        _draw_precision_and_recall(left, curve, marks)
        sought = "every label" if found.positive is None else _drawable(found.labels[found.positive])
        left.set_title(f"Finding {sought}", parse_math=False)
    _draw_calibration(right, metrics.calibration(found))
    figure.suptitle(report.described(len(found.true), found.origin.kind if found.origin else None))
    return figure


def of_costs(costs: Sequence[tuple[int, float]]) -> "Figure":
    figure = _blank_figure(panels=1)
    (axes,) = figure.axes
    axes.plot(*zip(*costs, strict=True), ".-", color=BLUE, label=f"from {costs[0][1]:.4f} to {costs[-1][1]:.4f}")
    axes.set(xlabel="iteration", ylabel="cost", title="The cost in training")
    axes.locator_params(axis="x", integer=True)
    return figure


def save(figure: "Figure", path: Path) -> None:
    for axes in figure.axes:
        axes.grid(alpha=0.25)
        axes.legend(loc="best")
        axes.spines[["top", "right"]].set_visible(False)
    with files.replacing(path) as file:
        figure.savefig(file, format="png")


def _blank_figure(panels: int) -> "Figure":
    try:
        from matplotlib.figure import Figure  # pyplot would look for a display
    except ImportError:
        raise KnockError(f"the picture needs matplotlib; run {sys.executable} -m pip install matplotlib") from None
    width, height = PANEL_INCHES
    figure = Figure(figsize=(panels * width, height), dpi=110, layout="constrained")
    figure.subplots(1, panels)
    return figure


def _draw_precision_and_recall(axes: "Axes", curve: Curve, marks: Sequence[Mark]) -> None:
    precision, recall = curve.precision, curve.recall
    steps = _thinned(np.append(0, recall), np.append(precision[0], precision))
    axes.step(*steps, where="pre", color=BLUE, label=f"average precision {curve.average_precision:.3f}")
    _draw_marks(axes, recall, precision, marks)
    axes.axhline(precision[-1], color=GREY, linestyle="--", linewidth=1, label=f"no threshold {precision[-1]:.3f}")
    axes.set(xlabel="recall", ylabel="precision", xlim=WHOLE_RANGE, ylim=WHOLE_RANGE)


def _draw_accuracy_and_coverage(axes: "Axes", curve: Curve, marks: Sequence[Mark]) -> None:
    answered, accuracy = curve.kept / curve.wanted, curve.precision
    legend = f"every answer: {accuracy[-1]:.3f}"
    axes.plot(*_thinned(answered, accuracy), ".-", markevery=[-1], color=BLUE, label=legend)
    _draw_marks(axes, answered, accuracy, marks)
    axes.set(xlabel="share of rows answered", ylabel="accuracy of the answers", xlim=WHOLE_RANGE)
    axes.set_title("Answering only when sure")


def _draw_marks(axes: "Axes", x: np.ndarray, y: np.ndarray, marks: Sequence[Mark]) -> None:
    for (place, legend), marker in zip(marks, itertools.cycle("os^D")):
        axes.plot(x[place], y[place], marker, color=ORANGE, label=legend)


def _draw_calibration(axes: "Axes", bins: Calibration) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="perfect")
    axes.plot(bins.probability, bins.accuracy, color=BLUE, linewidth=1, label=f"calibration error {bins.error:.3f}")
    areas = 6 + 150 * bins.rows / bins.rows.max(initial=1)  # in square points: even the smallest bin shows
    axes.scatter(bins.probability, bins.accuracy, s=areas, color=BLUE, clip_on=False)
    limits = (min(bins.probability.min(initial=0.5), bins.accuracy.min(initial=0.5)) - 0.03, WHOLE_RANGE[1])
    axes.set(xlabel="probability of the predicted label", ylabel="accuracy", xlim=limits, ylim=limits)
    axes.set_title("Calibration (larger dots hold more rows)")


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = np.linspace(0, len(x) - 1, min(len(x), POINTS_DRAWN)).round().astype(int)
    return x[kept], y[kept]


def _drawable(label: str) -> str:
    """A label for a title. The font lacks some scripts, and would draw them as boxes."""
    from matplotlib import font_manager

    letters = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    fits = len(label) <= LONGEST_LABEL_DRAWN and label.isprintable() and all(ord(char) in letters for char in label)
    return f"“{label}”" if fits else "the positive class"
