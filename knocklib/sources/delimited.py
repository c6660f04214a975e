"""Cut lines into records at a separator, with CSV's quoting, but never losing rows to a stray quote."""

import csv
import re
from collections.abc import Container, Iterator

from knocklib.base.messages import KnockError
from knocklib.formats import labels
from knocklib.formats.corpus import MAX_LINE_BYTES

Row = tuple[int, list[str], str]  # the line it starts on, its cells (none for a blank line), and its text as written

# Texts are full of these, so a file that uses one must quote. Files with tabs or bars often do not.
ALWAYS_QUOTED = (",", ";")


def records(
    name: str, lines: Iterator[str], separator: str, number: int = 1, known_labels: Container[str] = ()
) -> Iterator[Row]:
    """Yield the records, the first being on line `number`.

    `known_labels` helps to tell a quoted field of several lines from rows that lie between two stray quotes.
    """
    csv.field_size_limit(MAX_LINE_BYTES)
    again: list[str] = []  # lines that a stray quote swallowed, the next one last
    taken: list[str] = []

    def take() -> str:
        if not (line := again.pop() if again else next(lines, "")):
            raise csv.Error
        taken.append(line)
        return line

    reader = _reader(iter(take, ""), separator) if len(separator) == 1 else None
    while line := again.pop() if again else next(lines, ""):
        if reader and '"' in line:
            again.append(line)
            taken.clear()
            try:
                cells: list[str] | None = next(reader)
            except csv.Error:
                cells = _without_padding("".join(taken), separator)
            if cells is not None and (len(taken) == 1 or not _are_rows(taken, separator, known_labels)):
                yield number, cells, "".join(taken)
                number += len(taken)
                continue
            if separator in ALWAYS_QUOTED and (len(taken) > 1 or line.count('"') % 2):
                raise KnockError(
                    f"{name}, line {number}: a quote opens and does not close at the end of a field, "
                    f'within {MAX_LINE_BYTES:,} characters; close it, and write a quote inside a text as ""'
                )
            again.extend(reversed(taken[1:]))
        cells = line.rstrip("\r\n").split(separator)
        yield number, cells if len(cells) > 1 or cells[0].strip() else [], line
        number += 1


def quoted(cell: str, separator: str) -> str:
    needs_quotes = separator in cell or '"' in cell or "\r" in cell or "\n" in cell
    return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell


def _reader(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)


def _without_padding(record: str, separator: str) -> list[str] | None:
    """Spaces after a closing quote are harmless, though a strict reader refuses them."""
    try:
        return next(_reader(iter([re.sub(rf'" +(?={re.escape(separator)}|\r?$)', '"', record)]), separator))
    except csv.Error:
        return None


def _are_rows(lines: list[str], separator: str, known_labels: Container[str]) -> bool:
    """Whether each line of what looks like one record has a label of its own."""
    return separator not in ALWAYS_QUOTED and all(
        separator in line
        and any(cell in known_labels or labels.is_usual(cell) for cell in map(str.strip, line.split(separator)))
        for line in lines
        if not line.isspace()
    )
