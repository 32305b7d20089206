"""Tables of usage: CSV, Parquet, DataFrames and flat JSON records.

Worker processes only recognise records, so pandas is imported when a table is read.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cacheworth.readers.options import ReadOptions
from cacheworth.readers.tables.names import is_usage_record

if TYPE_CHECKING:
    import pandas as pd

    from cacheworth.model.trace import Trace

__all__ = ["is_usage_record", "read_frame", "read_table_file"]


def read_table_file(path: str, options: ReadOptions) -> "Trace | None":
    """The rounds of a delimited or Parquet file; None if it is not a table of usage."""
    from cacheworth.readers.tables.dialects import read_table
    from cacheworth.readers.tables.files import open_table

    table = open_table(path, options)
    return None if table is None else read_table(table, options)


def read_frame(
    frame: "pd.DataFrame",
    options: ReadOptions,
    source: str = "DataFrame",
    lines: Sequence[int] | None = None,
) -> "Trace | None":
    """The rounds of a frame, whose rows are numbered from 1 unless `lines` says otherwise."""
    from cacheworth.readers.tables.dialects import read_table
    from cacheworth.readers.tables.table import Table

    return read_table(Table.of_frame(frame, source, lines), options)
