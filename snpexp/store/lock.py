"""The right to write to a store, and the only way in which its files are written.

A POSIX lock keeps a second writer out, between the nodes of GPFS and NFS too. Where a file system
does not honour it, the second writer still puts its own token in the lock file, and the first
stops at its next write. So does a writer whose store has been moved, deleted or replaced.
"""

import errno
import fcntl
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snpexp.errors import InputError
from snpexp.store.schema import RECORDS

# A POSIX lock does not exclude its own process, and ends if that closes any handle on the file.
_held_here: set[tuple[int, int]] = set()
_held_here_lock = threading.Lock()


class StoreLost(OSError):
    """The store is no longer the one that this writer locked."""


class Claim:
    """Writes a store's files, for as long as the store is this writer's."""

    def __init__(self, path: Path, lock: Path, descriptor: int) -> None:
        self.path, self._lock, self._descriptor = path, lock, descriptor
        self._identity, self._token = _identity(lock), uuid.uuid4().hex
        os.pwrite(descriptor, self._token.encode(), 0)
        os.fsync(descriptor)  # so that other nodes see it

    def check(self) -> None:
        try:
            if _identity(self._lock) == self._identity:
                if os.pread(self._descriptor, len(self._token), 0) == self._token.encode():
                    return
                raise StoreLost(f"another run has taken over {self.path}")
        except (FileNotFoundError, NotADirectoryError):
            pass
        raise StoreLost(f"{self.path} was moved, deleted or replaced during the run")

    def write(self, file: Path, content: bytes, durable: bool = False) -> None:
        """Write a file whole or not at all. A ``durable`` one survives a power cut."""
        self.check()
        for folder in reversed(file.relative_to(self.path).parents[:-1]):
            (self.path / folder).mkdir(exist_ok=True)
        scratch = self.path / RECORDS / f"{self._token}.partial"
        with scratch.open("wb") as handle:
            handle.write(content)
            if durable:
                handle.flush()
                os.fsync(handle.fileno())
        scratch.replace(file)

    def delete(self, file: Path) -> None:
        self.check()
        file.unlink(missing_ok=True)


@contextmanager
def claimed(path: Path) -> Iterator[Claim]:
    """Hold the store at ``path``. The kernel frees it when the process ends, however it ends."""
    in_use = InputError(f"{path} is in use by another run. Wait for it, or stop it.")
    path = path.absolute()
    lock = path / RECORDS / "lock"
    with _held_here_lock:
        lock.parent.mkdir(exist_ok=True)
        if lock.exists() and _identity(lock) in _held_here:
            raise in_use
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        _held_here.add(identity := _identity(lock))
    try:
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise in_use from None
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise  # otherwise the file system has no locks, and the token must do
        yield Claim(path, lock, descriptor)
    finally:
        with _held_here_lock:
            os.close(descriptor)
            _held_here.discard(identity)


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino
