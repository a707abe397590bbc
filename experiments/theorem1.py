"""How tight is Devroye's Theorem 1?  Run: python experiments/theorem1.py

The theorem bounds the probability that sup |φ(t) − φₙ(t)| over |t| < α exceeds β by
4(1 + 8α E|X| / β) exp(−nβ²/72), plus a term that vanishes as n grows. This sets that
exponential term beside the frequency observed for the gamma difference of his example.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import poch

import snpexp
from snpexp.kernel import empirical_cf

SEED = 1
SHAPE = 0.1
ALPHA = 10.0
SIZES = (100, 1_000, 10_000)
REPLICATES = 1_000
SCALED_BETAS = (1, 1.5, 2, 3, 10, 30)  # β√n

TRUTH = snpexp.density("gamma_difference", a=SHAPE)
MEAN_ABS = 2 * poch(SHAPE, 0.5) / np.sqrt(np.pi)
T = np.linspace(0, ALPHA, 501)  # the gap is even in t, and changes little over a step of 0.02


def bound(n: int, beta: float) -> float:
    return 4 * (1 + 8 * ALPHA * MEAN_ABS / beta) * np.exp(-n * beta**2 / 72)


def largest_gaps(n: int) -> np.ndarray:
    rng, exact = np.random.default_rng([SEED, n]), TRUTH.cf(T)
    samples = (TRUTH.rvs(n, rng) for _ in range(REPLICATES))
    return np.array([np.abs(empirical_cf(x, T) - exact).max() for x in samples])


def report(n: int) -> None:
    gaps = largest_gaps(n)
    print(f"\nn = {n:,}\n{'β':>8}{'observed':>10}{'s.e.':>8}{'bound':>11}")
    for beta in np.array(SCALED_BETAS) / np.sqrt(n):
        share = np.mean(gaps > beta)
        error = np.sqrt(share * (1 - share) / REPLICATES)
        print(f"{beta:8.3f}{share:10.3f}{error:8.3f}{bound(n, beta):11.3g}")
    observed = np.quantile(gaps, 0.95)
    promised = brentq(lambda beta: bound(n, beta) - 0.05, 1e-6, 100)
    print(
        f"5% of the gaps exceed {observed:.3g}. The bound falls to 5% at {promised:.3g}, "
        f"{promised / observed:.0f} times as far."
    )


if __name__ == "__main__":
    print(f"{TRUTH}, α = {ALPHA:g}, {REPLICATES:,} samples of each size")
    for size in SIZES:
        report(size)
