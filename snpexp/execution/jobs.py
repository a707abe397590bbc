"""A Dask cluster whose workers are batch jobs, joined to the scheduler by mutual TLS."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import psutil
from distributed import Client, Security

from snpexp.errors import InputError
from snpexp.execution.clusters import (
    DASK_SETTINGS,
    LOOPBACK_HTTP,
    MOST_STILLBORN,
    WORKER_ENVIRONMENT,
    Cluster,
    Fault,
    own_client,
)
from snpexp.execution.progress import note
from snpexp.execution.queues import Queue, unfinished_jobs

# The queue is asked only about jobs without workers, and less often the longer they wait.
SOONEST_POLL, LATEST_POLL = 3.0, 30.0
PATIENCE = 120  # seconds that a worker tries to reach the scheduler


def worker_script(queue: Queue, name: str, address: str, keys: Path) -> str:
    options = {
        "name": name,
        "nworkers": queue.cores,
        "nthreads": 1,
        "memory-limit": 0,
        "death-timeout": PATIENCE,
        "dashboard-address": LOOPBACK_HTTP,
        "protocol": "tls",
        "tls-ca-file": keys / "certificate",
        "tls-cert": keys / "certificate",
        "tls-key": keys / "key",
        **({"interface": queue.interface} if queue.interface else {}),
    }
    arguments = ["-m", "distributed.cli.dask_worker", address, "--no-dashboard"]
    arguments += [f"--{key}={value}" for key, value in options.items()]
    settings = {
        "DASK_" + key.upper().replace(".", "__").replace("-", "_"): value
        for key, value in DASK_SETTINGS.items()
        if ".worker." in key or ".admin." in key
    }
    return queue.script("worker", arguments, environment=settings | WORKER_ENVIRONMENT)


class JobCluster(Cluster):
    """Keeps ``queue.jobs`` worker jobs in the queue."""

    def __init__(self, client: Client, queue: Queue, keys: Path) -> None:
        super().__init__(client)
        self.queue, self.keys = queue, keys
        self.names = (f"job{number}" for number in count(1))
        self.jobs: dict[str, str] = {}  # the queue's id of each job, by its name here
        self.connected: set[str] = set()
        self.stillborn = 0
        self.changed = self.polled = time.monotonic()

    def top_up(self) -> None:
        while len(self.jobs) < self.queue.jobs:
            name = next(self.names)
            script = worker_script(self.queue, name, self.client.scheduler.address, self.keys)
            self.jobs[name] = self.queue.submit(script)
            self.changed = time.monotonic()

    def tend(self) -> int:
        workers = list(self.client.cluster.scheduler.aliases)  # their names, as in "job3-0"
        working = {str(name).partition("-")[0] for name in workers}
        now = time.monotonic()
        if self.connected - working:
            self.changed = now
        self.connected |= working
        if working:
            self.stillborn = 0
        pause = min(max(SOONEST_POLL, (now - self.changed) / 10), LATEST_POLL)
        if len(working) < self.queue.jobs and now - self.polled >= pause:
            self.polled = now
            try:
                self._replace_ended()
            except InputError as error:
                note(f"{error}; trying again later")
        return len(workers)

    def _replace_ended(self) -> None:
        unfinished = unfinished_jobs(self.queue.scheduler)
        for name, job in list(self.jobs.items()):
            if job not in unfinished:
                del self.jobs[name]
                self.stillborn += name not in self.connected
                self.connected.discard(name)
        if self.stillborn >= MOST_STILLBORN * self.queue.jobs:
            raise Fault(
                f"{self.stillborn} worker jobs in a row ended without reaching the scheduler. "
                f"Their logs are in {self.queue.folder}"
            )
        self.top_up()

    def cancel(self) -> None:
        if self.jobs:
            with suppress(InputError):  # some have ended, and the rest end without a scheduler
                self.queue.cancel(self.jobs.values())


@contextmanager
def job_cluster(queue: Queue) -> Iterator[Cluster]:
    if queue.interface and queue.interface not in (known := psutil.net_if_addrs()):
        raise InputError(f'no network interface "{queue.interface}" here, only {", ".join(known)}')
    security = Security.temporary()
    queue.folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="keys-", dir=queue.folder) as keys,
        own_client(
            security=security,
            **({"interface": queue.interface} if queue.interface else {"host": "0.0.0.0"}),
        ) as client,
    ):
        secrets = {"certificate": security.tls_worker_cert, "key": security.tls_worker_key}
        for name, text in secrets.items():
            Path(keys, name).touch(mode=0o600)
            Path(keys, name).write_text(text)
        cluster = JobCluster(client, queue, Path(keys))
        try:
            cluster.top_up()
            yield cluster
        finally:
            cluster.cancel()
