"""One progress bar on a terminal, and plain lines anywhere else."""

import sys
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

# Plain lines start this many seconds apart and spread out, so that days leave a short log.
FIRST_GAP, LONGEST_GAP = 10, 600


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Progress:
    """Counts the samples of one run, with their rate and the time left."""

    def __init__(self, total: int) -> None:
        self.total, self.done, self.workers = total, 0, 0
        self.start = self.last_line = time.monotonic()
        console = Console(stderr=True)
        shown = console.is_terminal and not console.is_jupyter and sys.stderr.isatty()
        self.bar = Live(self, console=console, refresh_per_second=2) if shown else None

    def __enter__(self) -> Self:
        if self.bar:
            self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar:
            self.bar.stop()
        else:
            note(str(self))

    def update(self, finished: int, workers: int) -> None:
        now = time.monotonic()
        self.done += finished
        self.workers = workers
        gap = min(max(FIRST_GAP, (now - self.start) / 10), LONGEST_GAP)
        if not self.bar and now - self.last_line >= gap:
            self.last_line = now
            note(str(self))

    def __str__(self) -> str:
        count = f"{self.done:,}/{self.total:,} samples"
        elapsed = time.monotonic() - self.start
        if not self.workers and self.done < self.total:
            return f"{count}, waiting for workers"
        if not self.done:
            return count
        rate = self.done / elapsed
        speed = f"{rate:,.1f}/s" if rate >= 1 else f"{1 / rate:,.1f} s each"
        if self.done >= self.total:
            return f"{count}, {speed}, in {timedelta(seconds=round(elapsed))}"
        return f"{count}, {speed}, {timedelta(seconds=round((self.total - self.done) / rate))} left"

    def __rich__(self) -> Table:
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(self.total, self.done, width=30), str(self))
        return row
