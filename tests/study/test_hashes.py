"""A hash changes with whatever may change a result, and with little else."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

from snpexp.study.own import LiveObject
from snpexp.study.source import MAIN, SourceCode

FILE = """
import numpy as np
from dataclasses import dataclass
from functools import cache, partial
from numba import njit
from scipy import stats

rng = np.random.default_rng(1)
WIDTHS = [0.3]

def smooth(x, h):
    return stats.gaussian_kde(x, h * WIDTHS[-1] * rng.random())

def register(function):
    WIDTHS.append(1)
    return function

def make(h):
    return lambda x: smooth(x, h)

class Narrow:
    def __init__(self, h=1):
        self.h = float(h)

class Wide(Narrow):
    pass

class Counted:
    def __init__(self):
        WIDTHS.append(2)

@njit
def first(x):
    return x

@njit
def second(x):
    return -x

narrow = partial(smooth, h=0.1)
wide = partial(smooth, h=0.5)
alias = wide
"""


def source(text, name):
    return SourceCode({MAIN: (Path("mine.py"), text)}, name)


def test_each_object_of_a_file_has_its_own_hash():
    names = ["smooth", "Narrow", "Wide", "first", "second", "narrow", "wide", "alias"]
    assert len({source(FILE, name).hash for name in names}) == len(names)
    both = "a, b = 1, 2"
    assert source(both, "a").hash != source(both, "b").hash


@pytest.mark.parametrize(
    "addition",
    [
        "# Another\ndef other(x):\n    rng.random()",
        "@njit(cache=True)\ndef other(x):\n    return x",
        "@cache\ndef other(x):\n    return x",
        "@dataclass(frozen=True)\nclass Other:\n    width: float = 1",
        "class Other(Wide):\n    @property\n    def pdf(self):\n        WIDTHS.pop()",
        "other = partial(smooth, h=0.9)",
        "other: object = make(0.9)",
        "other = Wide(3)",
        "other = stats.t(np.sqrt(5))",
        "other = lambda x: rng.random()",
    ],
)
def test_a_definition_out_of_reach_is_no_change(addition):
    assert source(f"{FILE}\n{addition}\n", "narrow").hash == source(FILE, "narrow").hash


@pytest.mark.parametrize(
    "addition",
    [
        "other = rng.random()",
        "other = np.random.seed(2)",
        "other = np.seterr(all='raise')",
        "other = stats.norm.rvs(random_state=rng)",
        "other = WIDTHS[0] = 2",
        "other = WIDTHS\nother += [2]",
        "other = Counted()",
        "other = (\n1); WIDTHS.pop()",
        "@register\ndef other(x):\n    pass",
        "class Other:\n    width = WIDTHS.pop()",
        "WIDTHS = [0.4]",
    ],
)
def test_a_definition_that_may_touch_the_object_is_a_change(addition):
    assert source(f"{FILE}\n{addition}\n", "narrow").hash != source(FILE, "narrow").hash


@pytest.mark.parametrize("lookup", ["globals()['B' + 'ee']", "A.__subclasses__()[0]"])
def test_a_definition_that_is_found_without_its_name_is_within_reach(lookup):
    text = f"class A: pass\nclass Bee(A):\n    h = 1\ndef f(x):\n    return {lookup}.h"
    assert source(text, "f").hash != source(text.replace("h = 1", "h = 2"), "f").hash


IMPORTS = """
import cmath, collections, dataclasses, enum, functools, math, numba, numpy as np, re, snpexp
from functools import partial
from scipy import stats
"""
# Each defines `it`, with one of the two values in place of the $.
LIVE = {
    "post_init": (
        "@dataclasses.dataclass\nclass it:\n    x: list = dataclasses.field(default_factory=list)\n"
        "    def __post_init__(self): self.h = $",
        "1 2",
    ),
    "operator": ("class A:\n    def __getitem__(self, i): return $\nit = A()", "1 2"),
    "setter": ("class it:\n    h = property(len, lambda self, h: $)", "1 2"),
    "installed closure": (
        "import contextlib\nit = contextlib.contextmanager(partial(max, $))",
        "1 2",
    ),
    "installed factory": ("it = dataclasses.dataclass(frozen=$)", "True False"),
    "wrapped partial": ("it = functools.update_wrapper(partial(max, $), max)", "1 2"),
    "wrapper of a library": ("it = functools.wraps(stats.iqr)(lambda x: $)", "1 2"),
    "cached": ("it = functools.cache(lambda: $)", "1 2"),
    "generator": ("rng = np.random.default_rng($)\nit = lambda: rng.random()", "1 2"),
    "legacy generator": ("it = np.random.RandomState($).normal", "1 2"),
    "njit": ("h = $\nit = numba.njit(lambda x: x * h)", "1 2"),
    "njit option": ("it = numba.njit(fastmath=$)(lambda x: x)", "True False"),
    "vectorize": ("it = numba.vectorize(lambda x: x * $)", "1 2"),
    "ufunc": ("it = partial(np.$)", "sin cos"),
    "builtin": ("it = partial($.sqrt)", "math cmath"),
    "attribute": ("def it(): return it.h\nit.h = $", "1 2"),
    "argument": ("it = lambda x, $=None: x", "rng h"),
    "pattern": ("it = re.compile('$')", "a b"),
    "default of a dict": ("it = collections.defaultdict(lambda: $)", "1 2"),
    "named tuple": ("it = collections.namedtuple('A', 'h g', defaults=[$])", "1 2"),
    "enum": ("class it(enum.Enum):\n    h = $", "1 2"),
    "set": ("it = {'a', 'b', 'c', lambda: 0, lambda: $}", "1 2"),
    "frozen": ("it = stats.t($)", "3 4"),
    "newer style": ("it = stats.Normal(mu=$)", "3 4"),
    "built in": ("it = snpexp.density('sv', kurtosis=$)", "4 5"),
}


def define(text):
    names = {"__name__": "__main__"}
    exec(IMPORTS + text, names)
    return names["it"]


def live_hashes():
    return {
        name: [LiveObject.capture(define(text.replace("$", v))).hash for v in values.split()]
        for name, (text, values) in LIVE.items()
    }


def test_a_live_hash_changes_with_any_value_and_is_the_same_in_another_process():
    here = live_hashes()
    assert [name for name, (one, other) in here.items() if one == other] == []
    script = f"import json, runpy; print(json.dumps(runpy.run_path({__file__!r})['live_hashes']()))"
    there = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert json.loads(there) == here


@pytest.mark.parametrize(
    ("text", "use"),
    [
        ("it = numba.njit(lambda x: x + 1)", lambda it: it(1)),
        ("it = stats.t(3)", lambda it: it.rvs(5)),
        ("it = snpexp.density('claw')", lambda it: it.ppf(0.5)),
        ("class A: pass\nit = A()", lambda it: type(it).__annotations__),
    ],
)
def test_using_an_object_is_no_change(text, use):
    it = define(text)
    before = LiveObject.capture(it).hash
    use(it)
    assert LiveObject.capture(it).hash == before


def test_a_live_hash_follows_a_module_that_is_passed_on_or_imported_late(monkeypatch, tmp_path):
    helper = ModuleType("my_helper")
    monkeypatch.setitem(sys.modules, "my_helper", helper)
    monkeypatch.syspath_prepend(tmp_path)
    passed = "import my_helper\ndef read(m): return m.WIDTH\nit = lambda: read(my_helper)"
    late = "def it():\n    import my_late_helper"
    hashes = set()
    for helper.WIDTH in (1, 2):
        (tmp_path / "my_late_helper.py").write_text(f"WIDTH = {helper.WIDTH}")
        hashes |= {LiveObject.capture(define(text)).hash for text in (passed, late)}
    helper.UNUSED = 1
    assert LiveObject.capture(define(passed)).hash in hashes
    assert len(hashes) == 4


def test_a_cached_function_travels_with_its_code():
    it = define("@functools.cache\ndef it(k):\n    return k * it(k - 1) if k else 1")
    assert LiveObject.capture(it).load()(5) == 120


def test_the_hashes_of_format_1_are_those_that_its_stores_hold():
    assert [source(FILE, name).released_hash for name in ("narrow", "make")] == [
        "07af49963b68b0fe",
        "95042301dadc3a84",
    ]
    narrow = define("it = partial(stats.gaussian_kde, bw_method=0.2)")
    assert LiveObject.capture(narrow).released_hash == "4cad329c10cc2768"
