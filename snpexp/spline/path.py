"""Log-splines of one sample, from the stiffest to the most flexible."""

import math
from typing import Literal

import numpy as np
from numpy.polynomial.legendre import leggauss

from snpexp.arrays import FloatArray
from snpexp.fitting.distribution import PRICE, UNBOUNDED, Bounds, Fit
from snpexp.fitting.nodes import Nodes
from snpexp.spline.basis import Knots
from snpexp.spline.density import FINE_RULE, LogSpline, gauss_rule, pieces
from snpexp.spline.edges import POWERS, End, Kind, likely_end
from snpexp.spline.newton import fit_stiffnesses

Penalty = Literal["even", "adaptive", "sharp"]

# The differences of each order. A stiff fit is flat, exponential or normal.
STENCILS = {1: np.array([-1.0, 1]), 2: np.array([1.0, -2, 1]), 3: np.array([-1.0, 3, -3, 1])}
MARGIN = 0.125  # the knots go on beyond the sample by this share of its span
COARSE_WAVES = 11.0
RULE = leggauss(3)
LARGE = 10_000  # from this n up, that rule's error would show in the log-likelihood
SHARPNESS = 0.5  # of the sharp penalty: it turns logarithmic where a difference costs about 2
PROBE_WAVES = np.array([1.0, 3.0, 8.0])  # at n = 100, for the quick fits that judge an end
GAP_STEP = 2.0  # the ratio of the gaps that are tried
NEAR = 6.0  # in gaps: a jump this close to a bound of the support is taken to be at the bound


def coarse_splines(nodes: Nodes, bounds: Bounds = UNBOUNDED) -> "Splines":
    """Splines with few knots, for stiff fits of up to ``COARSE_WAVES`` half waves."""
    return Splines(nodes, min(max(int(2 * nodes.n ** (1 / 3)), 24), 64), bounds)


def fine_splines(nodes: Nodes, bounds: Bounds = UNBOUNDED) -> "Splines":
    """Splines with knots enough for any detail that the sample can show."""
    return Splines(nodes, min(int(12 * nodes.n ** (1 / 3)), 400), bounds)


