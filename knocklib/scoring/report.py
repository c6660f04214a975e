"""Scores as text, in tables that stay aligned in any script."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from knocklib.base.messages import note, printable
from knocklib.formats import results

LARGEST_MATRIX = 12  # classes; with more, only the commonest confusions are listed
CONFUSIONS_LISTED = 15
WIDEST_HEADING = 10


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


def described(rows: int, kind: str | None) -> str:
    return f"{rows:,} {kind + ' ' if kind else ''}row{'s' * (rows != 1)}"


def note_flattery(found: results.Results) -> None:
    """Say so when the model has already seen the rows that it is scored on."""
    if found.origin is None:
        note("note: nothing says where these rows came from; if the model was trained on them, the scores flatter it")
    elif found.origin.kind == results.TRAINING:
        note("note: these are training rows, which flatter the model; knock78_crossval.py gives an honest score")
    elif found.origin.seen:
        note(f"note: {found.origin.seen:,} of these {len(found.true):,} texts are also training texts")


def as_text(scores: dict[str, Any]) -> str:
    """`metrics.summary`, for people."""
    per_class = [
        [label, *(f"{one[name]:.4f}" for name in ("precision", "recall", "f1")), f"{one['rows']:,}"]
        for label, one in scores["classes"].items()
    ]
    confusion = _matrix if len(per_class) <= LARGEST_MATRIX else _commonest_confusions
    parts = [
        described(scores["rows"], scores["kind"]) + "\n" + _headline(scores),
        table([["class", "precision", "recall", "F1", "rows"], *per_class], "<>>>>"),
        confusion(scores),
    ]
    return "\n\n".join(filter(None, parts))


def _headline(scores: dict[str, Any]) -> str:
    low, high = scores["accuracy_interval"]
    scope = "macro mean" if scores["positive"] is None else f"of {scores['positive']}"
    lines = [
        ("accuracy", scores["accuracy"], f"95% interval {low:.4f} to {high:.4f}"),
        ("baseline", scores["baseline"], f"always saying {scores['majority']}"),
        ("precision", scores["precision"], scope),
        ("recall", scores["recall"], scope),
        ("F1", scores["f1"], scope),
        ("calibration", scores["calibration_error"], "mean gap between probability and accuracy"),
    ]
    if scores["unanswered"]:
        lines.append(("unanswered", scores["unanswered"] / scores["rows"], "below the threshold; counted as wrong"))
    return table([[name, f"{value:.6f}", remark] for name, value, remark in lines], "<><")


def _matrix(scores: dict[str, Any]) -> str:
    names = headings = labels = list(scores["classes"])
    if len(labels) > 3 and max(map(_width, labels)) > WIDEST_HEADING:
        headings = [f"({number})" for number in range(1, len(labels) + 1)]
        names = [f"{heading} {label}" for heading, label in zip(headings, labels, strict=True)]
    rows = [
        [name, *(f"{scores['confusion'].get(true, {}).get(predicted, 0):,}" for predicted in labels)]
        for name, true in zip(names, labels, strict=True)
    ]
    return table([["true \\ predicted", *headings], *rows], "<" + ">" * len(labels))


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
