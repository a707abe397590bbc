"""Handing a whole study to a batch queue: as one driver job, or as an array without a network."""

import pickle
import uuid
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from snpexp.errors import InputError
from snpexp.execution import submission
from snpexp.execution.clusters import local_cluster
from snpexp.execution.driver import compile_kernels, compute, prepared
from snpexp.execution.jobs import worker_script
from snpexp.execution.queues import Queue, read_queue
from snpexp.execution.tasks import Lot, lots
from snpexp.execution.worker import release
from snpexp.store import parts
from snpexp.store.writer import writing
from snpexp.study.design import Study
from snpexp.study.experiment import read_study
from snpexp.study.manifest import Manifest


class ArrayOrder(NamedTuple):
    """What the tasks of an array job need, frozen when it is submitted."""

    study: Study
    manifest: Manifest
    store: Path
    todo: list[Lot]
    tasks: int
    cores: int


def driver_script(queue: Queue, file: Path, store: Path, cluster: Path) -> str:
    paths = [file.absolute(), "--store", store.absolute(), "--cluster", cluster.absolute()]
    return queue.script("driver", ["-m", "snpexp", "run", *paths])


def array_script(queue: Queue, order: Path, tasks: int) -> str:
    # PBS refuses an array of one, so each has at least two tasks; a spare one has no share.
    directive = queue.dialect.array.format(count=max(tasks, 2))
    arguments = ["-m", "snpexp", "array-task", order]
    index = f'"${queue.dialect.counter}"'
    return queue.script("array", arguments, directives=[directive], unquoted=index)


def collect_script(queue: Queue, store: Path, array_id: str) -> str:
    directive = queue.dialect.after_array.format(id=array_id)
    arguments = ["-m", "snpexp", "collect", store.absolute()]
    return queue.script("collect", arguments, directives=[directive])


def scripts(file: Path, store: Path, cluster: Path, array: int | None) -> list[str]:
    """The scripts that ``submit`` would hand over. Nothing is written."""
    queue = read_queue(cluster)
    read_study(file)
    if array:
        order = queue.folder / "ORDER.pickle"
        return [array_script(queue, order, array), collect_script(queue, store, "ARRAY_JOB_ID")]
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
        if not (todo := lots(writer.ledger)):
            return []
        submission.refuse_if_queued(store)
        compile_kernels(study, study.estimators)
    # The lock is free again by now, since the jobs may start at once.
    if not array:
        jobs = [queue.submit(driver_script(queue, file, store, cluster))]
        submission.record(store, queue, jobs, array=False)
        return jobs
    tasks = min(array, sum(lot.replicates.size for lot in todo))
    order = ArrayOrder(study, writer.ledger.manifest, store.absolute(), todo, tasks, queue.cores)
    order_file = queue.folder / f"order-{uuid.uuid4().hex[:8]}.pickle"
    queue.folder.mkdir(parents=True, exist_ok=True)
    order_file.touch(mode=0o600)
    order_file.write_bytes(pickle.dumps((release(), pickle.dumps(order))))
    jobs = [queue.submit(array_script(queue, order_file, tasks))]
    submission.record(store, queue, jobs, array=True)
    jobs.append(queue.submit(collect_script(queue, store, jobs[0])))
    submission.record(store, queue, jobs, array=True)
    return jobs


def run_array_task(order_file: Path, number: int) -> None:
    """Compute every ``tasks``-th sample, from the ``number``-th on, into this task's part."""
    wanted, pickled = pickle.loads(order_file.read_bytes())
    if wanted != release():
        raise InputError(f"this node has {release()}, but the study was submitted with {wanted}")
    order: ArrayOrder = pickle.loads(pickled)
    part = parts.part_file(order.store, order.manifest, f"{order_file.stem}-{number}")
    # The queue may have restarted this task.
    done = {(r.density, r.n, k) for r in parts.read_part(part) for k in r.replicates.tolist()}
    share, position = [], 0
    for lot in order.todo:
        turns = (position + np.arange(lot.replicates.size)) % order.tasks + 1
        position += lot.replicates.size
        mine = [k for k in lot.replicates[turns == number] if (*lot.cell[:2], k) not in done]
        share += [lot._replace(replicates=np.array(mine))] * bool(mine)
    if share:
        launch = partial(local_cluster, order.cores)
        compute(order.study, share, launch, "auto", partial(parts.write_part, part))


def collect(store: Path) -> None:
    with writing(store) as writer:
        parts.collect(writer)
        submission.forget(store)
