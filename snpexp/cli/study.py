"""The commands that plan, run and inspect a study."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from snpexp.store.reader import Failure

MOST_MESSAGES = 20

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
    from snpexp.analysis import headline
    from snpexp.execution import driver
    from snpexp.store import open_results
    from snpexp.study.experiment import read_study

    path = driver.store_path(file, store)
    try:
        launch = driver.launcher(workers, None, scheduler, cluster)
        study = read_study(file)
        ledger = driver.complete(study, path, launch, tasks.value, retry_failed, recompute or ())
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command resumes the study.", err=True)
        raise typer.Exit(130) from None
    except OSError as error:
        raise OSError(f"{error}. The same command resumes from what {path} holds.") from None
    print(headline(open_results(path)))
    print(f"\nThe cube is in {path}.")
    if faults := ledger.faults():
        advice = "`snpexp status` shows why, and --retry-failed tries again."
        typer.echo(f"Samples with a failure: {faults:,}. {advice}", err=True)
        raise typer.Exit(1)


@commands.command()
def plan(file: File, store: StoreOption = None) -> None:
    """Count the fits, and estimate time, memory and disk from a pilot."""
    from dask.system import CPU_COUNT

    from snpexp.execution import plan as planning
    from snpexp.execution.driver import store_path
    from snpexp.study.experiment import read_study

    found = planning.plan(read_study(file), store_path(file, store))
    rows = [
        (*cell[:2], cell.max_K if fits else "", samples, fits, others, f"{seconds / 3600:.3g}")
        for cell, samples, fits, others, seconds in found.cells
    ]
    _table(("density", "n", "max K", "samples", "SNP fits", "baseline fits", "core-hours"), rows)
    samples, fits, others, seconds = map(sum, list(zip(*found.cells, strict=True))[1:])
    wall = timedelta(seconds=round(seconds / CPU_COUNT))
    print(f"\nTo compute:  {samples:,} samples, {fits:,} SNP fits, {others:,} baseline fits")
    print(f"Time:        {seconds / 3600:.3g} core-hours, or {wall} on the {CPU_COUNT} cores here")
    print(f"Memory:      {found.worker_bytes / 1e6:,.0f} MB for each worker")
    print(f"Store:       {found.store_bytes / 1e6:,.1f} MB when complete")


@commands.command()
def status(store: StoreArgument) -> None:
    """Count the done, pending and failed samples, and show why any failed."""
    from snpexp.store import failures, parts
    from snpexp.store.layout import Layout
    from snpexp.store.ledger import Ledger

    ledger = Ledger(Layout(store))
    rows = [(*ledger.cell(*cell)[:2], *ledger.counts(*cell)) for cell in ledger.cells()]
    _table(("density", "n", "done", "pending", "failed"), [row for row in rows if any(row[2:])])
    done, pending, failed = map(sum, list(zip(*rows, strict=True))[2:])
    print(f"\n{done:,} done, {pending:,} pending, {failed:,} failed")
    if ledger.damaged:
        print(
            f"{len(ledger.damaged)} chunks are damaged or missing; their samples count as pending."
        )
    if waiting := parts.waiting_parts(store, ledger.manifest):
        print(f"{len(waiting)} parts of an array job hold results that are not yet collected.")
    _print_failures(failures(ledger))


def _print_failures(failures: "list[Failure]") -> None:
    groups = defaultdict(list)
    for failure in failures:
        # Messages that differ in their numbers alone have one cause.
        cause = re.sub(r"[\d.]+(e[-+]\d+)?", "", failure.message.strip().rpartition("\n")[2])
        groups[failure.status, failure.estimator, cause].append(failure)
    for (code, estimator, _), alike in sorted(groups.items())[:MOST_MESSAGES]:
        first, count = alike[0], sum(len(failure.replicates) for failure in alike)
        listed = ", ".join(map(str, first.replicates[:8])) + ", …" * (len(first.replicates) > 8)
        what = code.name.lower().replace("_", " ")
        samples = f"{count:,} samples, such as" if count > 1 else "1 sample:"
        where = f"{first.density}, n = {first.n}, replicate {listed}"
        print(f"\n{estimator}: {what} in {samples} {where}")
        print(indent(first.message.strip(), "    "))
    if len(groups) > MOST_MESSAGES:
        print(f"\n{len(groups) - MOST_MESSAGES:,} more causes: see snpexp.store.failures(STORE).")


@commands.command()
def replay(
    store: StoreArgument,
    density: Annotated[str, typer.Option(metavar="D", help="The density's label.")],
    n: Annotated[int, typer.Option("--n", metavar="N", help="The sample size.")],
    replicate: Annotated[int, typer.Option(metavar="R", help="The replicate, from 0.")],
    K: Annotated[int | None, typer.Option("--K", metavar="K", help="Only this degree.")] = None,
    fold: Annotated[
        int | None, typer.Option(metavar="J", help="Only this held-out block, from 0.")
    ] = None,
    experiment: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take your own code from this experiment.")
    ] = None,
) -> None:
    """Recompute one cell here, and compare it with the stored one."""
    from snpexp.execution import replay as replaying

    comparisons = replaying.replay(store, density, n, replicate, K, fold, experiment)
    for found in comparisons:
        stored, now = found.stored_status.name.lower(), found.outcome.status.name.lower()
        print(f"{found.estimator}: {stored} in the store, {now} here")
        rows = [
            (f"  {name}", *map(_brief, pair), f"{found.difference(name):.1g}")
            for name, pair in found.values.items()
        ]
        _table(("  variable", "stored", "recomputed", "relative difference"), rows)
        print(indent(found.outcome.message, "    "))
    if not all(found.agrees for found in comparisons):
        print("The replay differs from the store.")
        raise typer.Exit(1)
    print(f"The replay matches the store, to a relative {replaying.TOLERANCE:g}.")


def _brief(values: Any) -> str:
    return f"{values.item():.10g}" if values.size == 1 else f"({values.size} values)"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[f"{v:,}" if isinstance(v, int) else str(v) for v in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
