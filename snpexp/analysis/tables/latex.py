"""Tables as LaTeX that needs only the packages booktabs and longtable."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

import pandas as pd

from snpexp.analysis.names import sentence
from snpexp.analysis.results import Results
from snpexp.analysis.tables.table import Table

# The characters of \small type across 16.5 cm. A wider table goes on in another below.
WIDTH = 100
COLUMN_GAP = 3
SETTINGS = r"{\small \setlength{\LTcapwidth}{\linewidth}"

# Text that pdflatex would read as a command, print as another sign, or not know.
SIGNS = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a row's \\, [ and * would be read as its argument
    "*": "{*}",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "∞": r"$\infty$",
    "λ": r"$\lambda$",  # which Unicode spells "lamda"
    "Λ": r"$\Lambda$",
}
GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΥΦΨΩ"
KNOWN_TO_LATEX = "ßæÆœŒøØłŁı’‘“”…°§£€¹²³½"
ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
ACCENT_COMMANDS = dict(zip(ACCENTS, "`'^~=u.\"rHvc", strict=True))


@cache
def _character(sign: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if sign in SIGNS:
        return SIGNS[sign]
    if sign in GREEK:
        name = unicodedata.name(sign).split()[-1].lower()
        return f"$\\{name.capitalize() if sign.isupper() else name}$"
    if sign.isspace():
        return " "
    if sign in KNOWN_TO_LATEX or (sign.isascii() and sign.isprintable()):
        return sign
    if letter.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENT_COMMANDS[marks[0]]}{{{letter}}}"
    return f"(U+{ord(sign):04X})"


def escape(text: object) -> str:
    """``text`` so that it prints as it reads. A sign that pdflatex lacks prints as its code."""
    return "".join(map(_character, unicodedata.normalize("NFC", str(text))))


# An entry's estimate and its error, each parted at the decimal point, and whatever follows.
ENTRY = re.compile(r"(\(?-?\d+|-?inf|undefined|)(\.\d+|)(?:( ± \d+)(\.\d+|))?(.*)")
ENTRY_COLUMNS = "r@{}l@{}r@{}l"


def _entry(text: str) -> list[str]:
    """The four cells of an entry, which align the decimal points of estimates and of errors."""
    parts = ENTRY.fullmatch(text)
    assert parts
    whole, fraction, error, error_fraction, rest = (part or "" for part in parts.groups())
    whole = whole.replace("-", "$-$").replace("inf", r"$\infty$")
    power = re.match(r"(\)?)e\+?(-?)0*(\d+)", rest)
    after = escape(rest[power.end() :] if power else rest).replace(" ", "~")
    if power:
        after = rf"{power[1]}${{}}\times10^{{{power[2]}{power[3]}}}${after}"
    error = error.replace(" ± ", r"${}\pm{}$")
    return [whole, fraction, error, error_fraction + after]


def _fitting(cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """The columns of ``cells``, in equal runs that each fit the page beside the rows' names."""
    names = cells.index.to_frame(index=False).iloc[:, min(1, cells.index.nlevels - 1) :]
    room = WIDTH - sum(names[kind].str.len().max() + COLUMN_GAP for kind in names)
    widths = [
        max(len(heading), column.str.len().max()) + COLUMN_GAP for heading, column in cells.items()
    ]
    for size in range(len(widths), 0, -1):
        starts = range(0, len(widths), size)
        if all(sum(widths[start : start + size]) <= room for start in starts):
            break
    size = -(-len(widths) // len(starts))
    return (cells.iloc[:, start : start + size] for start in range(0, len(widths), size))


def _rows(cells: pd.DataFrame) -> Iterator[list[str]]:
    """The body's cells, where each density heads its own rows, and a repeated name is left out."""
    rows = zip(cells.index, cells.to_numpy().tolist(), strict=True)
    if cells.index.nlevels == 1:
        yield from ([escape(*key), *_entries(row)] for key, row in rows)
        return
    for density, group in groupby(rows, lambda row: row[0][0]):
        yield [escape(density)]
        above: tuple[str, ...] = ()
        for key, row in group:
            fresh = [key[i] if key[: i + 1] != above[: i + 1] else "" for i in range(1, len(key))]
            yield [r"\quad " + escape(fresh[0]), *map(escape, fresh[1:]), *_entries(row)]
            above = key


def _entries(row: Sequence[str]) -> list[str]:
    return [cell for text in row for cell in _entry(text)]


def _line(row: Sequence[str]) -> str:
    if len(row) == 1:
        return rf"\addlinespace\rlap{{\emph{{{row[0]}}}}} \\*"
    return " & ".join(row) + r" \\"


def _longtable(cells: pd.DataFrame, caption: str) -> list[str]:
    kinds = cells.index.names[min(1, cells.index.nlevels - 1) :]
    headings = ["" if kind in ("n", "holdout") else escape(sentence(kind)) for kind in kinds]
    headings += [rf"\multicolumn{{4}}{{c}}{{{escape(heading)}}}" for heading in cells.columns]
    head, rows = [r"\toprule", _line(headings), r"\midrule"], list(_rows(cells))
    # A hidden row of the longest cells, without which the columns settle only on a third run.
    longest = [max(each, key=len) for each in zip(*(r for r in rows if r[1:]), strict=True)]
    return [
        rf"\begin{{longtable}}{{{'l' * len(kinds)} {' '.join([ENTRY_COLUMNS] * cells.shape[1])}}}",
        " & ".join(longest) + r" \kill",
        caption + r" \\",
        *head,
        r"\endfirsthead",
        *head,
        r"\endhead",
        r"\bottomrule",
        r"\endfoot",
        *map(_line, rows),
        r"\end{longtable}",
    ]


def latex(table: Table, results: Results) -> str:
    """``table`` as one ``longtable``, or as several with one number if it is too wide."""
    title, lines = escape(table.title), []
    for part, cells in enumerate(_fitting(table.for_people(results).astype(str))):
        if part == 0:
            caption = rf"\caption[{{{title}}}]{{{title}. {escape(table.caption)}}}"
            lines += _longtable(cells, rf"{caption}\label{{tab:{table.name}}}")
        else:
            lines += [r"\addtocounter{table}{-1}"]
            lines += _longtable(cells, rf"\caption[]{{{title}, continued.}}")
    return "\n".join([SETTINGS, *lines, "}", ""])


def document(found: Sequence[Table], notes: Sequence[str]) -> str:
    """A document that inputs the tables ``found`` from their files."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,longtable}",
        r"\begin{document}",
        *(rf"\input{{{table.name}}}" for table in found),
        *(rf"\par\noindent {escape(note)}" for note in notes),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
