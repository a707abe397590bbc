"""From the outcomes of samples' pieces to results in the form that the store takes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from snpexp.selection.criteria import full_sample_criteria, holdout_criteria
from snpexp.selection.folds import Fold
from snpexp.store.block import Results
from snpexp.store.manifest import Cell
from snpexp.store.schema import Status
from snpexp.store.slots import ONLY_INDEX, SAMPLE, Measurement
from snpexp.study.pieces import Piece
from snpexp.study.sample import Outcome, Row, Sample

Outcomes = Mapping[Piece, Outcome]
Failure = tuple[Status, str]  # with its message


class Measured(NamedTuple):
    """One measurement of one sample. Each of its ``values`` has an entry for each index."""

    measurement: Measurement
    indices: tuple[Any, ...]
    status: Status
    values: Mapping[str, Any]
    message: str = ""


def stack(samples: Iterable[tuple[Sample, Outcomes]]) -> list[Results]:
    """The results of samples, from the outcomes of all the pieces that each lacked."""
    alike: dict[tuple[Cell, Measurement, Any], dict[int, Measured]] = defaultdict(dict)
    for sample, outcomes in samples:
        for measured in assemble(sample.cell.n, outcomes):
            alike[sample.cell, measured.measurement, measured.indices][sample.replicate] = measured
    return [results(cell, by_replicate) for (cell, *_), by_replicate in alike.items()]


def results(cell: Cell, by_replicate: Mapping[int, Measured]) -> Results:
    """The same measurement of several samples, stacked."""
    rows = list(by_replicate.values())
    values: dict[str, np.ndarray] = {}
    for row, measured in enumerate(rows):
        for name, value in measured.values.items():
            if name not in values:
                values[name] = np.full((len(rows), *np.shape(value)), np.nan)
            values[name][row] = value
    replicates = np.array(list(by_replicate))
    statuses = np.array([measured.status for measured in rows], np.uint8)
    messages = [(r, measured.message) for r, measured in by_replicate.items() if measured.message]
    measurement, indices, *_ = rows[0]
    return Results(cell, measurement, indices, replicates, statuses, values, messages)


def assemble(n: int, outcomes: Outcomes) -> Iterator[Measured]:
    """All that the pieces of one sample have measured."""
    own = next((outcome.sample for outcome in outcomes.values() if outcome.sample), {})
    yield Measured(SAMPLE, ONLY_INDEX, Status.DONE, {name: [own[name]] for name in own})
    by_estimator: dict[str, dict[Piece, Outcome]] = defaultdict(dict)
    for piece, outcome in outcomes.items():
        by_estimator[piece.estimator][piece] = outcome
    for pieces in by_estimator.values():
        fresh = {piece: outcome for piece, outcome in pieces.items() if not piece.known}
        measured = list(_fits(n, fresh))
        yield from measured
        fits_failed = any(m.status != Status.DONE and m.measurement.kind == "fit" for m in measured)
        if not fits_failed and any(piece.losses for piece in pieces):
            yield from _losses(pieces)


def _first_failure(outcomes: Outcomes) -> Failure | None:
    for piece, outcome in outcomes.items():
        if outcome.status != Status.DONE:
            which = f"{piece}: " if piece.index_name else ""
            return outcome.status, which + outcome.message
    return None


def _fits(n: int, outcomes: Outcomes) -> Iterator[Measured]:
    """One estimator's full-sample fits and folds."""
    grouped: dict[Measurement, dict[Piece, Outcome]] = defaultdict(dict)
    for piece, outcome in outcomes.items():
        grouped[piece.measurement][piece] = outcome
    failures = _failures(grouped)
    for measurement, pieces in grouped.items():
        rows: dict[Fold, dict[Any, Row]] = defaultdict(dict)
        for piece, outcome in pieces.items():
            rows[piece.fold] |= {index: outcome.rows.get(index, {}) for index in piece.indices}
        indices = tuple(rows[piece.fold])
        if failure := failures.get(measurement):
            yield Measured(measurement, indices, failure[0], {}, failure[1])
            continue
        scores = [_columns([rows[fold][index] for index in indices]) for fold in sorted(rows)]
        if measurement.kind == "folds":
            values = holdout_criteria(n, measurement.share, scores)
        else:
            values, *points = scores  # the full sample sorts before the points
            if piece.index_name:
                values |= full_sample_criteria(n, values, points)
        yield Measured(measurement, indices, Status.DONE, values)


def _failures(grouped: Mapping[Measurement, Outcomes]) -> dict[Measurement, Failure]:
    """A failed fold fails its share. All fails with the full-sample fit, or with every share."""
    found = {m: failure for m, pieces in grouped.items() if (failure := _first_failure(pieces))}
    if not found:
        return found
    shares = [measurement for measurement in grouped if measurement.kind == "folds"]
    if found.keys() - shares or found.keys() == set(shares):
        return dict.fromkeys(grouped, next(iter(found.values()))) | found
    return found


def _losses(outcomes: Outcomes) -> Iterator[Measured]:
    """One estimator's further losses. A loss that fails on one fit fails on them all."""
    for label in dict.fromkeys(label for piece in outcomes for label in piece.losses):
        scored = {piece: outcome for piece, outcome in outcomes.items() if label in piece.losses}
        measurement = Measurement(next(iter(scored)).estimator, "loss", label)
        indices = tuple(index for piece in scored for index in piece.indices)
        errors = [o.failed_losses[label] for o in scored.values() if label in o.failed_losses]
        if failure := _first_failure(scored) or (errors and (Status.FAILED, errors[0])):
            yield Measured(measurement, indices, failure[0], {}, failure[1])
        else:
            values = [
                o.rows[k][f"loss {label}"] for piece, o in scored.items() for k in piece.indices
            ]
            yield Measured(measurement, indices, Status.DONE, {label: values})


def _columns(rows: Sequence[Row]) -> dict[str, Any]:
    """An array along the index for each name. Vectors of unequal length are padded with NaN."""
    columns = {}
    for name, first in rows[0].items():
        if isinstance(first, np.ndarray) and first.ndim:
            columns[name] = np.full((len(rows), max(row[name].size for row in rows)), np.nan)
            for padded, row in zip(columns[name], rows, strict=True):
                padded[: row[name].size] = row[name]
        else:
            columns[name] = np.array([row[name] for row in rows], float)
    return columns
