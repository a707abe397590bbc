"""The library call that opens each kind of file, and the limits on its size."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
from pyarrow.parquet import read_metadata

from snpexp.arrays import MAX_POINTS
from snpexp.datafile.grid import JOINT, PROBE, Grid
from snpexp.errors import InputError, unknown

MAX_BYTES = 500 * 10**6
MAX_LINES = 3 * MAX_POINTS  # leaves room for empty rows and missing values
MAX_COLUMNS = 16_384  # as many as a spreadsheet has
MAX_CELLS = 50 * MAX_POINTS

# The bytes that each format starts with.
XLSX, XLS = WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
STATA = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"
UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

# To ASCII, from typographic marks and from the wide digits of East Asian keyboards.
TYPOGRAPHY = str.maketrans("−\u00a0\u202f\u2009’－．０１２３４５６７８９", "-   '-.0123456789")


def check_size(size: int = 0, lines: int = 0, columns: int = 0, cells: int = 0) -> None:
    """Refuse a table with too many bytes, lines, columns or cells."""
    if size > MAX_BYTES:
        raise InputError(f"it holds over {MAX_BYTES // 10**6} MB; save the one column alone")
    if lines > MAX_LINES:
        raise InputError(f"it has over {MAX_LINES:,} lines, and a fit takes {MAX_POINTS:,} points")
    if columns > MAX_COLUMNS:
        raise InputError(f"a line has {columns:,} fields; the values must run down a column")
    if cells > MAX_CELLS:
        raise InputError(f"the table has over {MAX_CELLS:,} cells; save the one column alone")


@contextmanager
def _reading(what: str) -> Iterator[None]:
    """Name the cause when a library fails. Each has many kinds of error for a damaged file."""
    try:
        yield
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {what}: {cause}") from None


def _open_zip(path: Path, _mode: str) -> IO[bytes]:
    with ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
        if len(names) != 1:
            raise InputError(f"the archive must hold one file, not {names[:10]}")
        return archive.open(names[0])


def read_bytes(path: str | Path) -> bytes:
    """The content of a file, unpacked if the end of its name asks for that."""
    openers = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zip}
    opener: Any = openers.get(Path(path).suffix.lower(), open)
    with _reading("it"), sys.stdin.buffer if path == "-" else opener(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    check_size(len(content))
    return content


def decode(content: bytes, encoding: str | None) -> str:
    """The text in ``content``. A letter that the encoding lacks becomes U+FFFD."""
    encoding = encoding or ("utf-16" if content.startswith(UTF16) else "utf-8")
    with _reading("the text"):
        text = content.decode(encoding, errors="replace").removeprefix("\ufeff")
    if text.count("\0") > len(text) / 1000:
        raise InputError("this is not UTF-8 text, Excel, Stata, Parquet or .npy; try --encoding")
    return text


def typed_table(content: bytes) -> pd.DataFrame | None:
    """The table in a NumPy, Stata or Parquet file, or None for any other content."""
    file = io.BytesIO(content)
    if content.startswith(b"\x93NUMPY"):
        with _reading("the array as a table"):
            return pd.DataFrame(np.load(file).squeeze())
    if re.match(STATA, content):
        with _reading("the Stata file"):
            return pd.read_stata(file, convert_categoricals=False)
    if content.startswith(b"PAR1") and b"\0" in content:
        with _reading("the Parquet file"):
            size = read_metadata(file)
            check_size(lines=size.num_rows, cells=size.num_rows * size.num_columns)
            return pd.read_parquet(file)
    return None


def worksheet(content: bytes, sheet: str | None, decimal: str) -> Grid:
    """The sheet of that name, or else the only one with several rows of numbers."""

    def spell(cell: object) -> str:
        if isinstance(cell, float):  # With an exponent, 1.234 cannot be taken for 1234.
            return np.format_float_scientific(cell).replace(".", decimal)
        return str(cell).translate(TYPOGRAPHY)

    def read(name: str, most: int | None = None) -> Grid:
        with _reading("the workbook"):
            if book.engine == "openpyxl":  # An .xlsx file does not store its empty cells.
                check_size(cells=(book.book[name].max_row or 0) * (book.book[name].max_column or 0))
            rows = pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=most)
        return Grid([JOINT.join(map(spell, row)) for row in rows.to_numpy()])

    def holds_numbers(name: str) -> bool:
        top = read(name, PROBE)
        return sum("n" in top.shape(i) for i in range(len(top.joined))) > 2

    with _reading("the workbook"):
        if content.startswith(XLSX):
            check_size(sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()))
        book = pd.ExcelFile(io.BytesIO(content))
    names = book.sheet_names
    if sheet is None:
        filled = list(filter(holds_numbers, names))
        if len(filled) > 1:
            raise InputError(f"sheets {', '.join(filled)} hold numbers. Choose with --sheet.")
        sheet = (filled or names)[0]
    if sheet not in names:
        raise unknown("sheet", sheet, names)
    return read(sheet)
