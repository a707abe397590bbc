"""From an experiment to a finished store."""

import atexit
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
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
from snpexp.execution.pending import WHOLE, Part, PendingBatch, pending_batches
from snpexp.execution.processes import POOL
from snpexp.execution.progress import note
from snpexp.execution.tasks import Grouping
from snpexp.store import failures, parts
from snpexp.store.audit import Audit
from snpexp.store.block import Results
from snpexp.store.ledger import Ledger
from snpexp.store.manifest import Cell
from snpexp.store.reader import cubes
from snpexp.store.schema import FAULTS, SNP
from snpexp.store.writer import Writer, writing
from snpexp.study.admission import admit, check_labels, manifest_of
from snpexp.study.choices import catch_up, choices
from snpexp.study.design import Study, Truth
from snpexp.study.experiment import Experiment, read_study
from snpexp.study.pieces import pieces
from snpexp.study.sample import Sample

MOST_WORKERS = 1024  # on one machine
TINY_SAMPLE = 40  # points, on which every estimator is quick
LOADED_BYTES = 1 << 28  # `run` returns a cube up to this size in memory, safe from later runs

Launcher = Callable[[Path], AbstractContextManager[Cluster]]  # from the store
PathLike = str | os.PathLike[str]


@POOL.held()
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
    part: str | None = None,
    **keys: Any,
) -> xr.Dataset:
    """Compute whatever ``store`` lacks of an experiment, and return the cube.

    Parameters
    ----------
    experiment
        An experiment file, or a mapping with its keys, which may also come as ``keys``.
        From Python, each entry may be the object itself in place of its name.
    store
        By default ``results/NAME.zarr`` for a file ``NAME.toml``. With neither, nothing is kept.
        The cube returned is that of SNP and the baselines; ``open_all`` gives the other families.
    workers
        The number of local processes: by default, one for each CPU.
    client
        A Dask client to use instead.
    scheduler
        The address of a running Dask scheduler to use instead.
    cluster
        A cluster file, whose batch queue to use instead.
    tasks
        "auto" groups fits into tasks of about a second; "fit" makes each fit a task.
    retry_failed
        Try the failed cells again.
    recompute
        Labels of densities, estimators, rules or losses to erase and compute afresh.
    part
        "I/N" computes only the I-th of N shares of the samples, for ``snpexp merge`` to join.

    Examples
    --------
    >>> cube = snpexp.run(densities=["trimodal"], n=[400], replicates=20, store="study.zarr")
    """
    if tasks not in get_args(Grouping):
        raise unknown("tasks", tasks, get_args(Grouping))
    share = Part.parse(part)
    launch = launcher(workers, client, scheduler, cluster)
    study = read_study(experiment, **keys)
    several = isinstance(recompute, Collection) and not isinstance(recompute, str)
    labels = list(map(str, recompute)) if several else [str(recompute)]
    kept = store is not None or isinstance(experiment, str | os.PathLike)
    with ExitStack() as cleanup:
        if not kept:
            scratch = tempfile.TemporaryDirectory(prefix="snpexp-")
            store = Path(scratch.name, "cube.zarr")
            if study.families.keys() - {SNP}:  # whose cubes are not the one that is returned
                atexit.register(scratch.cleanup)
                note(f"Until Python ends, snpexp.open_all({str(store)!r}) gives every family.")
            else:
                cleanup.enter_context(scratch)
        path = store_path(experiment, store)
        audit = complete(study, path, launch, tasks, retry_failed, labels, share)
        if faults := audit.ledger.faults():
            first = next(failure for failure in failures(audit) if failure.status in FAULTS)
            note(f"Samples with a failure: {faults:,}. In the first, {first.estimator} said:")
            note(first.message)
        cube = cubes(audit)[SNP]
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
    POOL.start()  # so that the workers' imports overlap with the preparation of the store
    return lambda _: local_cluster(workers)


@contextmanager
def prepared(
    study: Study, path: Path, retry_failed: bool = False, recompute: Collection[str] = ()
) -> Iterator[Writer]:
    """The store, locked, checked, and grown to hold ``study``."""
    check_labels(recompute, manifest := manifest_of(study))
    with writing(path, manifest) as writer:
        refuse_if_queued(path)
        parts.collect(writer)
        ledger = admit(writer.audit, study, recompute, retry_failed)
        _repair(writer, ledger)
        catch_up(study, writer)
        yield writer


def _repair(writer: Writer, ledger: Ledger) -> None:
    if writer.audit.damaged:
        note(f"{writer.path}: redoing {writer.audit.damage}")
    writer.reshape(ledger)


def complete(
    study: Study,
    path: Path,
    launch: Launcher,
    grouping: Grouping,
    retry_failed: bool = False,
    recompute: Collection[str] = (),
    part: Part = WHOLE,
) -> Audit:
    """Compute whatever the store lacks of ``study``, and return what it then holds."""
    if recompute and part != WHOLE:
        raise InputError("recompute would erase the other parts' results too. Use a new store.")
    with prepared(study, path, retry_failed, recompute) as writer:
        # More than one pass only if chunks are damaged while the run is under way.
        while todo := pending_batches(writer.ledger, writer.layout, part):
            save = partial(writer.write, sequel=partial(choices, study))
            compute(study, todo, launch(path), grouping, save)
            if writer.check().damaged:
                _repair(writer, writer.ledger)
                catch_up(study, writer)
        if not writer.results_written:
            note(f"{path} has everything already")
        writer.settle()
        return writer.audit if writer.audit.layout is writer.layout else writer.check()


def compute(
    study: Study,
    todo: list[PendingBatch],
    launched: AbstractContextManager[Cluster],
    grouping: Grouping,
    save: Callable[[list[Results]], None],
) -> None:
    compile_kernels(study, todo)
    with deferred_interrupts() as interrupted, launched as cluster:
        execute(study, todo, cluster, grouping, save, interrupted)


def compile_kernels(study: Study, todo: list[PendingBatch]) -> None:
    """Try the built-in work on a tiny sample, so that workers find Numba's cache filled."""
    normal = density("gaussian")
    built_in_losses = tuple(label for label, loss in study.losses.items() if not loss.own)
    tiny = replace(study, truths={"": Truth("", normal.name, normal.parameters)})
    sample = Sample(tiny, Cell("", TINY_SAMPLE), 0)
    work = {
        (piece.estimator, piece.fold.kind): piece
        for needs in {batch.needs for batch in todo}
        for piece in pieces(study, TINY_SAMPLE, needs)
        if not (study.estimators[piece.estimator].own or piece.known)
    }
    for piece in work.values():
        estimator = study.estimators[piece.estimator]
        simplest = estimator.indices(TINY_SAMPLE, max(study.shares, default=0.1))[:3]
        losses = built_in_losses if piece.losses else ()
        sample.compute(piece._replace(indices=tuple(simplest), losses=losses))
