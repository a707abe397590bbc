"""Reading a TOML file of settings, with one plain message for the first thing that is wrong."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from snpexp.errors import InputError, unknown


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put ``where`` in front of the message of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error.__cause__


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(error.strerror) from None
    except UnicodeError:
        raise InputError("not UTF-8 text, which TOML must be; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # With escapes, which show up a typographic quote or a non-breaking space.
        lines, number = text.split("\n"), re.search(r"at line (\d+)", str(error))
        line = f": {lines[int(number[1]) - 1][:80]!a}" if number else ""
        raise InputError(f"not valid TOML: {error}{line}") from None


class Settings(BaseModel):
    """A table whose keys must all be known, and whose values must have the right type."""

    model_config = ConfigDict(strict=True, frozen=True)
    outer_keys: ClassVar[Collection[str]] = ()  # of the table around this one

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            raise InputError(f"must be a table, not {table!r}")
        for key in (key for key in table if key not in cls.model_fields):
            for name, field in cls.model_fields.items():
                if any(key in getattr(t, "model_fields", ()) for t in get_args(field.annotation)):
                    raise InputError(f'the key "{key}" belongs under [{name}]')
            if key in cls.outer_keys:
                raise InputError(f'the key "{key}" belongs above this table\'s heading')
            raise unknown("key", key, cls.model_fields)
        return dict(table)

    @classmethod
    def check(cls, table: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(table)
        except ValidationError as errors:
            error = errors.errors()[0]
        where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"])[1:]
        if error["type"] == "missing":
            raise InputError(f'the key "{where}" is missing')
        if error["type"] == "value_error":
            problem = str(error["ctx"]["error"])
        elif error["type"] == "too_short":
            problem = "must not be empty"
        else:
            problem = f"{error['msg'].replace('Input should', 'must')}, not {error['input']!r}"
        raise InputError(f"{where}: {problem}" if where else problem)
