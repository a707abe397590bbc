"""The Dask clusters that a study runs on: this machine's, or one that exists already."""

import asyncio
import concurrent.futures
import logging
import resource
import time
import warnings
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from snpexp.errors import InputError
from snpexp.execution.processes import POOL
from snpexp.execution.tls import RunSecurity, new_credentials

LOOPBACK_HTTP = "127.0.0.1:0"  # Dask always serves HTTP, by default to the whole network
ASK_EVERY = 2.0  # seconds between questions to the scheduler
CONNECT_TIMEOUT, CLOSE_TIMEOUT = 10, 3  # seconds
MISSED_HEARTBEATS = 10  # seconds by which a frozen worker's heartbeat trails the newest
MACOS_OPEN_FILES = 10_240  # the most that it allows, though it reports no limit
SILENT = logging.CRITICAL + 1  # the run reports its own faults, in its own words
LOST_SCHEDULER = "the connection to the Dask scheduler was lost"

DASK_SETTINGS = {
    # The death of a worker goes to the run loop, which decides whether to try again.
    "distributed.scheduler.allowed-failures": 0,
    # Answers travel as events, which these logs would keep by the thousand.
    "distributed.admin.low-level-log-length": 0,
    # Watching itself would cost each process several per cent of a core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.scheduler.active-memory-manager.start": False,
    # Nobody reads the status pages, and they take time to import.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
# Without a memory limit, since Dask would pause for ever with nothing to spill.
WORKER_OPTIONS: dict[str, Any] = {"memory_limit": 0}


class Fault(OSError):
    """The cluster cannot go on. What has been computed is saved."""


class Cluster:
    """A Dask client, and what the run loop needs to know about its workers."""

    guarded = False  # whether every task runs in a compute process
    # Whether workers send their answers unasked, so that nobody has to connect to them. Someone
    # else's scheduler would keep such answers in its log of events.
    pushes = False

    def __init__(self, client: Client, progress_file: Path | None = None) -> None:
        self.client, self.progress_file = client, progress_file
        self._threads = _Question(self, "ncores")
        self._identity = _Question(self, "identity")

    def poll(self) -> int:
        """Called all through a run. Returns how many tasks can run at once."""
        return sum(self._threads.latest().values())

    def waiting_reason(self) -> str:
        """Why workers that should be here are not, if that is known."""
        return ""

    def idle_threads(self) -> list[str]:
        """The address of each responsive worker, once for each of its idle threads."""
        workers = self._identity.latest().get("workers", {})
        newest = max((worker["last_seen"] for worker in workers.values()), default=0)
        idle = []
        for address, worker in workers.items():
            if newest - worker["last_seen"] < MISSED_HEARTBEATS:
                counts = worker["metrics"].get("task_counts", {})
                busy = sum(counts.get(state, 0) for state in ("executing", "cancelled"))
                idle += [address] * (worker["nthreads"] - busy)
        return idle

    def in_background(self, coroutine: Coroutine[Any, Any, Any]) -> concurrent.futures.Future[Any]:
        assert self.client.loop
        return asyncio.run_coroutine_threadsafe(coroutine, self.client.loop.asyncio_loop)  # type: ignore[attr-defined]


class _Question:
    """A call to the scheduler that is repeated in the background, since it may never return."""

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster, self.name = cluster, name
        self.pending: concurrent.futures.Future[Any] | None = None
        self.answer: dict[str, Any] = {}
        self.asked = -ASK_EVERY

    def latest(self) -> dict[str, Any]:
        if self.cluster.client.status != "running":
            raise Fault(LOST_SCHEDULER)
        if self.pending and self.pending.done():
            if self.pending.exception():
                raise Fault(LOST_SCHEDULER) from self.pending.exception()
            self.answer, self.pending = self.pending.result(), None
        if not self.pending and time.monotonic() - self.asked >= ASK_EVERY:
            self.pending, self.asked = self.cluster.in_background(self._ask()), time.monotonic()
        return self.answer

    async def _ask(self) -> dict[str, Any]:
        return await getattr(self.cluster.client.scheduler, self.name)()


class OwnCluster(Cluster):
    """A cluster whose scheduler runs in this process."""

    guarded = pushes = True

    def poll(self) -> int:
        return self.client.cluster.scheduler.total_nthreads


class _LocalWorker(OwnCluster):
    """A cluster whose one worker runs in this process too, so that no other can come."""

    def poll(self) -> int:
        if not (threads := super().poll()):
            raise Fault(LOST_SCHEDULER)
        return threads


@contextmanager
def quiet_dask() -> Iterator[None]:
    with dask.config.set(DASK_SETTINGS), silence_logging_cmgr(SILENT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="distributed")
        yield


def allow_many_files() -> None:
    """Raise this process's limit on open files, of which each worker and core takes a few."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MACOS_OPEN_FILES if most == resource.RLIM_INFINITY else most
    with suppress(ValueError, OSError):  # most clusters are small enough without
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


@contextmanager
def own_client(credentials: str, **options: Any) -> Iterator[Client]:
    """A client of a scheduler in this process. The ``options`` are those of LocalCluster."""
    allow_many_files()
    with (
        quiet_dask(),
        LocalCluster(
            processes=False,
            security=RunSecurity(credentials),
            dashboard_address=LOOPBACK_HTTP,
            scheduler_kwargs={"dashboard": False},
            silence_logs=SILENT,
            **options,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def local_cluster(workers: int | None, progress_file: Path | None = None) -> Iterator[Cluster]:
    """One Dask worker on loopback, with ``workers`` compute processes or one for each CPU."""
    POOL.start()
    with (
        POOL.held(),
        # After Ctrl-Z or a laptop's sleep, the worker would look as if it had died.
        dask.config.set({"distributed.scheduler.worker-ttl": None}),
        own_client(
            new_credentials(),  # other users of a shared machine can reach loopback too
            host="127.0.0.1",
            n_workers=1,
            threads_per_worker=workers or CPU_COUNT,
            worker_dashboard_address=LOOPBACK_HTTP,
            **WORKER_OPTIONS,
        ) as client,
    ):
        yield _LocalWorker(client, progress_file)


@contextmanager
def existing_cluster(address: str) -> Iterator[Cluster]:
    with quiet_dask():
        try:
            client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            yield Cluster(client)
        finally:
            with suppress(TimeoutError):
                client.close(CLOSE_TIMEOUT)
