"""The code and state behind a live object, as text that is the same in every process.

A pickle is not: it holds file names and line numbers, which each notebook cell changes.
"""

import dis
import inspect
import pickle
import random
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from snpexp.study.source import digest

LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
# What a class holds of its place in a file, or gains merely by being used.
BOOKKEEPING = re.compile(
    r"__(dict|weakref|module|doc|firstlineno|slotnames|annotat\w+)__|_abc_impl"
)
# Their state is chance. SciPy's distributions hold NumPy's.
GLOBAL_GENERATORS = (np.random.mtrand._rand, vars(random)["_inst"])


def is_installed(module: ModuleType | None) -> bool:
    """Whether ``module`` belongs to a library, which is neither hashed nor sent to the workers."""
    if module is None or module.__name__ == "__main__":
        return False
    package = module.__name__.partition(".")[0]
    folders = set(Path(getattr(module, "__file__", None) or "").parts)
    return bool(folders & LIBRARY_FOLDERS) or package in ("snpexp", *sys.stdlib_module_names)


def is_importable(thing: type | FunctionType) -> bool:
    """Whether the module and the name of ``thing`` lead back to it."""
    found: Any = sys.modules.get(thing.__module__)
    for name in thing.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is thing


class Description:
    """``text`` describes the object, and ``modules`` are the user's own that it draws on."""

    def __init__(self, thing: object) -> None:
        self.modules: set[ModuleType] = set()
        self._numbers: dict[object, int] = {}  # of the functions and classes described so far
        self._within: list[int] = []
        self._held: dict[ModuleType, set[str]] = {}  # modules as values, and the names described
        self._names: set[str] = set()  # all that the code mentions
        self.text = self._describe(thing)
        while attributes := self._mentioned_attributes():
            self.text += self._describe(attributes)

    def _mentioned_attributes(self) -> list[object]:
        """What the code may take from its author's modules, and is not yet described."""
        found: list[object] = []
        for module in sorted(self._held, key=lambda module: module.__name__):
            new = (self._names & vars(module).keys()) - self._held[module]
            self._held[module] |= new
            found += [(name, vars(module)[name]) for name in sorted(new) if name[:2] != "__"]
        return found

    def _describe(self, thing: Any) -> str:
        if isinstance(thing, str) and thing.isidentifier():
            self._names.add(thing)  # in code, or as data for getattr
        if thing is None or type(thing) in (str, bytes, bool, int, float, complex):
            return repr(thing)
        if isinstance(thing, FunctionType | type):
            if thing in self._numbers:
                return f"#{self._numbers[thing]}"
            self._numbers[thing] = len(self._numbers)
        if id(thing) in self._within:
            return f"^{self._within.index(id(thing))}"
        self._within.append(id(thing))
        parts = [self._describe(part) for part in self._parts(thing)]
        self._within.pop()
        return digest(f"{type(thing).__name__}{parts}")

    def _parts(self, thing: Any) -> Iterable[object]:
        if type(thing) in (list, tuple):
            return thing
        if type(thing) is dict:
            return thing.items()
        if isinstance(thing, set | frozenset):
            return [
                type(thing),
                getattr(thing, "__dict__", None),
                *sorted(map(self._member, thing)),
            ]
        if isinstance(thing, ModuleType):
            if not is_installed(thing):
                self.modules.add(thing)
                self._held.setdefault(thing, set())
            return [thing.__name__]
        if isinstance(thing, CodeType):
            arguments = [thing.co_posonlyargcount, thing.co_argcount, thing.co_kwonlyargcount]
            stars = thing.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
            names = [thing.co_names, thing.co_varnames[: sum(arguments[1:])]]
            return [
                thing.co_code,
                thing.co_exceptiontable,
                thing.co_consts,
                names,
                arguments,
                stars,
            ]
        if isinstance(thing, type):
            return self._class_parts(thing)
        if isinstance(thing, FunctionType):
            return self._function_parts(thing)
        if any(thing is shared for shared in GLOBAL_GENERATORS):
            return []
        if type(thing).__module__.startswith("numba.") and hasattr(thing, "__wrapped__"):
            return _numba_parts(thing)
        return _state(thing)

    def _member(self, thing: object) -> str:
        """Describe a member of a set, without letting the set's order show in the numbering."""
        numbers = dict(self._numbers)
        text = self._describe(thing)
        self._numbers = numbers
        return text

    def _class_parts(self, thing: type) -> list[object]:
        module = sys.modules.get(thing.__module__)
        is_builtin = thing.__module__ == "builtins" and "__module__" not in vars(thing)
        if is_builtin or (is_installed(module) and is_importable(thing)):
            return [thing.__module__.partition(".")[0], thing.__qualname__]
        if module and not is_installed(module):
            self.modules.add(module)
        body = {name: item for name, item in vars(thing).items() if not BOOKKEEPING.fullmatch(name)}
        return [type(thing), thing.__bases__, body]

    def _function_parts(self, thing: FunctionType) -> list[object]:
        # Not __module__, which functools.wraps copies from another function.
        module = sys.modules.get(thing.__globals__.get("__name__", ""))
        code = thing.__code__
        if is_installed(sys.modules.get(thing.__module__)) and is_importable(thing):
            return [thing.__module__.partition(".")[0], thing.__qualname__]
        state = [thing.__defaults__, thing.__kwdefaults__, thing.__closure__, vars(thing)]
        if module and is_installed(module):
            return [module.__name__.partition(".")[0], code.co_qualname, state]
        self.modules.update([module] if module else [])
        steps = [step for part in _codes(code) for step in dis.get_instructions(part)]
        names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        if {"globals", "eval", "exec"} & set(names):
            names += [name for name in thing.__globals__ if not name.startswith("_")]
        used = {name: thing.__globals__[name] for name in names if name in thing.__globals__}
        imported = [_own_source(step.argval) for step in steps if step.opname == "IMPORT_NAME"]
        return [code, state, used, imported]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _own_source(module: str) -> list[bytes]:
    """The files of a module or package of the user's own, which a function imports as it runs."""
    package = module.partition(".")[0]
    spec = (
        None if package in ("snpexp", *sys.stdlib_module_names) else PathFinder.find_spec(package)
    )
    if spec is None or spec.origin is None or LIBRARY_FOLDERS & set(Path(spec.origin).parts):
        return []
    path = Path(spec.origin)
    files = sorted(path.parent.rglob("*.py")) if spec.submodule_search_locations else [path]
    return [file.read_bytes() for file in files]


