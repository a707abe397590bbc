"""Print the table of costs in docs/densities.md: python -m benchmarks.losses."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import snpexp
from benchmarks.timing import PAPER_DENSITIES, timed
from snpexp.densities import Density
from snpexp.estimates import adopt
from snpexp.families.histogram import Histogram
from snpexp.kernel import baseline
from snpexp.losses import distances, kl, quantile

N = 900
KINDS: dict[str, Callable[[np.ndarray], Sequence[Any]]] = {
    "SNP, K = 0 to 24": lambda x: list(snpexp.fit_path(x, 24)),
    "kernel estimate": lambda x: [baseline("sheather_jones", x)],
    "histogram, 8 to 512 bins": lambda x: [Histogram(np.sort(x), bins) for bins in (8, 64, 512)],
    "`scipy.stats.gaussian_kde`": lambda x: [adopt(stats.gaussian_kde(x), x)],
}
LOSSES = (distances, kl, partial(quantile, p=0.01))


def milliseconds(loss: Callable[..., object], estimates: Sequence[Any], truth: Density) -> float:
    return 1e3 * timed(lambda: [loss(estimate, truth) for estimate in estimates]) / len(estimates)


def main() -> None:
    truths = [snpexp.density(name) for name in PAPER_DENSITIES]
    print("| estimate | `distances` | `kl` | `quantile` |\n| --- | --- | --- | --- |")
    for name, make in KINDS.items():
        cases = [(make(truth.rvs(N, 1)), truth) for truth in truths]
        costs = [np.mean([milliseconds(loss, *case) for case in cases]) for loss in LOSSES]
        print(f"| {name} | {' | '.join(f'{cost:.2g}' for cost in costs)} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
