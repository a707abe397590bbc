"""The usual way to fit an SNP density: one run of SciPy's L-BFGS-B, with an exact gradient."""

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.optimize import minimize

from snpexp.snp.hermite import EPSILON, FLOOR, NORMS, ROOT


def negative_mean_loglik(parameters: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """With its gradient in (μ, log σ, θ), where θ may have any length."""
    (mu, log_sigma), free = parameters[:2], parameters[2:]
    scale = np.sqrt((1 - EPSILON) / (free @ free))
    theta, z = scale * free, (y - mu) * np.exp(-log_sigma)
    basis = hermevander(z, free.size - 1) * NORMS[: free.size]
    p = basis @ theta
    square = p * p + FLOOR
    by_p = 2 * p / square
    by_z = by_p * (basis[:, :-1] @ (theta[1:] * ROOT[1 : free.size])) - z
    by_theta = by_p @ basis / y.size
    by_free = scale * (by_theta - theta * (by_theta @ theta) / (1 - EPSILON))
    gradient = np.r_[by_z.mean() * np.exp(-log_sigma), 1 + by_z @ z / y.size, -by_free]
    return log_sigma + (z @ z / 2 - np.log(square).sum()) / y.size, gradient


def scipy_path(x: np.ndarray, max_K: int) -> np.ndarray:
    """The log-likelihood reached at each degree, from a start near the normal fit."""
    y, values = (x - x.mean()) / x.std(), []
    for K in range(max_K + 1):
        start = np.r_[0, 0, 1, np.full(K, 0.01)]
        with np.errstate(all="ignore"):
            values.append(minimize(negative_mean_loglik, start, (y,), "L-BFGS-B", jac=True).fun)
    finite = np.where(np.isfinite(values), values, values[0])  # on overflow, keep the normal
    return -x.size * (finite + np.log(x.std()))
