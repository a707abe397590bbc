"""What the columns are called, and which of them holds the data.

1. A name counts only if its line has one name for each column. R's header may be one short.
2. A number is a position, unless the header has it as a name.
3. With no column given, there must be just one that holds numbers other than dates and labels.
"""

import re
from collections.abc import Sequence

from snpexp.datafile.grid import LABEL_NAME, PROBE, Options, Row, all_match, counts_rows
from snpexp.datafile.top import Table
from snpexp.errors import InputError, unknown

TIME_NAME = r"(?i)date|datum|timestamp|year|time_period"
INDEX_NAME = r"(?i)id|index|month|rownames"  # which counts only above whole numbers
COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?"
NEARLY_NUMBER = r"\W{0,2}\s*\d[\d.,]*\s*\D*|<.*"  # "1.2%", "$5" or "<LOD"


def find_column(table: Table, options: Options) -> tuple[int, Row]:
    """The column that holds the data, and the names of all."""
    grid = table.grid
    records = list(filter(table.is_record, table.body[:PROBE])) or table.body[:PROBE]
    rows = [[*grid.row(i), *[""] * len(table.usual)] for i in records]
    columns = [[row[i] for row in rows] for i in range(len(table.usual))]
    numeric = [i for i, letter in enumerate(table.usual) if letter == "n"]
    asked = [i for i in table.header if any(map(options.asks_for, grid.words(i)))]
    for row in asked[1:] if options.rows.start is None else []:
        if "n" in grid.shape(row + 1) and len(grid.row(row + 1)) == len(grid.row(row)):
            last = max(i for i in range(row, asked[0] + 1) if "n" in grid.shape(i))
            raise InputError(
                f'lines {row + 1} and {asked[0] + 1} each start a table with "{options.column}". '
                f"Choose with --rows {row + 2}-{last + 1} or --rows {table.body[0] + 1}-."
            )
    if not asked or options.is_position(len(columns)):
        # Of a line of names and a line of units, the names are the fuller.
        nearest = [_names(table, i, columns) for i in table.header[:2]]
        names = max(nearest, key=lambda names: sum(map(bool, names)), default=[])
    elif not (names := _names(table, asked[0], columns)):
        choices = [f"--column {i + 1} ({', '.join(columns[i][:2])}, …)" for i in numeric[:20]]
        raise InputError(
            f'line {asked[0] + 1} has "{options.column}", but not one name for each column. '
            f"Choose by position: {' or '.join(choices)}."
        )
    names = [*names, *[""] * (len(columns) - len(names))]
    return choose_column(names, columns, numeric, options), names


def _names(table: Table, row: int, columns: list[list[str]]) -> Row:
    """The names in a row, each at its column's place. There are none if that is in doubt."""
    grid, usual = table.grid, table.usual
    names, width = grid.words(row), len(usual.rstrip("_"))
    if len(names) == len(usual) - 1 == width - 1 and _has_row_names(table, row, columns):
        return ["", *names]
    if grid.separator == " ":
        names = names[1:] if names[0].endswith(":") else names  # NIST writes "Data:  y  x".
        # The count may fit by chance, though the first name stands beyond the first column.
        indent = len(grid.written[row]) - len(grid.written[row].lstrip("# \t"))
        first_column = re.split(r"(?<=\S)\s", grid.written[table.body[0]])[0]
        return names if len(names) == width and indent <= len(first_column) + 1 else []
    widest = max(width, *(len(grid.row(i)) for i in table.body[:PROBE]))
    # R's short header looks whole once a spreadsheet pads it, or if the last column is empty.
    is_padded = "" in names and names.index("") == width - 1 and usual[width - 1] == "n"
    may_be_short = usual[0] == "t" and (is_padded or len(names) < len(usual))
    is_short = len(names) < width or (may_be_short and not re.fullmatch(LABEL_NAME, names[0]))
    return [] if is_short or any(names[widest:]) else names


def _has_row_names(table: Table, header: int, columns: list[list[str]]) -> bool:
    """Whether the first column has the labels that R's ``write.table`` leaves out of the header."""
    grid, labels = table.grid, columns[0]
    if grid.written[header][0] == grid.written[table.body[0]][0] == '"':
        return True
    # Without R's quotes, the field too many may also be the last, or the end of a split number.
    if not grid.joined[header] or re.fullmatch(LABEL_NAME, grid.row(header)[0]):
        return False
    if grid.separator == "," and all_match(r"-?\d+", columns[-2] + columns[-1]):
        return False
    if counts_rows(labels):
        return float(labels[0]) <= 1 and (table.usual[-1] == "n" or grid.separator != " ")
    return table.usual[0] + table.usual[-1] == "tn" and len(set(labels)) == len(labels)


def choose_column(
    names: Row, columns: Sequence[list[str]], numeric: list[int], options: Options
) -> int:
    """The column that the user asked for, or else the only one of measurements.

    ``columns`` has the first cells of each, and ``numeric`` lists those that hold numbers.
    """
    if options.column is None:
        found = [i for i in numeric if len(columns) == 1 or not _is_aside(i, names, columns[i])]
        # Beside years or row numbers alone, the data are what looks most like numbers.
        nearly = [i for i, cells in enumerate(columns) if all_match(NEARLY_NUMBER, cells[:1])]
        found = found or [i for i in nearly if i not in numeric]
    else:
        position = [i for i in range(len(names)) if options.column == str(i + 1)]
        named = [i for i, name in enumerate(names) if name == options.column]
        named = named or [i for i, name in enumerate(names) if options.asks_for(name)]
        # The 1 of "Year 1 2 3" is a name, but that of the title "Run 1" is not.
        found = (named or position) if sum(map(str.isdigit, names)) > 1 else (position or named)
        if not found and "\ufffd" in "".join(names):
            raise InputError(f'unknown column "{options.column}". Try --encoding cp1252.')
        if not found:
            raise unknown("column", options.column, [n or str(i + 1) for i, n in enumerate(names)])
    if not found:
        raise InputError("found no column of numbers but dates and labels. Give --column.")
    if len(found) > 1:
        listed = ", ".join(describe(i, names) for i in found[:20]) + ", …" * (len(found) > 20)
        raise InputError(f"columns {listed} could each be the data. Choose with --column.")
    return found[0]


def _is_aside(position: int, names: Row, cells: list[str]) -> bool:
    """Whether a column of numbers holds dates, labels or a few stray cells, and not the data."""
    name = names[position]
    strays = not name and cells.count("") > len(cells) / 2
    dates = re.fullmatch(TIME_NAME, name) or all_match(COMPACT_DATE, cells)
    is_index = re.fullmatch(INDEX_NAME, name) or (position == 0 and not name and any(names))
    labels = is_index and all_match(r"\d*(?:\.0?)?", cells)
    return bool(strays or dates or labels or counts_rows(cells))


def describe(position: int, names: Row) -> str:
    return f'{position + 1} ("{names[position]}")' if names[position] else f"{position + 1}"
