"""One progress bar on a terminal, and plain lines anywhere else."""

import json
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple, Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

# Plain lines start this many seconds apart and spread out, so that days leave a short log.
FIRST_GAP, LONGEST_GAP = 10, 600
NAMED_WHILE_RUNNING, NAMED_AT_THE_END = 3, 20  # long fits
PUBLISH_EVERY = 5  # seconds between a job's notes of its progress, for `snpexp status`


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def pace(rate: float, left: int) -> str:
    """A ``rate`` of samples a second in words, and the time that ``left`` more will take."""
    speed = f"{rate:,.1f}/s" if rate >= 1 else f"{1 / rate:,.1f} s each"
    return f"{speed}, {_clock(left / rate)} left" if left else speed


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))


class LongFit(NamedTuple):
    """A fit that has been running for long."""

    start: float  # on the monotonic clock
    name: str

    def __str__(self) -> str:
        return f"{self.name} ({_clock(time.monotonic() - self.start)})"


class Progress:
    """Counts the samples of one run, with their rate, the time left and what holds it up."""

    def __init__(self, total: int, file: Path | None = None) -> None:
        self.file, self.published = file, 0.0
        self.total, self.done, self.workers = total, 0, 0
        self.long_fits: list[LongFit] = []
        self.waiting_reason = ""
        self.start = self.last_line = time.monotonic()
        self.working_since: float | None = None  # time in a queue is no part of the rate
        console = Console(stderr=True)
        shown = console.is_terminal and not console.is_jupyter and sys.stderr.isatty()
        self.bar = Live(self, console=console, refresh_per_second=2) if shown else None

    def __enter__(self) -> Self:
        if self.bar:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        unfinished = self._named(NAMED_AT_THE_END) if self.done < self.total else []
        self.long_fits = []
        self._publish()
        if self.bar:
            self.bar.stop()
        else:
            note(str(self))
        if unfinished:
            note("These fits were still running. `timeout` in the experiment sets them a limit.")
            note("\n".join(f"    {name}" for name in unfinished))

    def update(self, workers: int, long_fits: list[LongFit], waiting_reason: str) -> None:
        now = time.monotonic()
        self.workers, self.long_fits, self.waiting_reason = workers, long_fits, waiting_reason
        if self.working_since is None and (workers or self.done):
            self.working_since = now if workers else self.start
        if now - self.published >= PUBLISH_EVERY:
            self._publish()
        gap = min(max(FIRST_GAP, (now - self.start) / 10), LONGEST_GAP)
        if not self.bar and now - self.last_line >= gap:
            self.last_line = now
            note(str(self))

    def _seconds_at_work(self) -> float:
        return time.monotonic() - (self.working_since or self.start)

    def _publish(self) -> None:
        self.published = time.monotonic()
        if self.file:
            with suppress(OSError):  # it is for the writer to say what is wrong with the store
                draft = self.file.with_suffix(".draft")
                draft.write_text(json.dumps([self.done, self.total, self._seconds_at_work()]))
                draft.replace(self.file)

    def _named(self, most: int) -> list[str]:
        fits = self.long_fits
        names = [str(fit) for fit in fits[:most]]
        return [*names, f"and {len(fits) - most:,} more"] if len(fits) > most else names

    def __str__(self) -> str:
        text = f"{self.done:,}/{self.total:,} samples"
        if not self.workers and self.done < self.total:
            text += ", waiting for workers"
        elif self.done:
            text += f", {pace(self.done / self._seconds_at_work(), self.total - self.done)}"
        if self.done >= self.total:
            text += f", in {_clock(time.monotonic() - self.start)}"
        if self.waiting_reason and self.done < self.total:
            text += f" ({self.waiting_reason})"
        if names := self._named(NAMED_WHILE_RUNNING):
            text += f"; still running: {'; '.join(names)}"
        return text

    def __rich__(self) -> Table:
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(self.total, self.done, width=30), Text(str(self)))
        return row
