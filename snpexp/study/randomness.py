"""Random numbers that depend on what they are for, and on nothing else in the study."""

import hashlib
import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_as_json = json.JSONEncoder(sort_keys=True).encode
_global_generators = threading.RLock()  # a worker's threads share them


def _entropy(key: object) -> bytes:
    return hashlib.sha256(_as_json(key).encode()).digest()


def stream(*key: object) -> np.random.Generator:
    """The random stream that belongs to ``key``."""
    return np.random.Generator(np.random.PCG64(int.from_bytes(_entropy(key))))


@contextmanager
def seeded_globally(*key: object) -> Iterator[None]:
    """Seed ``np.random`` and ``random``, from which users' code may draw, for a while."""
    entropy = _entropy(("global", *key))
    with _global_generators:
        numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
        np.random.seed(np.frombuffer(entropy, "<u4"))  # noqa: NPY002
        random.seed(entropy)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
