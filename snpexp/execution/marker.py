"""A few shared bytes in which a computing process shows what it is doing.

Its watcher can read them even while a fit holds the GIL, or after the process has crashed.
"""

import math
import mmap
import struct
from typing import NamedTuple

LAYOUT = struct.Struct("qdq??")
BETWEEN_FITS = -1


class Step(NamedTuple):
    """What a process is doing. ``position`` counts a task's pieces, replicate by replicate."""

    position: int = BETWEEN_FITS
    allowed: float = math.inf  # seconds
    imports: int = 0  # how many modules the process has begun to import
    drawing: bool = False  # the piece's sample, rather than the piece
    compiling: bool = False


class Marker:
    """The current step, at the start of the open file ``descriptor`` if there is one."""

    def __init__(self, descriptor: int = -1) -> None:
        self.memory = mmap.mmap(descriptor, LAYOUT.size)

    def read(self) -> Step:
        return Step(*LAYOUT.unpack_from(self.memory))

    def write(self, step: Step) -> None:
        self.memory[:] = LAYOUT.pack(*step)
