"""The search is part of the SNP estimator, so its fits may change only with ``snp.REVISION``.

After raising the revision, store its figures with ``python -m tests.snp.test_revision``.
"""

import numpy as np

import snpexp
from snpexp import snp
from snpexp.selection.rules import DATA_RULES
from tests import pinned

NAME = f"snp-revision{snp.REVISION}"


def results():
    rng = np.random.RandomState(1)  # a frozen stream
    samples = {
        "skewed": rng.gamma(3, size=300),
        "heavy": rng.standard_t(2, size=4000),
        "spike": rng.gamma(0.2, size=2000) - rng.gamma(0.2, size=2000),
    }
    found = {}
    for name, x in samples.items():
        curves = snpexp.select(x, 12)
        found |= {f"{name} {key}": curves[key].values for key in ("loglik", "cvh", "cvl")}
        found[f"{name} K"] = curves.selected_K.sel(rule=DATA_RULES).values
        for search in ("default", "local"):
            found[f"{name} {search} theta"] = snpexp.fit(x, 12, search=search).theta
    return found


def test_results_are_those_of_this_revision():
    pinned.check(NAME, results(), tolerance=1e-7)


if __name__ == "__main__":
    pinned.store(NAME, results())
