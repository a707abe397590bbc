"""A user's object, handed over in Python: pickled with its code, and hashed to notice an edit."""

import inspect
import io
import pickle
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from snpexp.errors import InputError
from snpexp.study.source import SourceCode, digest


@dataclass(frozen=True)
class LiveObject:
    """An object handed over in Python, pickled with its code unless that is installed."""

    pickled: bytes
    hash: str

    @classmethod
    def capture(cls, thing: object) -> "LiveObject":
        modules: set[ModuleType] = set()
        try:
            description = _describe(thing, modules, ())
            with _by_value(modules), io.BytesIO() as file:
                _Pickler(file).dump(thing)
                return cls(file.getvalue(), digest(description))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{thing!r} cannot be sent to the workers: {error}") from None

    def load(self) -> Any:
        return pickle.loads(self.pickled)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        # Without arguments its __new__ gives a standard normal, which ignores the pickled state.
        if type(thing) is getattr(sys.modules.get("scipy.stats"), "Normal", None):
            return object.__new__, (type(thing),), vars(thing)
        return super().reducer_override(thing)


@contextmanager
def _by_value(modules: set[ModuleType]) -> Iterator[None]:
    new = [m for m in modules if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in new:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in new:
            cloudpickle.unregister_pickle_by_value(module)


def _is_installed(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    package = module.__name__.partition(".")[0]
    folders = set(Path(getattr(module, "__file__", None) or "").parts)
    in_library = bool(folders & {"site-packages", "dist-packages"})
    return in_library or package == "snpexp" or package in sys.stdlib_module_names


def _describe(thing: Any, modules: set[ModuleType], within: tuple[int, ...]) -> str:
    """The code and state behind ``thing``, as text that is the same in every process.

    A pickle is not: it holds file names and line numbers, which each notebook cell changes.
    Adds to ``modules`` those of the user's own that it meets.
    """
    if thing is None or isinstance(thing, str | bytes | int | float | complex):
        return repr(thing)
    if isinstance(thing, ModuleType) and not _is_installed(thing):
        modules.add(thing)
    if id(thing) in within or isinstance(thing, ModuleType):
        return getattr(thing, "__name__", "")

    def each(parts: Any) -> list[str]:
        return [_describe(part, modules, (*within, id(thing))) for part in parts]

    if isinstance(thing, set | frozenset):
        return str(sorted(each(thing)))
    if isinstance(thing, list | tuple | dict):
        return digest(str(each(thing.items() if isinstance(thing, dict) else thing)))
    if isinstance(thing, CodeType):
        return str(each([thing.co_code, thing.co_consts, thing.co_names]))
    if inspect.isclass(thing) or isinstance(thing, FunctionType):
        module = sys.modules.get(thing.__module__)
        if _is_installed(module):
            return thing.__qualname__
        modules.update([module] if module else [])
        return str(each(_ingredients(thing)))
    # Properties, static and class methods, and functions under a cache.
    if inner := getattr(thing, "fget", None) or getattr(thing, "__wrapped__", None):
        return str(each([inner]))
    if type(thing).__name__ in ("RandomState", "Generator"):
        return ""  # SciPy's distributions hold NumPy's global generator, whose state is chance
    try:
        return str(each(thing.__reduce_ex__(4)))
    except (pickle.PicklingError, TypeError):
        return type(thing).__qualname__


def _ingredients(thing: type | FunctionType) -> list[object]:
    if isinstance(thing, type):
        special = re.compile(r"__(?!init__|call__)\w+__|_abc_impl")
        return [thing.__bases__, {k: v for k, v in vars(thing).items() if not special.fullmatch(k)}]
    codes = [thing.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = [name for code in codes for name in code.co_names]
    used = [thing.__globals__.get(name) for name in names]
    used += [cell.cell_contents for cell in thing.__closure__ or ()]
    seen = set()
    for module in used:  # which grows by what the function may take from its author's modules
        if isinstance(module, ModuleType) and module not in seen and not _is_installed(module):
            seen.add(module)
            used += [vars(module).get(name) for name in names]
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, used]


OwnCode = SourceCode | LiveObject
