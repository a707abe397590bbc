import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from snpexp.study import randomness
from snpexp.study.randomness import call_seeded


@pytest.fixture(autouse=True)
def fresh_generators(monkeypatch):
    monkeypatch.setattr(randomness, "_GLOBAL_GENERATORS", randomness._GlobalGenerators())


def in_threads(function):
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(lambda key: call_seeded((key,), function), range(4)))


def test_code_that_does_not_draw_runs_in_all_threads_at_once():
    assert sorted(in_threads(threading.Barrier(4, action=random.random, timeout=60).wait)) == [
        0,
        1,
        2,
        3,
    ]


def test_overlapping_calls_draw_what_each_would_alone():
    draw = np.random.random

    def draws():
        return draw(), call_seeded(("inner",), draw), draw()

    def overlapping():
        if not met.is_set():
            everyone.wait()
        return draws()

    met = threading.Event()
    everyone = threading.Barrier(4, action=met.set, timeout=60)
    alone = [call_seeded((key,), draws) for key in range(4)]
    np.random.seed(1)  # noqa: NPY002
    assert in_threads(overlapping) == alone
    assert len({first for first, _, _ in alone}) == 4
    assert draw() == np.random.RandomState(1).random()
