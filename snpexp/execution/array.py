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
from snpexp.execution.tasks import Lot, lots
from snpexp.execution.worker import release
from snpexp.store import parts
from snpexp.store.ledger import Ledger
from snpexp.store.writer import writing
from snpexp.study.design import Study
from snpexp.study.manifest import Manifest


class ArrayOrder(NamedTuple):
    """What the tasks of an array job need, frozen when it is submitted."""

    study: Study
    manifest: Manifest
    store: Path
    todo: list[Lot]
    tasks: int
    cores: int


def write_order(
    study: Study, ledger: Ledger, folder: Path, most_tasks: int, cores: int
) -> tuple[Path, int]:
    """Freeze the study in a file in ``folder``. Return the file, and how many tasks have work."""
    todo = lots(ledger)
    tasks = min(most_tasks, sum(lot.replicates.size for lot in todo))
    order = ArrayOrder(study, ledger.manifest, ledger.layout.path.absolute(), todo, tasks, cores)
    order_file = folder / f"order-{uuid.uuid4().hex[:8]}.pickle"
    folder.mkdir(parents=True, exist_ok=True)
    order_file.touch(mode=0o600)
    order_file.write_bytes(pickle.dumps((release(), pickle.dumps(order))))
    return order_file, tasks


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
        launched = local_cluster(order.cores, progress_file(order.store, f"task{number}"))
        compute(order.study, share, launched, "auto", partial(parts.write_part, part))


def collect(order_file: Path) -> Path:
    """Move the parts into the cube, and return the path of the store."""
    store = pickle.loads(pickle.loads(order_file.read_bytes())[1]).store
    with writing(store) as writer:
        parts.collect(writer)
    return store
