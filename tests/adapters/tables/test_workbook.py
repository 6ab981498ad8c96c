from datetime import datetime

import numpy as np
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from streamest.core.errors import UserError
from streamest_adapters.tables import TableOptions, open_table
from tests.support.tables import nanoseconds

ROWS = [
    ["Rig 4,\nleft"],
    [],
    ["Time", "Force", "Open"],
    [None, "N", None],
    [datetime(2025, 3, 14), 1.234, True],
    [datetime(2025, 3, 14, 0, 0, 1, 250_000), 1 / 3, False],
    [datetime(2025, 3, 14, 8), "=1/0", "Bad"],
    [datetime(2025, 3, 15), 1234.0, None],
    ["Total", 1235.5],
]


@pytest.fixture
def workbook(tmp_path):
    def write_and_open(sheets, **options):
        with xlsxwriter.Workbook(
            path := tmp_path / "data.xlsx", {"default_date_format": "d/m/yy h:mm"}
        ) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for at, row in enumerate(rows, start=1):
                    sheet.write_row(at, 1, row)
                    if "=1/0" in row:
                        sheet.write_formula(at, 2, "=1/0", None, "#DIV/0!")
        return open_table(path, TableOptions(**options))

    return write_and_open


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_sheet_is_read_as_a_table(workbook, decimal):
    opened = workbook({"About": [["Rate", 100]], "Empty": [], "Data": ROWS}, decimal=decimal)
    rows = opened.read(["Force", "Open"], time="Time")
    assert_array_equal(
        list(rows.numbers.values()), [[1.234, 1 / 3, np.nan, 1234], [1, 0, np.nan, np.nan]], strict=False
    )
    assert (rows.times - nanoseconds(2025, 3, 14)).tolist() == [0, 125e7, 8 * 3600e9, 24 * 3600e9]
    assert "'#DIV/0!' on line 8" in opened.notes()[0]


def test_one_of_several_sheets_is_asked_for(workbook):
    sheets = {"Monday": ROWS, "Tuesday": [["x"], [1], [2], [3]]}
    with pytest.raises(UserError, match=r"'Monday', 'Tuesday'.*--sheet"):
        workbook(sheets)
    assert workbook(sheets, sheet="tuesday").names == ["x"]
