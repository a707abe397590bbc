"""The search is part of the estimator, so results may change only with ``METHODS_REVISION``.

After raising the revision, add its figures with ``python -m tests.snp.test_revision``.
"""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import snpexp

STORED = Path(__file__).parents[1] / f"data/revision{snpexp.METHODS_REVISION}.json"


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
        found |= {f"{name} {key}": curves[key].values.tolist() for key in ("loglik", "cvh", "cvl")}
        found[f"{name} theta"] = snpexp.fit(x, 12).theta.tolist()
    return found


def test_results_are_those_of_this_revision():
    stored = json.loads(STORED.read_text())
    for key, values in results().items():
        assert_allclose(values, stored[key], rtol=1e-7, atol=1e-7, err_msg=key)


if __name__ == "__main__":
    with STORED.open("x") as file:
        json.dump(results(), file)