def _numba_parts(thing: Any) -> list[object]:
    """A compiled function's pickle holds a random id, and whatever it has compiled so far."""
    dispatcher = getattr(thing, "_dispatcher", thing)
    declared = [] if getattr(thing, "_can_compile", True) else thing.signatures
    if getattr(thing, "_frozen", False):
        declared = thing.types
    options = [getattr(dispatcher, name, {}) for name in ("targetoptions", "locals")]
    return [thing.__wrapped__, options, str(declared)]


def _state(thing: Any) -> list[object]:
    """What a pickle of ``thing`` would hold."""
    parts: list[object] = [type(thing), inspect.getattr_static(thing, "__wrapped__", None)]
    reducer = cloudpickle.Pickler.dispatch_table.get(type(thing))
    with suppress(pickle.PicklingError, TypeError):
        reduced = reducer(thing) if reducer else thing.__reduce_ex__(4)
        if isinstance(reduced, str):  # a name in a module
            return [*parts, str(getattr(thing, "__module__", "")).partition(".")[0], reduced]
        for part in reduced:
            if isinstance(part, Iterator):
                part = list(part)
            elif isinstance(part, dict):
                part = {key: item for key, item in part.items() if not _is_cache(type(thing), key)}
            parts.append(part)
    return parts


def _is_cache(kind: type, name: object) -> bool:
    """Whether a library's object gains this attribute merely by being used."""
    attribute = getattr(kind, str(name), None)
    return isinstance(attribute, cached_property) and is_installed(
        inspect.getmodule(attribute.func)
    )


def describe_as_format_1(thing: Any, within: tuple[int, ...] = ()) -> str:
    """The coarser description, whose hash a store of format 1 holds. It must never change."""
    if thing is None or isinstance(thing, str | bytes | int | float | complex):
        return repr(thing)
    if id(thing) in within or isinstance(thing, ModuleType):
        return getattr(thing, "__name__", "")

    def each(parts: Any) -> list[str]:
        return [describe_as_format_1(part, (*within, id(thing))) for part in parts]

    if isinstance(thing, set | frozenset):
        return str(sorted(each(thing)))
    if isinstance(thing, list | tuple | dict):
        return digest(str(each(thing.items() if isinstance(thing, dict) else thing)))
    if isinstance(thing, CodeType):
        return str(each([thing.co_code, thing.co_consts, thing.co_names]))
    if isinstance(thing, type | FunctionType):
        if is_installed(sys.modules.get(thing.__module__)):
            return thing.__qualname__
        return str(each(_format_1_parts(thing)))
    if inner := getattr(thing, "fget", None) or getattr(thing, "__wrapped__", None):
        return str(each([inner]))
    if type(thing).__name__ in ("RandomState", "Generator"):
        return ""
    try:
        return str(each(thing.__reduce_ex__(4)))
    except (pickle.PicklingError, TypeError):
        return type(thing).__qualname__


def _format_1_parts(thing: type | FunctionType) -> list[object]:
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
        if isinstance(module, ModuleType) and module not in seen and not is_installed(module):
            seen.add(module)
            used += [vars(module).get(name) for name in names]
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, used]
