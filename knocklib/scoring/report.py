"""Scores as text, in tables that stay aligned in any script."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from knocklib.base.messages import note, printable
from knocklib.formats import labels, results
from knocklib.formats.results import Results
from knocklib.formats.tasks import Task

LARGEST_MATRIX = 12  # classes; with more, only the commonest confusions are listed
CONFUSIONS_LISTED = 15
WIDEST_HEADING = 10  # characters; longer labels are numbered, to keep the matrix on the screen


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """`align` holds a `<` or a `>` for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        return f"{cell:{side}{width + len(cell) - _width(cell)}}"

    return "\n".join("  ".join(map(padded, row, widths, align)).rstrip() for row in cells)


def _width(text: str) -> int:
    """In a terminal's cells: Chinese characters take two, and combining marks none."""
    spacing = [char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf")]
    return len(spacing) + sum(unicodedata.east_asian_width(char) in "WF" for char in spacing)


def described(rows: int, kind: str | None = None) -> str:
    return " ".join(filter(None, [f"{rows:,}", kind, "row" if rows == 1 else "rows"]))


def note_positive(found: Results) -> None:
    if found.task is Task.TWO_CLASSES:
        classes = found.labels[:2] if found.positive == 1 else found.labels[1::-1]
        note(labels.positive_note(classes, found.why_positive))


def note_flattery(found: Results) -> None:
    """Say so when the model has already seen the rows that it is scored on."""
    if found.origin is None:
        note("note: nothing says where these rows came from; if the model was trained on them, the scores flatter it")
    elif found.origin.kind == results.TRAINING:
        note("note: these are training rows, which flatter the model; knock78_crossval.py gives an honest score")
    elif found.origin.seen:
        note(f"note: {found.origin.seen:,} of these {len(found.true):,} texts are also training texts")


def as_text(scores: dict[str, Any], task: Task) -> str:
    """`metrics.summary`, for people."""
    per_label = [
        [label, *(f"{one[name]:.4f}" for name in ("precision", "recall", "f1")), f"{one['rows']:,}"]
        for label, one in scores["classes"].items()
    ]
    if task is Task.SEVERAL_LABELS:
        heading, headline, confusion = "label", _headline_of_labels(scores), ""
    else:
        heading, headline = "class", _headline_of_classes(scores)
        confusion = _matrix(scores) if len(per_label) <= LARGEST_MATRIX else _commonest_confusions(scores)
    parts = [
        described(scores["rows"], scores["kind"]),
        table([[name, f"{value:.6f}", remark] for name, value, remark in headline], "<><") + "\n",
        table([[heading, "precision", "recall", "F1", "rows"], *per_label], "<>>>>") + "\n",
        confusion,
    ]
    return "\n".join(parts).rstrip("\n")


def _headline_of_classes(scores: dict[str, Any]) -> list[tuple[str, float, str]]:
    lines = [
        ("accuracy", scores["accuracy"], _interval(scores)),
        ("baseline", scores["baseline"], f"always saying {scores['majority']}"),
        *_precision_to_calibration(scores),
    ]
    if scores["unanswered"]:
        lines.append(("unanswered", scores["unanswered"] / scores["rows"], "below the threshold; counted as wrong"))
    return lines


def _headline_of_labels(scores: dict[str, Any]) -> list[tuple[str, float, str]]:
    lines = []
    for mean, meaning in [("micro", "all labels together"), ("macro", "the mean over the labels")]:
        trade = f"precision {scores[f'{mean}_precision']:.4f}, recall {scores[f'{mean}_recall']:.4f}"
        lines.append((f"{mean} F1", scores[f"{mean}_f1"], f"{meaning}: {trade}"))
    lines.append(("accuracy", scores["accuracy"], f"rows with every label right; {_interval(scores)}"))
    *of_positive, calibration = _precision_to_calibration(scores)
    return [*lines, calibration] if scores["positive"] is None else [*lines, *of_positive, calibration]


def _precision_to_calibration(scores: dict[str, Any]) -> list[tuple[str, float, str]]:
    scope = "macro mean" if scores["positive"] is None else f"of {scores['positive']}"
    return [
        ("precision", scores["precision"], scope),
        ("recall", scores["recall"], scope),
        ("F1", scores["f1"], scope),
        ("calibration", scores["calibration_error"], "mean gap between probability and accuracy"),
    ]


def _interval(scores: dict[str, Any]) -> str:
    return "95% interval {:.4f} to {:.4f}".format(*scores["accuracy_interval"])


def _matrix(scores: dict[str, Any]) -> str:
    names = headings = classes = list(scores["classes"])
    if len(classes) > 3 and max(map(_width, classes)) > WIDEST_HEADING:
        headings = [f"({number})" for number in range(1, len(classes) + 1)]
        names = [f"{heading} {label}" for heading, label in zip(headings, classes, strict=True)]
    rows = [
        [name, *(f"{scores['confusion'].get(true, {}).get(predicted, 0):,}" for predicted in classes)]
        for name, true in zip(names, classes, strict=True)
    ]
    return table([["true \\ predicted", *headings], *rows], "<" + ">" * len(classes))


def _commonest_confusions(scores: dict[str, Any]) -> str:
    cells = [
        (count, true, predicted)
        for true, row in scores["confusion"].items()
        for predicted, count in row.items()
        if predicted != true
    ]
    if not cells:
        return ""
    cells.sort(key=lambda cell: -cell[0])
    rows = [[f"{count:,}", true, predicted] for count, true, predicted in cells[:CONFUSIONS_LISTED]]
    title = f"the commonest {len(rows)} of {len(cells):,} confusions (--json has them all)"
    return title + "\n" + table([["rows", "true", "predicted"], *rows], "><<")
