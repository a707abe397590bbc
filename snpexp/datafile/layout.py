"""Which rows of a grid hold the values, and which are the header above them.

Each row is compared with the usual shape of the rows that hold numbers, and gets one letter for
its role. The roles of a file make a string, in which the pattern ``TABLE`` finds the tables.
"""

import re
from collections import Counter
from itertools import compress
from typing import NamedTuple

from snpexp.datafile.grid import COMMENT, PROBE, Grid, Options, matches, rough_numbers
from snpexp.errors import InputError

RECORD = "r"  # has numbers or dates in the usual places, and nothing amiss
DOUBTFUL = "?"  # may be a record with a gap or a fault
WORDS = "w"  # a title, names, units or a note; within a table, a record with nothing but faults
NAMES = "N"  # words that are surely a header
REPEAT = "="  # a header that has come before
BLANK = " "  # an empty line or a comment
# A table has a record near its start. It ends at a new header, or at words below an empty line.
TABLE = re.compile(r"(?<![? ])[? ]*+r(?:[r?w]++|[ =]++(?=[r?])(?!\?++[=wN]))*+")

YEAR = r"(?:1[89]|20)\d\d"
WHOLE = r"-?\d+"
LABEL_NAME = (  # what stands above a column of labels
    r"(?i:(?:country|region|area|state|city|site|station|sample|series|name|code|time|id)"
    r"(?:[ _]?(?:name|code|id))?|.*geo(?:\\.*)?)"
)
# A value gone wrong, which is neither a name nor a note: "<0.5", "#DIV/0!" or "failed".
SPOILT = (
    r"\W*\d+[.,]\d.*|\W+\d[\W\d]*|\d+[^\w\s]+|#.*[!?]|(?i:-?inf(?:inity)?|n\.?d\.?|bdl|<\s*lo[dq]"
    r"|fail(?:ed)?|missing|timeout|timed out|invalid|unknown|pending|broken|void|dnf|tbd|no data"
    r"|(?:about|approx\.?|ca?\.|over|under|above|below) -?\d[\d.,]*)"
)
FAR = 5  # A year is no value if it lies so many times their range away from the others.
MAX_DETAILS = 10  # Up to so many records above a larger table are details, like "Altitude,350".


class Table(NamedTuple):
    """The indices of the rows above the values, and of those that hold them."""

    header: range
    body: list[int]
    usual: str  # the usual shape of its rows
    roles: str  # of all the rows in the grid

    def records(self) -> list[int]:
        """The sound rows among the first of the body."""
        return [i for i in self.body[:PROBE] if self.roles[i] == RECORD] or self.body[:PROBE]


def find_table(grid: Grid, options: Options) -> Table:
    """The one table in ``grid``, or the part of it that ``options`` point to."""
    usual = _usual_shape(grid.shapes[options.rows])
    roles = _roles(grid, usual, options)
    wanted = range(len(roles))[options.rows]

    def filled(start: int, stop: int) -> list[int]:
        return [i for i in range(start, stop) if roles[i] not in (BLANK, REPEAT)]

    tables, end = [], 0
    for found in TABLE.finditer(roles):
        body = filled(*found.span())
        if body[-1] >= wanted.start and body[0] < wanted.stop:
            tables.append(Table(range(end, body[0]), body, usual, roles))
        end = found.end()
    if not tables:
        raise InputError("found no column of numbers")
    if options.rows.start is None:
        return _below_numeric_names(grid, _only_table(grid, tables, options), options)
    table = _below_numeric_names(grid, tables[0], options)
    stop = wanted.stop if options.rows.stop else tables[-1].body[-1] + 1
    if not (body := filled(max(wanted.start, table.body[0]), stop)):
        raise InputError("found no values on those lines")
    return table._replace(body=body)


