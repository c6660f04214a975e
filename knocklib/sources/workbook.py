"""Excel workbooks (.xlsx), through openpyxl."""

import itertools
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from knocklib.base.messages import KnockError, note
from knocklib.base.spreadsheets import MOST_ROWS_ABOVE_HEADER
from knocklib.formats import labels
from knocklib.sources import extra, header, streams
from knocklib.sources.cells import as_text
from knocklib.sources.table import Options, Row, Table, check_width, sampled

SUFFIXES = (".xlsx", ".xlsm")
XML_COST, CELL_BYTES = 10, 8  # in memory: for each byte of XML that is parsed, and for even an empty cell
MAX_ROWS = 1_048_576  # Excel's own


def table(name: str, file: IO[bytes], options: Options) -> Table:
    with streams.catching_damage(name):
        parts = zipfile.ZipFile(file).infolist()
        if not any(part.filename.startswith("xl/") and part.filename.endswith("workbook.xml") for part in parts):
            raise KnockError(f"{name} is a zip file, but no .xlsx workbook; {streams.SAVE_AS_CSV}, or unpack it")
        streams.check_expansion(name, file.seek(0, 2), sum(part.file_size for part in parts), XML_COST)
        sheet = _chosen(name, _opened(name, file, data_only=True).worksheets, options)
    sample, rows = sampled(_rows(name, sheet, lambda: _opened(name, file, data_only=False)[sheet.title]))
    titles, top, names = header.take(rows, header.place_of(_as_texts(sample), options))
    width = max((len(row.record or ()) for row in sample), default=0)
    rows = (_padded(row, width) if row.record or width == 1 else row for row in rows)
    where = f"its header in row {top.number}" if top else "no header"
    description = f"the sheet {labels.shortened(sheet.title)} with {where}"
    return Table(name, ".xlsx", description, names + [""] * (width - len(names)), rows, top, titles)


def _padded(row: Row, width: int) -> Row:
    values = row.record or []
    return Row(row.number, values + [None] * (width - len(values)), row.size)


def _opened(name: str, file: IO[bytes], data_only: bool) -> Any:
    warnings.filterwarnings("ignore", module="openpyxl")  # about styles and the like, which it cannot keep
    return extra.load("openpyxl", name).load_workbook(file, read_only=True, data_only=data_only, keep_links=False)


def _chosen(name: str, sheets: list[Any], options: Options) -> Any:
    """The sheet that was asked for; else the only one in view that has cells, or the most known names at its top."""
    if options.sheet is not None:
        numbered = [sheet for number, sheet in enumerate(sheets, 1) if str(number) == options.sheet]
        fitting = [sheet for sheet in sheets if sheet.title.casefold() == options.sheet.casefold()] or numbered
    else:
        tops = {sheet: list(itertools.islice(_rows(name, sheet), MOST_ROWS_ABOVE_HEADER + 1)) for sheet in sheets}
        sheets = [
            each for each in sheets if each.sheet_state == "visible" and any(row.record for row in tops[each])
        ] or sheets[:1]
        names = [header.by_names(_as_texts(tops[sheet]), options).expected_names for sheet in sheets]
        fitting = [sheet for sheet, count in zip(sheets, names, strict=True) if count == max(names)]
    titles = ", ".join(labels.shortened(sheet.title, 40) for sheet in sheets[:20])
    if len(fitting) != 1:
        raise KnockError(f"{name}: choose a sheet with --sheet: {titles}")
    if options.sheet is None and len(sheets) > 1:
        note(f"{name} has the sheets {titles}; one is read, and --sheet chooses another")
    return fitting[0]


def _as_texts(rows: list[Row]) -> list[list[str]]:
    return [list(map(as_text, row.record or ())) for row in rows]


def _rows(name: str, sheet: Any, with_formulas: Callable[[], Any] | None = None) -> Iterator[Row]:
    """A formula gives the value that Excel saved with it. pandas saves none, but its `=1+1` was a text."""
    from openpyxl.cell.read_only import EMPTY_CELL
    from openpyxl.utils.escape import unescape

    formulas: Iterator[tuple[int, Any]] | None = None
    sheet.reset_dimensions()  # some programs state them wrongly
    with streams.catching_damage(name):
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if number > MAX_ROWS:
                raise KnockError(
                    f"{name}: more than the {MAX_ROWS:,} rows that a sheet may have; {streams.SAVE_AS_CSV}"
                )
            values = [cell.value for cell in cells]
            if with_formulas and any(
                cell.value is None and cell is not EMPTY_CELL and not cell.has_style for cell in cells
            ):
                if formulas is None:
                    other = with_formulas()
                    other.reset_dimensions()
                    formulas = enumerate(other.iter_rows(values_only=True), 1)
                written = next(row for place, row in formulas if place == number)
                values = [formula if value is None else value for value, formula in zip(values, written, strict=True)]
            while values and values[-1] is None:
                values.pop()
            check_width(name, len(values))
            values = [unescape(value) if isinstance(value, str) else value for value in values]
            yield Row(number, values or None, CELL_BYTES * len(cells) + sum(len(as_text(value)) for value in values))
