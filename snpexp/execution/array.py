"""The work of an array job: each task computes a share, and one last job collects them."""

import pickle
import uuid
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from snpexp.errors import InputError
from snpexp.execution.batch.records import progress_file
from snpexp.execution.clusters import local_cluster
from snpexp.execution.driver import compute
from snpexp.execution.pending import PendingBatch, pending_batches
from snpexp.execution.worker import release
from snpexp.store import parts
from snpexp.store.layout import Layout
from snpexp.store.writer import Writer, writing
from snpexp.study.choices import catch_up
from snpexp.study.design import Study


class ArrayOrder(NamedTuple):
    """What the tasks of an array job need, frozen when it is submitted."""

    study: Study
    layout: Layout
    todo: list[PendingBatch]
    tasks: int
    cores: int


def write_order(
    study: Study, writer: Writer, folder: Path, most_tasks: int, cores: int
) -> tuple[Path, int]:
    """Freeze the study in a file in ``folder``. Return the file, and how many tasks have work."""
    todo = pending_batches(writer.ledger, writer.layout)
    tasks = min(most_tasks, sum(batch.replicates.size for batch in todo))
    order = ArrayOrder(study, writer.layout, todo, tasks, cores)
    order_file = folder / f"order-{uuid.uuid4().hex[:8]}.pickle"
    folder.mkdir(parents=True, exist_ok=True)
    order_file.touch(mode=0o600)
    order_file.write_bytes(pickle.dumps((release(), pickle.dumps(order))))
    return order_file, tasks


def _read_order(order_file: Path) -> ArrayOrder:
    wanted, pickled = pickle.loads(order_file.read_bytes())
    if wanted != release():
        raise InputError(f"this node has {release()}, but the study was submitted with {wanted}")
    return pickle.loads(pickled)


def run_array_task(order_file: Path, number: int) -> None:
    """Compute every ``tasks``-th sample, from the ``number``-th on, into this task's part."""
    order = _read_order(order_file)
    part = parts.part_file(order.layout.path, order.layout.manifest, f"{order_file.stem}-{number}")
    # The queue may have restarted this task.
    done = {(r.cell, k) for r in parts.read_part(part) for k in r.replicates.tolist()}
    share, position = [], 0
    for batch in order.todo:
        turns = (position + np.arange(batch.replicates.size)) % order.tasks + 1
        position += batch.replicates.size
        if mine := [k for k in batch.replicates[turns == number] if (batch.cell, k) not in done]:
            share.append(batch._replace(replicates=np.array(mine)))
    if share:
        launched = local_cluster(order.cores, progress_file(order.layout.path, f"task{number}"))
        compute(order.study, share, launched, "auto", partial(parts.write_part, part))


def collect(order_file: Path) -> Path:
    """Move the parts into the cube, apply the rules, and return the path of the store."""
    order = _read_order(order_file)
    with writing(order.layout.path) as writer:
        if writer.layout.manifest == order.layout.manifest:  # or else a later run has seen to it
            parts.collect(writer)
            catch_up(order.study, writer)
            if writer.ledger.complete:
                writer.settle()
    return order.layout.path
