"""Time the framework alone, on samples that cost next to nothing.

    python -m benchmarks.scale 100000 1000000

The worker scores each estimate with a constant, so that what remains is drawing, scheduling,
sending and storing. The driver's figures include its Dask scheduler.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

from snpexp.execution import driver, inflight, tasks
from snpexp.execution.clusters import LOOPBACK_HTTP, Cluster, quiet_dask
from snpexp.study.experiment import read_study

STUDY = """
densities = ["gaussian", "bimodal"]
n = [20, 30]
replicates = {replicates}
baselines = ["scott"]
snp = false
"""
PROBE_TASKS = 4000
WORKER_OPTIONS = ["--no-nanny", "--nthreads=1", "--host=127.0.0.1", "--no-dashboard"]
WORKER_OPTIONS += [f"--dashboard-address={LOOPBACK_HTTP}"]


def cheapen() -> None:
    from snpexp.study.sample import Sample

    names = "bandwidth", "mse", "l1", "hellinger"
    Sample.fits = lambda self, _: [(None, dict(zip(names, np.abs(self.x), strict=False)))]


def run(file: Path, grouping: tasks.Grouping) -> tuple[float, float, int]:
    """Seconds, the driver's CPU seconds and the number of tasks, from when the worker is up."""
    submitted, start = [], []

    @contextmanager
    def launch(_: Path) -> Iterator[Cluster]:
        # A worker without a nanny computes in its own process, where `cheapen` can reach it.
        quiet = {"dashboard_address": LOOPBACK_HTTP, "host": "127.0.0.1", "n_workers": 0}
        with quiet_dask(), LocalCluster(**quiet) as scheduler, Client(scheduler) as client:
            command = [
                sys.executable,
                "-m",
                "distributed.cli.dask_worker",
                client.scheduler.address,
            ]
            with subprocess.Popen([*command, *WORKER_OPTIONS], stderr=subprocess.DEVNULL) as worker:
                try:
                    client.wait_for_workers(1)
                    client.run(cheapen)
                    start.extend([time.perf_counter(), time.process_time()])
                    yield Cluster(client)
                finally:
                    worker.terminate()

    submit = inflight.InFlightTasks.submit
    inflight.InFlightTasks.submit = lambda *arguments: submitted.append(submit(*arguments))
    driver.complete(read_study(file), file.with_suffix(".zarr"), launch, grouping)
    inflight.InFlightTasks.submit = submit
    return time.perf_counter() - start[0], time.process_time() - start[1], len(submitted)


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "snpexp", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("samples", type=int, nargs="*", default=[100_000, 1_000_000])
    with tempfile.TemporaryDirectory() as folder:
        for samples in sorted(parser.parse_args().samples):
            file = Path(folder, f"{samples}.toml")
            file.write_text(STUDY.format(replicates=samples // 4))
            store = file.with_suffix(".zarr")
            wall, cpu, _ = run(file, "auto")
            files = sum(path.is_file() for path in store.rglob("*"))
            status, resuming = seconds("status", store), seconds("run", file, "--store", store)
            memory, others = (
                resource.getrusage(who).ru_maxrss / 1024
                for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
            )
            print(
                f"{samples:,} samples: {wall:.0f} s, or {wall / samples * 1e6:.0f} µs each; "
                f"driver {cpu:.1f} s of CPU and {memory:.0f} MB; {files:,} files; "
                f"status {status:.1f} s; resuming {resuming:.1f} s; both under {others:.0f} MB",
                flush=True,
            )
        file = Path(folder, "probe.toml")
        file.write_text(STUDY.format(replicates=PROBE_TASKS // 4))
        _, cpu, count = run(file, "fit")
    print(f"driver and scheduler: {cpu / count * 1e3:.1f} ms of CPU a task")


if __name__ == "__main__":
    main()
