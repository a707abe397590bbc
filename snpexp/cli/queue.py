"""The command that hands a study to a batch queue, and the two that its jobs run."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from snpexp.cli.study import File, Recompute, RetryFailed, StoreOption, status

commands = typer.Typer()


@commands.command()
def submit(
    file: File,
    cluster: Annotated[Path, typer.Option(metavar="FILE", help="The cluster file.")],
    store: StoreOption = None,
    array: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Use N array tasks that need no network."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the scripts.")] = False,
    retry_failed: RetryFailed = False,
    recompute: Recompute = None,
) -> None:
    """Hand the study to the batch queue and return."""
    from snpexp.execution.batch import submit as submitting
    from snpexp.execution.batch.settings import read_cluster_file
    from snpexp.execution.driver import store_path

    path = store_path(file, store)
    if dry_run:
        print(*submitting.dry_run(file, path, cluster, array), sep="\n", end="")
    elif jobs := submitting.submit(file, path, cluster, array, retry_failed, recompute or ()):
        settings = read_cluster_file(cluster)
        computing, other = settings.time_limit(True), settings.time_limit(False)
        print(f"Submitted job {' and '.join(job.id for job in jobs)}.")
        if array:
            print(f"Each task may run for {computing}, and the job that collects them for {other}.")
        else:
            print(f"The driver may run for {other}, and each of its worker jobs for {computing}.")
        print(f"Follow it with: snpexp status {shlex.quote(str(path))}")
    else:
        print(f"{path} has everything already; nothing was submitted.")


@commands.command(hidden=True)
def array_task(order: Path, number: int) -> None:
    """Compute one task's share of an array job."""
    from snpexp.execution.array import run_array_task

    run_array_task(order, number)


@commands.command(hidden=True)
def collect(order: Path) -> None:
    """Move the results of an array job into the cube."""
    from snpexp.execution import array
    from snpexp.execution.batch import records

    store = array.collect(order)
    records.forget(store)
    status(store)
