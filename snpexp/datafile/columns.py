"""What the columns are called, and which of them holds the data."""

import re
from collections.abc import Mapping, Sequence

from snpexp.datafile.grid import (
    COMMENT,
    MISSING,
    NAME_THE_ENCODING,
    PROBE,
    Grid,
    Options,
    counts_rows,
    matches,
)
from snpexp.datafile.layout import LABEL_NAME, Table
from snpexp.errors import InputError, unknown

TIME_NAME = r"(?i)date|datum|timestamp|year|time_period"
INDEX_NAME = r"(?i)id|index|month|rownames"  # which counts only above whole numbers
COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:[0-3]\d)?"
DECIMAL = r"-?\d*[.,]\d+"
NEARLY_NUMBER = r"\W{0,2}\s*\d[\d.,]*\s*\D*|<.*"  # "1.2%", "$5" or "<LOD"

Names = Sequence[str]


def header_names(grid: Grid, table: Table) -> dict[int, Names]:
    """The lines of the header's last paragraph that have one name a column, the nearest first."""
    width = len(table.usual.rstrip("_"))
    widest = width if grid.separator == " " else max(map(len, grid.shapes[table.body[0] :]))
    found: dict[int, Names] = {}
    for i in table.header[::-1][:PROBE]:
        if found and not any(grid.rows[i]):
            break
        names = _names(grid, table, i, width) if any(grid.rows[i]) else []
        if len(names) >= width and not any(names[widest:]):
            found[i] = names
    return found


def _names(grid: Grid, table: Table, row: int, width: int) -> Names:
    """The names in a row, each at its column's place. There are none if that is in doubt."""
    names = [name.strip(", ") for name in grid.rows[row]]
    if len(names) < len(table.usual) and not names[-1]:
        names.pop()  # Every line ends in a separator.
    if len(names) == width - 1 and _has_row_names(grid, table, row):
        return ["", *names]
    if grid.separator == " ":
        if len(names) == width + 1 and names[0].endswith(":"):
            return names[1:]  # NIST writes "Data:  y  x".
        return [] if _skips_first_column(grid.lines[row], grid.lines[table.body[0]]) else names
    # R's short header looks whole once a spreadsheet pads it, or if the last column is empty.
    is_padded = "" in names and names.index("") == width - 1 and table.usual[width - 1] == "n"
    lost_a_column = len(grid.rows[row]) < len(table.usual) and _is_quoted(grid, table, row)
    if (is_padded or lost_a_column) and table.usual[0] == "t":
        return names if names and re.fullmatch(LABEL_NAME, names[0]) else []
    return names


def _is_quoted(grid: Grid, table: Table, header: int) -> bool:
    return bool(grid.lines) and grid.lines[header][0] == grid.lines[table.body[0]][0] == '"'


def _has_row_names(grid: Grid, table: Table, header: int) -> bool:
    """Whether the first column has the labels that R's ``write.table`` leaves out of the header."""
    if grid.shapes[header] == COMMENT:
        return False
    if _is_quoted(grid, table, header):
        return True
    # Without R's quotes, the field too many may also be the last, or the end of a split number.
    records, first_name = table.records(), grid.rows[header][0]
    labels, next_column = grid.cells(records, 0), grid.cells(records, 1)
    if len(set(labels)) < len(labels) or matches(labels, DECIMAL).any():
        return False
    is_shifted = table.usual[1] == "d" or (labels[0] == "1" and matches(next_column, r"\d+").all())
    if re.fullmatch(f"{TIME_NAME}|{LABEL_NAME}", first_name) and not is_shifted:
        return False
    if table.usual.rstrip("_").endswith("t"):
        return grid.separator != " " and counts_rows(labels)
    return not all(re.search(r",-?\d+,\d", grid.lines[i]) for i in records)


def _skips_first_column(header: str, record: str) -> bool:
    """Whether a header that is aligned with its columns starts beyond the first."""
    indent = len(header) - len(header.lstrip("# \t"))
    first_cell = record.split()[0]
    return indent > record.index(first_cell) + len(first_cell) + 1


