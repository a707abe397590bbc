"""Families of estimators, and the registry of those that an experiment file can name."""

from snpexp.families.base import Context, Extra, Family, Fit
from snpexp.families.histogram import HistogramFamily
from snpexp.families.snp import SNPFamily

__all__ = ["FAMILIES", "Context", "Extra", "Family", "Fit"]

FAMILIES: dict[str, type[Family]] = {
    "snp": SNPFamily,
    "histogram": HistogramFamily,
}
