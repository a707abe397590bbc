"""From text to a grid of cells."""

import csv
import re
from collections.abc import Iterable
from itertools import islice

from snpexp.datafile.formats import check_size
from snpexp.datafile.grid import (
    ANY_NUMBER,
    COMMENT,
    FLAG,
    PROBE,
    TYPOGRAPHY,
    Grid,
    Options,
    Row,
    counts_rows,
    matches,
    shapes_of,
)
from snpexp.errors import InputError

SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?])"  # which starts like a comment
RULE = r"(?:[-=_+|: ]*[-=_]{5}[-=_+|: ]*|```\w*)"  # a line under a header, or Markdown's fence
LABELLED = re.compile(r'([^\W\d][^\d"]*?)( (?:[-+.]?\d|NA\b|[-*]).*)')  # "New York 5.5 7"
ONE_COLUMN = "\t"  # the separator for lines that are not to be split


def split_text(text: str, options: Options) -> Grid:
    """Find the separator of ``text``, and split each line at it."""
    # Unlike a plain space, an unbreakable one between digits can only group thousands.
    text = re.sub(r"[\u00a0\u202f\u2009](?<=\d.)(?=\d{3})", "", text).translate(TYPOGRAPHY)
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_size(lines=text.count("\n"))
    written = text.rstrip("\n\x1a").split("\n")  # DOS ends a file with Ctrl-Z.
    marked = matches(written, rf"\s*#.*|{RULE}").nonzero()[0]
    comments = [i for i in marked if not re.match(SPREADSHEET_ERROR, written[i])]
    if all(re.match(r"#\w", line) for line in written[1:]):  # These are labels, like "#12".
        comments = []

    # pandas writes a missing value that is alone on its line as "".
    lines = ["NA" if line == '""' else line for line in written]
    for i in comments:
        lines[i] = ""
    separator = _separator(lines, options)
    for i in comments:
        lines[i] = re.sub(rf'^{RULE}$|^[\s#]+|"', "", written[i])
    if separator == " ":
        lines = _quote_labels([" ".join(line.split()) for line in lines])
    rows = _split(lines, separator)
    shapes = shapes_of(rows, options.missing)
    for i in comments:
        shapes[i] = COMMENT
    return Grid(rows, shapes, separator, written)


def _most(tests: Iterable[object]) -> bool:
    results = [bool(test) for test in tests]
    return sum(results) > len(results) / 2


def _probe(lines: list[str]) -> list[str]:
    """The first filled lines, without the separators that stand within quotes."""

    def mask(quoted: re.Match[str]) -> str:
        return re.sub(r"[\s,;|]", "_", quoted[0])

    filled = islice(filter(str.strip, lines), PROBE)
    return [re.sub(r'"[^"]*"', mask, line).strip(" ") for line in filled]


def _separator(lines: list[str], options: Options) -> str:
    """The mark that splits the lines of values. A comma or a space may belong to a number."""
    body = [line for line in _probe(lines[options.rows]) if re.search(r"\d", line)]
    body = body[len(body) // 2 :]  # below any preamble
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
    if spaced and (numbered or not _most(re.fullmatch(f"{ANY_NUMBER}{FLAG}?", x) for x in body)):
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


def _quote_labels(lines: list[str]) -> list[str]:
    """Keep "New York" in one field, if only the first words make the lines differ in length."""
    filled = _probe(lines)
    parts = [LABELLED.fullmatch(line) for line in filled[len(filled) // 10 + 1 :]]
    lengths = {(part[1].count(" "), part[2].count(" ")) for part in parts if part}
    if _most(parts) and len(lengths) > 1 == len({rest for _, rest in lengths}):
        return [f'"{m[1]}"{m[2]}' if (m := LABELLED.fullmatch(line)) else line for line in lines]
    return lines


def _split(lines: list[str], separator: str) -> list[Row]:
    fields = [line.count(separator) + 1 for line in lines]
    check_size(columns=max(fields), cells=sum(fields))
    if not matches(lines, rf'.*(?:"|[^\S{separator}]).*').any():  # no quotes and no padding
        return [tuple(line.split(separator)) if line else () for line in lines]  # twice as quick
    # The empty line at the end makes an empty row, unless an open quote swallows it.
    ended = (f"{line}\n" for line in [*lines, ""])
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    try:
        for row in reader:
            rows.append(tuple(map(str.strip, row)))
            if reader.line_num > len(lines) and row:
                raise InputError(f"line {len(rows)} opens a quote that does not end")
            while len(rows) < reader.line_num:  # A quoted field has spanned lines.
                rows.append(())
    except csv.Error as error:
        raise InputError(f"line {len(rows) + 1}: {error}; is a quote left open?") from None
    return rows
