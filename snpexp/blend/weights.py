"""From a sample's nodes to its blend: a short list of members, their mirror images, and weights."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from snpexp.arrays import FloatArray
from snpexp.blend.forms import Symmetric
from snpexp.blend.members import Member, all_members
from snpexp.blend.prior import log_weight
from snpexp.compiled import entry
from snpexp.fitting.distribution import Bounds, Fit
from snpexp.fitting.nodes import Nodes

SHORT_LIST = 48  # members that are looked at closely
MARGIN = 6.0  # a member whose log weight is this far below the best is not among them
HOPELESS = 25.0  # and one this far below cannot catch up by being made symmetric
LEAST_WEIGHT = 2e-3  # a member with less is dropped
PROMINENCE = 0.03  # a mode rises this share of the highest above the valleys on either side


def weigh(nodes: Nodes, bounds: Bounds) -> list[tuple[float, Member]]:
    """The members that carry weight, heaviest first. The weights add up to 1."""
    members, modes = zip(*short_list(nodes, bounds), strict=True)
    scores = [log_weight(member, nodes.n, m) for member, m in zip(members, modes, strict=True)]
    return heaviest(members, scores)


def heaviest(members: Sequence[Member], scores: Sequence[float]) -> list[tuple[float, Member]]:
    """All but the slightest ``members``, with weights from their log weights ``scores``."""
    weights = softmax(scores)
    kept = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights >= LEAST_WEIGHT)]
    return [(float(weights[j] / weights[kept].sum()), members[j]) for j in kept]


def short_list(
    nodes: Nodes, bounds: Bounds, length: int = SHORT_LIST, margin: float = MARGIN
) -> list[tuple[Member, int]]:
    """The most promising members and their symmetric versions, each with its number of modes."""
    members = all_members(nodes, bounds)
    scores = np.array([log_weight(member, nodes.n) for member in members])
    hopeful = np.flatnonzero(scores > scores.max() - HOPELESS)
    members, scores = [members[j] for j in hopeful], scores[hopeful]
    probe = _Probe(nodes, members)
    listed = _best(scores, length, scores.max() - margin)
    found = [(members[j], _count_modes(probe.heights(j))) for j in listed]

    # A symmetric version has half the parameters, and one more for the centre.
    pilot = softmax(scores[listed]) @ np.array([probe.heights(j) for j in listed])
    centre, loss = probe.centre(pilot)
    halved = [
        Member(Fit(density, loglik, parameters / 2 + 1), (*traits, "symmetric"))
        for (density, loglik, parameters), traits in members
    ]
    hopes = np.array([log_weight(member, nodes.n) for member in halved])
    for j in _best(hopes, length * 3 // 4, scores.max() - margin + loss / 3):
        density = members[j].fit.density
        mirrored = density.pdf(2 * centre - probe.points)
        heights = (probe.heights(j) + mirrored) / 2
        loglik = members[j].fit.loglik + probe.gain(heights, probe.heights(j))
        fit = Fit(Symmetric(density, centre), loglik, halved[j].fit.parameters)
        found.append((Member(fit, halved[j].traits), _count_modes(heights)))
    return found


def _best(scores: FloatArray, count: int, least: float) -> list[int]:
    order = np.argsort(-scores, kind="stable")[:count]
    return order[scores[order] >= least].tolist()


class _Probe:
    """The members' heights at the nodes, between them, and a little way beyond them."""

    def __init__(self, nodes: Nodes, members: Sequence[Member]) -> None:
        x, self.nodes, self.members = nodes.values, nodes, members
        beyond = nodes.span * np.geomspace(0.1 / nodes.n, 1, 16)
        between = np.linspace(x[0], x[-1], 66)[1:-1]
        self.points = np.unique(np.concatenate([x, between, x[0] - beyond, x[-1] + beyond]))
        self.at_nodes = np.searchsorted(self.points, x)
        self._heights: dict[int, FloatArray] = {}

    def heights(self, j: int) -> FloatArray:
        if j not in self._heights:
            self._heights[j] = self.members[j].fit.density.pdf(self.points) + 1e-200
        return self._heights[j]

    def gain(self, new: FloatArray, old: FloatArray) -> float:
        """The change in log-likelihood from the heights ``old`` to ``new``."""
        return float(self.nodes.weights @ np.log(new[self.at_nodes] / old[self.at_nodes]))

    def centre(self, pilot: FloatArray) -> tuple[float, float]:
        """The point about which symmetry costs ``pilot`` the least likelihood, and that cost."""
        x, own = self.nodes.values, pilot[self.at_nodes]
        low, high = self.nodes.quantile([0.3, 0.7])
        centre, step = (low + high) / 2, (high - low) / 10
        for _ in range(3 + int(math.log(self.nodes.n, 16))):
            centres = centre + step * np.arange(-5, 6)
            mirrored = np.interp(2 * centres[:, None] - x, self.points, pilot, left=0, right=0)
            gains = np.log((1 + mirrored / own) / 2) @ self.nodes.weights
            centre, step = centres[np.argmax(gains.round(9))], step / 4
        return float(centre), max(-float(gains.max()), 0.0)


@entry
def _count_modes(heights: FloatArray) -> int:
    top = 0.0
    for height in heights:
        top = max(top, height)
    count, rising, extreme = 0, False, 0.0
    for height in heights:
        if (height > extreme) == rising:
            extreme = height
        elif abs(height - extreme) > PROMINENCE * top:
            rising, extreme = not rising, height
            count += rising
    return count
