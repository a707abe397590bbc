"""A user's object, handed over in Python: pickled with its code, and hashed to notice an edit."""

import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.reduction import ForkingPickler
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from snpexp.errors import InputError
from snpexp.study.describe import Description, describe_as_format_1, is_importable, is_installed
from snpexp.study.source import SourceCode, digest

CACHED_FUNCTION = type(lru_cache(len))


@dataclass(frozen=True)
class LiveObject:
    """An object handed over in Python, pickled with its code unless that is installed."""

    pickled: bytes
    hash: str
    released_hash: str = ""  # the one that a store of format 1 holds

    @classmethod
    def capture(cls, thing: object) -> "LiveObject":
        released_hash = ""
        with suppress(Exception):  # then no such store can hold the object
            released_hash = digest(describe_as_format_1(thing))
        try:
            description = Description(thing)
            with _by_value(description.modules):
                return cls(_dumps(thing), digest(description.text), released_hash)
        except (pickle.PicklingError, TypeError, RecursionError) as error:
            raise InputError(f"{thing!r} cannot be sent to the workers: {error}") from None

    def load(self) -> Any:
        return _loads(self.pickled)


def _loads(pickled: bytes) -> Any:
    ForkingPickler.reducer_override = _reduce_for_pool  # type: ignore[method-assign]
    return pickle.loads(pickled)


def _reduce_for_pool(_: pickle.Pickler, thing: Any) -> Any:
    """Let code that came here by value go on by value, to a multiprocessing pool of its own."""
    is_own_code = isinstance(thing, FunctionType | type) and thing.__module__ != "builtins"
    if is_own_code and not is_importable(thing):
        return _loads, (_dumps(thing),)
    return NotImplemented


def _dumps(thing: object) -> bytes:
    with io.BytesIO() as file:
        _Pickler(file).dump(thing)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, thing: Any) -> Any:
        # Without arguments its __new__ gives a standard normal, which ignores the pickled state.
        if type(thing) is getattr(sys.modules.get("scipy.stats"), "Normal", None):
            return object.__new__, (type(thing),), vars(thing)
        # A cached function would go by its name, which means nothing to a worker.
        if type(thing) is CACHED_FUNCTION and not is_installed(sys.modules.get(thing.__module__)):
            return _cached, (thing.__wrapped__, thing.cache_parameters())
        return super().reducer_override(thing)


def _cached(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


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


OwnCode = SourceCode | LiveObject
