"""From the bytes of a text file to a table of cells."""

import io
import re
from itertools import islice

import pandas as pd

from snpexp.arrays import MAX_POINTS
from snpexp.datafile.cells import ANY_NUMBER, PROBE, TYPOGRAPHY, counts_rows
from snpexp.errors import InputError

MAX_LINES = 3 * MAX_POINTS  # leaves room for empty rows and missing values
MAX_CELLS = 50 * MAX_POINTS
MAX_COLUMNS = 16_384  # as many as a spreadsheet has


def split_text(content: bytes, column: str | None, decimal: str | None) -> tuple[pd.DataFrame, str]:
    """A row of cells for each line, and the separator; a space stands for any white space."""
    if content.count(b"\0") > len(content) / 1000:
        raise InputError("this is not UTF-8 text, .xlsx or .npy; save it as one of those")
    text = content.decode("utf-8-sig", errors="replace")
    # Unlike a plain space, an unbreakable one between digits can only group thousands.
    text = re.sub(r"[\u00a0\u202f](?<=\d.)(?=\d{3})", "", text).translate(TYPOGRAPHY)
    # Of the comments at the top, only the last can hold the columns' names.
    text = re.sub(r"\A(?:#.*\n(?=#))+", lambda top: "\n" * top[0].count("\n"), text)
    lines = re.split(r"\r\n?|\n", text, maxsplit=MAX_LINES)
    if len(lines) > MAX_LINES:
        raise InputError(f"it has over {MAX_LINES:,} lines, and a fit takes {MAX_POINTS:,} points")
    # pandas writes a missing value that is alone on its line as "".
    lines = ["NA" if line == '""' else line for line in lines]
    filled = islice(filter(str.strip, lines), PROBE)
    probe = [re.sub(r'"[^"]*"', "_", line).strip(" ") for line in filled]
    separator = _separator(probe, column, decimal)
    return _split(lines, separator), separator


def _separator(probe: list[str], column: str | None, decimal: str | None) -> str:
    body = probe[len(probe) // 2 :]  # below any title
    for mark in "\t;|":
        if sum(mark in line for line in body) > len(body) / 2:
            return mark
    numbered = counts_rows(pd.Series([re.split("[, ]", line)[0] for line in body]))
    words = [word for line in body for word in line.split() if "," in word]
    if not all(re.fullmatch(ANY_NUMBER, word) and word[-1] != "," for word in words):
        return "," if len(words) > len(body) / 2 else "\t"
    spaced = [line for line in body if " " in line]
    doubtful = words and decimal is None
    if doubtful and ((numbered and not spaced) or _commas_separate(probe, body, column)):
        return ","
    several = sum(numbered or not re.fullmatch(ANY_NUMBER, line) for line in spaced)
    if several > len(body) / 2:
        return " "
    return " " if decimal is None and _spaces_separate(probe, body, column) else "\t"


def _spaces_separate(probe: list[str], body: list[str], column: str | None) -> bool:
    """Whether "2 168.9" is two numbers or one."""
    header = [line for line in probe[: -len(body)] if not re.fullmatch(ANY_NUMBER, line)][-1:]
    widths = {len(line.split()) for line in header + body}
    if len(widths) > 1 or widths <= {1} or any(re.search(r" 0\d", line) for line in body):
        return False
    return _columns_are_meant(body[0], "".join(header), column)


def _commas_separate(probe: list[str], body: list[str], column: str | None) -> bool:
    """Whether "12,5" is two numbers or one. A header tells which, or else the look of the rows."""
    words = [line for line in probe[: -len(body)] if not re.search(r"\d,\d|\d$", line)]
    header = words[-1] if words else ""
    if re.search(r",\S", header):
        return True
    uneven = len({line.count(",") for line in body}) > 1
    if uneven or (header and "," not in header) or re.search(r",0\d|-0,", " ".join(probe)):
        return False
    return _columns_are_meant(body[0], header, column)


def _columns_are_meant(line: str, header: str, column: str | None) -> bool:
    if column is not None:
        return column != header
    raise InputError(
        f'"{line}" can be one number or two columns. Give --column to pick a column. If it is '
        'one number, name its decimal mark with --decimal "," or --decimal ".".'
    )


def _split(lines: list[str], separator: str) -> pd.DataFrame:
    if separator == " ":
        lines = [" ".join(line.removeprefix("#").split()) for line in lines]
    width = 1 + max(line.count(separator) for line in lines)
    if width > MAX_COLUMNS:
        raise InputError(f"a line has {width:,} fields; the values must run down a column")
    if width * len(lines) > MAX_CELLS:
        raise InputError(f"the table has over {MAX_CELLS:,} cells; save the one column alone")
    try:
        return pd.read_csv(
            io.StringIO("\n".join(lines)),
            sep=separator,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise InputError(f"cannot split it into columns; is a quote left open? {error}") from None