class Splines:
    """The log-splines with ``intervals`` between a sample's extremes, within these ``bounds``."""

    def __init__(self, nodes: Nodes, intervals: int, bounds: Bounds = UNBOUNDED) -> None:
        self.nodes, self.intervals, self.bounds = nodes, intervals, bounds
        extra, step = math.ceil(MARGIN * intervals), nodes.span / intervals
        self.knots = Knots(float(nodes.values[0] - extra * step), step, intervals + 2 * extra)
        first, basis = self.knots.design(nodes.values)
        self.totals = np.bincount(
            (first[:, None] + np.arange(4)).ravel(),
            (basis * nodes.weights[:, None]).ravel(),
            self.knots.intervals + 3,
        )
        self._inner = slice(extra, extra + intervals + 3)  # the B-splines that reach the sample
        self.tails = likely_end(nodes, "tail", -1), likely_end(nodes, "tail", 1)
        points, weights = gauss_rule(self._panels(), RULE if nodes.n < LARGE else FINE_RULE)
        # The first and the last point carry the mass that fades away beyond a jump or a pole.
        self.points = np.concatenate([nodes.values[:1], points, nodes.values[-1:]])
        self.masses = nodes.n * np.concatenate([[1], weights, [1]])
        self.design = self.knots.design(self.points)
        variance = max(nodes.variance, (nodes.span / 6) ** 2)  # a start that reaches every point
        squares = (self.knots.centres - nodes.mean) ** 2
        self._normal = -(squares / variance + math.log(2 * math.pi * variance)) / 2
        self._factors: dict[End, tuple[FloatArray, float]] = {}

    def path(
        self,
        order: int,
        waves: FloatArray,
        ends: tuple[End, End],
        penalty: Penalty = "even",
        start: Fit | None = None,
        patience: float = math.inf,
    ) -> list[Fit]:
        """A fit for each of ``waves``, with a ``penalty`` on the differences of this ``order``.

        The stiffness is that at which a fit to uniform data follows about ``waves`` half waves. An
        ``even`` penalty is on squares. The others allow a few steps or kinks, and need a flexible
        fit as their ``start``, with ``waves`` decreasing. The path ends once the fits' merit is
        ``patience`` below its best.
        """
        (left, left_loglik), (right, right_loglik) = map(self._factor, ends)
        if start is not None and isinstance(start.density, LogSpline):
            guess = start.density.coefficients
        else:
            guess = self._normal - (left_loglik + right_loglik) / self.nodes.n
        coefficients, logliks, parameters = fit_stiffnesses(
            *self.design,
            self.masses * left * right,
            self.totals,
            STENCILS[order],
            self._stiffness(order, waves, penalty),
            penalty != "even",
            SHARPNESS if penalty == "sharp" else 0.0,
            guess,
            PRICE,
            float(patience),
        )
        logliks += left_loglik + right_loglik
        parameters += sum(end.kind != "tail" and not end.known for end in ends)
        densities = [LogSpline(self.knots, row, ends) for row in coefficients]
        # A fit that is steep where the data are may have slipped between the quadrature's points.
        for j in np.nonzero(pieces(coefficients[:, self._inner]) > 1)[0]:
            logliks[j] -= self.nodes.n * densities[j].log_mass
        return list(map(Fit, densities, logliks.tolist(), parameters.tolist()))

    def leverages(self, fit: LogSpline, order: int, waves: float) -> FloatArray:
        """The share of the density at each node that is due to one point there.

        ``fit`` is from ``path``, with this ``order`` and ``waves`` and an even penalty.
        """
        identity = np.eye(self.totals.size)
        at_points, at_nodes = (
            np.column_stack([self.knots.evaluate(column, x) for column in identity])
            for x in (self.points, self.nodes.values)
        )
        left, right = (self._factor(end)[0] for end in fit.ends)
        expected = self.masses * left * right * np.exp((at_points @ fit.coefficients).clip(max=50))
        differences = np.diff(identity, order, axis=0)
        hessian = (at_points.T * expected) @ at_points
        hessian += self._stiffness(order, np.array(waves), "even") * differences.T @ differences
        return np.sum(at_nodes * np.linalg.solve(hessian, at_nodes.T).T, axis=1)

    def best_end(self, kind: Kind, side: int) -> tuple[End, float]:
        """The end of this ``kind`` with the gap that fits best, and the merit of its fit."""
        end, bound = likely_end(self.nodes, kind, side), self.bounds[side > 0]
        room = abs(bound - end.at)
        if end.fades and room < NEAR * end.gap:
            end = End(kind, side, bound, end.gap / 4, known=True)
        if kind == "tail" or POWERS[kind] <= 0:
            return end, self._merit(end)
        # The log of the gap has a flat prior, and a parabola through three merits gives its mode.
        low, middle, high = (
            self._merit(end._replace(gap=end.gap * GAP_STEP**step)) + step * math.log(GAP_STEP)
            for step in (-1, 0, 1)
        )
        if not math.isfinite(low + middle + high):
            return end, -math.inf
        step = min(max((high - low) / (2 * max(2 * middle - low - high, 1e-3)), -2), 1.5)
        end = end._replace(gap=end.gap * GAP_STEP**step)
        if 0 < room < GAP_STEP * end.gap:
            end = end._replace(gap=room, known=True)
            return end, self._merit(end)
        return end, max(low, middle, high) - step * math.log(GAP_STEP)

    def _stiffness(self, order: int, waves: FloatArray, penalty: Penalty) -> FloatArray:
        count, length = self.nodes.n / self.intervals, self.intervals / (math.pi * waves)
        if penalty == "even":
            return count * length ** (2 * order)
        return math.sqrt(count) * length ** (order - 0.5)  # the noise in a difference's score

    def _merit(self, end: End) -> float:
        """The merit of a quick fit with this end, and a tail at the other."""
        ends = (end, self.tails[1]) if end.side < 0 else (self.tails[0], end)
        fits = self.path(3, PROBE_WAVES * (self.nodes.n / 100) ** (1 / 7), ends, patience=0)
        return max(map(Fit.merit, fits), default=-math.inf)

    def _factor(self, end: End) -> tuple[FloatArray, float]:
        """An end's factor at the points of the quadrature, and its part of the log-likelihood."""
        if end not in self._factors:
            loglik = float(
                self.nodes.weights @ end.add_log_factor(self.nodes.values, 0 * self.nodes.weights)
            )
            factor = np.exp(end.add_log_factor(self.points, 0 * self.masses))
            factor[0 if end.side < 0 else -1] *= end.gap if end.fades else 0
            if end.fades:
                factor[(self.points - end.at) * end.side > 0] = 0
            self._factors[end] = factor, loglik
        return self._factors[end]

    def _panels(self) -> FloatArray:
        """Edges for one quadrature that serves every kind of end."""
        nodes, step = self.nodes, self.knots.step
        inside = nodes.values[0] + step * np.arange(self.intervals + 1)
        quantiles = nodes.quantile(np.linspace(0, 1, 17))
        crowded = quantiles[1:][np.diff(quantiles) < step / 2]
        edges = [inside, crowded, [bound for bound in self.bounds if math.isfinite(bound)]]
        for side in (-1, 1):
            jump, pole = likely_end(nodes, "jump", side), likely_end(nodes, "pole", side)
            least = min(pole.gap, step) * 2
            far = jump.gap * 2.5 ** np.arange(math.log(10 * nodes.span / jump.gap, 2.5))
            inwards = least * 5 ** np.arange(math.log(step / least, 5))
            edges.append(jump.at + side * np.append(far, -inwards))
        reach = 4 * nodes.span
        return np.unique(np.concatenate(edges).clip(inside[0] - reach, inside[-1] + reach))
