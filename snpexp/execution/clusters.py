"""The Dask clusters that a study runs on: this machine's, or one that exists already."""

import logging
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker
from typing import Any

import dask.config
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from snpexp.errors import InputError

LOOPBACK_HTTP = "127.0.0.1:0"  # Dask always serves HTTP, by default to the whole network
COUNT_EVERY = 2.0  # seconds between counts of the workers
CONNECT_TIMEOUT = 10
MOST_STILLBORN = 3  # rounds of workers that end before they connect, until the run gives up
SILENT = logging.CRITICAL + 1  # the run reports its own faults, in its own words
LOST_SCHEDULER = "the connection to the Dask scheduler was lost"

DASK_SETTINGS = {
    # The first death under a task goes to the run loop, which finds out whose fault it was.
    "distributed.scheduler.allowed-failures": 0,
    # A long fit that holds the GIL sends no heartbeat.
    "distributed.scheduler.worker-ttl": "30 minutes",
    # Dask would give up on a local worker that takes 15 s to restart.
    "distributed.deploy.lost-worker-timeout": "1 day",
    # Watching itself would cost each process several per cent of a core.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.tick.interval": "1s",
    "distributed.scheduler.active-memory-manager.start": False,
}
WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), 1),
    # Dask's own threshold of 64 kB makes malloc hand each large temporary back to the system.
    "MALLOC_TRIM_THRESHOLD_": 1 << 27,
    "MALLOC_MMAP_THRESHOLD_": 1 << 25,
}


class Fault(OSError):
    """The cluster cannot go on. What has been computed is saved."""


class Cluster:
    """A client, and the care that its workers need."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.threads, self.counted = 0, -COUNT_EVERY

    def tend(self) -> int:
        """Called all through a run. Returns how many tasks can run at once."""
        if time.monotonic() - self.counted >= COUNT_EVERY:
            try:
                self.threads = sum(self.client.nthreads().values())
            except (OSError, AttributeError) as error:  # a closed client has no scheduler
                raise Fault(LOST_SCHEDULER) from error
            self.counted = time.monotonic()
        return self.threads


class LocalWorkers(Cluster):
    """Keeps ``count`` workers up. Dask restarts one that dies, but not one that dies starting."""

    def __init__(self, client: Client, count: int) -> None:
        super().__init__(client)
        self.count, self.stillborn = count, 0
        client.cluster.scale(count)

    def tend(self) -> int:
        cluster = self.client.cluster
        for name, nanny in list(cluster.workers.items()):
            if nanny.status.name in ("closed", "failed"):
                del cluster.workers[name]
                self.stillborn += 1
                if self.stillborn >= MOST_STILLBORN * self.count:
                    raise Fault("the worker processes keep dying as they start")
                cluster.scale(self.count)
        return len(cluster.scheduler.workers)


@contextmanager
def quiet_dask() -> Iterator[None]:
    settings = DASK_SETTINGS | {"distributed.nanny.pre-spawn-environ": WORKER_ENVIRONMENT}
    with dask.config.set(settings), silence_logging_cmgr(SILENT), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="distributed")
        yield


@contextmanager
def own_client(**options: Any) -> Iterator[Client]:
    """A client of a scheduler in this process, which has no workers yet."""
    with quiet_dask(), ExitStack() as stack:
        # Workers inherit the block, so Ctrl-C reaches only the driver, which then closes them.
        # Starting the tracker would lift the block, and therefore comes first.
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            cluster = stack.enter_context(
                LocalCluster(
                    n_workers=0,
                    dashboard_address=LOOPBACK_HTTP,
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=SILENT,
                    **options,
                )
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def local_cluster(workers: int | None) -> Iterator[Cluster]:
    """One-thread processes on loopback: by default, one for each CPU that this process may use."""
    # A spawned process runs its parent's script again, unless that claims to be a package's
    # __main__. The workers need nothing from it, and it may have no guard.
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        with own_client(
            threads_per_worker=1,
            host="127.0.0.1",
            worker_dashboard_address=LOOPBACK_HTTP,
            memory_limit=0,  # Dask would pause a large fit for ever, with nothing to spill
            # Other users of a shared machine can reach loopback too.
            security=True,
        ) as client:
            yield LocalWorkers(client, workers or CPU_COUNT)
    finally:
        main.__spec__ = spec


@contextmanager
def existing_cluster(address: str) -> Iterator[Cluster]:
    with quiet_dask():
        try:
            client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        with client:
            yield Cluster(client)
