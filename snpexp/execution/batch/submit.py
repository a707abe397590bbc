"""Handing a whole study to a batch queue: as one driver job, or as an array without a network."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from snpexp.errors import InputError
from snpexp.execution.array import write_order
from snpexp.execution.batch import records, scripts
from snpexp.execution.batch.commands import NoAnswer, QueueError
from snpexp.execution.batch.schedulers import HOPELESS_ADVICE, Job
from snpexp.execution.batch.settings import ClusterFile, read_cluster_file
from snpexp.execution.driver import compile_kernels, prepared
from snpexp.execution.pending import pending_batches
from snpexp.study.experiment import read_study


def dry_run(file: Path, store: Path, cluster: Path, array: int | None) -> list[str]:
    """The scripts that ``submit`` would hand over. Nothing is written."""
    settings = read_cluster_file(cluster)
    read_study(file)
    if array:
        order = settings.folder / "ORDER.pickle"
        collect = scripts.collect_script(settings, order, Job("ARRAY_JOB_ID"))
        return [scripts.array_script(settings, order, array), collect]
    worker = scripts.worker_script(settings, "job1", "tls://DRIVER:PORT", settings.folder / "KEYS")
    return [scripts.driver_script(settings, file, store, cluster, "NAME"), worker]


def submit(
    file: Path,
    store: Path,
    cluster: Path,
    array: int | None = None,
    retry_failed: bool = False,
    recompute: Collection[str] = (),
) -> list[Job]:
    """Queue whatever the store lacks, and return the jobs."""
    settings, study = read_cluster_file(cluster), read_study(file)
    with prepared(study, store, retry_failed, recompute) as writer:
        todo = pending_batches(writer.ledger, writer.layout)
        if not (samples := sum(batch.replicates.size for batch in todo)):
            writer.settle()
            return []
        compile_kernels(study, todo)
        tasks = 1
        if array:
            order, tasks = write_order(study, writer, settings.folder, array, settings.cores)
        submission = records.Submission.begin(store, settings.folder, samples, tasks)
    # The lock is free again by now, since the jobs may start at once.
    if not array:
        script = scripts.driver_script(settings, file, store, cluster, submission.name)
        return [_queue_first(settings, store, "driver", script)]
    try:
        job = _queue_first(settings, store, "array", scripts.array_script(settings, order, tasks))
    except NoAnswer:
        raise
    except QueueError as error:
        order.unlink()
        if re.search(settings.system.array_too_large, str(error)):
            raise _too_large(settings, tasks, error) from None
        raise
    try:
        collect = settings.system.submit(
            scripts.collect_script(settings, order, job), settings.folder
        )
    except QueueError as error:
        raise InputError(
            f"the array is queued as job {job.id}, but no job to collect its results: {error}. "
            "When the array has ended, the same command collects them."
        ) from None
    records.record(store, settings.scheduler, "collect", collect)
    return [job, collect]


def _queue_first(settings: ClusterFile, store: Path, role: str, script: str) -> Job:
    """Queue the job on which all else depends, and take it back if it can never start."""
    system = settings.system
    try:
        job = system.submit(script, settings.folder)
    except NoAnswer as error:
        raise NoAnswer(f"{error}. Look in the queue: the job may be there after all.") from None
    except QueueError:
        records.forget(store)
        raise
    records.record(store, settings.scheduler, role, job)
    hopeless = None
    with suppress(QueueError):  # `snpexp status` will tell
        if (states := system.states([job]).get(job)) and all(s.hopeless for s in states):
            system.cancel([job])
            hopeless = states[0]
    if hopeless:
        records.forget(store)
        raise QueueError(
            f"job {job.id} could never start ({hopeless}), and has been cancelled. "
            f"{HOPELESS_ADVICE}."
        )
    return job


def _too_large(settings: ClusterFile, tasks: int, error: QueueError) -> InputError:
    limit = settings.system.array_limit()
    allowed = "this site allows" if limit is None else f"the {limit:,} that this site allows"
    return InputError(
        f"an array of {tasks:,} tasks is more than {allowed}. Give a smaller --array: each task "
        f"then computes a larger share. ({error})"
    )
