"""From a column of cells to numbers, with notes on all that was left out.

1. Every cell must be a number or a missing value, and all share one decimal mark.
2. A code such as -99.99 that lies far from the other values is an error, until the user says
   what it is.
"""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from snpexp.arrays import FloatArray
from snpexp.datafile.body import find_values, row_error
from snpexp.datafile.columns import choose_column, describe, find_column
from snpexp.datafile.grid import FLAG, MISSING, NUMBER, PROBE, Grid, Options, rough_numbers
from snpexp.datafile.top import find_table
from snpexp.errors import InputError

NUMERIC_TYPES = ("floating", "integer", "decimal")  # as pandas names them
# The codes in common use, with either sign: runs of nines, those of surveys, the ends of 16-bit
# integers, and the fill values of climate models.
NINES = [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 10) for part in range(5)]
CODES = [*NINES, 777, 7777, 888, 8888, 998, 9998, 32767, 32768, 1e20, 1e30, 1e36, 9.96921e36]


class Column(NamedTuple):
    """The values, and what the user should be told about how they were read."""

    values: FloatArray
    notes: list[str]


def read_frame(frame: pd.DataFrame, options: Options) -> Column:
    """The data in a table whose columns have names and types."""
    frame = frame.reset_index(drop=True).iloc[options.rows]
    names = [name if isinstance(name, str) else "" for name in frame]
    types = [pd.api.types.infer_dtype(cells) for _, cells in frame.items()]
    numeric = [i for i, name in enumerate(types) if name in NUMERIC_TYPES]
    columns = [list(map(str, cells)) for _, cells in frame.head(PROBE).items()]
    chosen = choose_column(names, columns, numeric, options)
    if chosen not in numeric:
        raise InputError(f"column {describe(chosen, names)} does not hold numbers")
    x = _mask_codes(frame.iloc[:, chosen].astype(float).to_numpy(), options.missing)
    notes = [f"Read column {describe(chosen, names)}."] if len(names) > 1 else []
    notes += _left_out("missing value", frame.index[np.isnan(x)], "row")
    return Column(x[~np.isnan(x)], notes)


def read_grid(grid: Grid, options: Options) -> Column:
    """The data in a text file or a worksheet."""
    table = find_table(grid, options)
    chosen, names = find_column(table, options)
    cells, left_out = find_values(table, chosen, names, options)
    notes = [f"Read column {describe(chosen, names)}."] if names[chosen] or len(names) > 1 else []

    given = "|".join(re.escape(code.strip()) for code in options.missing)
    present = cells[~cells.str.fullmatch(f"(?:{MISSING}|(?i:{given}))")]
    flagged = present[present.str.fullmatch(rf".*\d{FLAG}")]
    present.loc[flagged.index] = flagged.str.replace(f"{FLAG}$", "", regex=True)
    x = _mask_codes(_to_numbers(grid, present, options.decimal), options.missing)

    missing = cells.index.difference(present.index[~np.isnan(x)])
    for what, rows in {**left_out, "flag": flagged.index, "missing value": missing}.items():
        notes += _left_out(what, rows)
    return Column(x[~np.isnan(x)], notes)


def _left_out(what: str, rows: Sequence[int], unit: str = "line") -> list[str]:
    if len(rows) == 0:
        return []
    counted = f"1 {what}," if len(rows) == 1 else f"{len(rows):,} {what}s, the first"
    return [f"Left out {counted} on {unit} {rows[0] + 1}."]


def _to_numbers(grid: Grid, cells: pd.Series, decimal: str | None) -> FloatArray:
    """Convert ``cells`` with the decimal mark that suits the most of them."""
    suits = {mark: cells.str.fullmatch(NUMBER[mark]) for mark in decimal or ".,"}
    mark = max(suits, key=lambda mark: suits[mark].sum())
    if len(bad := cells[~suits[mark]]):
        cell, more = bad.iloc[0][:40], f" (and {len(bad) - 1:,} more)" if len(bad) > 1 else ""
        cure = f"Give --missing {shlex.quote(cell)} if it stands for a missing value"
        cure = "Try --encoding cp1252" if "\ufffd" in cell else cure
        raise row_error(cells.index, bad.index[0], f"{cell!r} is not a number{more}", cure)
    if decimal is None and suits["."].all() and suits[","].all():
        mark = _customary_mark(grid, cells[cells.str.contains("[.,]")])
    digits = cells.str.replace(f"[^-0-9eED{mark}]", "", regex=True)
    plain = digits.str.replace(",", ".").str.replace("D", "e")
    return pa.array(plain).cast(pa.float64()).to_numpy()


def _customary_mark(grid: Grid, marked: pd.Series) -> str:
    """The decimal mark of cells like 9,172: a comma beside semicolons, and otherwise a point."""
    usual, other = (",", ".") if grid.separator == ";" else (".", ",")
    beside = (cell for i in marked.index[:PROBE] for cell in grid.row(i))
    contradicted = any(re.fullmatch(f"(?!{NUMBER[usual]}$){NUMBER[other]}", x) for x in beside)
    if contradicted or marked.str.contains(other, regex=False).any():
        raise InputError(
            f'line {marked.index[0] + 1}: "{marked.iloc[0]}" can have a decimal mark or a '
            'thousands mark. Name the decimal mark with --decimal "." or --decimal ",".'
        )
    return usual


def _mask_codes(x: FloatArray, given: Sequence[str]) -> FloatArray:
    """``x`` with NaN for each code that the user has ``given``. Any other code is an error."""
    x = np.where(_is_among(x, rough_numbers(given)), np.nan, x)
    is_code = _is_among(abs(x), CODES)
    is_lowest = (x == np.nanmin(x, initial=0)) & (x < 0)
    suspect = is_code | (is_lowest & (is_lowest.sum() > 1))  # Any negative number may be a code.
    rest = x[~suspect & np.isfinite(x)]
    if "none" in given or not suspect.any() or np.unique(rest).size < 3:
        return x
    low, lower_quartile, upper_quartile, high = np.quantile(rest, [0, 0.25, 0.75, 1])
    for code, count in zip(*np.unique(x[suspect], return_counts=True), strict=True):
        gap = max(low - code, code - high)
        if count > 1:
            is_far = gap > 2 * (upper_quartile - lower_quartile) or (code <= -99 and -code in CODES)
        else:  # An outlier is as likely as a code, so it takes more.
            is_far = gap > high - low and not -9 < code < 100
        if gap > 0 and (is_far or (code <= -9 and low >= 0)):
            times = "once" if count == 1 else f"{count:,} times"
            raise InputError(
                f"{code:.9g} occurs {times}; the other values run from {low:g} to {high:g}. "
                f"Give --missing {code:.9g} if it stands for a missing value, or --missing none "
                "if it is a measurement."
            )
    return x


def _is_among(x: FloatArray, codes: Sequence[float]) -> np.ndarray:
    """Whether each value is one of ``codes``, which a file may hold in single precision."""
    with np.errstate(over="ignore"):
        return pd.Index(x).isin([*codes, *np.array(codes, np.float32).tolist()])
