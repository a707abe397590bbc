"""The curves that the rules read, from the scores of a sample's folds."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.selection.folds import blocks

Scores = Mapping[str, FloatArray]  # what `fit_fold` gives for one fold, along the index


def along_index(rows: Sequence[Mapping[str, float]]) -> dict[str, FloatArray]:
    """One array for each name, from one mapping for each index."""
    return {name: np.array([row[name] for row in rows], dtype=float) for name in rows[0]}


def full_sample_criteria(n: int, full: Scores, points: Sequence[Scores]) -> dict[str, FloatArray]:
    """The information criteria and CVL. ``points`` has the leave-one-out refits, if any."""
    loglik, parameters = full["loglik"], full["parameters"]
    left_out_mean = sum(point["m2"] for point in points) / n if points else full["m2"]
    return {
        "loglik": loglik,
        "parameters": parameters,
        "bic": -2 * loglik + parameters * math.log(n),
        "aic": -2 * loglik + 2 * parameters,
        "cvl": full["m1"] - 2 * left_out_mean,
    }


def holdout_criteria(n: int, share: float, held: Sequence[Scores]) -> dict[str, FloatArray]:
    """CVH and the held-out log-likelihood, and each block's own terms with shape (index, block)."""
    sizes = [block.stop - block.start for block in blocks(n, share)]
    # Python's sum adds in one order whatever the number of indices, which NumPy's does not.
    cvh = sum(
        fold["m1"] / len(held) - 2 * fold["m2"] * size / n
        for fold, size in zip(held, sizes, strict=True)
    )
    curves = {"cvh": np.asarray(cvh), "cv_loglik": np.asarray(sum(fold["loglik"] for fold in held))}
    for name in held[0]:
        curves[f"fold_{name}"] = np.column_stack([fold[name] for fold in held])
    return curves
