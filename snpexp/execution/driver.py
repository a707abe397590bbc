"""From an experiment to a finished store."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, get_args

import xarray as xr
from distributed import Client

from snpexp.densities import density
from snpexp.errors import InputError, unknown, whole_number
from snpexp.execution.batch.records import refuse_if_queued
from snpexp.execution.batch.settings import read_cluster_file
from snpexp.execution.batch.workers import job_cluster
from snpexp.execution.clusters import Cluster, existing_cluster, local_cluster
from snpexp.execution.loop import deferred_interrupts, execute
from snpexp.execution.progress import note
from snpexp.execution.tasks import Grouping, Lot, lots
from snpexp.store import failures, open_results, parts
from snpexp.store.ledger import Ledger
from snpexp.store.writer import Writer, admit, writing
from snpexp.study.design import Study, Truth
from snpexp.study.experiment import Experiment, read_study
from snpexp.study.manifest import Cell, Manifest
from snpexp.study.sample import Results, Sample, pieces
from snpexp.study.schema import FAULTS

MOST_WORKERS = 1024  # on one machine
LOADED_BYTES = 1 << 28  # `run` returns a cube up to this size in memory, safe from later runs

Launcher = Callable[[Path], AbstractContextManager[Cluster]]  # from the store
PathLike = str | os.PathLike[str]


def run(
    experiment: Experiment | None = None,
    store: PathLike | None = None,
    *,
    workers: int | None = None,
    client: Client | None = None,
    scheduler: str | None = None,
    cluster: PathLike | None = None,
    tasks: Grouping = "auto",
    retry_failed: bool = False,
    recompute: str | Collection[str] = (),
    **keys: Any,
) -> xr.Dataset:
    """Compute whatever ``store`` lacks of an experiment, and return the cube.

    Parameters
    ----------
    experiment
        An experiment file, or a mapping with its keys, which may also come as ``keys``.
        From Python, densities and baselines may be the objects themselves.
    store
        By default ``results/NAME.zarr`` for a file ``NAME.toml``. With neither, nothing is kept.
    workers, client, scheduler, cluster
        At most one of: a number of local processes, a Dask client, the address of a Dask
        scheduler, a cluster file. The default is a local process for each CPU.
    tasks
        "auto" groups fits into tasks of about a second; "fit" makes each fit a task.
    retry_failed
        Try the failed cells again.
    recompute
        Labels of densities or baselines whose results are to be erased and computed afresh.
    """
    if tasks not in get_args(Grouping):
        raise unknown("tasks", tasks, get_args(Grouping))
    launch = launcher(workers, client, scheduler, cluster)
    study = read_study(experiment, **keys)
    recompute = [recompute] if isinstance(recompute, str) else recompute
    kept = store is not None or isinstance(experiment, str | os.PathLike)
    with nullcontext() if kept else tempfile.TemporaryDirectory() as scratch:
        path = store_path(experiment, Path(scratch, "cube.zarr") if scratch else store)
        ledger = complete(study, path, launch, tasks, retry_failed, recompute)
        if faults := ledger.faults():
            first = next(failure for failure in failures(ledger) if failure.status in FAULTS)
            note(f"Samples with a failure: {faults:,}. In the first, {first.estimator} said:")
            note(first.message)
        cube = open_results(path)
        # On threads, since the workers of a default Dask client may not see the store.
        return cube if kept and cube.nbytes > LOADED_BYTES else cube.load(scheduler="threads")


def store_path(experiment: Any, store: PathLike | None) -> Path:
    return Path(store).expanduser() if store else Path("results", f"{Path(experiment).stem}.zarr")


def launcher(
    workers: int | None, client: Client | None, scheduler: str | None, cluster: PathLike | None
) -> Launcher:
    places = {"workers": workers, "client": client, "scheduler": scheduler, "cluster": cluster}
    if len(given := [name for name, value in places.items() if value is not None]) > 1:
        raise InputError(f"give only one of {' and '.join(given)}")
    if client is not None:
        if not isinstance(client, Client):
            raise InputError(f"client must be a dask.distributed.Client, not {client!r}")
        return lambda _: nullcontext(Cluster(client))
    if scheduler is not None:
        return lambda _: existing_cluster(scheduler)
    if cluster is not None:
        settings = read_cluster_file(Path(cluster))
        return lambda store: job_cluster(settings, store)
    if workers is not None:
        whole_number("workers", workers, 1, MOST_WORKERS)
    return lambda _: local_cluster(workers)


@contextmanager
def prepared(
    study: Study, path: Path, retry_failed: bool = False, recompute: Collection[str] = ()
) -> Iterator[Writer]:
    """The store, locked, checked, and grown to hold ``study``."""
    for label in set(recompute) - {*study.truths, *study.baselines}:
        raise unknown("density or baseline", label, [*study.truths, *study.baselines])
    with writing(path, Manifest.of(study)) as writer:
        refuse_if_queued(path)
        manifest = admit(writer.ledger, study, recompute)
        parts.collect(writer)
        writer.reshape(manifest, recompute, retry_failed)
        if writer.repaired:
            note(f"{path}: {writer.repaired} chunks were damaged or missing; recomputing them")
        yield writer


def complete(
    study: Study,
    path: Path,
    launch: Launcher,
    grouping: Grouping,
    retry_failed: bool = False,
    recompute: Collection[str] = (),
) -> Ledger:
    with prepared(study, path, retry_failed, recompute) as writer:
        if not lots(writer.ledger):
            note(f"{path} has everything already")
        # More than one pass only if chunks are damaged while the run is under way.
        while todo := lots(writer.ledger):
            compute(study, todo, launch(path), grouping, writer.write)
    return writer.ledger


def compute(
    study: Study,
    todo: list[Lot],
    launched: AbstractContextManager[Cluster],
    grouping: Grouping,
    save: Callable[[list[Results]], None],
) -> None:
    compile_kernels(study, {name for lot in todo for name in lot.estimators})
    with deferred_interrupts() as interrupted, launched as cluster:
        execute(study, todo, cluster, grouping, save, interrupted)


def compile_kernels(study: Study, estimators: Collection[str]) -> None:
    """Run the built-in estimators on a tiny sample, so that workers find Numba's cache filled."""
    normal = density("gaussian")
    truths = {"": Truth("", normal.name, normal.parameters)}
    tiny = Study(0, truths, [40], 1, study.baselines, study.method, 2)
    sample = Sample(tiny, Cell("", 40, 2), 0)
    for name in estimators:
        if name not in study.baselines or not study.baselines[name].code:
            for piece in pieces(tiny, sample.cell, name)[:2]:
                sample.compute(piece)
