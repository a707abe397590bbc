"""One column of numbers from a file, as people and programs save them.

``formats`` opens the file, and ``text`` splits it into a ``grid`` of cells. Then ``top`` finds
where the table starts, ``columns`` finds the column, ``body`` finds the rows that hold its values,
and ``values`` converts them. Each module opens with its rules. Where they leave two readings, it
raises an error that names both, and the option that settles it.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from snpexp.datafile import formats
from snpexp.datafile.grid import Options
from snpexp.datafile.text import split_text
from snpexp.datafile.values import Column, read_frame, read_grid
from snpexp.errors import InputError


def read_column(
    path: str | Path,
    column: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    *,
    rows: str | None = None,
    missing: Sequence[str] = (),
    encoding: str | None = None,
) -> Column:
    """Read one column of a text, Excel, Stata, Parquet or ``.npy`` file.

    Args:
        path: The file, which may be compressed, or ``-`` for standard input.
        column: The column's name, or its position from 1.
        decimal: The decimal mark, "." or ",".
        sheet: The name of a workbook's sheet.
        rows: The lines that hold the values, as "4-33" or "4-".
        missing: The file's own codes for a missing value. "none" says that it has no others.
        encoding: The encoding of text that is not Unicode, as "cp1252".

    Example:
        ``values, notes = read_column("co2.csv", "average", missing=["-99.99"])``
    """
    if decimal not in (None, ".", ","):
        raise InputError(f'--decimal must be "." or ",", not "{decimal}"')
    options = Options(column, decimal, _parse_rows(rows), missing)
    content = formats.read_bytes(path)
    if content.startswith(formats.WORKBOOKS):
        return read_grid(formats.worksheet(content, sheet, decimal or "."), options)
    if (frame := formats.typed_table(content)) is not None:
        formats.check_size(lines=len(frame), columns=frame.shape[1], cells=frame.size)
        return read_frame(frame, options)
    return read_grid(split_text(formats.decode(content, encoding), options), options)


def _parse_rows(rows: str | None) -> slice:
    if rows is None:
        return slice(None)
    if ends := re.fullmatch(r"([1-9]\d{0,8})[-:]([1-9]\d{0,8})?", rows):
        first, last = int(ends[1]), int(ends[2]) if ends[2] else None
        if last is None or first <= last:
            return slice(first - 1, last)
    raise InputError(f'--rows takes a first and a last line, as 4-33 or 4-, not "{rows}"')
