"""The part of a user's file that one of its objects can reach, so that the rest may change."""

import ast
import re
from collections.abc import Callable, Iterable

# Calls that make a value and change nothing else: those that match the first and not the second.
HARMLESS_CALL = re.compile(
    r"(abc|dataclasses|enum|math|numpy|scipy|sklearn\.base|typing)\..*"
    r"|functools\.(partial|cache|lru_cache|cached_property)|numba\.(njit|jit|vectorize)"
    r"|abs|classmethod|dict|float|int|len|max|min|object|property|range|staticmethod|str|super"
    r"|\w*Error|Exception"
)
HARMFUL_CALL = re.compile(
    r".*\.(random\.(?!default_rng$).*|rvs|set\w*|put\w*|place|copyto|fill_diagonal|at|save\w*)"
)
# With these, code can find a definition without naming it.
FINDS_ANY_NAME = re.compile(r"\b(globals|eval|exec)\(|\b(vars|locals)\(\)|\bmodules\[|__globals__")
FINDS_SUBCLASSES = re.compile(r"__init_subclass__|__subclasses__|__set_name__|metaclass")
CONSTRUCTORS = ("__new__", "__init__", "__post_init__", "__setattr__")


def reachable(text: str, name: str) -> str:
    """``text`` less its blank lines, and the harmless definitions that ``name`` cannot reach."""
    kept = _without_unmentioned(text, name, _Definitions(text).names)
    if FINDS_ANY_NAME.search(kept):
        return _without_unmentioned(text, name, lambda _: set())
    return kept


def reachable_in_format_1(text: str, name: str) -> str:
    """The same as stores of format 1 have it: only functions and imports are ever left out."""
    return _without_unmentioned(text, name, _function_or_import_names)


def _without_unmentioned(text: str, name: str, names: Callable[[ast.stmt], set[str]]) -> str:
    """Leave out each statement that has ``names``, unless the rest mentions one of them."""
    lines = dict(enumerate(text.split("\n"), start=1))
    aside = []
    for node in ast.parse(text).body:
        bound = names(node)
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        if not bound or "*" in bound or ";" in lines.get(node.lineno, ";"):
            continue
        if not isinstance(node, ast.Import | ast.ImportFrom):
            while lines.get(first - 1, "").startswith("#"):  # its heading goes with it
                first -= 1
        span = range(first, (node.end_lineno or 0) + 1)
        aside.append((bound, {i: lines.pop(i) for i in span}))
    while True:
        words = {name, *re.findall(r"\w+", " ".join(lines.values()))}
        reached = {i: line for bound, part in aside if bound & words for i, line in part.items()}
        if reached.keys() <= lines.keys():
            return "\n".join(line for _, line in sorted(lines.items()) if line.strip())
        lines |= reached


def _function_or_import_names(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef) and not node.decorator_list:
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    return set()


class _Definitions:
    """Tells which top-level statements only bind names. In doubt, a statement does more."""

    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.watches_subclasses = bool(FINDS_SUBCLASSES.search(text))
        self.imported: dict[str, str] = {}
        self.own: dict[str, list[ast.AST]] = {}
        self.running: set[ast.AST] = set()
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                origin = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for alias in node.names:
                    target = alias.name if alias.asname else alias.name.partition(".")[0]
                    self.imported[alias.asname or target] = origin + target
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self.own.setdefault(node.name, []).append(node)

    def names(self, node: ast.stmt) -> set[str]:
        """The names that ``node`` binds, if that is all that it does."""
        if ";" in self.lines[(node.end_lineno or 0) - 1][node.end_col_offset :]:
            return set()
        if bound := _function_or_import_names(node):
            return (
                set() if isinstance(node, ast.ImportFrom) and node.module == "__future__" else bound
            )
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and self.harmless(node):
            return {node.name}
        if isinstance(node, ast.Assign | ast.AnnAssign) and self.harmless(node):
            names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
            return {name.id for name in names if isinstance(name.ctx, ast.Store)}
        return set()

    def harmless(self, node: ast.AST) -> bool:
        """Whether running ``node`` leaves every existing object as it was."""
        match node:
            case ast.FunctionDef():
                return self._may_call(node.decorator_list) and self.harmless(node.args)
            case ast.Lambda():
                return self.harmless(node.args)
            case ast.ClassDef():
                if node.keywords or self.watches_subclasses:
                    return False
                makers = [*node.decorator_list, *node.bases]
                return self._may_call(makers) and all(map(self.harmless, node.body))
            case ast.Call() if not self._may_call([node.func]):
                return False
            case ast.Attribute(ctx=ast.Store(), value=ast.Name(id="self")) if self.running:
                return True
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                return False
            case ast.AugAssign() | ast.Delete() | ast.Global() | ast.Nonlocal() | ast.With():
                return False
            case ast.keyword(arg="out"):
                return False
        return all(map(self.harmless, ast.iter_child_nodes(node)))

    def _may_call(self, callees: Iterable[ast.expr]) -> bool:
        return all(map(self._is_harmless_callee, callees))

    def _is_harmless_callee(self, callee: ast.expr) -> bool:
        if isinstance(callee, ast.Call):  # a decorator with arguments
            return self.harmless(callee)
        written = ast.unparse(callee)
        if written in self.own:
            return all(map(self._has_harmless_body, self.own[written]))
        if written == "super().__init__":  # the bases are checked with the class
            return True
        root, dot, rest = written.partition(".")
        name = self.imported.get(root, root) + dot + rest
        is_plain = re.fullmatch(r"[\w.]+", name) and (root in self.imported or not dot)
        return bool(is_plain and HARMLESS_CALL.fullmatch(name) and not HARMFUL_CALL.fullmatch(name))

    def _has_harmless_body(self, node: ast.AST) -> bool:
        """Whether a call of this function or class of the file's own is harmless."""
        if node in self.running or not self.harmless(node):
            return False
        self.running.add(node)
        if isinstance(node, ast.ClassDef):
            methods = [part for part in node.body if getattr(part, "name", "") in CONSTRUCTORS]
            harmless = all(map(self._has_harmless_body, methods))
        else:
            harmless = all(map(self.harmless, getattr(node, "body", [])))
        self.running.remove(node)
        return harmless
