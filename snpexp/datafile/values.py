"""From a table to its one column of numbers, with notes on all that was left out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from snpexp.arrays import FloatArray
from snpexp.datafile.codes import mask_codes
from snpexp.datafile.columns import Names, choose_column, choose_in_grid, describe, header_names
from snpexp.datafile.edges import trim_edges
from snpexp.datafile.grid import (
    FLAG,
    NAME_THE_ENCODING,
    NUMBER,
    PROBE,
    Grid,
    Options,
    matches,
)
from snpexp.datafile.layout import find_table, has_moved
from snpexp.errors import InputError


class Column(NamedTuple):
    """The values, and what the user should be told about how they were read."""

    values: FloatArray
    notes: list[str]


def read_frame(frame: pd.DataFrame, options: Options) -> Column:
    """The data in a table whose columns have names and types."""
    names = [name if isinstance(name, str) else "" for name in frame]
    numeric = [i for i, dtype in enumerate(frame.dtypes) if dtype.kind in "fiu"]
    rows, frame = range(len(frame))[options.rows], frame.iloc[options.rows]
    columns = [list(map(str, cells)) for _, cells in frame.head(PROBE).items()]
    chosen, _ = choose_column([names], columns, numeric, options)
    if chosen not in numeric:
        raise InputError(f"column {describe(chosen, names)} does not hold numbers")
    x = mask_codes(frame.iloc[:, chosen].to_numpy(float), options.missing)
    notes = [f"Read column {describe(chosen, names)}."] if len(names) > 1 else []
    notes += _left_out("missing value", np.array(rows)[np.isnan(x)].tolist(), "row")
    return Column(x[~np.isnan(x)], notes)


def read_grid(grid: Grid, options: Options) -> Column:
    """The data in a text file or a worksheet."""
    table = find_table(grid, options)
    lines = header_names(grid, table)
    chosen, names = choose_in_grid(grid, table, lines, options)
    notes = []
    if names[chosen] or len(table.usual) > 1:
        notes.append(f"Read column {describe(chosen, names)}.")
    body, skipped = trim_edges(grid, table, lines, chosen, options)
    for what, rows in skipped.items():
        notes += _left_out(what, rows)
    _refuse_moved_cells(grid, body, table.usual, names)

    has_value = {shape: shape[chosen : chosen + 1] in ("n", "d", "t") for shape in set(grid.shapes)}
    filled = [i for i in body if has_value[grid.shapes[i]]]
    cells = grid.cells(filled, chosen)
    if grid.separator == " " and chosen == len(table.usual) - 1:  # "12 kg" is not 12.
        cells = [" ".join(grid.rows[i][chosen:]) for i in filled]
    flagged = matches(cells, rf".*\d{FLAG}").nonzero()[0]
    for i in flagged:
        cells[i] = cells[i].rpartition(" ")[0]
    notes += _left_out("flag", [filled[i] for i in flagged])
    x = _to_numbers(grid, filled, cells, options.decimal)
    x = mask_codes(x, options.missing, [" ".join(row) for row in grid.rows[: body[0]][:PROBE]])
    missing = np.setdiff1d(body, np.array(filled, int)[~np.isnan(x)], assume_unique=True)
    return Column(x[~np.isnan(x)], notes + _left_out("missing value", missing.tolist()))


def _left_out(what: str, rows: Sequence[int], unit: str = "line") -> list[str]:
    if not rows:
        return []
    counted = f"1 {what}," if len(rows) == 1 else f"{len(rows):,} {what}s, the first"
    return [f"Left out {counted} on {unit} {rows[0] + 1}."]


def _refuse_moved_cells(grid: Grid, body: list[int], usual: str, names: Names) -> None:
    named = max((i + 1 for i, name in enumerate(names) if name), default=0)
    expected = usual.ljust(named, "_")
    shapes = {grid.shapes[i] for i in body}
    moved = {shape for shape in shapes if has_moved(shape, expected, grid.separator)}
    if moved:
        row = next(i for i in body if grid.shapes[i] in moved)
        raise InputError(
            f"{grid.quote(row)} has {len(grid.shapes[row])} fields, not {len(expected)}, so its "
            "columns are in doubt. Mend the line, or choose others with --rows."
        )


def _to_numbers(grid: Grid, rows: list[int], cells: list[str], decimal: str | None) -> FloatArray:
    """Convert the ``cells`` of ``rows``, with the decimal mark that suits the most of them."""
    suits = {mark: matches(cells, NUMBER[mark]) for mark in decimal or ".,"}
    mark = max(suits, key=lambda mark: suits[mark].sum())
    if (bad := np.flatnonzero(~suits[mark])).size:
        cell, more = cells[bad[0]], f" (and {bad.size - 1:,} more)" if bad.size > 1 else ""
        cure = "If it marks a missing value, give it to --missing; or choose lines with --rows."
        if "\ufffd" in cell:
            cure = NAME_THE_ENCODING
        raise InputError(f"line {rows[bad[0]] + 1}: {cell[:40]!r} is not a number{more}. {cure}")
    if decimal is None and suits["."].all() and suits[","].all():
        mark = _customary_mark(grid, rows, cells)
    plain = str.maketrans(mark + "D", ".e", " '+" + ".,".replace(mark, ""))
    numbers = pa.array("\n".join(cells).translate(plain).split(), pa.string())
    return numbers.cast(pa.float64()).to_numpy()


def _customary_mark(grid: Grid, rows: list[int], cells: list[str]) -> str:
    """The decimal mark of cells like 9,172: a comma beside semicolons, and otherwise a point."""
    usual, other = (",", ".") if grid.separator == ";" else (".", ",")
    marked = matches(cells, ".*[.,].*").nonzero()[0]
    beside = [cell for i in rows[:PROBE] for cell in grid.rows[i]]
    contradicted = (matches(beside, NUMBER[other]) & ~matches(beside, NUMBER[usual])).any()
    if marked.size and (contradicted or other in "".join(cells)):
        raise InputError(
            f'line {rows[marked[0]] + 1}: "{cells[marked[0]]}" can have a decimal mark or a '
            'thousands mark. Name the decimal mark with --decimal "." or --decimal ",".'
        )
    return usual
