"""The commands that read a study's results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from snpexp.cli.study import StoreArgument
from snpexp.errors import InputError, unknown

if TYPE_CHECKING:
    from snpexp.analysis.results import Results

commands = typer.Typer()

Loss = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL", help="Any loss that the study has.  [default: mse where it is finite]"
    ),
]
Estimators = Annotated[
    str | None,
    typer.Option(metavar="A,B,…", help="Show these, in this order: cvh,histogram:cvh,best."),
]
Names = Annotated[
    list[str] | None,
    typer.Option(
        "--name", metavar="LABEL=TEXT", help="What to call an estimator, family, density or loss."
    ),
]


@commands.command()
def summary(
    store: StoreArgument,
    loss: Loss = None,
    estimators: Estimators = None,
    names: Names = None,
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
    from snpexp.analysis import tables
    from snpexp.analysis.notes import notes
    from snpexp.analysis.tables.catalogue import tabled_losses

    results = _open(store, estimators, names)
    advice = tables.precision_advice(results, loss, se)
    found = tables.tables(results, loss)
    for kind, folder in (("csv", csv), ("latex", latex)):
        if folder is not None:
            tables.write_tables(results, found, folder, {kind}, loss)
            print(f"Wrote the {kind} tables to {folder}")
    if csv is None and latex is None:
        print(tables.summary_text(results, found))
    print(*notes(results, tabled_losses(results, loss)), advice, sep="\n")


@commands.command()
def report(
    store: StoreArgument,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. [default: STORE's name with -report]"),
    ] = None,
    loss: Loss = None,
    estimators: Estimators = None,
    names: Names = None,
    replicate: Annotated[
        int | None,
        typer.Option(help="The sample in the paper's figures. [default: the first done]"),
    ] = None,
    all_figures: Annotated[
        bool,
        typer.Option("--all-figures", help="Draw every density at every n, even in a large study."),
    ] = False,
) -> None:
    """Write figures, tables and one self-contained HTML page."""
    from snpexp import analysis

    title = store.resolve().stem
    results, folder = _open(store, estimators, names), out or store.parent / f"{title}-report"
    written = analysis.report(results, folder, title, replicate, loss=loss, all_figures=all_figures)
    print("Figures, each also as PDF:", *written.figures, sep="\n  ")
    if written.left_out:
        print("Not drawn:", *written.left_out, sep="\n  ")
    print(f"Tables, as CSV and LaTeX: {folder / 'tables'}")
    print(f"Everything on one page:   {written.page}")


def _open(store: Path, estimators: str | None, names: list[str] | None) -> "Results":
    from snpexp.analysis.results import Results
    from snpexp.store import open_all

    results = Results.of(open_all(store))
    chosen = None if estimators is None else _split(estimators, results.estimators)
    return Results.of(results, chosen, dict(_naming(pair, results.labels) for pair in names or []))


def _split(listed: str, known: list[str]) -> list[str]:
    """The labels between the commas of ``listed``. A ``known`` one may have commas of its own."""
    parts, labels = listed.split(","), []
    while parts:
        runs = (",".join(parts[:size]).strip() for size in range(len(parts), 0, -1))
        labels.append(next((run for run in runs if run in known), parts[0].strip()))
        parts = parts[labels[-1].count(",") + 1 :]
    return [label for label in labels if label]


def _naming(pair: str, known: list[str]) -> tuple[str, str]:
    """The two sides of LABEL=TEXT, either of which may hold an equals sign, as in t(df=3)."""
    if "=" not in pair:
        raise InputError(f'--name takes LABEL=TEXT, such as cvh="Hold-out CV"; not "{pair}"')
    if not (labels := [label for label in known if pair.startswith(f"{label}=")]):
        raise unknown("label", pair.rpartition("=")[0], known)
    label = max(labels, key=len)
    return label, pair.removeprefix(f"{label}=")
