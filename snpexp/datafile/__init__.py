"""One column of numbers from a file, as people and spreadsheets save them.

A file becomes a table of text cells, indexed by line. Its first rows settle the separator, the
header and the column; then every cell of that column must be a number or a missing value.
"""

import io
import sys
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from snpexp.datafile.cells import NUMBER, PROBE, TYPOGRAPHY, cell_kinds, numeric_columns
from snpexp.datafile.table import Column, missing_note, pick_column, read_table
from snpexp.datafile.text import split_text
from snpexp.errors import InputError, unknown

MAX_BYTES = 500 * 10**6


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
    """Read a text, ``.xlsx`` or ``.npy`` file, or standard input if ``path`` is ``-``.

    ``column`` is a name or a position from 1, and ``decimal`` is "." or ",". They and ``sheet``
    are needed only where the file can be read in two ways.
    """
    if decimal not in (None, *NUMBER):
        raise InputError(f'--decimal must be "." or ",", not "{decimal}"')
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(error.strerror) from None
    if len(content) > MAX_BYTES:
        raise InputError(f"the file is over {MAX_BYTES // 10**6} MB; save the one column alone")
    if content.startswith(b"\x93NUMPY"):
        return _from_array(content, column)
    if content.startswith(b"PK\x03\x04"):
        return read_table(_worksheet(content, sheet), column, decimal)
    if encoding:
        content = content.decode(encoding).encode()
    table, separator = split_text(content, column, decimal)
    if rows:
        first, _, last = rows.partition("-")
        table = table.iloc[int(first or 1) - 1 : int(last or len(table))]
    table = table.replace(list(missing), "NA")
    return read_table(table, column, decimal, separator)


def _from_array(content: bytes, column: str | None) -> Column:
    try:
        table = pd.DataFrame(np.load(io.BytesIO(content)).squeeze())
    except ValueError as error:
        raise InputError(f"cannot read the array as a table: {error}") from None
    names = {i: name if isinstance(name, str) else "" for i, name in enumerate(table)}
    numeric = [i for i, dtype in enumerate(table.dtypes) if dtype.kind in "fiu"]
    chosen = pick_column(names, numeric, column)
    if chosen not in numeric:
        raise InputError(f"column {column} does not hold numbers")
    values = table.iloc[:, chosen].to_numpy(float)
    missing = np.isnan(values)
    return Column(values[~missing], missing_note(np.flatnonzero(missing) + 1, "row"))


def _worksheet(content: bytes, sheet: str | None) -> pd.DataFrame:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read it as an .xlsx workbook: {error}") from None
    if sheet is None:
        filled = [
            name for name, table in sheets.items() if numeric_columns(cell_kinds(table.head(PROBE)))
        ]
        if len(filled) > 1:
            raise InputError(f"sheets {', '.join(filled)} hold numbers. Choose with --sheet.")
        sheet = [*filled, *sheets][0]
    if sheet not in sheets:
        raise unknown("sheet", sheet, sheets)
    return sheets[sheet].fillna("NA").map(lambda cell: cell.translate(TYPOGRAPHY))
