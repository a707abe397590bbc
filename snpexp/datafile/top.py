"""Where the table starts.

1. A *record* is a row with numbers where most rows have them, and no words in those places.
2. The header ends at the last line of words above the first record. All below it is the body.
3. A first row of whole numbers may be names too, as years and the 0, 1, 2 of pandas are.
"""

import re
from bisect import bisect_left
from collections import Counter
from itertools import compress, takewhile
from typing import NamedTuple

from snpexp.datafile.grid import LABEL_NAME, PROBE, YEAR, Grid, Options, all_match, rough_numbers
from snpexp.errors import InputError

FAR = 5  # A year is no value if it lies so many times their range away from the others.


class Table(NamedTuple):
    """A table's place in a grid."""

    grid: Grid
    usual: str  # the usual shape of a row
    header: list[int]  # the filled rows above the values, the nearest first
    body: list[int]  # the filled rows from there on

    def has_words(self, row: int) -> bool:
        """Whether a row has text where most have numbers or dates, or a date for a number."""
        pairs = zip(self.grid.shape(row), self.usual, strict=False)
        return any(mine + usual in ("tn", "td", "dn") for mine, usual in pairs)

    def is_record(self, row: int) -> bool:
        shape = self.grid.shape(row)
        if self.grid.separator == " " and len(shape) != len(self.usual):
            return False
        return ("n", "n") in zip(shape, self.usual, strict=False) and not self.has_words(row)

    def is_heading(self, row: int) -> bool:
        """Whether a row is words alone, and not a record whose values are missing."""
        shape = self.grid.shape(row)
        is_uneven = len(shape) != len(self.usual) and shape.startswith("t")
        has_date = ("d", "d") in zip(shape, self.usual, strict=False)
        return "n" not in shape and not has_date and (self.has_words(row) or is_uneven)


def find_table(grid: Grid, options: Options) -> Table:
    """The first table in ``grid``, or the one that the user's rows or column are in."""
    wanted = range(len(grid.joined))[options.rows]
    filled = list(compress(range(wanted.stop), map(str.strip, grid.joined)))
    rows = filled[bisect_left(filled, wanted.start) :]
    table = Table(grid, _usual_shape(grid, rows), [], [])

    # What stands above the column's name is a preamble, even if it looks like records.
    named = (i for i in rows[:PROBE] if any(map(options.asks_for, grid.row(i))))
    name_row = next(filter(table.is_heading, named), -1)
    start = filled.index(next((i for i in rows if i > name_row and table.is_record(i)), rows[0]))
    while start > 0 and not table.is_heading(filled[start - 1]):
        if filled[start] < wanted.start and grid.follows_gap(filled[start]):
            break  # The user's rows may be those of a second table.
        start -= 1
    top = filled[start]
    numbered = [i for i in filled[start : start + PROBE] if "n" in grid.shape(i)]
    if len(numbered) > 1 and _are_names(table, numbered[0], numbered[1:], options):
        top = numbered[0] + 1
    above = takewhile(lambda i: i == top - 1 or not table.is_record(i), reversed(range(top)))
    if not (body := rows[bisect_left(rows, top) :]):
        raise InputError("found no values on those lines")
    return table._replace(header=[i for i in above if any(grid.words(i))][:PROBE], body=body)


def _usual_shape(grid: Grid, rows: list[int]) -> str:
    """The commonest kind of each cell, among the rows that hold a number or a date."""
    sample = rows[:: -(len(rows) // PROBE + 1)]  # Backwards, so the lower rows win a tie.
    shapes = [shape for shape in map(grid.shape, sample) if "n" in shape or "d" in shape]
    if not shapes:
        raise InputError("found no column of numbers" if rows else "found no data")
    width = Counter(map(len, shapes)).most_common(1)[0][0]
    usual = ""
    for kinds in zip(*(shape for shape in shapes if len(shape) == width), strict=True):
        # Numbers count twice, since a column of them may have many like "<0.5".
        votes = {"_": 0, "t": kinds.count("t"), "d": kinds.count("d"), "n": 2 * kinds.count("n")}
        usual += max(votes, key=votes.__getitem__)
    return usual


def _are_names(table: Table, row: int, below: list[int], options: Options) -> bool:
    """Whether the numbers in ``row``, the first that has any, are the columns' names."""
    grid, shape = table.grid, table.grid.shape(row)
    places = [i for i, letter in enumerate(shape) if letter == "n"]
    numbers = [grid.row(row)[i] for i in places]
    if options.column in numbers and not options.is_position(len(shape)):
        return True
    if not all_match(rf"-?\d+|{YEAR}\.0", numbers):
        return False
    cells = [cell for cell in grid.cells(below, places[0]) if cell]
    are_years = all_match(rf"{YEAR}(\.0)?", numbers) and not (cells and all_match(YEAR, cells))
    are_counts = numbers == [str(i) for i in range(len(numbers))]
    has_label_name = bool(re.fullmatch(LABEL_NAME, grid.row(row)[0]))
    has_empty_corner = shape[0] == "_" != table.usual[0]
    if (are_years and has_label_name) or ((are_years or are_counts) and has_empty_corner):
        return True

    first, values = float(numbers[0]), rough_numbers(cells) or [float(numbers[0])]
    distance = max(min(values) - first, first - max(values))
    is_only_whole = bool(cells) and not any(cell.lstrip("-").isdigit() for cell in cells)
    above = grid.shape(row - 1) if row else ""
    if len(above) == len(shape) and above[places[-1]] == "t":  # It already has a header.
        in_doubt = are_years and distance > 0
    else:
        is_far = distance > FAR * (max(values) - min(values))
        if table.has_words(row) or (are_years and is_far):
            return True
        if are_counts and is_only_whole and len(numbers) > 2:
            return True
        # Any one sign comes about by chance.
        signs = [are_years or are_counts, distance > 0, is_only_whole]
        in_doubt = sum(signs) > 1 or has_label_name or (are_years and "t" in table.usual)
    if not in_doubt or (numbers == ["0"] and options.column):
        return False
    if options.rows.start is None:
        raise InputError(
            f'line {row + 1}: "{numbers[0]}" can be the name of a column or a value. Give '
            f"--rows {row + 2}- if it is the name, or --rows {row + 1}- if it is a value."
        )
    return options.rows.start > row
