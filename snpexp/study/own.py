"""Users' own densities and estimators: loading them, shipping them, and noticing an edit."""

import ast
import hashlib
import inspect
import linecache
import pickle
import re
import sys
import tokenize
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from snpexp.errors import InputError, unknown

REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class SourceCode:
    """An object in a user's file, carried as text so that it loads on any machine.

    ``files`` holds the neighbouring modules that the file imports, and then the file itself.
    """

    files: dict[Path, str]
    name: str

    @classmethod
    def read(cls, path: Path, name: str) -> "SourceCode":
        try:
            return cls(dict(_with_neighbours(path.resolve(), set())), name)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (SyntaxError, UnicodeError) as error:
            raise InputError(f"{path} is not valid Python: {error}") from None

    @property
    def hash(self) -> str:
        """Changes with any edit, but for one to a function that this object cannot reach."""
        *neighbours, text = self.files.values()
        return digest("\n".join([*neighbours, _without_other_functions(text, self.name)]))

    def load(self) -> Any:
        *neighbours, path = self.files
        for neighbour in neighbours:
            self._execute(neighbour, neighbour.stem)
        # A private module name, since the user's file may well be called random.py.
        names = vars(self._execute(path, f"_snpexp_{path.stem}_{self.hash}"))
        if self.name not in names:
            public = [name for name in names if not name.startswith("_")]
            raise unknown(f"name in {path.name}:", self.name, public)
        return names[self.name]

    def _execute(self, path: Path, name: str) -> ModuleType:
        text = self.files[path]
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        # Tracebacks then show the source even on a machine that lacks the file.
        linecache.cache[str(path)] = (len(text), None, text.splitlines(True), str(path))
        try:
            exec(compile(text, path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__)[1:2]]
            where = "".join(f", line {line}," for line in lines)
            raise InputError(f"{path.name}{where} raised {error!r}") from error
        return module


def _with_neighbours(path: Path, seen: set[Path]) -> Iterator[tuple[Path, str]]:
    seen.add(path)
    with tokenize.open(path) as file:
        text = file.read()
    for node in ast.walk(ast.parse(text, path.name)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = [a.name for a in node.names] if isinstance(node, ast.Import) else [node.module]
            for neighbour in (path.with_name(f"{name}.py") for name in names):
                if neighbour not in seen and neighbour.is_file():
                    yield from _with_neighbours(neighbour, seen)
    yield path, text


def _without_other_functions(text: str, name: str) -> str:
    """``text`` less its blank lines, and the plain functions that the rest never mentions."""
    lines = dict(enumerate(text.split("\n"), start=1))
    spans = [
        (node.name, range(node.lineno, (node.end_lineno or 0) + 1))
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef) and not node.decorator_list
    ]
    aside = [(function, {i: lines.pop(i) for i in span}) for function, span in spans]
    while True:
        words = {name, *re.findall(r"\w+", " ".join(lines.values()))}
        reached = {i: line for f, body in aside if f in words for i, line in body.items()}
        if reached.keys() <= lines.keys():
            return "\n".join(line for _, line in sorted(lines.items()) if line.strip())
        lines |= reached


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
            with _by_value(modules):
                return cls(cloudpickle.dumps(thing), digest(description))
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"{thing!r} cannot be sent to the workers: {error}") from None

    def load(self) -> Any:
        return pickle.loads(self.pickled)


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
    if isinstance(thing, staticmethod | classmethod | property):
        return str(each([getattr(thing, "fget", None) or thing.__func__]))  # type: ignore[union-attr]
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
    used = [thing.__globals__.get(name) for code in codes for name in code.co_names]
    enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, used, enclosed]


OwnCode = SourceCode | LiveObject
