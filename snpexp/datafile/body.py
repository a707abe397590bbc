"""Which rows below the header hold the values.

1. Three kinds of row are left out, with a note: notes below the table, its last rows if they are
   labelled as summaries, and its header if that repeats.
2. Any other row that is not like the rest is an error, which gives the ``--rows`` around it.
3. If the user has given the last row, every row down to it is data.
"""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from snpexp.datafile.grid import JOINT, LABEL_NAME, PROBE, YEAR, Options, Row, kind
from snpexp.datafile.top import Table
from snpexp.errors import InputError

TOTAL = r"(?i:(?:grand |sub-?)?totals?(?::| \(.*\)| all.*)?)"
SUMMARY = (
    rf"{TOTAL}|(?i:sum|mean|average|avg|median|variance|std|s\.d|st\w*\.? ?(?:dev|err)\w*)[.:]?"
)
MAYBE_SUMMARY = r"(?i:n|count|min|max|minimum|maximum|se|sd):?"  # or a person, or a state
# A value gone wrong, which is neither a name nor a note: "<0.5", "#DIV/0!" or "failed".
SPOILT = (
    r"\W*\d+[.,]\d.*|\W+\d[\W\d]*|\d+[^\w\s]+|#.*[!?]|(?i:-?inf(?:inity)?|n\.?d\.?|bdl|<\s*lo[dq]"
    r"|fail(?:ed)?|missing|timeout|timed out|invalid|unknown|pending|broken|void|dnf|tbd|no data"
    r"|(?:about|approx\.?|ca?\.|over|under|above|below) -?\d[\d.,]*)"
)
# Below a name, so is a number with words, as in "12 kg", or a long word that is not a unit.
UNIT = r".*(?:s|meter|metre|gram)|percent|kelvin|feet|count|index|mean"
SPOILT_BELOW_NAME = rf"\S+ -?\d+[.,]\d+|\d\w*[.,]\w+|\d+ \S{{1,3}}|(?!(?:{UNIT})$)[a-z]{{4,}}"


def find_values(
    table: Table, chosen: int, names: Row, options: Options
) -> tuple[pd.Series, dict[str, list[int]]]:
    """The cells that should hold values, indexed by row, and the rows left out, by their kind."""
    grid, body, left_out = table.grid, table.body, {}
    if _ends_in_a_value(table, chosen, options):
        body = [table.header[0], *body]
    if options.rows.stop is None:
        notes = _start_of_notes(table, body, chosen)
        end = _start_of_summaries(table, body[:notes], chosen)
        body, left_out = body[:end], {"summary row": body[end:notes], "closing line": body[notes:]}
    # Arrow splits and matches a million rows in a moment.
    joined = (
        pa.array(grid.joined, pa.string())
        .to_pandas(types_mapper=pd.ArrowDtype)
        .take(np.array(body))
    )
    headings = [grid.joined[i] for i in table.header if i < body[0] and "t" in grid.shape(i)]
    left_out["repeated header"] = repeats = list(joined.index[joined.isin(headings)])
    joined = joined.drop(repeats)
    _refuse_moved_cells(table, joined, len(names))
    cells = _column(joined, chosen)
    if options.rows.stop is None and len(names) > 1:
        first = len(table.usual) - len(table.usual.lstrip("_"))  # A sheet may have a margin.
        labels = _column(joined, first)
        _refuse_odd_rows(table, labels, cells, (names[first], names[chosen]), repeats)
    return cells, left_out


def _column(joined: pd.Series, position: int) -> pd.Series:
    cells = (joined + JOINT * position).str.split(JOINT, n=position + 1).list[position]
    return cells.set_axis(joined.index).str.strip()


def row_error(rows: pd.Index, row: int, fault: str, cure: str) -> InputError:
    """The error for one of ``rows``, with the options that read those above it or below it."""
    above, below = rows[rows < row] + 1, rows[rows > row] + 1
    cures = [cure]
    if len(above):
        cures.append(f"give --rows {above[0]}-{above[-1]} for the lines above it")
    if len(below):
        cures.append(f"give --rows {below[0]}- for the lines below it")
    return InputError(f"line {row + 1}: {fault}. {', or '.join(cures)}.")


def _ends_in_a_value(table: Table, chosen: int, options: Options) -> bool:
    """Whether the header's last line is really a first value that has gone wrong."""
    if not table.header or (row := table.header[0]) < (options.rows.start or 0):
        return False
    grid = table.grid
    cell, above = [*grid.cells(table.header[:2], chosen), ""][:2]
    names_first_column = chosen > 0 and table.usual[0] in "nd" and grid.shape(row)[0] == "t"
    is_wider = len(grid.row(row)) > len(table.usual)
    if names_first_column or is_wider or options.asks_for(cell) or kind(cell) == "n":
        return False
    name = r"\w+" if len(table.usual) > 1 else r"[a-z]\w*"  # A lone "Heights" is a title.
    is_below_name = re.fullmatch(name, above) or options.asks_for(above)
    return bool(re.fullmatch(f"{SPOILT}|{SPOILT_BELOW_NAME}" if is_below_name else SPOILT, cell))


