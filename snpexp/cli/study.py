"""The commands that plan, run and inspect a study."""

import atexit
import gc
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

from snpexp.wording import sample_name

if TYPE_CHECKING:
    from snpexp.execution.replay import Comparison
    from snpexp.store.messages import Failure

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
    typer.Option(metavar="LABEL", help="Erase this density, estimator, rule or loss, and redo it."),
]


@commands.command()
def run(
    context: typer.Context,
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
    part: Annotated[
        str | None, typer.Option(metavar="I/N", help="Compute only the I-th of N shares.")
    ] = None,
) -> None:
    """Compute whatever the store lacks."""
    # The imports make millions of lasting objects, which the collector would keep searching.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if scheduler is None and cluster is None:
        from snpexp.execution.processes import POOL

        context.with_resource(POOL.held())
        POOL.start()  # so that the workers' imports overlap with those below
    from snpexp.analysis import headline
    from snpexp.execution import driver
    from snpexp.execution.pending import Part
    from snpexp.store.reader import cubes
    from snpexp.study.experiment import read_study

    path, share = driver.store_path(file, store), Part.parse(part)
    try:
        launch = driver.launcher(workers, None, scheduler, cluster)
        study = read_study(file)
        audit = driver.complete(
            study, path, launch, tasks.value, retry_failed, recompute or (), share
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. The same command resumes the study.", err=True)
        raise typer.Exit(130) from None
    except OSError as error:
        raise OSError(f"{error}. The same command resumes from what {path} holds.") from None
    print(headline(cubes(audit)))
    print(f"\nThe cube is in {path}.")
    if faults := audit.ledger.faults():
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

    study = read_study(file)
    found = planning.plan(study, store_path(file, store))
    columns = {"SNP" if label == "snp" else label: [label] for label in study.families}
    columns["baseline"] = list(study.baselines)
    rows: list[list[Any]] = []
    for cell, samples, fits, seconds in found.cells:
        counts = [sum(fits[label] for label in labels) for labels in columns.values()]
        rows.append([*cell, samples, *counts, seconds])
    header = "density", "n", "samples", *(f"{name} fits" for name in columns), "core-hours"
    _table(header, [[*row[:-1], f"{row[-1] / 3600:.3g}"] for row in rows])
    *counts, seconds = (sum(column) for column in list(zip(*rows, strict=True))[2:])
    wall = timedelta(seconds=round(seconds / CPU_COUNT))
    totals = (f"{count:,} {name}" for count, name in zip(counts, header[2:], strict=False))
    print(f"\nTo compute:  {', '.join(totals)}")
    print(f"Time:        {seconds / 3600:.3g} core-hours, or {wall} on the {CPU_COUNT} cores here")
    print(f"Memory:      {found.worker_bytes / 1e6:,.0f} MB for each worker")
    print(f"Store:       {found.store_bytes / 1e6:,.1f} MB when complete")


@commands.command()
def status(store: StoreArgument) -> None:
    """Count the done, pending and failed samples, and show why any failed."""
    from snpexp.execution.batch.records import status_lines
    from snpexp.store import failures, parts
    from snpexp.store.audit import Audit
    from snpexp.store.layout import Layout

    audit = Audit(Layout.read(store))
    rows = [(*cell, *audit.ledger.counts(cell)) for cell in audit.ledger.runs]
    _table(("density", "n", "done", "pending", "failed"), [row for row in rows if any(row[2:])])
    done, pending, failed = map(sum, list(zip(*rows, strict=True))[2:])
    print(f"\n{done:,} done, {pending:,} pending, {failed:,} failed")
    if audit.damaged:
        print(f"The store has {audit.damage}, whose samples count as pending.")
    if waiting := parts.waiting_parts(store, audit.layout.manifest):
        print(f"{len(waiting)} parts of an array job hold results that are not yet collected.")
    _print_failures(failures(audit))
    if lines := status_lines(store):
        print("", *lines, sep="\n")


def _print_failures(failures: "list[Failure]") -> None:
    groups = defaultdict(list)
    for failure in failures:
        # Messages that differ in their numbers alone have one cause.
        cause = re.sub(r"[\d.]+(e[-+]\d+)?", "", failure.message.strip().rpartition("\n")[2])
        groups[failure.status, failure.estimator, cause].append(failure)
    for (code, estimator, _), alike in sorted(groups.items())[:MOST_MESSAGES]:
        first, count = alike[0], sum(len(failure.replicates) for failure in alike)
        listed = ", ".join(map(str, first.replicates[:8])) + ", …" * (len(first.replicates) > 8)
        samples = f"{count:,} samples, such as" if count > 1 else "1 sample:"
        where = sample_name(first.density, first.n, listed)
        print(f"\n{estimator}: {code.words} in {samples} {where}")
        print(indent(first.message.strip(), "    "))
    if len(groups) > MOST_MESSAGES:
        print(f"\n{len(groups) - MOST_MESSAGES:,} more causes: see snpexp.store.failures(STORE).")


@commands.command()
def replay(
    store: StoreArgument,
    density: Annotated[str, typer.Option(metavar="D", help="The density's label.")],
    n: Annotated[int, typer.Option("--n", metavar="N", help="The sample size.")],
    replicate: Annotated[int, typer.Option(metavar="R", help="The replicate, from 0.")],
    family: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Only this family or baseline.")
    ] = None,
    index: Annotated[
        float | None,
        typer.Option("--index", "--K", metavar="K", help="Only this index, by default of SNP."),
    ] = None,
    fold: Annotated[
        int | None, typer.Option(metavar="J", help="Only this held-out block, from 0.")
    ] = None,
    experiment: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take your own code from this experiment.")
    ] = None,
) -> None:
    """Recompute one cell here, and compare it with the stored one."""
    from snpexp.execution import replay as replaying
    from snpexp.study.repeat import OWN_CODE

    comparisons, left_out = replaying.replay(
        store, density, n, replicate, family, index, fold, experiment
    )
    for estimator in dict.fromkeys(found.measurement.estimator for found in comparisons):
        _print_replay([found for found in comparisons if found.measurement.estimator == estimator])
    for label, reason in left_out.items():
        print(f"Not replayed: {label}, since {reason}.")
    if OWN_CODE in left_out.values():
        print("To replay own code, name its experiment file with --experiment.")
    if not all(found.agrees for found in comparisons):
        print("The replay differs from the store.")
        raise typer.Exit(1)
    what = "The rest" if left_out else "The replay"
    print(f"{what} matches the store, to a relative {replaying.TOLERANCE:g}.")


