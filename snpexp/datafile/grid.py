"""A file as rows of cells, and the kind of thing that each cell holds.

A row's *shape* has a letter for each of its cells: ``n`` for a number, ``d`` for a date, ``t`` for
text and ``_`` for an empty cell or a missing value. So "Oslo,2024-01-28,NA,3.5" is ``td_n``.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

PROBE = 300  # rows that are enough to show what the others look like
JOINT = "\x1f"  # ASCII's unit separator, which `str.strip` takes for white space

# Keyed by the decimal mark; the other mark, a space or an apostrophe may group thousands.
NUMBER = {
    mark: rf"(?:[+-]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+|D[+-]\d+)?"
    rf"|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+(?:[{mark}]\d*)?))"
    for mark, group in (".,", ",.")
}
FLAG = r"(?: b?c?d?e?f?n?p?r?s?u?z?)"  # Eurostat's letters after a value: "164.9 p" is provisional
ANY_NUMBER = rf"(?:{NUMBER['.']}|{NUMBER[',']}){FLAG}?"
MISSING = rf"|[-–—.…:*?]+{FLAG}?|\.[a-z]|(?i:#?n/?a|n\.a\.?|<na>|-?nan|null|none)"
DATE = r"\d+[-/.: ].*\d(?:Z| [AP]M| UTC)?|\d{4}-?[MQW]\d+"
KIND = re.compile(rf"(?P<n>{ANY_NUMBER})|(?P<_>{MISSING})|(?P<d>{DATE})")
YEAR = r"(?:1[89]|20)\d\d"
# What stands above a column of labels; Eurostat has "geo\time".
LABEL_NAME = r"(?i:country|region|state|city|site|station|sample|time|id|(.* )?name|.*geo\\.*)"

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

    def is_position(self, width: int) -> bool:
        """Whether the column that the user gave may be a position, among so many columns."""
        return self.column in [str(i + 1) for i in range(width)]


class Grid(NamedTuple):
    """The cells of each line. They are kept joined, since most are never looked at."""

    joined: list[str]  # A comment's is empty.
    written: Sequence[str] = ()  # the lines of a text file
    separator: str = ""  # A space stands for any white space.

    def row(self, row: int) -> Row:
        return [cell.strip() for cell in self.joined[row].split(JOINT)]

    def shape(self, row: int) -> str:
        return "".join(map(kind, self.row(row)))

    def cells(self, rows: Iterable[int], column: int) -> list[str]:
        """One column of some rows. A row that ends before it gives an empty cell."""
        return ["".join(self.row(i)[column : column + 1]) for i in rows]

    def words(self, row: int) -> Row:
        """The cells of a row in the header, where those of a comment count too."""
        words = self.row(row)
        if not self.joined[row] and self.written and "#" in self.written[row]:
            words = self.written[row].lstrip("# ").split(self.separator.strip(" ") or None)
        return [word.lstrip("#").strip('", ') for word in words]

    def follows_gap(self, row: int) -> bool:
        return row > 0 and not any(self.row(row - 1))


def kind(cell: str) -> str:
    """The letter of a cell in its row's shape."""
    return str(found.lastgroup) if (found := KIND.fullmatch(cell)) else "t"


def all_match(pattern: str, cells: Iterable[str]) -> bool:
    return all(re.fullmatch(pattern, cell) for cell in cells)


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether ``cells`` go up by one, as row numbers and years do."""
    are_whole = len(cells) > 2 and all_match(r"\d+(?:\.0*)?", cells)
    return are_whole and all(float(after) - float(before) == 1 for before, after in pairwise(cells))


def rough_numbers(cells: Iterable[str]) -> list[float]:
    """The plain numbers among ``cells``, with either decimal mark. They are never the data."""
    plain = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
    return [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(plain, cell)]
