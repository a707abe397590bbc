"""A job's time limit, which each scheduler writes in its own way."""

import math
import re
from typing import NamedTuple

from snpexp.errors import InputError

MINUTE, HOUR, DAY = 60, 3600, 86400
UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?([dhms]) ?"
LONGEST = 10 * 365 * DAY

# The seconds in each field of a time such as "48:00", for every form that a scheduler accepts.
OWN_FORMS = {
    "slurm": [(MINUTE,), (MINUTE, 1), (HOUR, MINUTE, 1)],
    "pbs": [(1,), (MINUTE, 1), (HOUR, MINUTE, 1)],
    "sge": [(1,), (HOUR, MINUTE, 1)],
    "lsf": [(MINUTE,), (HOUR, MINUTE)],
}


class Walltime(NamedTuple):
    """A time limit in seconds, and the text that asks a scheduler for it."""

    seconds: int
    text: str

    @classmethod
    def parse(cls, given: str, scheduler: str) -> "Walltime":
        """Read a time such as "36h", or one in the scheduler's own form, which stays as it is."""
        if re.fullmatch(f"(?:{AMOUNT})+", given.lower()):
            amounts = re.findall(AMOUNT, given.lower())
            return cls._written(sum(float(n) * UNITS[unit] for n, unit in amounts), scheduler)
        if not (found := re.fullmatch(r"(?:(\d{1,9})-)?(\d{1,9}(?::\d\d?){0,2})", given)):
            raise InputError(f'must be a time such as "90m", "36h" or "2d", not {given!r}')
        days, fields = found[1], [int(field) for field in found[2].split(":")]
        # After days, or with three fields, the first field is hours everywhere.
        seconds = int(days or 0) * DAY + sum(map(int.__mul__, fields, (HOUR, MINUTE, 1)))
        if days and scheduler == "slurm":
            return cls(seconds, given)
        for form in OWN_FORMS[scheduler]:
            if len(form) == len(fields) and not days:
                return cls(sum(map(int.__mul__, fields, form)), given)
        if not days and len(fields) == 2:
            raise InputError(
                f'"{given}" could be hours or minutes, and Grid Engine takes it as neither. '
                f'Write "{fields[0]}h{fields[1]}m" or "{fields[0]}m{fields[1]}s"'
            )
        return cls._written(seconds, scheduler)

    @classmethod
    def _written(cls, seconds: float, scheduler: str) -> "Walltime":
        if not 1 <= seconds <= LONGEST:
            raise InputError("must be between a second and ten years")
        if scheduler == "lsf":
            minutes = math.ceil(round(seconds) / MINUTE)
            return cls(minutes * MINUTE, f"{minutes // 60:02}:{minutes % 60:02}")
        hours, rest = divmod(round(seconds), HOUR)
        return cls(round(seconds), f"{hours:02}:{rest // MINUTE:02}:{rest % MINUTE:02}")

    def __str__(self) -> str:
        """The duration in words."""
        if not self.seconds:
            return "an unlimited time"
        hours, rest = divmod(self.seconds, HOUR)
        if hours < 2 and rest:
            hours, rest = 0, self.seconds
        counts = {"hour": hours, "minute": rest // MINUTE, "second": rest % MINUTE}
        words = " ".join(_counted(count, unit) for unit, count in counts.items() if count)
        if self.seconds % DAY == 0:
            words += f" ({_counted(self.seconds // DAY, 'day')})"
        return words


def _counted(count: int, unit: str) -> str:
    return f"{count} {unit}" if count == 1 else f"{count} {unit}s"
