"""A user's function can go to a multiprocessing pool of the user's own."""

import multiprocessing

import pytest

from snpexp.study.own import LiveObject
from snpexp.study.source import SourceCode

POOLED = """
import multiprocessing
from dataclasses import dataclass

@dataclass
class Point:
    x: int

def double(point):
    return Point(FACTOR * point.x)

def pooled(method):
    with multiprocessing.get_context(method).Pool(1, double, [Point(0)]) as pool:
        return pool.map_async(double, [Point(1), Point(2)]).get(60) == [Point(2), Point(4)]
"""

pytestmark = [
    pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def test_a_function_from_a_file_that_is_gone(method, tmp_path):
    (tmp_path / "mine.py").write_text("from factor import FACTOR\n" + POOLED)
    (tmp_path / "factor.py").write_text("FACTOR = 2")
    code = SourceCode.read(tmp_path / "mine.py", "pooled")
    for file in tmp_path.glob("*.py"):
        file.unlink()
    assert code.load()(method)


def test_a_function_from_a_notebook(method):
    names = {"__name__": "__main__", "FACTOR": 2}
    exec(POOLED, names)
    assert LiveObject.capture(names["pooled"]).load()(method)
