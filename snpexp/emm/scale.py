"""The scale on which a sample is most nearly normal."""

from collections.abc import Callable

import numpy as np

from snpexp.arrays import FloatArray

LEVELS = (np.arange(300) + 0.5) / 300  # of the quantiles that stand for the sample
CENTRES = np.array([0, 0.02, *np.arange(1, 10) / 10, 0.98, 1])  # as quantiles
WIDTHS = np.geomspace(0.05, 20, 14)  # in interquartile ranges


def most_normal_scale(x: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """The map asinh((x − centre) / width) under which a normal density fits ``x`` best.

    Such maps run from the identity through heavy tails to a shifted logarithm.
    """
    centres = np.quantile(x, CENTRES)
    widths = np.ptp(np.quantile(np.unique(x), [0.25, 0.75])) * WIDTHS
    u = (np.quantile(x, LEVELS) - centres[:, None, None]) / widths[:, None]
    minus_loglik = np.log(np.arcsinh(u).std(axis=-1) * widths) + np.log(np.hypot(1, u)).mean(-1)
    i, j = np.unravel_index(minus_loglik.argmin(), minus_loglik.shape)
    return lambda values: np.arcsinh((values - centres[i]) / widths[j])
