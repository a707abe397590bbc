"""The command that fits a user's own data."""

import json
import math
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from snpexp.errors import InputError, unknown, whole_number

if TYPE_CHECKING:
    from snpexp.selection.choice import Selection
    from snpexp.snp.fitted import SNPFit

commands = typer.Typer()

PLOT_FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg")


def _reading(help: str, metavar: str) -> Any:
    """An option that says how to read the file; ``--help`` lists these apart."""
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Reading the file")


@commands.command()
def fit(
    datafile: Annotated[
        str,
        typer.Argument(help="A text, Excel, Stata, Parquet or .npy file; - is standard input."),
    ] = "-",
    max_K: Annotated[int, typer.Option("--max-K", "--max-k", help="The highest degree.")] = 24,
    rule: Annotated[
        str, typer.Option(help="bic, aic, cvl, cvh, cvh_bic or last_drop.")
    ] = "cvh_bic",
    K: Annotated[int | None, typer.Option("--K", "--k", help="Fit this degree instead.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the curves and the fit.")
    ] = None,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="Search about ten times as long for each maximum.")
    ] = False,
    column: Annotated[str | None, _reading("Its name, or its position from 1.", "C")] = None,
    rows: Annotated[
        str | None, _reading("The lines that hold the values, as 4-33 or 4-.", "FIRST-LAST")
    ] = None,
    missing: Annotated[
        list[str] | None, _reading("A code for a missing value, as -999. Repeatable.", "CODE")
    ] = None,
    decimal: Annotated[str | None, _reading("The decimal mark, if in doubt.", "MARK")] = None,
    sheet: Annotated[str | None, _reading("The sheet of a workbook.", "NAME")] = None,
    encoding: Annotated[
        str | None, _reading("The encoding of text that is not UTF-8, as cp1252.", "NAME")
    ] = None,
) -> None:
    """Choose K and fit an SNP density to your own data."""
    if datafile == "-" and sys.stdin.isatty():
        raise InputError("name a data file, or pipe the values in")
    if plot is not None and plot.suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{plot}: the name of a plot must end in {', '.join(PLOT_FORMATS)}")
    if plot is not None and not plot.parent.is_dir():
        raise InputError(f"{plot}: there is no folder {plot.parent}")

    from snpexp.datafile import read_column
    from snpexp.diagnostics import doubts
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
        forced = None if K is None else path.fit(x, K, search=method.search)
        selection = cross_validate(x, max_K, method)
    except InputError as error:
        raise InputError(f"{'standard input' if datafile == '-' else datafile}: {error}") from None
    chosen = forced or selection.fits[selection.selected_K[rule]]
    warnings = selection.warnings + doubts(x, chosen)
    if forced is None and 0 < chosen.K == max_K:
        warnings.append(f"The choice is cut off at K = {max_K}; a higher --max-K may do better.")
    _tell(warnings)

    if as_json:
        print(_json(x.size, selection, chosen, None if forced else rule, notes + warnings))
    else:
        print(_text(x.size, selection, chosen, "as asked" if forced else f"chosen by {rule}"))
    if plot is not None:
        from snpexp.analysis import figures

        figures.save(figures.own_data(x, selection, chosen), plot)
        _tell([f"Wrote {plot}"])


def _tell(notes: list[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def _json(n: int, selection: "Selection", fit: "SNPFit", rule: str | None, notes: list[str]) -> str:
    from snpexp.selection.choice import CRITERIA

    criteria = {name: selection.curves[name].tolist() for name in CRITERIA}
    result = {"n": n, "selected_K": selection.selected_K, "rule": rule, **fit.to_dict()}
    return json.dumps(result | {"criteria": criteria, "notes": notes})


def _text(n: int, selection: "Selection", fit: "SNPFit", reason: str) -> str:
    curves = selection.curves
    lines = [
        f"n = {n:,}",
        "",
        f"{'K':>3}{'loglik':>14}{'BIC':>14}{'AIC':>14}{'CVL':>14}{'CVH':>14}",
    ]
    for K in range(len(selection.fits)):
        row = [f"{curves[name][K]:14.2f}" for name in ("loglik", "bic", "aic")]
        row += [f"{curves[name][K]:#14.5g}" for name in ("cvl", "cvh")]
        rules = [rule for rule, chosen in selection.selected_K.items() if chosen == K]
        lines.append(f"{K:3}{''.join(row)}{'  <- ' * bool(rules)}{', '.join(rules)}")
    choices = ", ".join(f"{rule} {K}" for rule, K in selection.selected_K.items())
    # Enough digits to place mu to a millionth of sigma, however far it is from zero.
    digits = 7 + max(0, int(math.log10(abs(fit.mu) / fit.sigma + 1)))
    theta = "  theta   " + " ".join(f"{value:9.6f}" for value in fit.theta).lstrip()
    lines += [
        f"\nSelected K: {choices}\n",
        f"Fit at K = {fit.K}, {reason}",
        f"  mu      {fit.mu:.{digits}g}",
        f"  sigma   {fit.sigma:.7g}",
        textwrap.fill(theta, 90, subsequent_indent=" " * 10),
        f"  loglik  {fit.loglik:.3f}",
    ]
    return "\n".join(lines)
