"""The tasks that Dask has been given and has not yet answered.

Nothing here waits for the scheduler or for a worker, since either may be frozen.
"""

import pickle
import time
import uuid
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any, Self

from distributed import Future, KilledWorker

from snpexp.execution.clusters import LOST_SCHEDULER, Cluster, Fault
from snpexp.execution.progress import LongFit
from snpexp.execution.setbacks import Work, after_halt, after_loss
from snpexp.execution.tasks import Report, Task
from snpexp.execution.worker import Halt, compute, release
from snpexp.study.design import Study

TICK = 0.25  # seconds between looks at the signals while nothing arrives
# Tasks are overdue when nothing has arrived for this many seconds, and for twice the longest task.
LONG_SILENCE = 15.0
MOST_ATTEMPTS_AT_ONCE = 3  # of an overdue task, which may simply be slow


class InFlightTasks:
    """Submits tasks and gives back their reports. It tries again when a worker dies or freezes."""

    def __init__(self, cluster: Cluster, study: Study) -> None:
        self.cluster, self.client = cluster, cluster.client
        self.study, self.timed = pickle.dumps(study), study.timeout is not None
        self.token = uuid.uuid4().hex[:8]  # a shared scheduler may hold another study's keys
        self.topic, self.numbers = f"snpexp-{self.token}", count()
        self.attempts: dict[Work, dict[str, Future]] = defaultdict(dict)
        self.work: dict[str, Work] = {}  # by the key of each attempt
        self.retries: deque[Work] = deque()
        self.arrivals: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self.slow: dict[str, LongFit] = {}  # by key
        self.last_computing: dict[Work, float] = {}  # when its process was last seen at work
        self.workers, self.longest_task, self.quiet_since = 0, 0.0, time.monotonic()

    def __enter__(self) -> Self:
        self.client.subscribe_topic(self.topic, lambda event: self.arrivals.put(event[1]))
        return self

    def __exit__(self, *_: object) -> None:
        for work in list(self.attempts):
            self._withdraw(work)
        with suppress(Exception):  # Dask raises no finer class if the client has closed
            self.client.unsubscribe_topic(self.topic)

    def __len__(self) -> int:
        return len(self.attempts)

    def fill(self, tasks: Iterator[Task], window: int, workers: int) -> None:
        """Submit until ``window`` tasks are in flight. With none left, copy those overdue."""
        if workers != self.workers:
            self.workers, self.quiet_since = workers, time.monotonic()
        while len(self) < window:
            if self.retries:
                self.submit(self.retries.popleft())
            elif (task := next(tasks, None)) is not None:
                self.submit(Work(task))
            else:
                self._copy_overdue()
                return

    def submit(self, work: Work, **placement: Any) -> None:
        if self.client.status != "running":
            raise Fault(LOST_SCHEDULER)
        key = f"{work.task}-{self.token}.{next(self.numbers)}"
        is_retry = work.losses or work.crashes or work in self.attempts
        guarded = bool(self.cluster.guarded or self.timed or is_retry)
        options = {"topic": self.topic, "push": self.cluster.pushes, "guarded": guarded}
        arguments = release(), self.study, pickle.dumps((work.task, work.settled)), options
        future = self.client.submit(compute, *arguments, key=key, **placement)
        self.attempts[work][key], self.work[key] = future, work
        future.add_done_callback(self._on_done)

    def _on_done(self, future: Future) -> None:
        if future.key in self.work and not (self.cluster.pushes and future.status == "finished"):
            self.cluster.in_background(self._fetch(future))

    async def _fetch(self, future: Future) -> None:
        try:
            self.arrivals.put({"key": future.key, "answer": await future})
        except BaseException as error:
            self.arrivals.put({"key": future.key, "error": error})

    def finished(self) -> Iterator[tuple[Task, Report]]:
        """The tasks that have ended, after a wait of at most one tick."""
        with suppress(Empty):
            for wait in [TICK] + [0] * len(self.work):
                news = self.arrivals.get(timeout=wait)
                if (work := self.work.get(news["key"])) is None:
                    continue  # another attempt has answered first
                if "computing" in news:
                    self._note_activity(work, news)
                elif report := self._conclude(work, news):
                    yield work.task, report

    def _note_activity(self, work: Work, news: dict[str, Any]) -> None:
        if news["computing"]:
            self.last_computing[work] = time.monotonic()
        if news["long_fit"]:
            position, drawing, seconds = news["long_fit"]
            name = work.name(position, drawing)
            self.slow[news["key"]] = LongFit(time.monotonic() - seconds, name)
        else:
            self.slow.pop(news["key"], None)

    def _conclude(self, work: Work, news: dict[str, Any]) -> Report | None:
        """The report in ``news``. Without one, the work goes back among the retries."""
        self._withdraw(work)
        self.quiet_since = time.monotonic()
        if "error" in news:
            error = news["error"]
            if self.client.status != "running":
                raise Fault(LOST_SCHEDULER)
            if not isinstance(error, KilledWorker):
                cause = str(error) or repr(error)
                raise Fault(f"a worker could not run {work.task}: {cause}") from error
            self.retries.append(after_loss(work))
            return None
        answer = pickle.loads(news["answer"])
        if isinstance(answer, Halt):
            self.retries += after_halt(work, answer, self.workers)
            return None
        # A lower bound, since a task may have several pieces of one kind.
        seconds = len(work.task.replicates) * sum(answer.seconds.values())
        self.longest_task = max(self.longest_task, seconds)
        return answer

    def _withdraw(self, work: Work) -> None:
        self.last_computing.pop(work, None)
        for key, future in self.attempts.pop(work).items():
            del self.work[key]
            self.slow.pop(key, None)
            future.release()

    def _copy_overdue(self) -> None:
        """Give idle workers a copy of each unanswered task that is not seen to be computing."""
        now = time.monotonic()
        if now - self.quiet_since < max(LONG_SILENCE, 2 * self.longest_task):
            return
        overdue = [
            work
            for work, keys in self.attempts.items()
            if len(keys) < MOST_ATTEMPTS_AT_ONCE
            and now - self.last_computing.get(work, self.quiet_since) >= LONG_SILENCE
        ]
        overdue.sort(key=lambda work: len(self.attempts[work]))
        idle = self.cluster.idle_threads() if overdue else []
        for work, address in zip(overdue, idle, strict=False):
            self.submit(work, workers=[address], allow_other_workers=True)
            self.quiet_since = time.monotonic()

    def long_fits(self) -> list[LongFit]:
        """The fits that have run for long, the longest first."""
        if self.slow:
            earliest = {fit.name: fit for fit in sorted(self.slow.values(), reverse=True)}
            return sorted(earliest.values())
        # A worker that computes in its own thread says nothing, but its task is likely the oldest.
        silence = time.monotonic() - self.quiet_since
        if not self.cluster.guarded and self.workers and self.attempts and silence >= LONG_SILENCE:
            return [LongFit(self.quiet_since, f"the task {next(iter(self.attempts)).task}")]
        return []
