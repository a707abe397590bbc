"""The run loop: keep a window of tasks in flight, and save results as they arrive."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from snpexp.execution.clusters import Cluster
from snpexp.execution.inflight import InFlightTasks
from snpexp.execution.pending import PendingBatch
from snpexp.execution.processes import POOL
from snpexp.execution.progress import Progress
from snpexp.execution.tasks import Graph, Grouping
from snpexp.store.block import Results
from snpexp.study.design import Study

TASKS_PER_WORKER = 3  # one running, one waiting beside it, and one on its way
# Results are saved at least this often, and sooner while that takes under a 40th of the time.
SOONEST_SAVE, LATEST_SAVE, SAVE_RATIO = 1.0, 15.0, 40


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag now, and a KeyboardInterrupt after the clean-up."""
    interrupted, driver = threading.Event(), os.getpid()

    def flag(number: int, _: object) -> None:
        if os.getpid() != driver:  # a fit has forked this process, and now wants to end the fork
            os._exit(128 + number)
        if interrupted.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        interrupted.set()

    main = threading.current_thread() is threading.main_thread()
    previous = {s: signal.signal(s, flag) for s in (signal.SIGINT, signal.SIGTERM) if main}
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if interrupted.is_set():
        raise KeyboardInterrupt


def execute(
    study: Study,
    todo: list[PendingBatch],
    cluster: Cluster,
    grouping: Grouping,
    save: Callable[[list[Results]], None],
    interrupted: threading.Event,
) -> None:
    """Compute ``todo`` on ``cluster``, and hand the results to ``save`` every few seconds."""
    graph = Graph(study, grouping)
    tasks = graph.tasks(todo)
    unsaved: list[Results] = []
    save_at = 0.0
    with (
        POOL.held(),  # in case the workers are threads of this process
        Progress(sum(batch.replicates.size for batch in todo), cluster.progress_file) as progress,
        InFlightTasks(cluster, study) as in_flight,
    ):
        try:
            while not interrupted.is_set():
                graph.workers = workers = cluster.poll()
                in_flight.fill(tasks, TASKS_PER_WORKER * max(workers, 1), workers)
                if not in_flight:
                    break
                if unsaved and (start := time.monotonic()) >= save_at:
                    saving, unsaved = unsaved, []
                    save(saving)
                    pause = SAVE_RATIO * (time.monotonic() - start)
                    save_at = start + min(max(SOONEST_SAVE, pause), LATEST_SAVE)
                progress.update(workers, in_flight.long_fits(), cluster.waiting_reason())
                for task, report in in_flight.finished():
                    if results := graph.finish(task, report):
                        unsaved += results
                        progress.done += len(task.replicates)
        finally:
            save(unsaved)
