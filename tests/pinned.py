"""Figures that stand in tests/data, and may change only with a revision."""

import json
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

DATA = Path(__file__).parent / "data"


def check(name, results, tolerance):
    """Compare with all that is stored. A result that is new since then changes no old one."""
    for key, stored in json.loads((DATA / f"{name}.json").read_text()).items():
        assert_allclose(results[key], stored, rtol=tolerance, atol=tolerance / 10, err_msg=key)


def store(name, results):
    """Write the figures of a new revision, one a line. Those of an old one are never replaced."""
    lines = [
        f"{json.dumps(key)}: {json.dumps(np.asarray(results[key]).tolist())}" for key in results
    ]
    with (DATA / f"{name}.json").open("x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
