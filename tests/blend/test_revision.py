"""The blend and its families may change only with their revisions.

After raising one, store the new figures with ``python -m tests.blend.test_revision``.
"""

import re

import numpy as np

import snpexp
from snpexp import blend
from snpexp.families import FAMILIES, Context
from tests import pinned

NAME = "blend-revision" + "-".join(re.findall(r"\d+", blend.REVISION))


def results():
    rng = np.random.RandomState(1)  # a frozen stream
    samples = {"skewed": rng.gamma(3, size=300), "heavy": rng.standard_t(2, size=2000).round(2)}
    found = {}
    for name, x in samples.items():
        t = np.quantile(x, [0.02, 0.3, 0.6, 0.9])
        found[f"{name} blend"] = snpexp.estimate(x).pdf(t)
        for family in ("mixture", "spline"):
            fits = FAMILIES[family]().path(x, [2, 4], Context())
            found[f"{name} {family}"] = [fit.estimate.pdf(t) for fit in fits]
    return found


def test_results_are_those_of_this_revision():
    pinned.check(NAME, results(), tolerance=1e-5)


if __name__ == "__main__":
    pinned.store(NAME, results())
