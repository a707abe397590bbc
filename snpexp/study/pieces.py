"""Cutting what a sample lacks into pieces that can run anywhere and in any order."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from snpexp.selection.folds import FULL, Fold, block_folds, point_folds
from snpexp.store.schema import SNP
from snpexp.store.slots import Measurement
from snpexp.study.design import Study

Needs = tuple[tuple[Measurement, tuple[Any, ...]], ...]  # measurements, with the indices they lack


class Piece(NamedTuple):
    """Some indices of one fold of one estimator.

    Full-sample fits are scored by the further ``losses`` too. If they are ``known``, the store has
    all else about them, and only those losses are wanted.
    """

    estimator: str
    index_name: str | None  # a baseline has none
    fold: Fold
    indices: tuple[Any, ...]
    losses: tuple[str, ...] = ()
    known: bool = False

    @property
    def fits(self) -> int:
        return len(self.indices)

    @property
    def measurement(self) -> Measurement:
        """The measurement that it is a part of, apart from the losses."""
        if self.fold.kind == "block":
            return Measurement(self.estimator, "folds", "", self.fold.share)
        return Measurement(self.estimator, "fit")

    def __str__(self) -> str:
        if self.index_name is None:
            return self.estimator
        number = self.fold.number
        fold = {"full": "full", "block": f"fold={number}", "point": f"point={number}"}[
            self.fold.kind
        ]
        span = f"{self.indices[0]}..{self.indices[-1]}" if self.fits > 1 else self.indices[0]
        name = f"{self.index_name}={span}-{'losses' if self.known else fold}"
        if self.fold.kind == "block":
            name += f"-holdout={self.fold.share}"
        return name if self.estimator == SNP else f"{self.estimator}-{name}"


@lru_cache(maxsize=4096)
def kind(piece: Piece) -> str:
    """Pieces of one kind cost about the same in one cell."""
    return str(piece._replace(fold=piece.fold._replace(number=0)))


def pieces(study: Study, n: int, needs: Needs, single: bool = False) -> list[Piece]:
    """The work that a sample of ``n`` points needs: a piece a fold, or if ``single`` a piece a fit.

    The fits of a user's function share no work, and so are always single.
    """
    found = []
    for label in dict.fromkeys(measurement.estimator for measurement, _ in needs):
        own_needs = [need for need in needs if need[0].estimator == label]
        for piece in _paths(study, n, label, own_needs):
            if single or study.estimators[label].own:
                found += [piece._replace(indices=(index,)) for index in piece.indices]
            else:
                found.append(piece)
    return found


def _paths(
    study: Study, n: int, label: str, needs: Iterable[tuple[Measurement, tuple[Any, ...]]]
) -> Iterator[Piece]:
    index = study.families[label].family.index if label in study.families else None
    fresh: tuple[Any, ...] = ()
    unscored: dict[str, tuple[Any, ...]] = {}
    for measurement, indices in needs:
        if measurement.kind == "fit":
            fresh = indices
            yield Piece(label, index, FULL, indices, tuple(study.losses))
            for fold in point_folds(n, study.leave_one_out) if index else ():
                yield Piece(label, index, fold, indices)
        elif measurement.kind == "folds":
            yield from (Piece(label, index, f, indices) for f in block_folds(n, measurement.share))
        else:
            unscored[measurement.label] = indices
    known = {k: None for indices in unscored.values() for k in indices if k not in fresh}
    if known:
        yield Piece(label, index, FULL, tuple(known), tuple(unscored), known=True)