def _usual_shape(shapes: list[str]) -> str:
    """The commonest kind of each cell, among the rows that hold a number or a date."""
    valued = [shape for shape in shapes if "n" in shape or "d" in shape]
    if not valued:
        has_text = any("t" in shape for shape in shapes)
        raise InputError("found no column of numbers" if has_text else "found no data")
    sample = valued[:: -(len(valued) // PROBE + 1)]  # Backwards, so the lower rows win a tie.
    width = Counter(map(len, sample)).most_common(1)[0][0]
    columns = zip(*(shape for shape in sample if len(shape) == width), strict=True)
    return "".join(max("_tdn", key=[k for k in kinds if k != "_"].count) for kinds in columns)


def has_moved(shape: str, usual: str, separator: str) -> bool:
    """Whether a field too many or too few may have moved a row's cells to other columns."""
    if len(shape) <= len(usual):
        return separator == " " and len(shape) < len(usual)
    return "n" in shape[len(usual) :] or ("t", "n") in zip(shape, usual, strict=False)


def _role(shape: str, usual: str, separator: str) -> str:
    if shape == COMMENT or not shape.strip("_"):
        return BLANK
    if separator == " " and has_moved(shape, usual, separator):
        # "New York 5.5" may be a record, but "Divide by 100 to get degrees" is not.
        like_record = usual[0] == "t" and re.fullmatch(f"t+([ndm]+|{usual[1:]})", shape)
        return WORDS if shape[0] == "t" and not like_record else DOUBTFUL
    pairs = {mine + theirs for mine, theirs in zip(shape, usual, strict=False)}
    clashes = pairs & {"tn", "td", "dn"}
    if pairs & {"nn", "dd"}:
        return DOUBTFUL if clashes else RECORD
    return WORDS if clashes or (len(shape) < len(usual) and "t" in shape) else DOUBTFUL


def _roles(grid: Grid, usual: str, options: Options) -> str:
    role_of = {shape: _role(shape, usual, grid.separator) for shape in set(grid.shapes)}
    roles = [role_of[shape] for shape in grid.shapes]
    labelled = [i for i, shape in enumerate(grid.shapes) if shape[:1] == "t"]
    for i in compress(labelled, matches(grid.cells(labelled, 0), LABEL_NAME)):
        numbers = grid.cells_of_kind(i, "n").values()
        if numbers and all(re.fullmatch(YEAR, number) for number in numbers):
            roles[i] = NAMES  # "country,2019"
    first_record = roles.index(RECORD) if RECORD in roles else len(roles)
    headings = set(grid.rows[: first_record + 1])
    for i in range(first_record + 1, len(roles)):
        row = grid.rows[i]
        if roles[i] in (WORDS, NAMES):
            if row in headings:
                roles[i] = NAMES if _time_goes_back(grid, i) else REPEAT
            elif any(map(options.asks_for, row)):
                roles[i] = NAMES
            elif len(row) == 1 and re.fullmatch(SPOILT, row[0]):
                roles[i] = DOUBTFUL
    return "".join(roles)


def _time_goes_back(grid: Grid, header: int) -> bool:
    """Whether the rows below a repeated header start at an earlier year than those above end."""
    around = range(max(header - 3, 0), min(header + 3, len(grid.rows)))
    years = [cell[:4] for cell in grid.cells(around, 0) if re.fullmatch(rf"{YEAR}\d*", cell)]
    return years != sorted(years)


def _only_table(grid: Grid, tables: list[Table], options: Options) -> Table:
    def has_column(table: Table) -> bool:
        names = (name for i in table.header for name in grid.cells_of_kind(i, "t").values())
        return any(map(options.asks_for, names))

    tables = list(filter(has_column, tables)) or tables
    *above, last = tables
    details = sum(len(table.body) for table in above)
    if not above or (len(last.usual) > 1 and details <= min(MAX_DETAILS, len(last.body) / 4)):
        return last
    between = next(i for i in tables[1].header if last.roles[i] != BLANK)
    choices = [f"--rows {table.body[0] + 1}-{table.body[-1] + 1}" for table in tables[:10]]
    raise InputError(
        f"{grid.quote(between)} parts one table from another. Choose with {' or '.join(choices)}."
    )


def _below_numeric_names(grid: Grid, table: Table, options: Options) -> Table:
    """Move the first row with numbers to the header, if they are the columns' names."""
    for place, row in enumerate(table.body[:-1][:PROBE]):
        if "n" in grid.shapes[row]:
            below = table._replace(
                header=range(table.header.start, row + 1), body=table.body[place + 1 :]
            )
            return below if _are_names(grid, row, below, options) else table
    return table


def _are_names(grid: Grid, row: int, below: Table, options: Options) -> bool:
    """Whether the numbers in ``row`` are names, as years and the 0, 1, 2 of pandas can be."""
    shape, numbers = grid.shapes[row], grid.cells_of_kind(row, "n")
    cells = list(numbers.values())
    if options.column in cells and options.column not in map(str, range(1, len(shape) + 1)):
        return True
    rest = [[cell for cell in grid.cells(below.body[:PROBE], i) if cell] for i in numbers]
    holds_years = any(matches(column, YEAR).sum() > len(column) / 2 for column in rest)
    are_years = bool(matches(cells, YEAR).all()) and not holds_years
    are_counts = cells == [str(i) for i in range(len(cells))]
    is_named = shape[0] == "t" and bool(re.fullmatch(LABEL_NAME, grid.rows[row][0]))
    is_misnamed = shape[0] == "t" != below.usual[0] and not grid.rows[row][0][0].isdigit()
    above = grid.rows[row - 1] if row and "n" not in grid.shapes[row - 1] else ()
    has_header = len(above) == len(shape) and all(above[i] for i in numbers)

    if shape[0] == "_" != below.usual[0] and (are_years or (are_counts and not has_header)):
        return True
    if not has_header and (is_misnamed or (are_years and len(cells) > 1)):
        return True
    if (has_header and not are_years) or (cells == ["0"] and options.column):
        return False

    # Only its place among the other values can tell now.
    values, first = rough_numbers(rest[0]), rough_numbers(cells)
    if len(values) < 2 or not first:
        return False
    spread = max(values) - min(values)
    distance = max(min(values) - first[0], first[0] - max(values))
    alone_whole = all(matches(cells, WHOLE)) and not any(any(matches(c, WHOLE)) for c in rest)
    if are_years:
        is_sure = distance > FAR * spread
        in_doubt = distance > 0 or (not has_header and (alone_whole or "t" in shape))
    elif are_counts:
        in_doubt = alone_whole or distance > spread
        is_sure = in_doubt and len(cells) > 2
    else:
        is_sure, in_doubt = False, is_named or (alone_whole and distance > 0)
    if not in_doubt:
        return False
    if is_sure and not has_header:
        return True
    if options.rows.start is not None:
        return options.rows.start > row
    raise InputError(
        f'line {row + 1}: "{cells[0]}" can be the name of a column or a value. Give '
        f"--rows {row + 2}- if it is the name, or --rows {row + 1}- if it is a value."
    )
