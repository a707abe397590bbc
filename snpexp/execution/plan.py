"""What a study will cost, from a short pilot in this process."""

import math
import resource
import sys
import time
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from snpexp.execution.driver import compile_kernels
from snpexp.execution.pending import PendingBatch, whole_batches
from snpexp.store import schema
from snpexp.store.audit import Audit
from snpexp.store.layout import Layout, vacant
from snpexp.store.ledger import Ledger
from snpexp.store.manifest import Cell
from snpexp.store.slots import Slots
from snpexp.study.admission import admit, manifest_of
from snpexp.study.design import Study
from snpexp.study.pieces import Piece, kind, pieces
from snpexp.study.sample import Sample

PILOT_SECONDS = 6.0  # in all, unless one fit of each kind in each cell takes longer
FILE_BYTES = 1000  # of a chunk, beside its numbers
STAMP_BYTES = 4
COMPRESSED = 0.9  # zstd finds little to save in computed floats


class CellPlan(NamedTuple):
    """What one cell still lacks. ``fits`` counts them by estimator."""

    cell: Cell
    samples: int
    fits: Counter[str]
    seconds: float


class Plan(NamedTuple):
    cells: list[CellPlan]
    worker_bytes: int
    store_bytes: int


def plan(study: Study, store: Path) -> Plan:
    """The work that ``store`` lacks of ``study``: all of it, if there is no such store."""
    layout = None if vacant(store) else Layout.read(store)
    ledger = admit(Audit(layout), study) if layout else Ledger.empty(Slots(manifest_of(study)))
    batches = whole_batches(ledger, layout)
    compile_kernels(study, batches)
    plans = []
    for cell in (Cell(label, n) for label in study.truths for n in study.n):
        samples, fits, seconds = 0, Counter[str](), 0.0
        for batch in (batch for batch in batches if batch.cell == cell):
            work = pieces(study, cell.n, batch.needs)
            samples += batch.replicates.size
            for piece in work:
                if not (piece.known and study.estimators[piece.estimator].family.can_rebuild):
                    fits[piece.estimator] += piece.fits * batch.replicates.size
            with threadpool_limits(1):
                each = _pilot(study, batch, work, PILOT_SECONDS / len(batches))
            seconds += each * batch.replicates.size
        plans.append(CellPlan(cell, samples, fits, seconds))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Plan(plans, peak * (1 if sys.platform == "darwin" else 1024), _store_bytes(ledger.slots))


def _pilot(study: Study, batch: PendingBatch, work: list[Piece], budget: float) -> float:
    """Seconds for one sample of a batch, from one piece of each kind on a few of them."""
    alike = Counter(map(kind, work))
    examples = {kind(piece): piece for piece in work}
    estimates, deadline = [], time.perf_counter() + budget
    # The first sample fills the caches. So that it can be left out, a lone one is timed twice.
    for replicate in map(int, chain(batch.replicates, batch.replicates[:1])):
        stored = batch.stored_fits(study, work, [replicate]).get(replicate, {})
        sample = Sample(study, batch.cell, replicate, stored)
        start = time.perf_counter()
        sample.drawn  # noqa: B018
        seconds = time.perf_counter() - start
        for name, piece in examples.items():
            start = time.perf_counter()
            sample.compute(piece)
            seconds += (time.perf_counter() - start) * alike[name]
        estimates.append(seconds)
        if time.perf_counter() > deadline:
            break
    return float(np.mean(estimates[1:] or estimates))


def _store_bytes(slots: Slots) -> int:
    manifest, variables = slots.manifest, schema.variables(slots.manifest)
    total = 0.0
    for cell in manifest.cells():
        each_sample = 0.0
        for measurement, place in slots.places.items():
            count = len(slots[cell].indices(measurement))
            for path, _ in place.columns.values():
                # A vector such as theta grows along the index, and so fills half of its axis.
                sizes = {
                    "fold": round(1 / (measurement.share or 1)),
                    "coefficient": (count + 1) / 2,
                }
                numbers = count * math.prod(sizes.get(dim, 1) for dim in variables[path].dims)
                each_sample += numbers * 8 * COMPRESSED * (variables[path].dtype == "float64")
            each_sample += count * STAMP_BYTES
        total += FILE_BYTES * len(variables) + manifest.replicates * each_sample
    return round(total)
