"""Monte Carlo studies of SNP and kernel density estimators.

Each public name loads its module on first use, so that ``import snpexp`` stays instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # so that editors see the names' types
    from snpexp.blend.automatic import estimate as estimate
    from snpexp.blend.result import DensityEstimate as DensityEstimate
    from snpexp.densities import density as density
    from snpexp.errors import InputError as InputError
    from snpexp.execution.driver import run as run
    from snpexp.kernel import bandwidth as bandwidth
    from snpexp.selection.choice import select as select
    from snpexp.selection.cube import add_rule as add_rule
    from snpexp.snp.fitted import SNPFit as SNPFit
    from snpexp.snp.path import fit as fit
    from snpexp.snp.path import fit_path as fit_path
    from snpexp.store import open_all as open_all
    from snpexp.store import open_results as open_results

__version__ = "0.2.0"

# Raised whenever a change alters what all families share: samples, folds, rules or losses. Each
# family has a revision of its own besides.
METHODS_REVISION = 1

_HOMES = {
    "InputError": "errors",
    "SNPFit": "snp.fitted",
    "DensityEstimate": "blend.result",
    "estimate": "blend.automatic",
    "fit": "snp.path",
    "fit_path": "snp.path",
    "select": "selection.choice",
    "density": "densities",
    "bandwidth": "kernel",
    "run": "execution.driver",
    "open_results": "store",
    "open_all": "store",
    "add_rule": "selection.cube",
}
_MODULES = ("analysis", "emm", "kernel", "losses", "store", "study")

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"snpexp.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'snpexp' has no attribute {name!r}")
    return getattr(import_module(f"snpexp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
