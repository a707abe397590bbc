"""The ``snpexp`` command. Each command imports what it needs when it runs, so help is instant."""

import sys
import warnings
from typing import Any
from warnings import formatwarning

import typer

from snpexp import __version__
from snpexp.cli import analysis, data, queue, sharing, study, templates
from snpexp.errors import DamageWarning, InputError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (templates, study, queue, analysis, sharing, data):
    app.add_typer(module.commands)


@app.callback(invoke_without_command=True)
def options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    """Monte Carlo studies of SNP and kernel density estimators."""
    if version:
        print(f"snpexp {__version__}")
        raise typer.Exit


def _format_warning(message: Warning | str, category: type[Warning], *place: Any) -> str:
    """A warning about a store needs no line of code. One from a user's own code does."""
    if category is DamageWarning:
        return f"snpexp: {message}\n"
    return formatwarning(message, category, *place)


def main() -> None:
    """Exit with 0 when done, 1 on failed cells or a fault, 2 on bad input, 130 on Ctrl-C."""
    warnings.formatwarning = _format_warning  # type: ignore[assignment]
    try:
        app(prog_name="snpexp")
    except (InputError, OSError) as error:
        print(f"snpexp: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
