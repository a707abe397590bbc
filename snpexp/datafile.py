"""One column of numbers from a file, as people and spreadsheets save them.

A file becomes a table of text cells, indexed by line. Its first rows settle the separator, the
header and the column; then every cell of that column must be a number or a missing value.
"""

import io
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from snpexp.arrays import FloatArray
from snpexp.errors import InputError, unknown

MAX_BYTES = 500 * 10**6
MAX_COLUMNS = 16_384  # as many as a spreadsheet has
PROBE = 200  # rows that settle a file's layout

# Keyed by the decimal mark; the other mark, a space or an apostrophe may group thousands.
NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in (".,", ",.")
}
ANY_NUMBER = "|".join(NUMBER.values())
MISSING = {"", "-", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"}
LABEL_COLUMN = r"(?i)date|year|id|index"
TOTAL_ROW = r"(?i)(?:grand )?(?:totals?|sum|mean|average):?"
# Text just above the numbers that is a value gone wrong, not their name: "<0.5" or "#DIV/0!",
# and also "about 12.5" if a name stands above it.
SPOILT = r"(?i)^\W*\d+[.,]\d|^\W*\d[\W\d]*$|^#.*[!?]$|^-?inf(inity)?$"
SPOILT_BELOW_NAME = rf"{SPOILT}|^\S+ -?\d+[.,]\d+$"
TYPOGRAPHY = str.maketrans("−\u00a0\u202f", "-  ")


class Column(NamedTuple):
    """The values, and what the user should be told about how they were read."""

    values: FloatArray
    notes: list[str]


def read_column(
    path: str | Path,
    column: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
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
        return _from_table(_worksheet(content, sheet), column, decimal)
    if content.count(b"\0") > len(content) / 100:
        raise InputError("this is not UTF-8 text, .xlsx or .npy; save it as one of those")
    text = content.decode("utf-8-sig", errors="replace").translate(TYPOGRAPHY)
    # pandas writes a missing value that is alone on its line as "".
    lines = ["NA" if line == '""' else line for line in re.split(r"\r\n|\r|\n", text)]
    separator = _separator(lines, column, decimal)
    return _from_table(_split(lines, separator), column, decimal, separator)


def _from_array(content: bytes, column: str | None) -> Column:
    try:
        table = pd.DataFrame(np.load(io.BytesIO(content)).squeeze())
    except ValueError as error:
        raise InputError(f"cannot read the array as a table: {error}") from None
    names = {i: name if isinstance(name, str) else "" for i, name in enumerate(table)}
    numeric = [i for i, dtype in enumerate(table.dtypes) if dtype.kind in "fiu"]
    chosen = _pick(names, numeric, column)
    if chosen not in numeric:
        raise InputError(f"column {column} does not hold numbers")
    values = table.iloc[:, chosen].to_numpy(float)
    missing = np.isnan(values)
    return Column(values[~missing], _missing_note(np.flatnonzero(missing) + 1, "row"))


def _worksheet(content: bytes, sheet: str | None) -> pd.DataFrame:
    try:
        sheets = pd.read_excel(
            io.BytesIO(content), None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read it as an .xlsx workbook: {error}") from None
    if sheet is None:
        filled = [name for name, table in sheets.items() if _numeric(_kinds(table.head(PROBE)))]
        if len(filled) > 1:
            raise InputError(f"sheets {', '.join(filled)} hold numbers. Choose with --sheet.")
        sheet = [*filled, *sheets][0]
    if sheet not in sheets:
        raise unknown("sheet", sheet, sheets)
    return sheets[sheet].fillna("NA").astype(str)


def _separator(lines: list[str], column: str | None, decimal: str | None) -> str:
    """The mark between columns; a space stands for any white space."""
    probe = [re.sub(r'"[^"]*"', "_", line).strip(" ") for line in lines[:PROBE] if line.strip()]
    body = probe[len(probe) // 2 :]  # below any title
    for mark in "\t;|":
        if sum(mark in line for line in body) > len(body) / 2:
            return mark
    words = [word for line in body for word in line.split() if "," in word]
    if not all(re.fullmatch(ANY_NUMBER, word) and word[-1] != "," for word in words):
        return "," if len(words) > len(body) / 2 else "\t"
    if words and decimal is None:
        # "12,5" is one number or two. A header tells which, or else the look of the rows does.
        header = [line for line in probe[: -len(body)] if not re.search(r"\d,\d|\d$", line)][-1:]
        if header and re.search(r",\S", header[0]):
            return ","
        uneven = len({line.count(",") for line in body}) > 1
        if not (header or uneven or re.search(r",0\d", " ".join(probe))):
            if column is not None:
                return ","
            raise InputError(
                f'"{words[0]}" can be one number or two columns. Give --column to pick a column, '
                'or --decimal "," (a decimal comma) or --decimal "." (commas group thousands).'
            )
    spaced = sum(" " in line and not re.fullmatch(ANY_NUMBER, line) for line in body)
    return " " if spaced > len(body) / 2 else "\t"


def _split(lines: list[str], separator: str) -> pd.DataFrame:
    if separator == " ":
        lines = [" ".join(line.removeprefix("#").split()) for line in lines]
    width = 1 + max(line.count(separator) for line in lines)
    if width > MAX_COLUMNS:
        raise InputError(f"a line has {width:,} fields; the values must run down a column")
    try:
        return pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=separator,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"cannot split it into columns; is a quote left open? {error}") from None


def _from_table(
    table: pd.DataFrame, column: str | None, decimal: str | None, separator: str = ""
) -> Column:
    table.index += 1
    table = table[(table != "").any(axis=1)]
    if table.empty:
        raise InputError("it holds no data")
    if table.iloc[0].tolist()[:2] == ["", "0"]:  # pandas numbers the columns that have no name
        table = table.iloc[1:]
    header = _header(table.head(PROBE), column)
    body, notes = table.iloc[len(header) :], []
    while len(body) and body.iloc[-1].str.strip().str.fullmatch(TOTAL_ROW).any():
        notes.append(f"Left out the summary row on line {body.index[-1]}.")
        body = body.iloc[:-1]
    names = _names(header, body.head(PROBE), column)
    numeric = _numeric(_kinds(body.head(PROBE)))
    measured = [i for i in numeric if not _is_label(names[i], body[i].head(PROBE))]
    chosen = _pick(names, measured or numeric, column)
    spoilt = SPOILT_BELOW_NAME if len(header) > 1 else SPOILT
    if any(re.search(spoilt, cell) and not _same(cell, column) for cell in header[chosen][-1:]):
        body = table.iloc[len(header) - 1 :]
    cells = body[chosen].str.strip()
    missing = cells.str.lower().isin(MISSING)
    notes += _missing_note(cells.index[missing].to_numpy(), "line")
    if names[chosen] or len(numeric) > 1:
        notes.insert(0, f"Read column {_describe(chosen, names)}.")
    return Column(_numbers(cells[~missing], decimal, separator), notes)


def _kinds(table: pd.DataFrame) -> pd.DataFrame:
    """Each cell as "number", "date" (any other run of digits and marks), "text", or "" if empty."""

    def kind(cell: object) -> str:
        text = str(cell).strip()
        if text.lower() in MISSING:
            return ""
        if re.fullmatch(ANY_NUMBER, text):
            return "number"
        return "date" if re.match(r"\d+[-/.: ].*\d", text) else "text"

    return table.map(kind)


def _numeric(kinds: pd.DataFrame) -> list[int]:
    """The columns whose filled cells are numbers, a third of them at least."""
    numbers, filled = (kinds == "number").sum(), (kinds != "").sum()
    return list(kinds.columns[numbers > filled / 3])


def _header(probe: pd.DataFrame, column: str | None) -> pd.DataFrame:
    """The rows above the data: titles, names and units."""
    kinds = _kinds(probe)
    if not _numeric(kinds):
        return probe.head(1)
    usual = kinds.where(kinds != "").mode().iloc[0]
    typed = usual.isin(["number", "date"])
    agrees = ((kinds == usual) & typed).any(axis=1).to_numpy()
    clashes = ((kinds == "text") & (typed | usual.isna())).any(axis=1).to_numpy()
    named = probe.map(lambda cell: _same(cell, column)) & (kinds == "text") & typed
    below_name = int(named.any(axis=1).to_numpy().argmax())
    first_clean = below_name + int((agrees & ~clashes)[below_name:].argmax())
    # A row with both a clash and a value is a spoilt data row if a header stands above it.
    wordy = np.flatnonzero(((kinds == "text").any(axis=1) & ~agrees)[:first_clean])
    return probe.head(wordy[-1] + 1 if wordy.size else int(clashes[:first_clean].sum()))


def _names(header: pd.DataFrame, body: pd.DataFrame, column: str | None) -> dict[int, str]:
    """Each column's name, from the header row that has ``column``, or else the last full one."""
    rows = [[cell.strip("# \t") for cell in row] for row in header.to_numpy()[::-1]]
    names = max(
        rows,
        key=lambda row: (any(_same(name, column) for name in row), sum(map(bool, row))),
        default=[""] * body.shape[1],
    )
    filled = (body != "").any().to_numpy()
    # R's write.table gives its column of row numbers no place in the header.
    if rows and names[0] and sum(map(bool, names)) == filled.sum() - 1 and _is_label("", body[0]):
        names = ["", *names[:-1]]
    return dict(enumerate(names))


def _is_label(name: str, cells: pd.Series) -> bool:
    """Whether a numeric column names the rows (dates, row numbers) instead of measuring them."""
    steps = pd.to_numeric(cells, errors="coerce").diff().dropna()
    return bool(re.fullmatch(LABEL_COLUMN, name) or (len(steps) and (steps == 1).all()))


def _same(name: str, column: str | None) -> bool:
    return column is not None and name.strip().casefold() == column.strip().casefold()


def _describe(position: int, names: Mapping[int, str]) -> str:
    return f'{position + 1} ("{names[position]}")' if names[position] else f"{position + 1}"


def _pick(names: Mapping[int, str], numeric: list[int], column: str | None) -> int:
    """The position of the column that the user asked for, or of the only numeric one."""
    if column is None:
        found = numeric
    else:
        found = [i for i, name in names.items() if name == column]
        found = found or [i for i, name in names.items() if _same(name, column)]
        found = found or [i for i in names if column == str(i + 1)]
        if not found:
            raise unknown("column", column, [name or str(i + 1) for i, name in names.items()])
    if not found:
        raise InputError("found no column of numbers")
    if len(found) > 1:
        listed = ", ".join(_describe(i, names) for i in found[:20])
        raise InputError(f"columns {listed} could each be the data. Choose with --column.")
    return found[0]


def _numbers(cells: pd.Series, decimal: str | None, separator: str) -> FloatArray:
    """Convert ``cells`` with the decimal mark that suits the most of them."""
    marks = [decimal] if decimal else list(NUMBER)
    if decimal is None and separator != ";" and not cells.str.contains(",", regex=False).any():
        marks = ["."]
    valid = {mark: cells.str.fullmatch(NUMBER[mark]) for mark in marks}
    mark = max(marks, key=lambda mark: valid[mark].sum())
    if not valid[mark].all():
        bad = cells[~valid[mark]]
        more = f" (and {len(bad) - 1:,} more like it)" if len(bad) > 1 else ""
        raise InputError(f"line {bad.index[0]}: {bad.iloc[0][:40]!r} is not a number{more}")
    if len(marks) > 1 and valid[","].all() and valid["."].all():
        marked = cells[cells.str.contains("[.,]")]
        if separator == ";" and marked.str.contains(",").all():
            mark = ","
        elif len(marked):
            raise InputError(
                f'line {marked.index[0]}: "{marked.iloc[0]}" can have a decimal mark or a '
                'thousands mark. Name the decimal mark with --decimal "." or --decimal ",".'
            )
    plain = str.maketrans(mark, ".", " '" + ".,".replace(mark, ""))
    return np.array([float(cell.translate(plain)) for cell in cells.to_numpy()])


def _missing_note(places: np.ndarray, unit: str) -> list[str]:
    if not places.size:
        return []
    values = "value, on" if places.size == 1 else "values, the first on"
    return [f"Left out {places.size:,} missing {values} {unit} {places[0]}."]
