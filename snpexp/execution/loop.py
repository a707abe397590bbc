"""The run loop: keep a window of tasks in flight, and save results as they arrive."""

import pickle
import signal
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from queue import Empty, SimpleQueue

from distributed import Client, Future, KilledWorker

from snpexp.execution.clusters import LOST_SCHEDULER, Cluster, Fault
from snpexp.execution.progress import Progress
from snpexp.execution.tasks import Graph, Grouping, Lot, Report, Task
from snpexp.execution.worker import compute, release
from snpexp.study.design import Study
from snpexp.study.sample import Results

TASKS_PER_WORKER = 3  # one running, one waiting beside it, and one on its way
TICK = 0.25  # seconds between looks at the signals while nothing arrives
# Results are saved at least this often, and sooner while that takes under a 40th of the time.
SOONEST_SAVE, LATEST_SAVE, SAVE_RATIO = 1.0, 15.0, 40
MOST_LOSSES = 20  # workers that may die under one guarded task before the run gives up


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a flag now, and a KeyboardInterrupt after the clean-up."""
    interrupted = threading.Event()

    def flag(number: int, _: object) -> None:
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


class Flight:
    """The tasks that a Dask client has been given and has not yet answered."""

    def __init__(self, client: Client, study: Study) -> None:
        self.client = client
        self.study = pickle.dumps(study)
        self.token = uuid.uuid4().hex[:8]  # a shared scheduler may hold another study's keys
        self.futures: dict[Future, Task] = {}
        self.losses = Counter[str]()
        self.arrivals: SimpleQueue[tuple[Future, Report | BaseException]] = SimpleQueue()

    def submit(self, task: Task) -> None:
        losses = self.losses[str(task)]
        key = f"{task}-{self.token}" + f"-retry{losses}" * bool(losses)
        arguments = release(), self.study, pickle.dumps(task), losses > 0
        future = self.client.submit(compute, *arguments, key=key)
        self.futures[future] = task
        assert self.client.loop
        self.client.loop.add_callback(self._fetch, future)

    async def _fetch(self, future: Future) -> None:
        # On the client's own loop: a blocking fetch would hang if its worker had just died.
        try:
            self.arrivals.put((future, await future))
        except BaseException as error:
            self.arrivals.put((future, error))

    def finished(self) -> Iterator[tuple[Task, Report]]:
        """The tasks that have ended, after a wait of at most one tick."""
        with suppress(Empty):
            for wait in [TICK] + [0] * len(self.futures):
                future, report = self.arrivals.get(timeout=wait)
                task = self.futures.pop(future)
                future.release()
                if isinstance(report, Report):
                    yield task, report
                else:
                    self._retry(task, report)

    def _retry(self, task: Task, error: BaseException) -> None:
        if self.client.status != "running":
            raise Fault(LOST_SCHEDULER)
        if not isinstance(error, KilledWorker):
            raise Fault(f"a worker could not run {task}: {str(error) or repr(error)}") from error
        self.losses[str(task)] += 1
        if self.losses[str(task)] > MOST_LOSSES:
            raise Fault(f"workers keep dying under {task}: give them more memory or walltime")
        self.submit(task)

    def cancel(self) -> None:
        for future in self.futures:
            future.release()


def execute(
    study: Study,
    todo: list[Lot],
    cluster: Cluster,
    grouping: Grouping,
    save: Callable[[list[Results]], None],
    interrupted: threading.Event,
) -> None:
    """Compute ``todo`` on ``cluster``, and hand the results to ``save`` every few seconds."""
    graph, flight = Graph(study, grouping), Flight(cluster.client, study)
    tasks = graph.tasks(todo)
    unsaved: list[Results] = []
    save_at = 0.0
    with Progress(sum(lot.replicates.size for lot in todo)) as progress:
        try:
            while not interrupted.is_set():
                graph.workers = cluster.tend()
                window = TASKS_PER_WORKER * max(graph.workers, 1)
                for task in islice(tasks, max(window - len(flight.futures), 0)):
                    flight.submit(task)
                if not flight.futures:
                    break
                if unsaved and (start := time.monotonic()) >= save_at:
                    batch, unsaved = unsaved, []
                    save(batch)
                    pause = SAVE_RATIO * (time.monotonic() - start)
                    save_at = start + min(max(SOONEST_SAVE, pause), LATEST_SAVE)
                progress.update(0, graph.workers)
                for task, report in flight.finished():
                    if results := graph.finish(task, report):
                        unsaved += results
                        progress.update(len(task.replicates), graph.workers)
        finally:
            flight.cancel()
            save(unsaved)
