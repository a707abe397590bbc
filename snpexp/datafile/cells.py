"""What a cell of text holds: a number in either convention, a date, a missing value or words."""

import re

import numpy as np
import pandas as pd

from snpexp.arrays import FloatArray
from snpexp.errors import InputError

PROBE = 200  # rows that settle a file's layout

# Keyed by the decimal mark; the other mark, a space or an apostrophe may group thousands.
NUMBER = {
    mark: rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    r"(?:[eE][+-]?\d+)?"
    for mark, group in (".,", ",.")
}
ANY_NUMBER = "|".join(NUMBER.values())
TYPOGRAPHY = str.maketrans("−\u00a0\u202f", "-  ")
MISSING = {"", "-", ".", "?", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none"}


def cell_kinds(table: pd.DataFrame) -> pd.DataFrame:
    """Each cell as "number", "date" (any other run of digits and marks), "text", or "" if empty."""

    def kind(cell: object) -> str:
        text = str(cell).strip()
        if text.lower() in MISSING:
            return ""
        if re.fullmatch(ANY_NUMBER, text):
            return "number"
        return "date" if re.match(r"\d+[-/.: ].*\d", text) else "text"

    return table.map(kind)


def numeric_columns(kinds: pd.DataFrame) -> list[int]:
    """The columns whose filled cells are numbers, a third of them at least."""
    numbers, filled = (kinds == "number").sum(), (kinds != "").sum()
    return list(kinds.columns[numbers > filled / 3])


def counts_rows(cells: pd.Series) -> bool:
    """Whether ``cells`` go up by one, as row numbers and years do."""
    steps = pd.to_numeric(cells, errors="coerce").diff()[1:]
    return bool(len(steps) > 1 and (steps == 1).all())


def to_numbers(cells: pd.Series, decimal: str | None, separator: str) -> FloatArray:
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
    return np.array("\n".join(cells.to_numpy()).translate(plain).split(), dtype=float)
