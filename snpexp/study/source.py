"""An object in a user's file: carried as text, so that it loads on any machine, and hashed."""

import ast
import builtins
import hashlib
import importlib
import linecache
import multiprocessing
import re
import sys
import tokenize
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from snpexp.errors import InputError, unknown
from snpexp.study.reach import reachable, reachable_in_format_1

REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")
MAIN = "__file"  # the file's own module name, since it may well be called random.py


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class SourceCode:
    """``files`` has the path and text of MAIN, and of each module beside it that it imports."""

    files: dict[str, tuple[Path, str]]
    name: str

    @classmethod
    def read(cls, path: Path, name: str) -> "SourceCode":
        files: dict[str, tuple[Path, str]] = {}
        try:
            _collect(MAIN, path.resolve(), path.resolve().parent, files)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (SyntaxError, UnicodeError, ImportError) as error:
            raise InputError(f"{path} cannot be loaded as Python: {error}") from None
        return cls(files, name)

    @property
    def hash(self) -> str:
        """Changes with any edit, but for one to a part of the file that the object cannot reach."""
        main, *others = (text for _, text in self.files.values())
        return digest(repr([self.name, reachable(main, self.name), others]))

    @property
    def released_hash(self) -> str:
        """The hash that a store of format 1 holds, which two objects of one file may share."""
        main, *others = (text for _, text in self.files.values())
        return digest("\n".join([*others, reachable_in_format_1(main, self.name)]))

    def load(self) -> Any:
        path = self.files[MAIN][0]
        try:
            names = vars(importlib.import_module(f"{_install(self.files).root}.{MAIN}"))
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            where = [f", line {frame.lineno}," for frame in frames if frame.filename == str(path)]
            raise InputError(f"{path.name}{''.join(where[:1])} raised {error!r}") from error
        if self.name not in names:
            public = [name for name in names if not name.startswith("_")]
            raise unknown(f"name in {path.name}:", self.name, public)
        return names[self.name]


class _Importer(MetaPathFinder, Loader):
    """Imports the files under a private package, where two users' `utils` cannot collide."""

    def __init__(self, files: dict[str, tuple[Path, str]]) -> None:
        self.given = files
        self.root = f"_snpexp_{digest(repr(files))}"
        self.files = {f"{self.root}.{name}": file for name, file in files.items()}
        self.tops = {name.partition(".")[0] for name in files}

    def __reduce__(self) -> tuple[Any, ...]:
        return _install, (self.given,)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_package = any(known.startswith(f"{name}.") for known in self.files)
        if is_package or name in self.files:
            return ModuleSpec(name, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self.files:  # a folder need not have an __init__.py
            path, text = self.files[module.__name__]
            hooked = vars(builtins) | {"__import__": self._import}
            vars(module).update(__file__=str(path), __builtins__=hooked)
            # Tracebacks then show the source even on a machine that lacks the file.
            linecache.cache[str(path)] = (len(text), None, text.splitlines(True), str(path))
            exec(compile(text, path, "exec"), vars(module))

    def _import(
        self, name: str, scope: Any = None, _: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level == 0 and name.partition(".")[0] in self.tops:
            scope, level = {"__package__": self.root}, 1
        return __import__(name, scope, None, fromlist, level)


def _install(files: dict[str, tuple[Path, str]]) -> _Importer:
    """Let this process and its children import the files, for good: a function may import late.

    A pool sends a function by its module's name, which a spawned child could not find. But each
    child inherits its parent's configuration, and unpickles that before anything else.
    """
    importer = _Importer(files)
    if not any(getattr(finder, "root", None) == importer.root for finder in sys.meta_path):
        sys.meta_path.insert(0, importer)
    vars(multiprocessing.current_process())["_config"][importer.root] = importer
    return importer


def _collect(module: str, path: Path, folder: Path, files: dict[str, tuple[Path, str]]) -> None:
    """Add ``path`` to ``files``, and then each module in ``folder`` that it may import."""
    with tokenize.open(path) as file:
        files[module] = path, file.read()
    package = ".".join(path.parent.relative_to(folder).parts)
    for name in _imported(ast.parse(files[module][1], path.name), package):
        place = folder.joinpath(*name.split("."))
        for found in (place / "__init__.py", place.with_suffix(".py")):
            if name not in files and found != files[MAIN][0] and found.is_file():
                _collect(name, found, folder, files)


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    """Each dotted name that the import statements mention, after the packages around it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = []
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package).split(".")
            for alias in node.names:
                parts = base + alias.name.split(".")
                yield from (".".join(parts[: i + 1]) for i in range(len(parts)))
