"""The error for bad input, and the checks that several entry points share."""

from collections.abc import Collection
from difflib import get_close_matches
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Input that snpexp cannot use. The command line prints the message and exits with 2."""


class DamageWarning(UserWarning):
    """A store has lost results. The command line prints the message alone."""


def unknown(kind: str, name: object, known: Collection[str]) -> InputError:
    """The error for a name that is not among ``known``, with the nearest one that is."""
    near = get_close_matches(str(name).lower(), known, n=1)
    hint = f'Did you mean "{near[0]}"?' if near else f"Choose from {', '.join(known)}."
    return InputError(f'unknown {kind} "{name}". {hint}')


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """``value`` as an int, if it is a whole number within the limits."""
    if getattr(value, "shape", None) == ():  # from an array: a cube's selected_K holds floats
        value = value.item()
        value = int(value) if isinstance(value, float) and value.is_integer() else value
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}")
    return int(value)
