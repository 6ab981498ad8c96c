"""A sheet of an Excel or OpenDocument workbook, read by the rules of separated text."""

import csv
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import finalize

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from streamest.core.errors import UserError
from streamest_adapters.tables import names
from streamest_adapters.tables.blocks import check_column_count, check_size
from streamest_adapters.tables.delimited import Delimited
from streamest_adapters.tables.layout import HEAD_ROWS
from streamest_adapters.tables.options import TableOptions

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
LARGEST_WORKBOOK = 100 * 10**6


class Workbook(Delimited):
    """The sheet is copied to a temporary file, a line for each row, so a line's number is its row's."""

    def __init__(self, path: Path, options: TableOptions) -> None:
        check_size(path, LARGEST_WORKBOOK, "a workbook")
        folder = TemporaryDirectory()
        finalize(self, folder.cleanup)
        copy = Path(folder.name, "sheet.csv")
        try:
            with (
                CalamineWorkbook.from_path(path) as book,
                copy.open("w", encoding="utf-8", newline="") as file,
            ):
                sheet = _sheet(book, options.sheet)
                check_column_count(sheet.width)
                rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                csv.writer(file).writerows([_text(cell, options.decimal) for cell in row] for row in rows)
        except CalamineError as error:
            raise UserError(f"this is not a workbook that can be read ({error})") from None
        super().__init__(copy, replace(options, separator=",", encoding="utf-8"))


def _sheet(book: CalamineWorkbook, stated: str | None) -> CalamineSheet:
    if stated:
        return book.get_sheet_by_name(
            names.require(stated, book.sheet_names, "sheet"), load_merged_cells=False
        )
    visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if _has_numbers(sheet)] or filled
    if len(tables) > 1:
        raise UserError(
            f"the sheets {names.listed([each.name for each in tables])} hold data. Give one with --sheet."
        )
    if not tables:
        raise UserError("the file is empty")
    return tables[0]


def _has_numbers(sheet: CalamineSheet) -> bool:
    """In several rows, as a cover sheet has not."""
    rows = sheet.to_python(nrows=HEAD_ROWS)
    return sum(any(isinstance(cell, int | float) for cell in row) for row in rows) > 2


def _text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell).replace(".", decimal or ".")
    return " ".join(str(cell).splitlines())
