"""A Dask cluster whose workers are batch jobs, joined to the scheduler by mutual TLS."""

import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from distributed import Client

from snpexp.errors import InputError
from snpexp.execution.batch import records
from snpexp.execution.batch.commands import QueueError
from snpexp.execution.batch.node import CREDENTIALS, UNREACHABLE
from snpexp.execution.batch.schedulers import HOPELESS_ADVICE, Job, State, describe
from snpexp.execution.batch.scripts import worker_script
from snpexp.execution.batch.settings import ClusterFile
from snpexp.execution.clusters import Cluster, Fault, OwnCluster, own_client
from snpexp.execution.progress import note
from snpexp.execution.tls import new_credentials

TICK = 0.5  # seconds between looks at which jobs have a worker
# The queue is asked only about jobs without a worker, and less often the longer they wait.
SOONEST_POLL, LATEST_POLL = 3.0, 30.0
MOST_FAILED_STARTS = 3  # rounds of jobs that end before they connect, until the run gives up
MOST_UNREACHABLE = 3  # jobs that cannot reach the driver, before any has, until it gives up
LONGEST_ABSENCE = 120  # seconds for which a job may go on running after its worker was lost
LONGEST_REFUSAL = 900  # seconds for which the queue may take no job at all


@dataclass
class WorkerJob:
    """A job that is in the queue, as far as the driver knows."""

    job: Job
    last_connected: float | None = None


