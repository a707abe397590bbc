"""Measure how well one driver feeds many workers, on fits that sleep.

    python -m benchmarks.workers 1000

The workers are real Dask workers of one thread, each with its own TLS connections, but many share a
process on loopback. That is the hardest case for the driver: a batch job is one worker, however
many cores it has. The driver's figures include its scheduler and the writing of the store.
"""

import argparse
import asyncio
import math
import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dask.config
import numpy as np
from distributed import Worker

from snpexp import density, losses
from snpexp.execution import driver, evaluate
from snpexp.execution.clusters import (
    LOOPBACK_HTTP,
    WORKER_OPTIONS,
    Cluster,
    OwnCluster,
    own_client,
    quiet_dask,
)
from snpexp.execution.tls import RunSecurity, new_credentials
from snpexp.study.experiment import read_study

WORKERS_PER_PROCESS = 125
FIT_SECONDS = 15  # the length at which a large cluster's tasks aim
# Fits start and end in one wave at first. Each takes up to this much more or less, as real ones do.
SPREAD = 0.3
OWN = """
import os, time
import numpy as np

def sleepy(x, rng):
    start = time.time()
    time.sleep({seconds} * rng.uniform(1 - {spread}, 1 + {spread}))
    with open({log!r}, "a") as log:
        log.write(f"{{start}} {{time.time()}}\\n")
    return lambda t: np.exp(-t * t / 2) / np.sqrt(2 * np.pi)
"""


def host_workers(count: int, address: str, credentials: str, folder: Path) -> None:
    os.nice(19)  # real workers do not compete with the driver for its core
    # What each real worker does once, on a core of its own.
    evaluate.thread_pools()
    losses.distances(density("bimodal"), density("gaussian"))

    async def serve() -> None:
        options = {"security": RunSecurity(credentials), "dashboard_address": LOOPBACK_HTTP}
        options |= {"host": "127.0.0.1", "nthreads": 1, "dashboard": False, **WORKER_OPTIONS}
        # A folder for each, since a starting worker inspects all others that share its folder.
        workers = [
            await Worker(address, local_directory=tempfile.mkdtemp(dir=folder), **options)
            for _ in range(count)
        ]
        await asyncio.gather(*(worker.finished() for worker in workers))

    # Each worker would read the statistics of all its process's threads.
    with quiet_dask(), dask.config.set({"distributed.admin.system-monitor.interval": "1h"}):
        asyncio.run(serve())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("workers", type=int, nargs="?", default=1000)
    parser.add_argument("--fits", type=int, default=6, help="for each worker")
    options = parser.parse_args()
    workers, clocks = options.workers, []

    @contextmanager
    def launch(store: Path) -> Iterator[Cluster]:
        credentials = new_credentials()
        with own_client(credentials, host="127.0.0.1", n_workers=0) as client:
            cluster = OwnCluster(client)
            cluster.guarded = False  # a process for each worker would not fit in memory
            shares = np.array_split(range(workers), math.ceil(workers / WORKERS_PER_PROCESS))
            hosts = [
                multiprocessing.get_context("spawn").Process(
                    target=host_workers,
                    args=(share.size, client.scheduler.address, credentials, store.parent),
                )
                for share in shares
            ]
            for host in hosts:
                host.start()
            try:
                while cluster.poll() < workers and all(host.is_alive() for host in hosts):
                    time.sleep(0.5)
                print(f"{cluster.poll():,} workers have joined.", flush=True)
                clocks.append((time.time(), time.process_time()))
                yield cluster
                clocks.append((time.time(), time.process_time()))
            finally:
                for host in hosts:
                    host.kill()

    with tempfile.TemporaryDirectory() as folder:
        own, log = Path(folder, "own.py"), Path(folder, "fits.log")
        own.write_text(OWN.format(seconds=FIT_SECONDS, spread=SPREAD, log=str(log)))
        keys = {"densities": ["gaussian"], "n": [20], "replicates": workers * options.fits}
        study = read_study(
            keys, snp=False, baselines=[{"name": f"{own}:sleepy", "label": "sleepy"}]
        )
        driver.complete(study, Path(folder, "cube.zarr"), launch, "auto")
        starts, ends = np.loadtxt(log).T

    (began, cpu_before), (ended, cpu_after) = clocks
    seconds, cpu = ended - began, cpu_after - cpu_before
    # Once the last fit has started, workers idle for want of work and not of a driver.
    fed = (np.minimum(ends, starts.max()) - starts).sum() / (workers * (starts.max() - began))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{workers:,} workers computed {starts.size:,} fits in {seconds:.0f} s.")
    print(f"In use: {fed:.1%} of their time until the last fit started, ", end="")
    print(f"and {(ends - starts).sum() / (workers * seconds):.1%} until it ended.")
    print(
        f"Driver: {cpu / seconds:.0%} of a core, {cpu / starts.size * 1e3:.1f} ms a fit, ", end=""
    )
    print(f"and at most {megabytes:,.0f} MB.")


if __name__ == "__main__":
    main()
