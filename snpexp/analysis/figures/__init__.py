"""Matplotlib figures. Each function draws on ``axes``, or on new ones, and returns the figure.

``cube`` is one dataset, or a mapping of them as from ``snpexp.open_all``. ``names`` maps the label
of an estimator, family, density or loss to the name to print. Error bars reach two Monte Carlo
standard errors either way.
"""

from snpexp.analysis.figures.comparisons import compare, rates, regret, versus_baseline
from snpexp.analysis.figures.family import curve_bands, curves, selection_map
from snpexp.analysis.figures.own_data import own_data
from snpexp.analysis.figures.papers import chiu_failure, densities, fits
from snpexp.analysis.figures.style import save

__all__ = [
    "chiu_failure",
    "compare",
    "curve_bands",
    "curves",
    "densities",
    "fits",
    "own_data",
    "rates",
    "regret",
    "save",
    "selection_map",
    "versus_baseline",
]
