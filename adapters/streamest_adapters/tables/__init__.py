"""Tables in and out: files of many formats read in chunks of numbers, and results written as CSV.

A file becomes blocks of cells (`formats`), which get their times and their order (`wide_form`, `long_form`),
and a `Table` turns the cells that were asked for into numbers. `intervals` and `replicates` pick the data of
a fit from a `Table`.
"""

from streamest_adapters.tables.options import TableOptions
from streamest_adapters.tables.table import Chunk, Table, open_table
from streamest_adapters.tables.writer import ResultWriter

__all__ = ["Chunk", "ResultWriter", "Table", "TableOptions", "open_table"]