def _print_replay(comparisons: "list[Comparison]") -> None:
    """The comparisons of one estimator, whose fits come first."""
    first, rows = comparisons[0], []
    several_shares = len({found.measurement.share for found in comparisons} - {0}) > 1
    stored, now = first.stored_status.name.lower(), first.status.name.lower()
    print(f"{first.measurement.estimator or 'sample'}: {stored} in the store, {now} here")
    for found in comparisons:
        _, kind, label, share = found.measurement
        suffix = f", holdout {share}" if share and several_shares else ""
        for name, pair in found.values.items():
            title = f"choice of {label}" if kind == "rule" else name
            rows.append((f"  {title}{suffix}", *map(_brief, pair), f"{found.difference(name):.1g}"))
        if found.status != found.stored_status:
            states = (status.name.lower() for status in (found.stored_status, found.status))
            rows.append((f"  {label or kind}{suffix}", *states, ""))
    if rows:
        _table(("  variable", "stored", "recomputed", "relative difference"), rows)
    print(indent("".join(dict.fromkeys(found.message for found in comparisons)), "    "))


def _brief(values: Any) -> str:
    return f"{values.item():.10g}" if values.size == 1 else f"({values.size} values)"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[f"{v:,}" if isinstance(v, int) else str(v) for v in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for first, *rest in cells:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
