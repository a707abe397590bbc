"""Computing the pieces of one sample."""

import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from snpexp import losses
from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.families import Context
from snpexp.kernel import NoBandwidth
from snpexp.selection.folds import FULL, fit_fold
from snpexp.store.manifest import Cell
from snpexp.store.schema import Status
from snpexp.study.design import Study, Truth, fingerprint
from snpexp.study.pieces import Piece
from snpexp.study.randomness import call_seeded, stream

Row = dict[str, Any]  # the numbers of one fit, by name
StoredFits = dict[str, dict[str, Any]]  # by family: the "indices", and variables along them


class Outcome(NamedTuple):
    """What became of a piece."""

    status: Status
    rows: dict[Any, Row]  # by index
    message: str = ""
    sample: Row = {}  # noqa: RUF012 (the sample's own values, if it could be drawn)
    failed_losses: dict[str, str] = {}  # noqa: RUF012 (their messages, by label)


@dataclass
class Sample:
    """One replicate of a cell, with any ``stored`` fits whose losses are wanted."""

    study: Study
    cell: Cell
    replicate: int
    stored: StoredFits = field(default_factory=dict)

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
        values = {"sample_m3": heights.sum() / heights.size, "fingerprint": fingerprint(self.x)}
        return Outcome(Status.DONE, {}, sample=values)

    def compute(self, piece: Piece) -> Outcome:
        """The outcome of one piece, which an exception fails without harm to any other."""
        if self.drawn.status != Status.DONE:
            return self.drawn
        own = self.study.estimators[piece.estimator].own
        work = partial(self._rows, piece)
        try:
            rows, failed = call_seeded(self._key(piece), work) if own else work()
        except NoBandwidth as error:
            return Outcome(Status.NO_ANSWER, {}, str(error), self.drawn.sample)
        except (Exception, SystemExit):
            return Outcome(Status.FAILED, {}, traceback.format_exc(), self.drawn.sample)
        return Outcome(Status.DONE, rows, "", self.drawn.sample, failed)

    def _rows(self, piece: Piece) -> tuple[dict[Any, Row], dict[str, str]]:
        """The row of each of the piece's indices, and the traceback of each loss that failed."""
        rows: dict[Any, Row] = {}
        failed: dict[str, str] = {}
        for index, (estimate, row) in zip(piece.indices, self.fits(piece), strict=True):
            rows[index] = row
            for label in piece.losses:
                try:
                    row[f"loss {label}"] = self._loss(label, estimate, piece, index)
                except (Exception, SystemExit):
                    failed.setdefault(label, traceback.format_exc())
        return rows, failed

    def fits(self, piece: Piece) -> Iterator[tuple[Any, Row]]:
        """The estimate at each of the piece's indices, with the numbers that every study keeps."""
        family, truth = self.study.estimators[piece.estimator].family, self.truth.density
        context = Context(lambda: stream(*self._key(piece)), truth)
        if piece.known and family.can_rebuild:
            stored = self.stored[piece.estimator]
            for index in piece.indices:
                at = stored["indices"].index(index)
                yield family.rebuild(index, {name: stored[name][at] for name in stored}), {}
        elif piece.known:
            yield from ((fit.estimate, {}) for fit in family.path(self.x, piece.indices, context))
        elif piece.index_name is None:  # a baseline has no folds and no criteria
            for fit in family.path(self.x, piece.indices, context):
                yield (
                    fit.estimate,
                    {**fit.extras, **losses.distances(fit.estimate, truth)._asdict()},
                )
        else:
            method = self.study.leave_one_out
            for fit, scores in fit_fold(family, self.x, piece.fold, piece.indices, method, context):
                if piece.fold == FULL:
                    scores |= {**fit.extras, **losses.distances(fit.estimate, truth)._asdict()}
                elif piece.fold.kind == "block":
                    scores["mse"] = losses.mse(fit.estimate, truth)
                yield fit.estimate, scores

    def _key(self, piece: Piece) -> tuple[Any, ...]:
        """What the random numbers of a piece of one fit depend on."""
        truth = self.truth
        key = self.study.seed, truth.name, truth.parameters, self.cell.n, self.replicate
        fit = (piece.fold, float(piece.indices[0])) if piece.index_name else ()
        return (*key, piece.estimator, *fit)

    def _loss(self, label: str, estimate: Any, piece: Piece, index: Any) -> float:
        loss, truth = self.study.losses[label], self.truth.density
        if not loss.own:
            assert loss.name
            return losses.LOSSES[loss.name](estimate, truth, **loss.settings)
        key = (*self._key(piece._replace(indices=(index,))), label)
        value = call_seeded(key, partial(loss.own, *map(losses.for_user, (estimate, truth))))
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if not isinstance(value, Real):
            raise InputError(f"a loss must return one number, not {value!r}")
        return float(value)
