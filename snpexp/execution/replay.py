"""Computing one stored sample again, in this process, and comparing the two."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from snpexp.errors import InputError, unknown, whole_number
from snpexp.selection.folds import block_folds
from snpexp.store.agreement import TOLERANCE, relative_difference
from snpexp.store.block import Block, Results, blocks_of
from snpexp.store.format1 import NEWER_CURVES
from snpexp.store.layout import Layout
from snpexp.store.manifest import Cell
from snpexp.store.schema import SNP, Status
from snpexp.store.slots import SAMPLE, Measurement
from snpexp.study.assembly import stack
from snpexp.study.choices import choices_in
from snpexp.study.design import Study
from snpexp.study.experiment import Experiment
from snpexp.study.pieces import Needs, Piece, pieces
from snpexp.study.repeat import OWN_CODE, repeatable_study
from snpexp.study.sample import Sample


class Comparison(NamedTuple):
    """One measurement's replay. ``values`` has each variable as (stored, recomputed)."""

    measurement: Measurement
    stored_status: Status
    status: Status
    values: dict[str, tuple[np.ndarray, np.ndarray]]
    message: str = ""

    def difference(self, name: str) -> float:
        return relative_difference(*self.values[name])

    @property
    def agrees(self) -> bool:
        close = all(self.difference(name) <= TOLERANCE for name in self.values)
        return close and self.stored_status == self.status


def replay(
    store: Path,
    density: str,
    n: int,
    replicate: int,
    family: str | None = None,
    index: float | None = None,
    fold: int | None = None,
    experiment: Experiment | None = None,
) -> tuple[list[Comparison], dict[str, str]]:
    """Compare all that is stored for a sample, or only one ``family``, ``index`` or ``fold``.

    Users' own code is run only if it comes from ``experiment``. Also returns, by label, why any
    estimator, rule or loss was left out.
    """
    block = _block(Layout.read(store), Cell(density, n), replicate)
    study, left_out = repeatable_study(block.layout, [density], experiment)
    if family is None and (index is not None or fold is not None):
        family = SNP
    if family is not None and family not in study.estimators:
        if family in left_out:
            raise InputError(f"cannot replay {family}, since {left_out[family]}")
        raise unknown("estimator", family, block.layout.manifest.estimators)
    needs = stored_needs(study, block, replicate, family)
    if not needs:
        reasons = "; ".join(f"{label}: {reason}" for label, reason in left_out.items())
        if OWN_CODE in left_out.values():
            reasons += ". Name its experiment file with --experiment"
        raise InputError(f"{store} has nothing to compare with: {reasons or 'it is still pending'}")
    if index is not None:
        needs = _at_index(needs, index)
    sample = Sample(study, block.cell, replicate)
    with threadpool_limits(1):
        if fold is not None:
            return list(_compare_fold(sample, block, needs, fold)), {}
        comparisons = compare(sample, block, needs, with_rules=index is None)
    return comparisons, {} if family else left_out


def _block(layout: Layout, cell: Cell, replicate: int) -> Block:
    manifest = layout.manifest
    if cell.density not in manifest.densities:
        raise unknown("density", cell.density, manifest.densities)
    if cell.n not in manifest.n:
        raise InputError(f"the cube has no n = {cell.n}; it has {manifest.n}")
    whole_number("replicate", replicate, 0, manifest.replicates - 1)
    return next(blocks_of(layout, cell, np.array([replicate])))


def stored_needs(study: Study, block: Block, replicate: int, only: str | None = None) -> Needs:
    """The fits, folds and losses that the store has for a sample, as far as ``study`` has them."""
    codes, needs = block.claimed()[replicate - block.first], []
    for measurement, place in block.layout.slots.places.items():
        estimator, kind, label, _ = measurement
        wanted = estimator in study.estimators and only in (None, estimator)
        if wanted and kind != "rule" and (kind != "loss" or label in study.losses):
            indices = tuple(np.array(place.indices, object)[codes[place.slots] > 0])
            needs += [(measurement, indices)] if indices else []
    return tuple(needs)


def _at_index(needs: Needs, index: float) -> Needs:
    narrowed = tuple((m, (known[known.index(index)],)) for m, known in needs if index in known)
    if not narrowed:
        raise InputError(f"that sample has no fit at {index:g}; it has {list(needs[0][1])}")
    return narrowed


