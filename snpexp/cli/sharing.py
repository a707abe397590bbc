"""The commands that join, compare, archive and verify stores."""

from pathlib import Path
from typing import Annotated

import typer

from snpexp.cli.study import StoreArgument
from snpexp.errors import InputError

commands = typer.Typer()


@commands.command()
def merge(
    stores: Annotated[list[Path], typer.Argument(metavar="STORE...", help="The stores to join.")],
    out: Annotated[Path, typer.Option(metavar="STORE", help="The new store.")],
) -> None:
    """Join the parts of a study, or several studies, in a new store."""
    from snpexp.sharing import merge as merging

    ledger = merging.merge(stores, out)
    done, pending, failed = map(sum, zip(*map(ledger.counts, ledger.runs), strict=True))
    print(f"Wrote {out}: {done:,} samples done, {pending:,} pending, {failed:,} failed.")


@commands.command()
def diff(first: StoreArgument, second: StoreArgument) -> None:
    """Say how the designs and the numbers of two stores differ."""
    from snpexp.sharing.diff import differences
    from snpexp.store.agreement import TOLERANCE

    if lines := differences(first, second):
        print(*lines, sep="\n")
        raise typer.Exit(1)
    print(f"The stores have the same design, and their numbers agree to a relative {TOLERANCE:g}.")


@commands.command()
def archive(
    store: StoreArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The package to write.")],
    experiment: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The experiment file; needed for own code.")
    ] = None,
) -> None:
    """Write a replication package: the store, the experiment, its code and its report."""
    from snpexp.sharing import archive as archiving

    for note in archiving.archive(store, out, experiment):
        typer.echo(note, err=True)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB).")


@commands.command()
def verify(
    store: Annotated[Path, typer.Argument(metavar="STORE_OR_ZIP", help="What to check.")],
    sample: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many samples to compute again.")
    ] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Chooses those samples.")] = 0,
    run_code: Annotated[
        bool, typer.Option("--run-code", help="Run the code in the zip, which you must trust.")
    ] = False,
    experiment: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take own code from this experiment.")
    ] = None,
) -> None:
    """Check every checksum, and compute some samples again."""
    from snpexp.sharing import verify as verifying
    from snpexp.store import zipped
    from snpexp.store.layout import Layout

    if run_code and (experiment or not zipped.is_package(store)):
        raise InputError("--run-code is for a zip. For other code, give --experiment alone.")
    layout = Layout.read(store)
    if run_code:
        experiment = zipped.experiment_in(store)
    verdict = verifying.verify(layout, sample, seed, experiment)
    for label, reason in verdict.left_out.items():
        print(f"Not computed again: {label}, since {reason}.")
    if verdict.has_unrun_code:
        option = "--run-code" if zipped.is_package(store) else "--experiment FILE"
        print(f"If you trust that code, add {option}.")
    print(f"Checked {verdict.samples:,} samples, and computed {verdict.recomputed:,} again.")
    success = "All agree." if verdict.recomputed else "The checksums hold; no more was checked."
    print(*verdict.faults or [success], sep="\n")
    if verdict.faults:
        raise typer.Exit(1)
