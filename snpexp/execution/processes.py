"""The processes that compute for a Dask worker: started, watched, killed and kept between tasks.

This module imports nothing heavy, so that the command line can start the fork server first.
"""

import atexit
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe

import psutil

from snpexp.execution.forkserver import FORK, GRACE, NUMBER, kill_group
from snpexp.execution.marker import LAYOUT, Marker, Step

THREAD_LIMITS = ("OMP_NUM", "MKL_NUM", "OPENBLAS_NUM", "VECLIB_MAXIMUM")
ENVIRONMENT = {
    # How BLAS splits a sum among threads would change the last bits.
    **{f"{library}_THREADS": "1" for library in THREAD_LIMITS},
    # So would the order of a set, in a user's code. Dask's own workers have this seed too.
    "PYTHONHASHSEED": "6640",
    # Otherwise malloc hands each large temporary back to the system.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 27),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
}
TRACEBACK_WAIT = 2.0  # seconds for a process to say where it is stuck


class ForkServer:
    """The owner's end of `forkserver`."""

    def __init__(self) -> None:
        self.control, theirs = socket.socketpair()
        self.lock = threading.Lock()
        self.has_forked = False
        code = "from snpexp.execution.forkserver import main; main()"
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-c", code],
                stdin=theirs.fileno(),
                env=os.environ | ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                process_group=0,  # Ctrl-C reaches only the owner, which then ends the rest
            )

    def ask(self, request: int, *descriptors: int) -> int:
        with self.lock:
            if descriptors:
                socket.send_fds(self.control, [NUMBER.pack(request)], descriptors)
            else:
                self.control.sendall(NUMBER.pack(request))
            if not (reply := self.control.recv(NUMBER.size)):
                raise ConnectionError("the fork server has ended")
            self.has_forked = True
        return NUMBER.unpack(reply)[0]

    def close(self) -> None:
        with suppress(OSError):
            self.control.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2 * GRACE if self.has_forked else 0)
        self.process.kill()
        self.process.wait()
        self.control.close()


class ComputeProcess:
    """A process that computes the tasks sent over ``connection``, one at a time."""

    def __init__(self, server: ForkServer) -> None:
        self.server = server
        self.connection, theirs = Pipe()
        # The marker, and after it the traceback of a crash or a timeout.
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.file.write(LAYOUT.pack(*Step()))
        self.marker = Marker(self.file.fileno())
        with theirs:
            try:
                self.pid = server.ask(FORK, theirs.fileno(), self.file.fileno())
            except ConnectionError:
                self.close()
                raise

    def cpu_seconds(self) -> float:
        """The time that the process has computed for, which stands still while it is frozen."""
        try:
            return sum(psutil.Process(self.pid).cpu_times()[:2])
        except psutil.Error:
            return 0.0

    def ask_for_traceback(self) -> None:
        """Have the process write where it is, which also ends it."""
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGUSR1)
        self.connection.poll(TRACEBACK_WAIT)

    def traceback(self) -> str:
        self.file.seek(LAYOUT.size)
        return self.file.read().decode(errors="replace")

    def kill(self) -> int:
        """End the process and its children. Return its exit code, or minus the fatal signal."""
        try:
            return self.server.ask(self.pid)
        except OSError:
            kill_group(self.pid)
            return -signal.SIGKILL

    def close(self) -> None:
        """Let go of the process, which ends by itself if it is idle."""
        self.connection.close()
        self.marker.memory.close()
        self.file.close()


class Pool:
    """Idle compute processes and their fork server, which last while anyone holds the pool."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.server: ForkServer | None = None
        self.idle: list[ComputeProcess] = []
        self.holders = 0
        self.closer: threading.Timer | None = None

    def start(self) -> ForkServer:
        """Start the fork server, without waiting for its imports."""
        with self.lock:
            if self.server and self.server.process.poll() is not None:
                self.close()
            self.server = self.server or ForkServer()
            return self.server

    def take(self) -> ComputeProcess:
        with self.lock:
            server = self.start()
            if self.idle:
                return self.idle.pop()
        return ComputeProcess(server)

    def put_back(self, process: ComputeProcess) -> None:
        with self.lock:
            self.idle.append(process)

    @contextmanager
    def held(self, linger: float = 0) -> Iterator[None]:
        """Keep the processes for the length of the block, and ``linger`` seconds more."""
        with self.lock:
            self.holders += 1
            if self.closer:
                self.closer.cancel()
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if not linger:
                    self._close_if_unused()
                elif not self.holders:
                    self.closer = threading.Timer(linger, self._close_if_unused)
                    self.closer.daemon = True
                    self.closer.start()

    def _close_if_unused(self) -> None:
        with self.lock:
            if not self.holders:
                self.close()

    def close(self) -> None:
        with self.lock:
            while self.idle:
                self.idle.pop().close()
            if self.server:
                self.server.close()
                self.server = None


POOL = Pool()
atexit.register(POOL.close)
os.register_at_fork(after_in_child=lambda: atexit.unregister(POOL.close))