def compare(sample: Sample, stored: Block, needs: Needs, with_rules: bool) -> list[Comparison]:
    """Compute ``needs`` again, and the rules' choices from them."""
    work = pieces(sample.study, sample.cell.n, needs)
    batch = stack([(sample, {piece: sample.compute(piece) for piece in work})])
    row, slots = sample.replicate - stored.first, stored.layout.slots
    asked = dict(needs) | {SAMPLE: slots.places[SAMPLE].indices}
    if with_rules:
        chosen = _choices(sample, stored, batch)
        asked |= {results.measurement: results.indices for results in chosen}
        batch += chosen
    comparisons = []
    for results in (results for results in batch if results.measurement in asked):
        place = slots.places[results.measurement]
        shared = [k for k in results.indices if k in asked[results.measurement]]
        old_at = [place.indices.index(k) for k in shared]
        new_at = [results.indices.index(k) for k in shared]
        values = {}
        for name, column in stored.values(results.measurement).items():
            if name in results.values:
                values[name] = _aligned(column[row, old_at], results.values[name][0, new_at])
        status = stored.claimed()[row, place.slots][old_at].max()
        statuses = Status(status), Status(results.statuses[0])
        message = "".join(text for _, text in results.messages)
        comparisons.append(Comparison(results.measurement, *statuses, _known(values), message))
    return comparisons


def _choices(sample: Sample, stored: Block, batch: list[Results]) -> list[Results]:
    """The choices that the store has for a sample, made again from the curves in ``batch``."""
    slots, row = stored.layout.slots, sample.replicate - stored.first
    wanted = np.zeros((stored.replicates.size, len(slots)), bool)
    known = [measurement.label in sample.study.rules for measurement, _ in slots.labels]
    wanted[row] = slots.of_rules & known & (stored.claimed()[row] > 0)
    scratch = Block(stored.layout, stored.cell, stored.first)  # which is never saved
    codes = np.zeros(wanted.shape, np.uint8)
    for results in batch:
        scratch.put(results)
        codes[row, slots.numbers(results.measurement, results.indices)] = results.statuses[0]
    # A sample from format 1 has no choice by held-out log-likelihoods, which it lacked.
    for measurement in slots.places:
        if measurement.kind == "folds" and "cv_loglik" in (values := stored.values(measurement)):
            lacked = np.isnan(values["cv_loglik"][row]).all()
            for name in NEWER_CURVES if lacked else ():
                scratch.values(measurement)[name][row] = np.nan
    return choices_in(sample.study, scratch, codes, wanted)


def _compare_fold(sample: Sample, stored: Block, needs: Needs, number: int) -> Iterator[Comparison]:
    """One held-out block, at each share that has so many."""
    row = sample.replicate - stored.first
    folds = {m: block_folds(sample.cell.n, m.share) for m, _ in needs if m.kind == "folds"}
    if not folds:
        raise InputError("a baseline has no folds")
    whole_number("fold", number, 0, max(map(len, folds.values())) - 1)
    for measurement, indices in needs:
        for fold in folds.get(measurement, [])[number : number + 1]:
            work = pieces(sample.study, sample.cell.n, ((measurement, indices),))
            yield _fold_comparison(sample, stored, row, [p for p in work if p.fold == fold])


def _fold_comparison(sample: Sample, stored: Block, row: int, work: list[Piece]) -> Comparison:
    measurement, number = work[0].measurement, work[0].fold.number
    outcomes = [sample.compute(piece) for piece in work]
    worst = max(outcomes, key=lambda outcome: outcome.status)
    rows = {k: values for outcome in outcomes for k, values in outcome.rows.items()}
    place = stored.layout.slots.places[measurement]
    at = [place.indices.index(k) for k in rows]
    values = {}
    for name, column in stored.values(measurement).items():
        if name.startswith("fold_") and rows:
            new = [scores[name.removeprefix("fold_")] for scores in rows.values()]
            values[name] = column[row, at, number], np.array(new)
    status = Status(stored.claimed()[row, place.slots].max())
    return Comparison(measurement, status, worst.status, _known(values), worst.message)


def _aligned(stored: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The store pads a further axis, such as the folds, to the length that any cell needs."""
    return stored[tuple(map(slice, new.shape))], new


def _known(values: dict[str, Any]) -> dict[str, Any]:
    """Without the held-out log-likelihoods, if the sample is from a format that lacked them."""
    lacked = [name for name in NEWER_CURVES if name in values and np.isnan(values[name][0]).all()]
    return {name: pair for name, pair in values.items() if name not in lacked}
