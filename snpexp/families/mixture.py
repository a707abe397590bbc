"""Normal mixtures with free variances, indexed by the number of components."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import cast

from snpexp import mixture
from snpexp.errors import whole_number
from snpexp.families.scaled import Leverages, ScaledFamily
from snpexp.fitting.distribution import Fit
from snpexp.fitting.nodes import Nodes
from snpexp.mixture.density import Mixture
from snpexp.mixture.path import MAX_COMPONENTS, POINTS_EACH, mixtures

USUAL_COMPONENTS = 12


class MixtureFamily(ScaledFamily):
    index = "components"
    index_meaning = "number of normal components"
    revision = mixture.REVISION

    def indices(self, n: int, training: int) -> range:
        return range(1, min(max(training // POINTS_EACH, 1), USUAL_COMPONENTS) + 1)

    def check_index(self, value: float) -> None:
        whole_number("components", value, 1, MAX_COMPONENTS)

    def fits(self, nodes: Nodes, indices: Sequence[int]) -> Iterator[tuple[Fit, Leverages]]:
        path = list(islice(mixtures(nodes), max(indices)))
        for count in indices:
            # With too few distinct values for more components, the last fit stands for them.
            fit = path[min(count, len(path)) - 1]._replace(parameters=3 * count - 1)
            yield fit, partial(cast(Mixture, fit.density).leverages, nodes)
