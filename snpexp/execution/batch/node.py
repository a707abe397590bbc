"""What a worker job runs: one Dask worker, with a compute process for each core.

python -m snpexp.execution.batch.node ADDRESS KEYS NAME CORES
"""

import asyncio
import sys
import uuid
from pathlib import Path

from snpexp.execution.processes import POOL

CREDENTIALS = "credentials.pem"  # in the folder KEYS
UNREACHABLE = ".unreachable"  # the ending of a file there, by which a job says why it gave up
PATIENCE = 30  # seconds for which a job tries to reach the driver


async def work(address: str, keys: Path, name: str, cores: int) -> None:
    import dask.config
    from distributed import Worker

    from snpexp.execution.clusters import (
        DASK_SETTINGS,
        LOOPBACK_HTTP,
        WORKER_OPTIONS,
        allow_many_files,
    )
    from snpexp.execution.tls import RunSecurity

    try:
        security = RunSecurity((keys / CREDENTIALS).read_text())
    except FileNotFoundError:
        sys.exit(f"There is no {keys}: the run has ended, or this node cannot see that folder.")
    allow_many_files()
    dask.config.set(DASK_SETTINGS)
    try:
        worker = await Worker(
            address,
            name=f"{name}-{uuid.uuid4().hex[:8]}",  # a requeued job may meet its former self
            nthreads=cores,
            security=security,
            death_timeout=PATIENCE,
            dashboard=False,
            dashboard_address=LOOPBACK_HTTP,
            **WORKER_OPTIONS,
        )
    except (OSError, RuntimeError) as error:
        (keys / name).with_suffix(UNREACHABLE).touch()
        sys.exit(f"Could not reach the driver at {address}: {error.__cause__ or error}")
    await worker.finished()


if __name__ == "__main__":
    address, keys, name, cores = sys.argv[1:]
    with POOL.held():
        POOL.start()  # its imports overlap with Dask's
        asyncio.run(work(address, Path(keys), name, int(cores)))
