"""From text to a grid of cells.

The separator is the first of tab, semicolon, bar, comma and space that most lines of values have.
A comma or a space may also belong to a number, and then the header or the user must tell.
"""

import csv
import re
from collections.abc import Iterable
from itertools import islice

from snpexp.datafile.formats import TYPOGRAPHY, check_size
from snpexp.datafile.grid import ANY_NUMBER, JOINT, PROBE, Grid, Options, counts_rows
from snpexp.errors import InputError

COMMENT = r" *#+(?:[ \t].*)?"  # but not "#12", "#python" or "#N/A"
RULE = r"[+|: ]*+[-=_]{5}[-=_+|: ]*|```\w*"  # a line under a header, or Markdown's fence
BOXED = r"(?:\d+\. )?\|[^|]*\|"  # a line of Stata's `list`, whose bars are only a frame
ONE_COLUMN = "\t"  # the separator for lines that are not to be split


def split_text(text: str, options: Options) -> Grid:
    """Find the separator of ``text``, and split each line at it."""
    # Unlike a plain space, an unbreakable one between digits can only group thousands.
    text = re.sub(r"[\u00a0\u202f\u2009](?<=\d.)(?=\d{3})", "", text).translate(TYPOGRAPHY)
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n\x1a")  # DOS ends in Ctrl-Z.
    check_size(lines=text.count("\n"))
    plain = re.sub(rf"\n(?:{COMMENT}|{RULE})(?![^\n])", "\n", f"\n{text}")
    # pandas writes a missing value that is alone on its line as "".
    lines = re.sub(r'\n""(?![^\n])', "\nNA", plain).split("\n")[1:]
    if _most(re.fullmatch(BOXED, line) for line in _lines_of_values(lines)):
        lines = [line.replace("|", " ") for line in lines]
    separator = _separator(lines, options)
    joined = _split(lines, separator)
    check_size(columns=max(joined, key=len).count(JOINT) + 1)
    return Grid(joined, text.split("\n"), separator)


def _most(tests: Iterable[object]) -> bool:
    results = [bool(test) for test in tests]
    return sum(results) > len(results) / 2


def _probe(lines: list[str]) -> list[str]:
    """The first filled lines, without the separators that stand within quotes."""
    filled = islice((line.strip(" ") for line in lines if line.strip()), PROBE)
    return [re.sub(r'"[^"]*"', lambda quoted: re.sub(r"\W", "_", quoted[0]), x) for x in filled]


def _lines_of_values(lines: list[str]) -> list[str]:
    """Some lines with digits, from below any preamble."""
    with_digits = [line for line in _probe(lines) if re.search(r"\d", line)]
    return with_digits[len(with_digits) // 2 :]


def _separator(lines: list[str], options: Options) -> str:
    body = _lines_of_values(lines[options.rows])
    for mark in "\t;|":
        if _most(mark in line for line in body):
            return mark
    top = _probe(lines)
    above = top[: top.index(body[0])] if body and body[0] in top else []
    header = next((line for line in above[::-1] if not re.search(r"\d[, ]\d|^[-\d.]+$", line)), "")
    numbered = counts_rows([re.split("[, ]", line)[0] for line in body])
    spaced = _most(" " in line for line in body)

    if _most("," in line for line in body):
        words = [word for line in body for word in line.split() if "," in word]
        if not _most(re.fullmatch(ANY_NUMBER, word) and word[-1] != "," for word in words):
            return ","
        if options.decimal != "," and (re.search(r",\S", header) or (numbered and not spaced)):
            return ","
        if _holds_columns(",", body, header, options):
            return ","
    if spaced and (numbered or not _most(re.fullmatch(ANY_NUMBER, line) for line in body)):
        return " "
    grouped = _most(re.search(r" \d", line) for line in body)
    return " " if grouped and _holds_columns(" ", body, header, options) else ONE_COLUMN


def _holds_columns(mark: str, body: list[str], header: str, options: Options) -> bool:
    """Whether lines like "12,5" or "2 168.9" hold two numbers each, or one."""
    uneven = len({line.count(mark) for line in [*body, header] if line}) > 1
    if options.decimal or uneven or re.search(rf"{mark}0\d|-0{mark}", "\n".join(body)):
        return False
    if options.column is None:
        raise InputError(
            f'"{body[0][:40]}" can be one number or two columns. Give --column to pick a column. '
            'If it is one number, name its decimal mark with --decimal "," or --decimal ".".'
        )
    return not options.asks_for(header)


def _split(lines: list[str], separator: str) -> list[str]:
    """The fields of each line, joined as a ``Grid`` keeps them."""
    if '"' not in (text := "\n".join(lines)):  # Without quotes, it can be done twice as quickly.
        if separator == " ":
            return [JOINT.join(line.split()) for line in lines]
        return text.replace(separator, JOINT).split("\n")
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    # The empty line at the end makes an empty row, unless an open quote swallows it.
    reader = csv.reader([*lines, ""], delimiter=separator, skipinitialspace=True)
    rows: list[str] = []
    try:
        for row in reader:
            rows.append(JOINT.join(row))
            if reader.line_num > len(rows):  # A quoted field has spanned lines.
                if reader.line_num > len(lines):
                    raise InputError(f"line {len(rows)} opens a quote that does not end")
                rows += [""] * (reader.line_num - len(rows))
    except csv.Error as error:
        raise InputError(f"line {len(rows) + 1}: {error}; is a quote left open?") from None
    return rows[:-1]
