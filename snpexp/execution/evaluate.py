"""Computing the pieces of one task, in a compute process or in a Dask worker's own thread."""

import faulthandler
import math
import os
import pickle
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache, lru_cache
from importlib.abc import MetaPathFinder
from multiprocessing.connection import Connection
from typing import Any

from numba.core import event
from threadpoolctl import ThreadpoolController

from snpexp.errors import InputError
from snpexp.execution.marker import BETWEEN_FITS, Marker, Step
from snpexp.execution.tasks import Report
from snpexp.store.schema import Status
from snpexp.study.assembly import stack
from snpexp.study.design import Study
from snpexp.study.pieces import kind

# Drawing gets this many seconds on top of the timeout, since a density may first build its tables.
DRAWING_ALLOWANCE = 60


class Reporter(MetaPathFinder, event.Listener):
    """Keeps a marker up to date. It marks imports and compilation, which no timeout counts."""

    def __init__(self, marker: Marker) -> None:
        self.marker = marker
        self.position, self.allowed, self.drawing = BETWEEN_FITS, math.inf, False
        self.imported: set[str] = set()
        self.compilations = 0

    def begin(self, position: int, allowed: float = math.inf, drawing: bool = False) -> None:
        self.position, self.allowed, self.drawing = position, allowed, drawing
        self._show()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self.imported.add(name)
        self._show()

    def on_start(self, _: event.Event) -> None:
        self.compilations += 1
        self._show()

    def on_end(self, _: event.Event) -> None:
        self.compilations -= 1
        self._show()

    def _show(self) -> None:
        imports, compiling = len(self.imported), self.compilations > 0
        self.marker.write(Step(self.position, self.allowed, imports, self.drawing, compiling))


def evaluate(pickled_study: bytes, pickled_work: bytes, reporter: Reporter | None = None) -> bytes:
    """The pickled Report of a task. The work is the task, and outcomes that are already settled."""
    study, (task, settled) = _unpickle(pickled_study), pickle.loads(pickled_work)
    reporter = reporter or Reporter(Marker())
    timeout = study.timeout or math.inf
    samples, spent = [], defaultdict(list)
    with thread_pools().limit(limits=1):
        for row, replicate in enumerate(task.replicates):
            sample, outcomes = task.sample(study, replicate), {}
            for position, piece in enumerate(task.pieces, row * len(task.pieces)):
                earlier = settled.get(position)
                if earlier and earlier.status != Status.PENDING:
                    outcomes[piece] = earlier
                    continue
                start = time.perf_counter()
                reporter.begin(position, timeout + DRAWING_ALLOWANCE, drawing=True)
                sample.drawn  # noqa: B018
                reporter.begin(position, timeout * piece.fits)
                if earlier:  # only its losses are settled
                    outcome = sample.compute(piece._replace(losses=()))
                    outcomes[piece] = outcome._replace(failed_losses=earlier.failed_losses)
                else:
                    outcomes[piece] = sample.compute(piece)
                spent[kind(piece)].append(time.perf_counter() - start)
            # A fresh sample, so that the points of this one can be freed.
            samples.append((task.sample(study, replicate), outcomes))
        reporter.begin(BETWEEN_FITS)
        seconds = {name: sum(times) / len(times) for name, times in spent.items()}
        if task.whole:
            return pickle.dumps(Report(stack(samples), [], seconds))
        return pickle.dumps(Report([], list(outcomes.values()), seconds))


@lru_cache(maxsize=1)
def _unpickle(pickled_study: bytes) -> Study:
    """Kept between tasks, with the densities' tables and the users' modules that it has loaded."""
    study = pickle.loads(pickled_study)
    with suppress(InputError):  # the fits that need that code will fail with the cause
        study.load()
    return study


@cache
def thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def serve(channel: int, marker_file: int) -> None:
    """Be a compute process: answer each task with its report, or with the error that it raised."""
    connection, reporter = Connection(channel), Reporter(Marker(marker_file))
    sys.meta_path.insert(0, reporter)
    event.register("numba:compiler_lock", reporter)
    faulthandler.enable(marker_file, all_threads=False)
    faulthandler.register(signal.SIGUSR1, marker_file, all_threads=False, chain=True)

    def disown() -> None:
        connection.close()
        reporter.marker = Marker()

    # A process that a user's code starts must neither hold the channel open nor move the marker.
    os.set_inheritable(channel, False)
    os.register_at_fork(after_in_child=disown)
    with suppress(EOFError, ConnectionError):
        while True:
            pickled_study, pickled_work = connection.recv()
            try:
                answer: bytes | str = evaluate(pickled_study, pickled_work, reporter)
            except Exception as error:
                answer = str(error) or repr(error)
            connection.send(answer)
