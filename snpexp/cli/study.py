"""The commands that plan, run and inspect a study."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


class Tasks(StrEnum):
    auto = "auto"
    fit = "fit"


File = Annotated[Path, typer.Argument(metavar="FILE", help="The experiment file.")]
StoreOption = Annotated[
    Path | None, typer.Option(help="Where the cube goes.  [default: results/NAME.zarr]")
]
StoreArgument = Annotated[Path, typer.Argument(metavar="STORE", help="The store of a study.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Try the failed cells again.")]
Recompute = Annotated[
    list[str] | None,
    typer.Option(metavar="LABEL", help="Erase this baseline or density, and compute it afresh."),
]


@commands.command()
def run(
    file: File,
    store: StoreOption = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Local processes.  [default: one for each CPU]")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this running Dask scheduler.")
    ] = None,
    cluster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start workers in a batch queue.")
    ] = None,
    tasks: Annotated[
        Tasks, typer.Option(help="Group fits into tasks of about a second, or give each its own.")
    ] = Tasks.auto,
    retry_failed: RetryFailed = False,
    recompute: Recompute = None,
) -> None:
    """Compute whatever the store lacks."""
    from snpexp.execution import driver

    path = driver.store_path(file, store)
    try:
        cube = driver.run(
            file,
            path,
            workers=workers,
            scheduler=scheduler,
            cluster=cluster,
            tasks=tasks.value,
            retry_failed=retry_failed,
            recompute=recompute or (),
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command resumes the study.", err=True)
        raise typer.Exit(130) from None
    from snpexp.analysis import headline

    print(headline(cube))
