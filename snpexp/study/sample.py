"""What is computed for one sample, in pieces that can run anywhere and in any order."""

import traceback
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from snpexp import losses
from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.kernel import NoBandwidth
from snpexp.selection.rules import choose
from snpexp.snp.crossval import FULL, Fold, FoldScores, Method, criteria, fit_fold, folds
from snpexp.study.design import Study, Truth, fingerprint, stream
from snpexp.study.manifest import Cell
from snpexp.study.schema import SNP, Status

Values = dict[str, Any]


class Piece(NamedTuple):
    """A baseline, or some degrees of one fold of SNP."""

    estimator: str
    fold: Fold = FULL
    degrees: range = range(0)

    @property
    def fits(self) -> int:
        """How many fits it computes."""
        return max(self.degrees.stop, 1)

    def __str__(self) -> str:
        if self.estimator != SNP:
            return self.estimator
        fold = {"full": "full", "block": "fold={}", "point": "point={}"}[self.fold.kind]
        K = f"{self.degrees[0]}..{self.degrees[-1]}" if self.degrees[1:] else self.degrees[0]
        return f"K={K}-{fold.format(self.fold.number)}"


class Outcome(NamedTuple):
    status: Status
    values: Values
    message: str = ""


def pieces(study: Study, cell: Cell, estimator: str, single: bool = False) -> list[Piece]:
    """The work of ``estimator`` on one sample: a piece a fold, or with ``single`` a piece a fit."""
    if estimator != SNP:
        return [Piece(estimator)]
    assert study.method
    degrees = range(cell.max_K + 1)
    groups = [range(K, K + 1) for K in degrees] if single else [degrees]
    return [Piece(SNP, fold, group) for fold in folds(cell.n, study.method) for group in groups]


@dataclass
class Sample:
    """One replicate of a cell."""

    study: Study
    cell: Cell
    replicate: int

    @cached_property
    def x(self) -> FloatArray:
        return self.truth.draw(self.study.seed, self.cell.n, self.replicate)

    @property
    def truth(self) -> Truth:
        return self.study.truths[self.cell.density]

    @cached_property
    def drawn(self) -> Outcome:
        """Draw the sample, and give the values that are its own rather than an estimator's."""
        try:
            heights = self.truth.density.pdf(self.x)
        except (Exception, SystemExit):
            return Outcome(Status.NO_SAMPLE, {}, traceback.format_exc())
        values = {"sample_m3": heights.mean(), "fingerprint": fingerprint(self.x)}
        return Outcome(Status.DONE, values)

    def compute(self, piece: Piece) -> Outcome:
        """The outcome of one piece, which an exception fails without harm to any other."""
        if self.drawn.status != Status.DONE:
            return self.drawn
        try:
            return Outcome(Status.DONE, self.drawn.values | self.values(piece))
        except NoBandwidth as error:
            return Outcome(Status.NO_ANSWER, self.drawn.values, str(error))
        except (Exception, SystemExit):
            return Outcome(Status.FAILED, self.drawn.values, traceback.format_exc())

    def values(self, piece: Piece) -> Values:
        truth = self.truth
        if piece.estimator == SNP:
            assert self.study.method
            return _fold_values(self.x, piece, self.study.method, truth.density)
        key = (truth.name, truth.parameters, self.cell.n, self.replicate, piece.estimator)
        estimate = self.study.baselines[piece.estimator].estimate(
            self.x, truth.density, lambda: stream(self.study.seed, *key)
        )
        return _baseline_values(estimate, self.x, truth.density)

    def assemble(self, outcomes: Mapping[Piece, Outcome]) -> Outcome:
        """One estimator's entries in the cube, from the outcomes of all its pieces."""
        ordered = sorted(outcomes, key=lambda piece: (piece.fold, piece.degrees.start))
        if ordered[0].estimator != SNP:
            return outcomes[ordered[0]]
        parts: dict[Fold, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        facts = {}
        for piece in ordered:
            status, values, message = outcomes[piece]
            if status != Status.DONE:
                return Outcome(status, values, f"{piece}: {message}")
            for name, value in values.items():
                if isinstance(value, list):
                    parts[piece.fold][name] += value
                else:
                    facts[name] = value
        assert self.study.method
        return Outcome(Status.DONE, facts | _curves(parts, self.cell.n, self.study.method))


def _fold_values(x: FloatArray, piece: Piece, method: Method, truth: Density) -> Values:
    """Lists with an entry for each of the piece's degrees."""
    fits, scores = fit_fold(x, piece.fold, piece.degrees, method)
    values = {"m1": list(scores.m1), "m2": list(scores.m2)}
    if piece.fold.kind == "block":
        values["fold_mse"] = [losses.mse(fit, truth) for fit in fits]
    if piece.fold == FULL:
        distances = [losses.distances(fit, truth) for fit in fits]
        for name in losses.Distances._fields:
            values[name] = [getattr(found, name) for found in distances]
        for name in ("loglik", "mu", "sigma", "converged", "theta"):
            values[name] = [getattr(fit, name) for fit in fits]
    return values


def _curves(parts: Mapping[Fold, Mapping[str, list[Any]]], n: int, method: Method) -> Values:
    scores = {fold: FoldScores(np.array(v["m1"]), np.array(v["m2"])) for fold, v in parts.items()}
    full = parts[FULL]
    curves = {name: np.array(full[name]) for name in full.keys() - {"m1", "m2", "theta"}}
    curves |= criteria(n, curves["loglik"], scores, method)
    curves["fold_mse"] = np.transpose([v["fold_mse"] for v in parts.values() if "fold_mse" in v])
    curves["selected_K"] = np.array([-1 if K is None else K for K in choose(curves).values()])
    curves["theta"] = np.full((len(full["theta"]),) * 2, np.nan)
    curves["theta"][np.tril_indices_from(curves["theta"])] = np.concatenate(full["theta"])
    return curves


def _baseline_values(estimate: Any, x: FloatArray, truth: Density) -> Values:
    distances = losses.distances(estimate, truth, sample=x)
    bandwidth, cutoff = getattr(estimate, "bandwidth", None), getattr(estimate, "cutoff", None)
    return {
        "baseline_mse": distances.mse,
        "baseline_l1": distances.l1,
        "baseline_hellinger": distances.hellinger,
        "bandwidth": bandwidth if isinstance(bandwidth, float) else np.nan,
        "chiu_lambda": cutoff if isinstance(cutoff, float) else np.nan,
    }


class Results(NamedTuple):
    """One estimator's outcomes on several replicates of a cell, stacked for the store.

    ``values`` has a row for each replicate; a variable that none of them has is left out.
    """

    density: str
    n: int
    estimator: str
    replicates: np.ndarray
    statuses: np.ndarray
    values: dict[str, np.ndarray]
    messages: list[tuple[int, str]]

    @classmethod
    def stack(cls, cell: Cell, estimator: str, outcomes: Mapping[int, Outcome]) -> "Results":
        values: dict[str, np.ndarray] = {}
        for row, outcome in enumerate(outcomes.values()):
            for name, value in outcome.values.items():
                if name not in values:
                    values[name] = np.full((len(outcomes), *np.shape(value)), np.nan)
                values[name][row] = value
        statuses = np.array([outcome.status for outcome in outcomes.values()], np.uint8)
        messages = [(r, outcome.message) for r, outcome in outcomes.items() if outcome.message]
        replicates = np.array(list(outcomes))
        return cls(cell.density, cell.n, estimator, replicates, statuses, values, messages)
