"""Matplotlib figures. Each function draws on ``axes``, or on new ones, and returns the figure."""

from snpexp.analysis.figures.across import (
    chiu_failure,
    curve_bands,
    rates,
    regret,
    selection_map,
    versus_baseline,
)
from snpexp.analysis.figures.own_data import own_data
from snpexp.analysis.figures.single import curves, densities, fits
from snpexp.analysis.figures.style import save

__all__ = [
    "chiu_failure",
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
