"""From a table of cells to one column of numbers: below the header, beside the labels."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from snpexp.arrays import FloatArray
from snpexp.datafile.cells import (
    MISSING,
    PROBE,
    cell_kinds,
    counts_rows,
    numeric_columns,
    to_numbers,
)
from snpexp.errors import InputError, unknown

TIME_COLUMN, LABEL_COLUMN = r"(?i)date|datum|timestamp|year", r"(?i)id|index"
COMPACT_DATE = r"(19|20)\d\d[01]\d[0-3]\d"
SUMMARY = r"(?i)(?:(?:grand )?totals?|sum|mean|average|median|s\.?d\.?|st\.? ?dev|std|variance):?"
MAYBE_SUMMARY = r"(?i)(?:n|count|min|max|minimum|maximum|se):?"  # or the name of a person or place
# Text just above the numbers that is a value gone wrong, not their name: "<0.5" or "#DIV/0!",
# and also "about 12.5" if a name stands above it.
SPOILT = r"(?i)^\W*\d+[.,]\d|^(?!\d+$)\W*\d[\W\d]*$|^#.*[!?]$|^-?inf(inity)?$|^(nd|bdl|<lo[dq])$"
SPOILT_BELOW_NAME = rf"{SPOILT}|^\S+ -?\d+[.,]\d+$|^\d\w*[.,]\w+$|^\d+ \S{{1,3}}$"


class Column(NamedTuple):
    """The values, and what the user should be told about how they were read."""

    values: FloatArray
    notes: list[str]


def read_table(
    table: pd.DataFrame, column: str | None, decimal: str | None, separator: str = ""
) -> Column:
    """The data in ``table``, whose cells are text and whose rows are the file's lines."""
    table.index += 1
    table = table[(table != "").any(axis=1)]
    if table.empty:
        raise InputError("it holds no data")
    if table.iloc[0].tolist()[:2] == ["", "0"]:  # pandas numbers the columns that have no name
        table = table.iloc[1:]
    header = _header(table.head(PROBE), column)
    if header.empty and _opens_with_names(table.head(PROBE), column):
        header = table.head(1)
    body, notes = table.iloc[len(header) :], []
    for _ in range(_summary_rows(body.tail(PROBE))):
        notes.append(f"Left out the summary row on line {body.index[-1]}.")
        body = body.iloc[:-1]
    names = _names(header, body.head(PROBE), column)
    numeric = numeric_columns(cell_kinds(body.iloc[:: len(body) // PROBE + 1]))
    measured = [i for i in numeric if not _is_aside(names[i], body[i].head(PROBE))]
    # Beside years or row numbers alone, the data are what looks most like them: "1.2%", "<LOD".
    nearly = [
        i for i in names if i not in numeric and _nearly_numeric(names[i], body[i].head(PROBE))
    ]
    chosen = pick_column(names, measured or nearly or numeric, column)
    spoilt = SPOILT_BELOW_NAME if len(header) > 1 else SPOILT
    if any(re.search(spoilt, cell) and not _same(cell, column) for cell in header[chosen][-1:]):
        body = table.iloc[len(header) - 1 :]
    if separator == "," and chosen + 1 in names and not names[chosen + 1]:
        _refuse_split_numbers(body[chosen + 1])
    cells = body[chosen].str.strip()
    missing = cells.str.lower().isin(MISSING)
    notes += missing_note(cells.index[missing].to_numpy(), "line")
    if names[chosen] or len(numeric) > 1:
        notes.insert(0, f"Read column {_describe(chosen, names)}.")
    return Column(to_numbers(cells[~missing], decimal, separator), notes)


def _summary_rows(tail: pd.DataFrame) -> int:
    """How many of the last rows hold a total, a mean and the like."""
    count, sure = 0, False
    for _, row in tail[::-1].iterrows():
        surely = row.str.strip().str.fullmatch(SUMMARY).any()
        if not (surely or row.str.strip().str.fullmatch(MAYBE_SUMMARY).any()):
            break
        count, sure = count + 1, sure or surely
    return count if sure else 0


def _opens_with_names(probe: pd.DataFrame, column: str | None) -> bool:
    """Whether a first row of numbers names the columns: years, or the 0 that pandas writes."""
    for position, cells in probe.items():
        first, rest = cells.iloc[0].strip(), pd.to_numeric(cells[1:], errors="coerce").dropna()
        if len(rest) < 2 or not re.fullmatch(r"0|(19|20)\d\d", first):
            continue
        if first == column or (first != "0" and abs(int(first) - rest.median()) > 5 * np.ptp(rest)):
            return True
        if column is None and not cells[1:].str.fullmatch(r"\s*-?\d+\s*").any():
            raise InputError(
                f'line {probe.index[0]}: "{first}" can be the name of a column or a value. Give '
                f"--column {first} if it is the name, or --column {position + 1} if it is a value."
            )
    return False


def _nearly_numeric(name: str, cells: pd.Series) -> bool:
    kinds = cell_kinds(cells.to_frame()).iloc[:, 0]
    spoilt = cells[kinds == "text"].str.match(r"\W{0,2}\s*\d|<")
    return bool(spoilt.any() or (name and set(kinds) == {""}))


def _refuse_split_numbers(next_cells: pd.Series) -> None:
    """Digits in a few cells of a nameless column are the ends of numbers that a comma has cut."""
    filled = next_cells[next_cells != ""]
    stray = filled[filled.str.match(r"\d")]
    if len(stray) and len(filled) < len(next_cells) / 2:
        raise InputError(f"line {stray.index[0]} has a field too many; is a comma inside a number?")


def _header(probe: pd.DataFrame, column: str | None) -> pd.DataFrame:
    """The rows above the data: titles, names and units."""
    kinds = cell_kinds(probe)
    if not numeric_columns(kinds):
        return probe.head(1)
    usual = kinds.where(kinds != "").mode().iloc[0]
    typed = usual.isin(["number", "date"])
    agrees = ((kinds == usual) & typed).any(axis=1).to_numpy()
    clashes = ((kinds == "text") & (typed | usual.isna())).any(axis=1).to_numpy()
    named = probe.map(lambda cell: _same(cell, column)) & (kinds == "text") & typed
    below_name = int(named.any(axis=1).to_numpy().argmax())
    first_clean = below_name + int((agrees & ~clashes)[below_name:].argmax())
    # A row with both a clash and a value is a spoilt data row if a header stands above it.
    headings = np.flatnonzero((clashes & ~agrees)[:first_clean])
    if headings.size:
        return probe.head(headings[-1] + 1)
    return probe.head((kinds == "text").any(axis=1).iloc[:first_clean].sum())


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
    if rows and names[0] and sum(map(bool, names)) == filled.sum() - 1 and counts_rows(body[0]):
        names = ["", *names[:-1]]
    return dict(enumerate(names))


def _is_aside(name: str, cells: pd.Series) -> bool:
    """Whether a numeric column holds dates, row numbers or a few strays, and not the data."""
    strays = not name and (cells == "").mean() > 0.5
    dates = re.fullmatch(TIME_COLUMN, name) or cells.str.fullmatch(COMPACT_DATE).all()
    labels = re.fullmatch(LABEL_COLUMN, name) and cells.str.fullmatch(r"\s*\d*(\.0)?\s*").all()
    return bool(strays or dates or labels or counts_rows(cells))


def _same(name: str, column: str | None) -> bool:
    return column is not None and name.strip().casefold() == column.strip().casefold()


def _describe(position: int, names: Mapping[int, str]) -> str:
    return f'{position + 1} ("{names[position]}")' if names[position] else f"{position + 1}"


def pick_column(names: Mapping[int, str], numeric: list[int], column: str | None) -> int:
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


def missing_note(places: np.ndarray, unit: str) -> list[str]:
    if not places.size:
        return []
    values = "value, on" if places.size == 1 else "values, the first on"
    return [f"Left out {places.size:,} missing {values} {unit} {places[0]}."]
