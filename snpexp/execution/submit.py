"""Handing a whole study to a batch queue: as one driver job, or as an array without a network."""

from collections.abc import Collection
from pathlib import Path

from snpexp.execution import submission
from snpexp.execution.array import write_order
from snpexp.execution.driver import compile_kernels, prepared
from snpexp.execution.jobs import worker_script
from snpexp.execution.queues import Queue, read_queue
from snpexp.execution.tasks import lots
from snpexp.study.experiment import read_study


def driver_script(queue: Queue, file: Path, store: Path, cluster: Path) -> str:
    paths = [file.absolute(), "--store", store.absolute(), "--cluster", cluster.absolute()]
    return queue.script("driver", ["-m", "snpexp", "run", *paths])


def array_script(queue: Queue, order: Path, tasks: int) -> str:
    # PBS refuses an array of one, so each has at least two tasks; a spare one has no share.
    directive = queue.dialect.array.format(count=max(tasks, 2))
    arguments = ["-m", "snpexp", "array-task", order]
    index = f'"${queue.dialect.counter}"'
    return queue.script("array", arguments, directives=[directive], unquoted=index)


def collect_script(queue: Queue, order: Path, array_id: str) -> str:
    directive = queue.dialect.after_array.format(id=array_id)
    arguments = ["-m", "snpexp", "collect", order]
    return queue.script("collect", arguments, directives=[directive])


def scripts(file: Path, store: Path, cluster: Path, array: int | None) -> list[str]:
    """The scripts that ``submit`` would hand over. Nothing is written."""
    queue = read_queue(cluster)
    read_study(file)
    if array:
        order = queue.folder / "ORDER.pickle"
        return [array_script(queue, order, array), collect_script(queue, order, "ARRAY_JOB_ID")]
    worker = worker_script(queue, "job1", "tls://DRIVER:PORT", queue.folder / "KEYS")
    return [driver_script(queue, file, store, cluster), worker]


def submit(
    file: Path,
    store: Path,
    cluster: Path,
    array: int | None = None,
    retry_failed: bool = False,
    recompute: Collection[str] = (),
) -> list[str]:
    """Queue whatever the store lacks, and return the ids of the jobs."""
    queue, study = read_queue(cluster), read_study(file)
    with prepared(study, store, retry_failed, recompute) as writer:
        if not lots(writer.ledger):
            return []
        submission.refuse_if_queued(store)
        compile_kernels(study, study.estimators)
    # The lock is free again by now, since the jobs may start at once.
    if not array:
        jobs = [queue.submit(driver_script(queue, file, store, cluster))]
        submission.record(store, queue, jobs, array=False)
        return jobs
    order_file, tasks = write_order(study, writer.ledger, queue.folder, array, queue.cores)
    jobs = [queue.submit(array_script(queue, order_file, tasks))]
    submission.record(store, queue, jobs, array=True)
    jobs.append(queue.submit(collect_script(queue, order_file, jobs[0])))
    submission.record(store, queue, jobs, array=True)
    return jobs
