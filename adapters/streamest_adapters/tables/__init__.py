"""Tables in and out: CSV, Parquet and JSON Lines read in chunks of numbers, and results written as CSV.

A file becomes blocks of cells (`delimited`, `records`), a long-form table's blocks become wide
(`long_form`), and a `Table` turns the cells that were asked for into numbers and times (`numbers`, `times`).
`intervals` and `replicates` pick the data of a fit from a `Table`.
"""

from streamest_adapters.tables.options import TableOptions
from streamest_adapters.tables.table import Chunk, Table, open_table
from streamest_adapters.tables.writer import ResultWriter

__all__ = ["Chunk", "ResultWriter", "Table", "TableOptions", "open_table"]
