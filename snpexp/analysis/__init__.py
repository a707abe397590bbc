"""From a result cube to summaries, tables, figures (``snpexp.analysis.figures``) and a report.

``cube`` is one dataset, as from ``snpexp.open_results``, or a mapping of them, as from
``snpexp.open_all``. A summary is a dataset of ``estimate``, ``se`` and ``replicates`` by density
and n, and by hold-out share if there are several. Its coordinates ``failed`` and ``unconverged``
count the samples left out and the doubtful fits kept. A summary of losses also has ``infinite``,
the share of samples where one is.
"""

from snpexp.analysis.curves import cv_bias, mean_curves
from snpexp.analysis.montecarlo import replicates_needed
from snpexp.analysis.page import report
from snpexp.analysis.papers import agreement, bandwidths, chiu_cutoff, consistency_ratio
from snpexp.analysis.samples import regret, sample_degrees, sample_losses
from snpexp.analysis.summaries import (
    at_max_K,
    counts,
    loss_ratio,
    mean_degree,
    mean_loss,
    paired_difference,
    rates,
    selection_frequency,
    win_frequency,
)
from snpexp.analysis.tables import headline

__all__ = [
    "agreement",
    "at_max_K",
    "bandwidths",
    "chiu_cutoff",
    "consistency_ratio",
    "counts",
    "cv_bias",
    "headline",
    "loss_ratio",
    "mean_curves",
    "mean_degree",
    "mean_loss",
    "paired_difference",
    "rates",
    "regret",
    "replicates_needed",
    "report",
    "sample_degrees",
    "sample_losses",
    "selection_frequency",
    "win_frequency",
]
