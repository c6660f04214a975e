"""What every table that passes through a spreadsheet needs: its header found, and its text kept from running."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

USUAL_SEPARATORS = ("\t", ",", ";", "|")
MOST_ROWS_ABOVE_HEADER = 20  # a title, a subtitle and a few notes
# Spreadsheets look past leading spaces, and the East Asian ones take full-width signs too.
FORMULA_START = re.compile(r"[\t\r]|\s*[-=+@＝＋－＠]")
SIGNED_NUMBER = re.compile(r" *[-+]([0-9.,]+([eE][-+]?[0-9]+)?%?)? *")


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet might run the cell. `+1` and `-0.5` are only numbers."""
    return bool(FORMULA_START.match(cell)) and not SIGNED_NUMBER.fullmatch(cell)


def defused(cell: str) -> str:
    """A leading apostrophe makes a spreadsheet take the cell for text. Doing this twice changes nothing."""
    return "'" + cell if is_formula(cell) else cell


def words_in(name: str) -> list[str]:
    """`reviewText`, `Review Text` and `review_text` are the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def plain_name(name: str) -> str:
    """A column's name without its case, spaces and punctuation: two names that agree in this are one."""
    return "".join(words_in(name))


class Header(NamedTuple):
    place: int  # among the rows; titles may stand above it
    expected_names: int  # how many it holds; with none, nothing shows that the table has a header


def find_header(rows: Sequence[Sequence[str]], is_expected: Callable[[str], bool]) -> Header:
    """The first of the top rows that holds the most names of the kind expected."""
    counts = [sum(map(is_expected, row)) for row in rows[: MOST_ROWS_ABOVE_HEADER + 1]] or [0]
    return Header(counts.index(max(counts)), max(counts))