def choose_in_grid(
    grid: Grid, table: Table, lines: Mapping[int, Names], options: Options
) -> tuple[int, Names]:
    """The column that holds the data, and the names of all. ``lines`` are the header's names."""
    width = max([len(table.usual), *map(len, lines.values())])
    records = table.records()
    columns = [grid.cells(records, i) for i in range(width)]
    shapes = [grid.shapes[i].ljust(width) for i in table.body[:: len(table.body) // PROBE + 1]]
    kinds = ["".join(shape[i] for shape in shapes) for i in range(width)]
    numeric = [i for i, k in enumerate(kinds) if 2 * k.count("n") > k.count("t") + k.count("d")]

    is_name = any(options.asks_for(name) for names in lines.values() for name in names)
    loose = [i for i in table.header if any(map(options.asks_for, grid.rows[i]))]
    if loose and not is_name and not str(options.column).isdigit():
        choices = [f"--column {i + 1} ({', '.join(columns[i][:2])}, …)" for i in numeric[:20]]
        raise InputError(
            f'line {loose[-1] + 1} has "{options.column}", but not one name for each column. '
            f"Choose by position: {' or '.join(choices)}."
        )
    return choose_column(list(lines.values()), columns, numeric, options)


def choose_column(
    lines: Sequence[Names], columns: Sequence[list[str]], numeric: list[int], options: Options
) -> tuple[int, Names]:
    """The column that the user asked for, or the only one of measurements, and the names of all.

    ``columns`` has the first cells of each, and ``numeric`` lists those that hold numbers.
    """
    lines = [[*names, *[""] * (len(columns) - len(names))] for names in lines]
    names = max(lines, key=lambda names: sum(map(bool, names)), default=[""] * len(columns))
    if options.column is None:
        found = _measurements(names, columns, numeric)
    else:
        found = [i for i in range(len(columns)) if options.column == str(i + 1)]
        # The 1 of "Year 1 2 3" is a name, but that of "Run 1" or of a preamble is not.
        counting = [line for line in lines[:1] if sum(map(str.isdigit, line)) > 1]
        for line in counting if found else lines:
            named = [i for i, name in enumerate(line) if name == options.column]
            if named := named or [i for i, name in enumerate(line) if options.asks_for(name)]:
                found, names = named, line
                break
        if not found and "\ufffd" in "".join(names) and not options.column.isascii():
            raise InputError(f'unknown column "{options.column}". {NAME_THE_ENCODING}')
        if not found:
            raise unknown("column", options.column, [n or str(i + 1) for i, n in enumerate(names)])
    if not found:
        raise InputError("found no column of numbers")
    if len(found) > 1:
        listed = ", ".join(describe(i, names) for i in found[:20]) + ", …" * (len(found) > 20)
        raise InputError(f"columns {listed} could each be the data. Choose with --column.")
    return found[0], names


def _measurements(names: Names, columns: Sequence[list[str]], numeric: list[int]) -> list[int]:
    """The columns of numbers, without dates, row numbers and a few stray cells."""

    def is_aside(i: int) -> bool:
        name, cells = names[i], columns[i]
        strays = not name and cells.count("") > len(cells) / 2
        dates = re.fullmatch(TIME_NAME, name) or matches(cells, COMPACT_DATE).all()
        is_index = re.fullmatch(INDEX_NAME, name) or (i == 0 and not name and any(names))
        labels = is_index and matches(cells, r"\d*(?:\.0)?").all()
        return bool(strays or dates or labels or counts_rows(cells))

    def is_nearly_numeric(i: int) -> bool:
        is_empty = names[i] and matches(columns[i], f"|{MISSING}").all()
        return i not in numeric and bool(is_empty or matches(columns[i], NEARLY_NUMBER).any())

    # Beside years or row numbers alone, the data are what looks most like them.
    measured = [i for i in numeric if not is_aside(i)]
    return measured or list(filter(is_nearly_numeric, range(len(columns)))) or numeric


def describe(position: int, names: Names) -> str:
    return f'{position + 1} ("{names[position]}")' if names[position] else f"{position + 1}"