class JobCluster(OwnCluster):
    """Keeps ``settings.jobs`` worker jobs in the queue.

    A thread of its own deals with the queue, which can take minutes to answer.
    """

    def __init__(self, client: Client, settings: ClusterFile, keys: Path, store: Path) -> None:
        super().__init__(client, records.progress_file(store, "driver"))
        self.settings, self.keys, self.store = settings, keys, store
        self.queued: dict[str, WorkerJob] = {}  # by the name that the job's worker starts with
        self.working: set[str] = set()  # the names of those with a worker
        self.submitted: list[Job] = []
        self.failed_starts, self.any_connected = 0, False
        self.changed = self.last_had_jobs = time.monotonic()
        self.reason = ""
        self.fault: Exception | None = None
        self.closing, self.submitting = threading.Event(), threading.Lock()

    def start(self) -> None:
        self._submit()  # here, so that a job that the queue refuses ends the run at once
        threading.Thread(target=self._keep_jobs_queued, daemon=True).start()

    def poll(self) -> int:
        if self.fault:
            raise self.fault
        return super().poll()

    def waiting_reason(self) -> str:
        return self.reason

    def _submit(self) -> None:
        settings, name = self.settings, f"job{len(self.submitted) + 1}"
        script = worker_script(settings, name, self.address, self.keys)
        with self.submitting:
            if not self.closing.is_set():
                job = settings.system.submit(script, settings.folder)
                self.submitted.append(job)
                self.queued[name], self.changed = WorkerJob(job), time.monotonic()
                with suppress(OSError):  # it is for the writer to say that the store has gone
                    records.record(self.store, settings.scheduler, "worker", job)

    @property
    def address(self) -> str:
        return self.client.cluster.scheduler.address

    def _keep_jobs_queued(self) -> None:
        polled = None
        try:
            while not self.closing.is_set():
                now, absent = time.monotonic(), self._jobs_without_workers()
                pause = min(max(SOONEST_POLL, (now - self.changed) / 10), LATEST_POLL)
                if not absent and len(self.queued) == self.settings.jobs:
                    self.reason = ""
                elif polled is None or now - polled >= pause:
                    self._replace_ended(absent if polled else {})
                    polled = time.monotonic()
                self.closing.wait(TICK)
        except Exception as fault:
            self.fault = fault

    def _jobs_without_workers(self) -> dict[str, WorkerJob]:
        names = list(self.client.cluster.scheduler.aliases)  # as in "job3-0f3a9c1e"
        working, now = {str(name).partition("-")[0] for name in names}, time.monotonic()
        for name, entry in self.queued.items():
            if name in working:
                if entry.last_connected is None:
                    self.failed_starts, self.any_connected = 0, True
                entry.last_connected = now
        if self.working - working:
            self.changed = now
        self.working = working
        return {name: entry for name, entry in self.queued.items() if name not in working}

    def _replace_ended(self, absent: dict[str, WorkerJob]) -> None:
        try:
            if absent:
                self._review(absent)
            while len(self.queued) < self.settings.jobs and not self.closing.is_set():
                self._submit()
                self._jobs_without_workers()
        except QueueError as error:
            self.reason = str(error)
            if not self.queued and time.monotonic() - self.last_had_jobs > LONGEST_REFUSAL:
                raise Fault(f"the queue takes no more jobs: {error}") from None

    def _review(self, absent: dict[str, WorkerJob]) -> None:
        """Ask the queue about the jobs without a worker, and drop those that will bring none."""
        states = self.settings.system.states([entry.job for entry in absent.values()])
        self.last_had_jobs = now = time.monotonic()
        waiting = [state for found in states.values() for state in found]
        if len(waiting) == len(self.queued) and all(state.hopeless for state in waiting):
            raise Fault(f"the jobs can never start ({describe(waiting)}). {HOPELESS_ADVICE}")
        self.reason = f"jobs: {describe(waiting)}" if waiting else ""
        for name, entry in absent.items():
            if entry.job in states:
                if not _is_useless(entry, states[entry.job][0], now):
                    continue
                with suppress(QueueError):
                    self.settings.system.cancel([entry.job])
            del self.queued[name]
            self.failed_starts += entry.last_connected is None
        self._give_up_if_none_connects()

    def _give_up_if_none_connects(self) -> None:
        jobs, logs = self.settings.jobs, f"Their logs are in {self.settings.folder}"
        unreachable = len(list(self.keys.glob(f"*{UNREACHABLE}")))
        if not self.any_connected and unreachable >= min(jobs, MOST_UNREACHABLE):
            raise Fault(
                f"the worker jobs cannot reach the driver at {self.address}. Set `interface` in "
                "the cluster file to a network that the nodes can reach. Or use `snpexp submit`, "
                f"which drives from a node, or `snpexp submit --array`, which needs none. {logs}"
            )
        if self.failed_starts >= MOST_FAILED_STARTS * jobs and not super().poll():
            raise Fault(
                f"{self.failed_starts} worker jobs in a row ended without reaching the scheduler. "
                f"{logs}"
            )

    def close(self) -> None:
        """Cancel every job ever submitted, since one that seemed to have ended may be requeued."""
        self.closing.set()
        with self.submitting:
            jobs, system = self.submitted, self.settings.system
        try:
            system.cancel(jobs)
        except QueueError:  # as most schedulers do if some have ended; so try the rest again
            try:
                if unfinished := system.states(jobs):
                    with suppress(QueueError):
                        system.cancel(unfinished)
            except QueueError as error:
                ids = " ".join(entry.job.id for entry in list(self.queued.values()))
                note(f"{error}. These jobs may be left, and will end when they start: {ids}")


def _is_useless(entry: WorkerJob, state: State, now: float) -> bool:
    """Whether a job that is in the queue but has no worker should be given up."""
    if state.name != "running" and entry.last_connected is not None:
        entry.last_connected = now  # it was preempted, and may yet return
    is_lost = entry.last_connected is not None and now - entry.last_connected > LONGEST_ABSENCE
    return state.hopeless or is_lost


@contextmanager
def job_cluster(settings: ClusterFile, store: Path) -> Iterator[Cluster]:
    """A cluster of worker jobs, which are noted in ``store`` and cancelled at the end."""
    interface = settings.interface
    if interface and interface not in (known := psutil.net_if_addrs()):
        raise InputError(f'no network interface "{interface}" here, only {", ".join(known)}')
    network = {"interface": interface} if interface else {"host": "0.0.0.0"}
    credentials = new_credentials()
    settings.folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(
            prefix="keys-", dir=settings.folder, ignore_cleanup_errors=True
        ) as keys,
        own_client(credentials, n_workers=0, **network) as client,
    ):
        Path(keys, CREDENTIALS).touch(mode=0o600)
        Path(keys, CREDENTIALS).write_text(credentials)
        cluster = JobCluster(client, settings, Path(keys), store)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.close()
            if not records.Submission.read(store):
                records.forget(store)
