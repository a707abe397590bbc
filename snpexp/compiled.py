"""Numba's decorators, with a cache that notices an edit to any file that a kernel draws on.

Compiled code holds a copy of every kernel and constant that it uses, but Numba's own cache
watches only the file of the outermost function. Here the key is the source of that file and of
each module of the package that it imports, directly or not.

    @kernel
    def square(x): ...      # called only by compiled code

    @entry
    def sum_squares(x): ...  # called by Python, and cached
"""

import hashlib
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit

# Division by zero gives inf or NaN, as in NumPy. Each wrapper left out shortens the compilation.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_KERNEL_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_IMPORT = re.compile(r"^(?:from|import) ([\w.]+)(?: import (\([^)]*\)|.*))?", re.MULTILINE)

kernel: Any = njit(**_KERNEL_OPTIONS)
inlined: Any = njit(forceinline=True, **_KERNEL_OPTIONS)


def entry(function: Callable[..., Any]) -> Any:
    """Compile ``function`` at its first call, and cache it on disk. It runs without the GIL."""
    compiled: Any = njit(cache=True, nogil=True, **_OPTIONS)(function)
    # Numba still chooses the folder, and discards what it stored there under another stamp.
    compiled._cache._cache_file._source_stamp = _source_stamp(function.__module__)
    return compiled


@cache
def _source_stamp(module: str) -> str:
    """A hash of ``module``, of this one, and of all that they import from their own package."""
    reached, waiting = set(), [module, __name__]
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting.extend(_imports(name))
    return hashlib.sha256("\0".join(map(_source, sorted(reached))).encode()).hexdigest()


def _imports(module: str) -> Iterator[str]:
    """The modules of its own package that ``module`` imports at its top level."""
    for origin, names in _IMPORT.findall(_source(module)):
        if origin.partition(".")[0] == module.partition(".")[0]:
            candidates = [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
            yield from (name for name in candidates if name in sys.modules)


@cache
def _source(module: str) -> str:
    return Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
