"""What a study will cost, from a short pilot in this process."""

import resource
import sys
import time
from collections import Counter
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from snpexp.execution.driver import compile_kernels
from snpexp.execution.tasks import kind
from snpexp.snp.crossval import blocks
from snpexp.store.layout import Layout, declared
from snpexp.store.ledger import Ledger
from snpexp.store.writer import admit, vacant
from snpexp.study.design import Study
from snpexp.study.manifest import Cell, Manifest
from snpexp.study.sample import Sample, pieces
from snpexp.study.schema import SNP, VARIABLES, Status

PILOT_SECONDS = 6.0  # in all, unless one fit in each cell takes longer
FILE_BYTES = 1000  # of a chunk, beside its numbers
COMPRESSED = 0.95  # zstd finds little to save in computed floats


class CellPlan(NamedTuple):
    """What one cell still lacks."""

    cell: Cell
    samples: int
    snp_fits: int
    baseline_fits: int
    seconds: float


class Plan(NamedTuple):
    cells: list[CellPlan]
    worker_bytes: int
    store_bytes: int


def plan(study: Study, store: Path) -> Plan:
    """The work that ``store`` lacks of ``study``: all of it, if there is no such store."""
    ledger = None if vacant(store) else Ledger(Layout(store))
    manifest = admit(ledger, study) if ledger else Manifest.of(study)
    compile_kernels(study, study.estimators)
    cells = [Cell(label, n, manifest.max_K(label, n)) for label in study.truths for n in study.n]
    plans = []
    for cell in cells:
        lacking = {name: _lacking(study, cell, name, ledger) for name in study.estimators}
        samples = max(lacking.values())
        with threadpool_limits(1):
            seconds = _pilot(study, cell, lacking, PILOT_SECONDS / len(cells)) if samples else 0
        snp = lacking.pop(SNP, 0)
        fits = snp and snp * len(pieces(study, cell, SNP)) * (cell.max_K + 1)
        plans.append(CellPlan(cell, samples, fits, sum(lacking.values()), seconds))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Plan(plans, peak * (1 if sys.platform == "darwin" else 1024), _store_bytes(manifest))


def _lacking(study: Study, cell: Cell, estimator: str, ledger: Ledger | None) -> int:
    """How many of a cell's samples ``estimator`` has yet to do."""
    if not ledger or estimator not in ledger.estimators:
        return study.replicates
    held = ledger.manifest
    if cell.density not in held.densities or cell.n not in held.n:
        return study.replicates
    if estimator == SNP and held.max_K(cell.density, cell.n) < cell.max_K:
        return study.replicates
    d, i = ledger.position(cell.density, cell.n)
    codes = ledger.codes[d, i, : study.replicates, held.estimators.index(estimator)]
    return study.replicates - int((codes != Status.PENDING).sum())


def _pilot(study: Study, cell: Cell, lacking: dict[str, int], budget: float) -> float:
    """Seconds for all that a cell lacks, from one piece of each kind on a few of its samples."""
    work = [piece for name in lacking if lacking[name] for piece in pieces(study, cell, name)]
    alike = Counter(map(kind, work))
    examples = {kind(piece): piece for piece in work}
    estimates, deadline = [], time.perf_counter() + budget
    for replicate in count():
        sample = Sample(study, cell, replicate)
        start = time.perf_counter()
        sample.drawn  # noqa: B018
        seconds = (time.perf_counter() - start) * max(lacking.values())
        for name, piece in examples.items():
            start = time.perf_counter()
            sample.compute(piece)
            seconds += (time.perf_counter() - start) * alike[name] * lacking[piece.estimator]
        estimates.append(seconds)
        if time.perf_counter() > deadline or replicate >= study.replicates:
            break
    return float(np.mean(estimates[1:] or estimates))  # the first fills the caches


def _store_bytes(manifest: Manifest) -> int:
    total = 0.0
    for density in manifest.densities:
        for n in manifest.n:
            degrees = manifest.max_K(density, n) + 1
            sizes = {
                "K": degrees,
                "coefficient": (degrees + 1) / 2,
                "fold": len(blocks(n, manifest.snp["holdout"])) if manifest.snp else 0,
                "rule": len(manifest.rules),
                "baseline": len(manifest.baselines),
            }
            for variable in declared(manifest, VARIABLES).values():
                numbers = manifest.replicates * np.prod([sizes[dim] for dim in variable.dims])
                total += FILE_BYTES + numbers * 8 * COMPRESSED * (variable.dtype == "float64")
    return round(total)
