"""The command that fits a user's own data."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from snpexp.errors import InputError, unknown, whole_number

commands = typer.Typer()

PLOT_FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg")
USUAL_LEVELS = "0.01,0.05,0.25,0.5,0.75,0.95,0.99"


def _option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar)


@commands.command()
def fit(
    datafile: Annotated[
        str,
        typer.Argument(help="A text, Excel, Stata, Parquet or .npy file; - is standard input."),
    ] = "-",
    support: Annotated[
        tuple[float, float] | None,
        _option("Bounds that the estimate keeps to, as 0 1 or 0 inf.", "LOW HIGH"),
    ] = None,
    quantiles: Annotated[
        str, _option("The levels of the estimate's quantiles.", "Q,Q,...")
    ] = USUAL_LEVELS,
    max_K: Annotated[int, typer.Option("--max-K", "--max-k", help="SNP's highest degree.")] = 24,
    rule: Annotated[
        str, typer.Option(help="bic, aic, cvl, cvh, cvh_bic or last_drop.")
    ] = "cvh_bic",
    K: Annotated[
        int | None, typer.Option("--K", "--k", help="Fit SNP at this degree instead.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the estimate, its tails and SNP's curves."),
    ] = None,
    thorough: Annotated[
        bool,
        typer.Option("--thorough", help="Search about ten times as long for each SNP maximum."),
    ] = False,
    column: Annotated[str | None, _option("Its name, or its position from 1.", "C")] = None,
    rows: Annotated[
        str | None, _option("The lines that hold the values, as 4-33 or 4-.", "FIRST-LAST")
    ] = None,
    missing: Annotated[
        list[str] | None, _option("A code for a missing value, as -999. Repeatable.", "CODE")
    ] = None,
    decimal: Annotated[str | None, _option("The decimal mark, if in doubt.", "MARK")] = None,
    sheet: Annotated[str | None, _option("The sheet of a workbook.", "NAME")] = None,
    encoding: Annotated[
        str | None, _option("The encoding of text that is not UTF-8, as cp1252.", "NAME")
    ] = None,
) -> None:
    """Estimate the density of your own data, and choose K for an SNP fit."""
    if datafile == "-" and sys.stdin.isatty():
        raise InputError("name a data file, or pipe the values in")
    if plot is not None and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{plot}: the name of a plot must end in {', '.join(PLOT_FORMATS)}")
    if plot is not None and not plot.parent.is_dir():
        raise InputError(f"{plot}: there is no folder {plot.parent}")

    levels = _levels(quantiles)

    from snpexp.blend.automatic import estimate
    from snpexp.cli import fit_output
    from snpexp.datafile import read_column
    from snpexp.diagnostics import dependence, doubts
    from snpexp.selection.choice import Method, cross_validate
    from snpexp.selection.rules import DATA_RULES
    from snpexp.snp import path
    from snpexp.snp.hermite import MAX_DEGREE

    if rule not in DATA_RULES:
        raise unknown("rule", rule, DATA_RULES)
    for option, degree in (("--max-K", max_K), ("--K", K or 0)):
        whole_number(option, degree, 0, MAX_DEGREE)
    method = Method(search="thorough" if thorough else "default")
    try:
        x, notes = read_column(
            datafile, column, decimal, sheet, rows=rows, missing=missing or (), encoding=encoding
        )
        _tell(notes)
        best = estimate(x, support)
        forced = None if K is None else path.fit(x, K, search=method.search)
        selection = cross_validate(x, max_K, method)
    except InputError as error:
        raise InputError(f"{'standard input' if datafile == '-' else datafile}: {error}") from None
    chosen = forced or selection.fits[selection.selected_K[rule]]
    warnings = [*filter(None, [dependence(x)]), *selection.warnings, *doubts(x, chosen)]
    if forced is None and 0 < chosen.K == max_K:
        warnings.append(f"SNP's choice is cut off at K = {max_K}; a higher --max-K may do better.")
    if support is not None:
        warnings.append("--support bounds the estimate only. It does not apply to the SNP fit.")
    _tell(warnings)

    if as_json:
        by = None if forced else rule
        print(fit_output.as_json(best, levels, selection, chosen, by, notes + warnings))
    else:
        reason = "as asked" if forced else f"chosen by {rule}"
        print(fit_output.estimate_text(best, levels, support is not None), end="\n\n")
        print(fit_output.snp_text(selection, chosen, reason, support is not None))
    if plot is not None:
        from snpexp.analysis import figures

        figures.save(figures.own_data(x, best, selection, chosen), plot)
        _tell([f"Wrote {plot}"])


def _tell(notes: list[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def _levels(text: str) -> list[float]:
    try:
        levels = [float(item) for item in text.split(",")]
    except ValueError:
        levels = []
    if not levels or not all(0 < level < 1 for level in levels):
        raise InputError(f"--quantiles takes levels between 0 and 1, as 0.01,0.99, not {text!r}")
    return list(dict.fromkeys(levels))
