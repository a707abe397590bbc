"""A file as rows of cells, and the kind of thing that each cell holds.

A row's *shape* has a letter for each of its cells: ``n`` for a number, ``d`` for a date, ``t`` for
text, ``m`` for a missing value and ``_`` for nothing. So "Oslo,2024-01-28,NA,3.5" is ``tdmn``.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

PROBE = 1000  # rows that are enough to show what the others look like
# To ASCII, from typographic marks and from the wide digits of East Asian keyboards.
TYPOGRAPHY = str.maketrans("−\u00a0\u202f\u2009’－．０１２３４５６７８９", "-   '-.0123456789")

# Keyed by the decimal mark; the other mark, a space or an apostrophe may group thousands.
NUMBER = {
    mark: rf"[+-]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+|D[+-]\d+)?"
    rf"|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+(?:[{mark}]\d*)?)"
    for mark, group in (".,", ",.")
}
ANY_NUMBER = "(?:{}|{})".format(*NUMBER.values())
FLAG = r"(?: b?c?d?e?f?n?p?r?s?u?z?)"  # Eurostat's letters after a value: "164.9 p" is provisional
DATE = r"\d+[-/.: ].*\d(?:Z| [AP]M| UTC)?|\d{4}-?[MQW]\d+"
MISSING = rf"[-–—.…:*?]+{FLAG}?|\.[a-z]|(?i:#?n/?a|n\.a\.?|<na>|-?nan|null|none)"
COMMENT = "#"  # the shape of a comment, whatever its cells
NAME_THE_ENCODING = "The text is not Unicode; name its encoding, as in --encoding cp1252."

Row = Sequence[str]


class Options(NamedTuple):
    """What the user has said about the file. ``rows`` counts from 0, as all indices do here."""

    column: str | None
    decimal: str | None
    rows: slice
    missing: Sequence[str]

    def asks_for(self, name: str) -> bool:
        """Whether ``name`` is the column that the user gave, in any case."""
        return self.column is not None and name.casefold() == self.column.strip().casefold()


class Grid(NamedTuple):
    """The cells and the shape of each line. A space as ``separator`` stands for white space."""

    rows: Sequence[Row]
    shapes: list[str]
    separator: str = ""
    lines: Sequence[str] = ()  # of a text file, as they were written

    def cells(self, rows: Iterable[int], column: int) -> list[str]:
        """One column of some rows. A row that ends before it gives an empty cell."""
        return [row[column] if column < len(row := self.rows[i]) else "" for i in rows]

    def cells_of_kind(self, row: int, kind: str) -> dict[int, str]:
        """The cells of a row whose letter in its shape is ``kind``, by column."""
        return {i: self.rows[row][i] for i, letter in enumerate(self.shapes[row]) if letter == kind}

    def quote(self, row: int) -> str:
        """The start of a message about a row."""
        return f"line {row + 1}: {' '.join(self.rows[row]).strip()[:40]!r}"


def matches(cells: Sequence[str] | pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Whether the whole of each cell fits ``pattern``; Arrow is ten times as quick as ``re``."""
    found = pc.match_substring_regex(pa.array(cells, pa.large_string()), f"^(?:{pattern})$")
    return found.to_numpy(zero_copy_only=False)


def shapes_of(rows: Sequence[Row], missing: Sequence[str] = ()) -> list[str]:
    """The shape of each row. ``missing`` has the user's codes for a missing value."""
    cells = pa.array(chain.from_iterable(rows), pa.large_string())
    absent = "|".join([MISSING, *(f"(?i:{re.escape(code.strip())})" for code in missing)])
    letters = np.full(len(cells), b"t")
    for letter, pattern in {"n": f"{ANY_NUMBER}{FLAG}?", "_": "", "m": absent, "d": DATE}.items():
        unknown = np.flatnonzero(letters == b"t")
        letters[unknown[matches(cells.take(unknown), pattern)]] = letter
    text = letters.tobytes().decode()
    return [text[start:end] for start, end in pairwise(accumulate(map(len, rows), initial=0))]


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether ``cells`` go up by one, as row numbers and years do."""
    if len(cells) < 3 or not matches(cells, r"\d+(?:\.0*)?").all():
        return False
    return all(float(after) - float(before) == 1 for before, after in pairwise(cells))


def rough_numbers(cells: Iterable[str]) -> list[float]:
    """The plain numbers among ``cells``, with either decimal mark. They are never the data."""
    plain = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
    return [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(plain, cell)]
