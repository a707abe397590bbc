"""Monte Carlo studies of SNP and kernel density estimators.

Each public name loads its module on first use, so that ``import snpexp`` stays instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Raised whenever a change alters computed results. A store holds one revision, never a mixture.
METHODS_REVISION = 1

_HOMES = {
    "InputError": "errors",
    "SNPFit": "snp.fitted",
    "fit": "snp.path",
    "fit_path": "snp.path",
    "select": "selection.choice",
    "density": "densities",
    "bandwidth": "kernel",
    "run": "execution.driver",
    "open_results": "store",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'snpexp' has no attribute {name!r}")
    return getattr(import_module(f"snpexp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
