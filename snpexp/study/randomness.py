"""Random numbers that depend on what they are for, and on nothing else in the study."""

import hashlib
import json
import random
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_as_json = json.JSONEncoder(sort_keys=True).encode

Result = TypeVar("Result")
State = tuple[Any, Any]  # of np.random and of random


def _entropy(key: object) -> bytes:
    return hashlib.sha256(_as_json(key).encode()).digest()


def stream(*key: object) -> np.random.Generator:
    """The random stream that belongs to ``key``."""
    return np.random.Generator(np.random.PCG64(int.from_bytes(_entropy(key))))


class _GlobalGenerators:
    """``np.random`` and ``random``, which all threads of a process share.

    A thread that is alone seeds them. Others may still run beside it, since most code never draws
    from them. If any does, the calls that overlapped are repeated, and all later ones take turns.
    Only ``np.random`` is watched for that, since Dask itself keeps drawing from ``random``.
    """

    def __init__(self) -> None:
        self.condition = threading.Condition()
        self.callers: list[int] = []  # threads, once for each call that they are in
        self.take_turns = False
        self.original: State | None = None  # before the first of the present calls
        self.at_overlap: State | None = None

    def enter(self, entropy: bytes) -> State | None:
        """Seed the generators if this thread is alone, and return their state before that."""
        me = threading.get_ident()
        with self.condition:
            if me not in self.callers:
                self.condition.wait_for(lambda: not (self.take_turns and self.callers))
                if self.callers:
                    self.at_overlap = self.at_overlap or _state()
            before = None if self.at_overlap else _state()
            self.original = self.original or before
            self.callers.append(me)
            if before:
                np.random.seed(np.frombuffer(entropy, "<u4"))  # noqa: NPY002
                random.seed(entropy)
            return before

    def leave(self, before: State | None) -> bool:
        """End a call, and say whether its result stands."""
        me = threading.get_ident()
        with self.condition:
            self.callers.remove(me)
            if self.at_overlap and _numpy_has_drawn(self.at_overlap):
                self.take_turns = True
            # An inner call is repeated with the outer one.
            stands = not (self.at_overlap and self.take_turns) or me in self.callers
            if not self.callers:
                _restore(self.original)
                self.original = self.at_overlap = None
                self.condition.notify_all()
            elif not self.at_overlap:
                _restore(before)
            return stands


def _state() -> State:
    return np.random.get_state(), random.getstate()  # noqa: NPY002


def _numpy_has_drawn(since: State) -> bool:
    return not all(map(np.array_equal, since[0], _state()[0]))


def _restore(state: State | None) -> None:
    assert state
    np.random.set_state(state[0])  # noqa: NPY002
    random.setstate(state[1])


_GLOBAL_GENERATORS = _GlobalGenerators()


def call_seeded(key: tuple[object, ...], function: Callable[[], Result]) -> Result:
    """Call users' code, which may draw from ``np.random`` and ``random``, with those seeded."""
    while True:
        before = _GLOBAL_GENERATORS.enter(_entropy(("global", *key)))
        try:
            result = function()
        except BaseException as error:
            if _GLOBAL_GENERATORS.leave(before) or isinstance(error, KeyboardInterrupt):
                raise
        else:
            if _GLOBAL_GENERATORS.leave(before):
                return result
