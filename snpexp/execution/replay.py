"""Computing one stored sample again, in this process, and comparing the two."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from snpexp import kernel
from snpexp.errors import InputError, whole_number
from snpexp.execution.progress import note
from snpexp.snp.crossval import Fold, Method, blocks
from snpexp.store import open_results
from snpexp.study.design import Baseline, Study
from snpexp.study.experiment import read_study
from snpexp.study.manifest import Cell, Manifest
from snpexp.study.sample import Outcome, Piece, Sample, pieces
from snpexp.study.schema import SNP, VARIABLES, Status, owns
from snpexp.study.settings import located
from snpexp.study.stored import manifest_of, stored_row, stored_truth

TOLERANCE = 1e-6  # of a variable's largest value: another processor rounds differently


class Comparison(NamedTuple):
    """One estimator's replay. ``values`` has each variable as (stored, recomputed)."""

    estimator: str
    stored_status: Status
    outcome: Outcome
    values: dict[str, tuple[np.ndarray, np.ndarray]]

    def difference(self, name: str) -> float:
        """The largest difference in a variable, as a share of its largest value."""
        stored, new = self.values[name]
        unequal = ~((stored == new) | (np.isnan(stored) & np.isnan(new)))
        if not unequal.any():
            return 0.0
        if not np.isfinite([stored[unequal], new[unequal]]).all():
            return np.inf
        scale = np.abs(np.nan_to_num([stored, new], posinf=0, neginf=0)).max()
        return float(np.abs(stored[unequal] - new[unequal]).max() / scale)

    @property
    def agrees(self) -> bool:
        close = all(self.difference(name) <= TOLERANCE for name in self.values)
        return close and self.stored_status == self.outcome.status


def replay(
    store: Path,
    density: str,
    n: int,
    replicate: int,
    K: int | None = None,
    fold: int | None = None,
    experiment: Path | None = None,
) -> list[Comparison]:
    """Compare each estimator on a sample, or only SNP at degree ``K`` or in block ``fold``.

    Users' own code is run only if it comes from ``experiment``.
    """
    cube = open_results(store)
    row = stored_row(cube, density, n, replicate).compute()
    if np.isnan(row.fingerprint) and row.status == Status.PENDING:
        raise InputError(f"{store} has nothing to compare with: that sample is still pending")
    manifest = manifest_of(cube)
    study = _study(cube, density, store, experiment)
    cell = Cell(density, n, manifest.max_K(density, n))
    estimators = [SNP] * (cell.max_K >= 0)
    if K is None and fold is None:
        estimators += list(study.baselines)
        if left_out := ", ".join(sorted(manifest.baselines.keys() - study.baselines.keys())):
            advice = f"to replay {left_out}, name the experiment file with --experiment"
            if not estimators:
                raise InputError(advice)
            note(f"A store never runs own code: {advice}.")
    elif not estimators:
        raise InputError(f"{store} has no SNP fits for {density}, n = {n}")
    if K is not None:
        cell = cell._replace(max_K=whole_number("K", K, 0, cell.max_K))
    sample = Sample(study, cell, replicate)
    with threadpool_limits(1):
        return [_compare(sample, estimator, row, K, fold) for estimator in estimators]


def _study(cube: xr.Dataset, density: str, store: Path, experiment: Path | None) -> Study:
    held = manifest_of(cube)
    baselines = {
        label: Baseline(label, baseline["settings"])
        for label, baseline in held.baselines.items()
        if label in kernel.BASELINES
    }
    if experiment:
        own = read_study(experiment)
        with located(store):
            held.grown(Manifest.of(own))  # refuses code that has been edited since
        baselines |= {k: v for k, v in own.baselines.items() if k in held.baselines}
    truth = stored_truth(cube, density, experiment)
    method = Method(**held.snp) if held.snp else None
    return Study(held.seed, {density: truth}, held.n, held.replicates, baselines, method, 0)


def _compare(
    sample: Sample, estimator: str, row: xr.Dataset, K: int | None, fold: int | None
) -> Comparison:
    if fold is None:
        work = pieces(sample.study, sample.cell, estimator)
        outcome = sample.assemble({piece: sample.compute(piece) for piece in work})
    else:
        assert sample.study.method
        whole_number("fold", fold, 0, len(blocks(sample.cell.n, sample.study.method.holdout)) - 1)
        outcome = sample.compute(Piece(SNP, Fold("block", fold), range(sample.cell.max_K + 1)))
        renamed = {"m1": "fold_m1", "m2": "fold_m2"}
        outcome = outcome._replace(values={renamed.get(k, k): v for k, v in outcome.values.items()})
        row = row.isel(fold=fold)
    row = row if estimator == SNP else row.sel(baseline=estimator)
    # A rule's choice needs the whole curve.
    computed = outcome.values.keys() - ({"selected_K"} if K is not None else set())
    values = {}
    for name, variable in VARIABLES.items():
        if name in computed and owns(estimator, variable):
            new = np.array(outcome.values[name], float)
            if variable.dtype == "int8":
                new[new == variable.fill] = np.nan
            stored = np.array(row[name].values[tuple(map(slice, new.shape))], float)
            at = (K, ...) if K is not None and "K" in variable.dims else ...
            values[name] = stored[at], new[at]
    status = row.snp_status if estimator == SNP else row.baseline_status
    return Comparison(estimator, Status(int(status)), outcome, values)
