"""A fitted normal mixture."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from snpexp.arrays import FloatArray
from snpexp.compiled import entry
from snpexp.fitting.distribution import Distribution
from snpexp.fitting.nodes import Nodes

REACH = 9  # standard deviations, beyond which a component's mass is below 1e-18
UNSEEN = -40.0  # a term with this log, relative to the largest, is lost in rounding


class Mixture(Distribution):
    """The mixture whose ``components`` have three rows: weights, means and standard deviations."""

    def __init__(self, components: ArrayLike) -> None:
        self.components = np.ascontiguousarray(components, dtype=float)

    @property
    def name(self) -> str:  # type: ignore[override]
        count = self.components.shape[1]
        return "normal" if count == 1 else f"mixture of {count} normals"

    def logpdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        _logpdf(self.components, logs := x.flatten())
        return logs.reshape(x.shape)[()]

    def leverages(self, nodes: Nodes) -> FloatArray:
        """The share of the density at each fitted node that is due to one point there."""
        weights, means, sds = self.components
        z = (nodes.values[:, None] - means) / sds
        owners = softmax(np.log(weights / sds) - z * z / 2, axis=1)
        scores = np.hstack([owners - weights, owners * z, owners * (z * z - 1)])
        information = (scores.T * nodes.weights) @ scores
        inverse = np.linalg.pinv(information, rtol=1e-10, hermitian=True)
        return np.sum(scores @ inverse * scores, axis=1) + 1 / nodes.n

    def landmarks(self) -> FloatArray:
        _, means, sds = self.components
        # On a lattice, so that the similar mixtures of a blend share their landmarks.
        steps = 2 ** np.ceil(np.log2(REACH * sds))
        return np.unique(steps * (np.floor(means / steps) + np.arange(-1, 3)[:, None]))

    def to_dict(self) -> dict[str, Any]:
        return {"form": "mixture", "components": self.components.tolist()}


@entry
def _logpdf(components: FloatArray, x: FloatArray) -> None:
    """Overwrite ``x`` with the log density there."""
    count = components.shape[1]
    peaks, terms = np.empty(count), np.empty(count)
    for j in range(count):
        peaks[j] = math.log(components[0, j] / (components[2, j] * math.sqrt(2 * math.pi)))
    for i in range(x.size):
        top, total = -math.inf, 0.0
        for j in range(count):
            z = (x[i] - components[1, j]) / components[2, j]
            terms[j] = peaks[j] - z * z / 2
            top = max(top, terms[j])
        for j in range(count):
            if terms[j] - top > UNSEEN:
                total += math.exp(terms[j] - top)
        if not math.isnan(x[i]):
            x[i] = top + math.log(total) if total > 0 else -math.inf
