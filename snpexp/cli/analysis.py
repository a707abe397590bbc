"""The commands that read a study's results."""

from pathlib import Path
from typing import Annotated

import typer

from snpexp.cli.study import StoreArgument
from snpexp.errors import InputError

commands = typer.Typer()


@commands.command()
def summary(
    store: StoreArgument,
    loss: Annotated[
        str | None, typer.Option(help="mse, l1 or hellinger. [default: mse where it exists]")
    ] = None,
    se: Annotated[
        float | None,
        typer.Option(help="Say how many replicates give the mean loss this standard error."),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the tables in full, as CSV.")
    ] = None,
    latex: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the tables as LaTeX.")
    ] = None,
) -> None:
    """Print the main tables, with Monte Carlo standard errors."""
    from snpexp.analysis import samples, tables
    from snpexp.store import open_results

    cube = samples.in_memory(open_results(store))
    advice = tables.precision_advice(cube, loss, se)
    found = tables.tables(cube, loss)
    for kind, folder in (("csv", csv), ("latex", latex)):
        if folder is not None:
            tables.write_tables(cube, found, _output(folder), {kind}, loss)
            print(f"Wrote the {kind} tables to {folder}")
    if csv is None and latex is None:
        print(*(table.text() for table in found), tables.LEGEND, sep="\n\n")
    print(advice)


@commands.command()
def report(
    store: StoreArgument,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. [default: STORE's name with -report]"),
    ] = None,
    replicate: Annotated[
        int | None,
        typer.Option(help="The sample in the paper's figures. [default: the first done]"),
    ] = None,
) -> None:
    """Write figures, tables and one self-contained HTML page."""
    from snpexp.analysis.report import write_report
    from snpexp.store import open_results

    name = store.resolve().stem
    cube, folder = open_results(store), _output(out or store.parent / f"{name}-report")
    *pictures, page = write_report(cube, folder, name, replicate)
    print("Figures, each also as PDF:", *pictures, sep="\n  ")
    print(f"Tables, as CSV and LaTeX: {folder / 'tables'}\nEverything on one page:   {page}")


def _output(folder: Path) -> Path:
    """``folder``, unless a file or a store is in its way."""
    for place in (folder, *folder.resolve().parents):
        if place.is_file() or (place / "zarr.json").exists():
            raise InputError(f"cannot write to {folder}: {place} is a file or a store")
    return folder
