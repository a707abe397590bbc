"""The library call that opens each kind of file, and the limits on its size."""

import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle
from pyarrow.parquet import ParquetFile

from snpexp.arrays import MAX_POINTS
from snpexp.datafile.grid import PROBE, TYPOGRAPHY, Grid, Options, Row, shapes_of
from snpexp.errors import InputError, unknown

MAX_BYTES = 500 * 10**6
MAX_LINES = 3 * MAX_POINTS  # leaves room for empty rows and missing values
MAX_COLUMNS = 16_384  # as many as a spreadsheet has
MAX_CELLS = 50 * MAX_POINTS

# The bytes that each format starts with.
XLSX, XLS = WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
STATA = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"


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
    except InputError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {what}: {cause}") from None


def read_bytes(path: str | Path) -> bytes:
    """The content of a file, unpacked if its name ends in .gz, .bz2, .xz or .zip."""
    # pandas would take some relative paths for addresses on the web.
    source = sys.stdin.buffer if path == "-" else Path(path).absolute()
    with _reading("it"), get_handle(source, "rb", compression="infer", is_text=False) as file:
        content = file.handle.read(MAX_BYTES + 1)
    check_size(len(content))
    return content


def decode(content: bytes, encoding: str | None) -> str:
    """Text in ``encoding``, or else in Unicode. A letter that is not becomes U+FFFD."""
    with _reading("the text"):
        text = content.decode(encoding or json.detect_encoding(content), errors="replace")
    if "\0" in text and text.count("\0") + text.count("\ufffd") > len(text) / 10:
        raise InputError("this is not text, Excel, Stata, Parquet or .npy; save it as one of those")
    return text.removeprefix("\ufeff")


def typed_table(content: bytes) -> pd.DataFrame | None:
    """The table in a NumPy, Stata or Parquet file, or None for any other content."""
    if content.startswith(b"\x93NUMPY"):
        with _reading("the array as a table"):
            return pd.DataFrame(np.load(io.BytesIO(content)).squeeze())
    if re.match(STATA, content):
        with _reading("the Stata file"):
            return pd.read_stata(io.BytesIO(content), convert_categoricals=False)
    if content.startswith(b"PAR1") and b"\0" in content:
        with _reading("the Parquet file"):
            return _parquet(ParquetFile(io.BytesIO(content)))
    return None


def _parquet(file: ParquetFile) -> pd.DataFrame:
    """Only the columns of numbers are unpacked, since their size is known beforehand."""
    fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level")]
    check_size(lines=file.metadata.num_rows, cells=file.metadata.num_rows * len(fields))
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    numeric = [field.name for field in fields if any(test(field.type) for test in tests)]
    numbers = file.read(numeric).to_pandas(ignore_metadata=True).astype(float)
    return numbers.reindex(columns=[field.name for field in fields], fill_value="text")


def worksheet(content: bytes, sheet: str | None, options: Options) -> Grid:
    """The sheet of that name, or else the only one that holds numbers."""
    with _reading("the workbook"):
        if content.startswith(XLSX):
            check_size(sum(part.file_size for part in ZipFile(io.BytesIO(content)).infolist()))
        book = pd.ExcelFile(io.BytesIO(content))
        names = book.sheet_names
        if sheet is None and len(names) > 1:
            names = [name for name in names if _holds_numbers(book, name)] or names[:1]
            if len(names) > 1:
                raise InputError(f"sheets {', '.join(names)} hold numbers. Choose with --sheet.")
        if sheet is not None and sheet not in names:
            raise unknown("sheet", sheet, names)
        rows = _sheet_rows(book, sheet or names[0], options.decimal or ".")
    return Grid(rows, shapes_of(rows, options.missing))


def _holds_numbers(book: pd.ExcelFile, name: str) -> bool:
    """Whether several rows hold numbers. A sheet of notes may have a year or a count."""
    return sum("n" in shape for shape in shapes_of(_sheet_rows(book, name, ".", PROBE))) > 2


def _sheet_rows(book: pd.ExcelFile, name: str, mark: str, most: int | None = None) -> list[Row]:
    def spell(cell: object) -> str:
        if isinstance(cell, float):  # With an exponent, 1.234 cannot be taken for 1234.
            return np.format_float_scientific(cell).replace(".", mark)
        return str(cell).translate(TYPOGRAPHY).strip()

    if book.engine == "openpyxl":  # An .xlsx file does not store its empty cells.
        check_size(cells=(book.book[name].max_row or 0) * (book.book[name].max_column or 0))
    table = pd.read_excel(book, name, header=None, dtype=object, na_filter=False, nrows=most)
    return [tuple(map(spell, row)) for row in table.to_numpy()]
