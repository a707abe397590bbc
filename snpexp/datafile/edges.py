"""The first and last rows of a table, where values meet names, totals and footnotes."""

import re
from collections.abc import Mapping
from itertools import compress

from snpexp.datafile.columns import Names
from snpexp.datafile.grid import COMMENT, PROBE, Grid, Options, matches
from snpexp.datafile.layout import BLANK, REPEAT, SPOILT, WORDS, Table
from snpexp.errors import InputError

TOTAL = r"(?i:(?:grand |sub-?)?totals?(?::| \(.*\)| all.*)?)"
SUMMARY = (
    rf"{TOTAL}|(?i:sum|mean|average|avg|median|variance|std|s\.d|st\w*\.? ?(?:dev|err)\w*)[.:]?"
)
MAYBE_SUMMARY = r"(?i)(n|count|min|max|minimum|maximum|se|sd):?"  # or a person, or a state
UNIT = r"(?i).{0,3}|.*[^a-z].*|.*s|.*(meter|metre|gram)|percent|kelvin|feet|count|index|mean"


def trim_edges(
    grid: Grid, table: Table, lines: Mapping[int, Names], chosen: int, options: Options
) -> tuple[list[int], dict[str, list[int]]]:
    """The rows that should hold values in column ``chosen``, and those left out, by their kind."""
    body = _value_in_header(grid, table, lines, chosen, options) + table.body
    skipped = {"repeated header": [i for i in range(body[0], body[-1]) if table.roles[i] == REPEAT]}
    if options.rows.stop is not None:  # The user has said where the values end.
        return body, skipped
    while len(body) > 1 and _is_footnote(grid, table, body[-1], chosen):
        body.pop()
    below = range(body[-1] + 1, len(grid.rows))
    skipped["summary row"] = summaries = _summary_rows(grid, body, chosen)
    skipped["closing line"] = [i for i in below if table.roles[i] != BLANK]
    if summaries:
        body = body[: body.index(summaries[0])]
    _refuse_odd_label(grid, body, table.usual, chosen)
    return body, skipped


def _value_in_header(
    grid: Grid, table: Table, lines: Mapping[int, Names], chosen: int, options: Options
) -> list[int]:
    """The header's last line, if it is really a first value that has gone wrong."""
    rows = [i for i in lines if grid.shapes[i] != COMMENT]
    if not rows or rows[0] < (options.rows.start or 0):
        return []
    cell, above = [*(lines[i][chosen] if chosen < len(lines[i]) else "" for i in rows), ""][:2]
    names_first_column = chosen > 0 and table.usual[0] in "nd" and grid.shapes[rows[0]][0] == "t"
    if names_first_column or options.asks_for(cell):
        return []
    # Below a name, as opposed to a title, only a unit may stand.
    if len(table.usual) == 1:
        below_name = bool(re.fullmatch(r"[a-z][a-z_\d.]*", above))
    else:  # The line has a label like the next one's.
        label, next_label = map(_look, grid.cells([rows[0], table.body[0]], 0))
        below_name = bool(re.fullmatch(r"\w+", above)) and chosen > 0 and label == next_label
    below_name |= options.asks_for(above) and not above.isdigit()
    has_number = re.fullmatch(r"\S+ -?\d+[.,]\d+|\d\w*[.,]\w+|\d+ \S{1,3}", cell)
    is_spoilt = re.fullmatch(SPOILT, cell) or (above and has_number)
    return rows[:1] if is_spoilt or (below_name and not re.fullmatch(UNIT, cell)) else []


def _look(label: str) -> str:
    """The pattern of a label: "Aa 0" for "Plot 12", and "AA" for "SD"."""
    return re.sub(r"\d+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]", "A", label)))


def _is_footnote(grid: Grid, table: Table, row: int, chosen: int) -> bool:
    """Whether a last row is words that lack the table's columns, or has its first one wrong."""
    shape = grid.shapes[row]
    is_apart = len(shape) != len(table.usual) or (chosen > 0 and shape[0] != table.usual[0])
    return table.roles[row] == WORDS and is_apart


def _summary_rows(grid: Grid, body: list[int], chosen: int) -> list[int]:
    """The last rows, if they hold a total, a mean and the like."""

    def label(row: int) -> str:
        return next((text for i, text in grid.cells_of_kind(row, "t").items() if i != chosen), "")

    valued = [row for row in body[-PROBE:] if grid.cells([row], chosen) != [""]]
    labels = list(map(label, valued))
    start = len(labels)
    while start > 1 and any(re.fullmatch(p, labels[start - 1]) for p in (SUMMARY, MAYBE_SUMMARY)):
        start -= 1
    looks = set(map(_look, labels[:start]))
    has_range = {"min", "max"} <= {text[:3].lower() for text in labels[start:]}
    for i in range(start, len(labels)):
        # "SD" is a state among other states, and "Average" a grade if other rows have it.
        stands_out = re.fullmatch(SUMMARY, labels[i]) or _look(labels[i]) not in looks or has_range
        if stands_out and labels.count(labels[i]) == 1:
            return valued[i:]
    return []


def _refuse_odd_label(grid: Grid, body: list[int], usual: str, chosen: int) -> None:
    """Refuse a rare total, a word where the others have a date, or a last row with no label."""
    labelled = [i for i in body if grid.shapes[i][0] == "t"]
    pattern = r"\D+" if usual[0] in "nd" else TOTAL
    odd = list(compress(labelled, matches(grid.cells(labelled, 0), pattern)))
    if [i for i in body if grid.shapes[i][0] == "_"] == body[-1:] and usual[0] != "_":
        odd.append(body[-1])
    odd = [i for i in odd if grid.shapes[i][chosen : chosen + 1] == "n"]
    if 0 < len(odd) < len(body) / 4:
        first, last = body[0] + 1, body[-1] + 1
        others = f"{first + 1}-{last}" if odd[0] == body[0] else f"{first}-{odd[0]}"
        raise InputError(
            f"{grid.quote(odd[0])} is not labelled like the others, and may be a summary. Give "
            f"--rows {others} to leave it out, or --rows {first}-{last} to keep it."
        )
