"""Families of estimators, and the registry of those that an experiment file can name."""

from snpexp.families.base import Context, Extra, Family, Fit
from snpexp.families.histogram import HistogramFamily
from snpexp.families.mixture import MixtureFamily
from snpexp.families.snp import SNPFamily
from snpexp.families.spline import SplineFamily

__all__ = ["FAMILIES", "Context", "Extra", "Family", "Fit"]

FAMILIES: dict[str, type[Family]] = {
    "snp": SNPFamily,
    "histogram": HistogramFamily,
    "mixture": MixtureFamily,
    "spline": SplineFamily,
}
