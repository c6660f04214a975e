"""Find the header among rows of cells: it is the row that is unlike those below it."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from knocklib.base import spreadsheets
from knocklib.base.spreadsheets import plain_name
from knocklib.formats import labels
from knocklib.sources import cells
from knocklib.sources.table import Options, Row

SURVEY_QUESTION = re.compile(r"[A-Z].*[?:]")


def by_names(rows: list[list[str]], options: Options) -> spreadsheets.Header:
    """The top row with the most names that are known, or that the user has given."""
    return spreadsheets.find_header(rows, lambda cell: cells.is_known_name(cell.strip()) or _is_given(cell, options))


def place_of(rows: list[list[str]], options: Options) -> int | None:
    """The row with the most known names, or else the first that is no title, if its cells speak for a header."""
    widths = [cells.filled_width(row) for row in rows]
    if options.header is False or not any(widths):
        return None
    usual_width = Counter(filter(None, widths)).most_common(1)[0][0]
    full = [place for place, width in enumerate(widths) if width >= min(usual_width, 2)]  # a title has one cell
    named = by_names([row if place in full else [] for place, row in enumerate(rows[:100])], options)
    first = next(place for place in full if widths[place] >= usual_width - 1)  # R gives its row names no name
    for place in [named.place, first] if named.expected_names else [first]:
        if is_numbering(rows[place]) or _votes(rows[place], rows[place + 1 :], options) > 0:
            return place
    return first if options.header else None


def take(rows: Iterator[Row], place: int | None) -> tuple[list[Row], Row | None, list[str]]:
    """Take the titles and the header off the rows; also give the names."""
    if place is None:
        return [], None, []
    *titles, header = itertools.islice(rows, place + 1)
    names = [cells.as_text(cell).strip() for cell in header.record]
    return titles, header, [""] * len(names) if is_numbering(names) else names


def is_numbering(row: list[str]) -> bool:
    """The header that pandas writes for columns without names."""
    numbers = row if row[0] else row[1:]
    return len(numbers) > 1 and numbers == [str(place) for place in range(len(numbers))]


def _votes(row: list[str], below: list[list[str]], options: Options) -> int:
    others = [other for other in below if other != row]  # joined files repeat their header
    columns = itertools.zip_longest(row, *others, fillvalue="")
    return sum(_vote(top.strip(), list(map(str.strip, rest)), options) for top, *rest in columns if top.strip())


def _vote(cell: str, column: list[str], options: Options) -> int:
    """Above zero if the cell seems to name its column, and below if it seems to belong in it."""
    if _is_given(cell, options):
        return 2
    if cells.is_number(cell) or cells.DATE.fullmatch(cell) or cell in cells.MISSING_WORDS:
        return -1
    if cells.mostly(cells.is_number, column):
        return 2
    if cells.are_labels(column):
        counts = Counter(map(str.casefold, filter(None, column)))
        if cell.casefold() in counts or cell.casefold() in labels.SENTIMENT_WORDS:
            return -1
        if cells.is_known_name(cell) and cells.is_named(cell, cells.LABEL_NAMES):
            return 2
        if 1 not in counts.values():  # no class is as rare as this one would be
            return 1
    if cells.is_known_name(cell):
        return 1
    if cells.is_prose(cell):
        return 0 if SURVEY_QUESTION.fullmatch(cell) or cell.istitle() else -1
    return 1 if cell.isidentifier() and cells.mostly(lambda other: " " in other or cells.is_prose(other), column) else 0


def _is_given(cell: str, options: Options) -> bool:
    given = [name for name in options.text_columns + options.label_columns if not name.isdecimal()]
    return any(plain_name(cell) == plain_name(name) != "" for name in given if len(cell) < 2 * len(name) + 10)
