"""A study's tables: rounded for the terminal, a page and LaTeX, and in full as CSV."""

from snpexp.analysis.tables.catalogue import tables
from snpexp.analysis.tables.files import write_tables
from snpexp.analysis.tables.table import Table, tidy
from snpexp.analysis.tables.terminal import headline, precision_advice, summary_text

__all__ = [
    "Table",
    "headline",
    "precision_advice",
    "summary_text",
    "tables",
    "tidy",
    "write_tables",
]