def _start_of_notes(table: Table, body: list[int], chosen: int) -> int:
    """Below the last record, notes start with words after an empty line, or as "Source:" does."""
    grid = table.grid
    last = next((i for i in reversed(range(len(body))) if table.is_record(body[i])), len(body))
    for place, row in enumerate(body[last + 1 :], last + 1):
        shape, first = grid.shape(row), grid.row(row)[0]
        has_value = len(shape) == len(table.usual) and shape[chosen : chosen + 1] == "n"
        is_apart = grid.follows_gap(row) or re.match(r"[A-Za-z ]+:", first)
        if is_apart and "t" in shape and not has_value and not re.fullmatch(SPOILT, first):
            return place
    return len(body)


def _start_of_summaries(table: Table, body: list[int], chosen: int) -> int:
    """The place of the first of the last rows that hold a total, a mean and the like."""

    def label(row: int) -> str:
        others = (cell for i, cell in enumerate(table.grid.row(row)) if i != chosen)
        return next((cell for cell in others if kind(cell) == "t"), "")

    valued = [row for row in body[-PROBE:] if table.grid.cells([row], chosen) != [""]]
    labels = list(map(label, valued))
    start = len(labels)
    while start > 1 and re.fullmatch(f"{SUMMARY}|{MAYBE_SUMMARY}", labels[start - 1]):
        start -= 1
    looks = set(map(_look, labels[:start]))
    has_range = {"min", "max"} <= {text[:3].lower() for text in labels[start:]}
    for row, text in zip(valued[start:], labels[start:], strict=True):
        # "SD" is a state among other states, and "Average" a grade if other rows have it.
        stands_out = re.fullmatch(SUMMARY, text) or _look(text) not in looks or has_range
        if stands_out and labels.count(text) == 1:
            return body.index(row)
    return len(body)


def _look(label: str) -> str:
    """The pattern of a label: "Aa 0" for "Plot 12", and "AA" for "SD"."""
    return re.sub(r"\d+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]", "A", label)))


def _refuse_moved_cells(table: Table, joined: pd.Series, width: int) -> None:
    """Refuse a row where a field too many or too few may have moved cells to other columns."""
    grid, rows = table.grid, joined.index
    counts = pc.count_substring(pa.array(joined), JOINT).to_numpy() + 1
    for row in rows[counts != width if grid.separator == " " else counts > width]:
        fields = grid.row(row)
        # Between spaces, only a last column of words can safely run on.
        runs_on = len(fields) > width and (grid.separator != " " or table.usual[-1] == "t")
        if not runs_on or "n" in grid.shape(row)[width:] or table.has_words(row):
            fault = f"{' '.join(fields)[:40]!r} does not have {width} fields like the rest"
            raise row_error(rows, row, fault, "Mend it")


def _refuse_odd_rows(
    table: Table, labels: pd.Series, values: pd.Series, names: Row, repeats: list[int]
) -> None:
    """Refuse a row that may be a summary, or the title or the header of another table."""
    grid, rows, (first_name, name) = table.grid, labels.index, names
    has_text_labels = table.usual.lstrip("_")[0] == "t"
    # A rare word among dates, or a total.
    words = rows[labels.str.fullmatch(TOTAL if has_text_labels else r"\D+")]
    odd = [i for i in words if kind(labels[i]) == "t"] if len(words) < len(rows) / 4 else []
    # A last row that stands apart.
    is_apart = labels.iloc[-1] == "" or (has_text_labels and grid.follows_gap(rows[-1]))
    if is_apart and _look(labels.iloc[-1]) not in map(_look, labels.iloc[-PROBE:-1]):
        odd.append(rows[-1])
    # A title or a name below an empty line, and a row like "country,2020" anywhere.
    apart = [i for i in rows[values.isin(["", name])] if grid.follows_gap(i) or i + 1 in repeats]
    odd += [i for i in apart if name == values[i] != "" or grid.shape(i).strip("_") == "t"]
    dated = labels[values.str.fullmatch(YEAR)]
    odd += list(dated.index[dated.str.fullmatch(LABEL_NAME) | (dated == first_name)])
    # A repeated header where the years start again.
    for row, place in zip(repeats, rows.searchsorted(repeats), strict=True):
        years = [label[:4] for label in labels.iloc[place - 1 : place + 1] if re.match(YEAR, label)]
        odd += [row] if years != sorted(years) else []
    if odd := [i for i in odd if i not in table.header]:
        text = " ".join(grid.row(min(odd))).strip()[:40]
        fault = f"{text!r} may be a summary, or start another table"
        raise row_error(rows, min(odd), fault, f"Give --rows {rows[0] + 1}-{rows[-1] + 1} for all")
