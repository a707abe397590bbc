"""The process that imports the numerical libraries once, and forks a process for each core.

A fork takes milliseconds where the imports take seconds, and a node reads the libraries from a
shared file system only once. This process has no threads, which is what makes forking safe.

The standard library's fork server would not do. It is shared with the user's own use of
`multiprocessing`, and it leaves a looping child behind when its owner is killed.
"""

import gc
import os
import signal
import socket
import struct
from contextlib import suppress

NUMBER = struct.Struct("q")  # every request and every reply
FORK = 0  # the request for a new process; any other is the id of a process to clear away
GRACE = 2  # seconds for idle processes to end by themselves


def main() -> None:
    """Answer the requests on standard input. In a forked process, compute tasks instead."""
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    gc.disable()
    import numba

    from snpexp.execution import evaluate

    numba.njit(lambda: 0)()  # most of the time of a first call goes into setting Numba up
    gc.freeze()  # the collector would otherwise copy the libraries' memory into each fork
    gc.enable()
    with control:
        descriptors = _fork_on_request(control)
    evaluate.serve(*descriptors)


def _fork_on_request(control: socket.socket) -> list[int]:
    """Return in each new process, with the descriptors that were sent for it."""
    children: set[int] = set()
    with suppress(ConnectionError):
        while (message := socket.recv_fds(control, NUMBER.size, maxfds=2))[0]:
            (request,), descriptors = NUMBER.unpack(message[0]), message[1]
            if request != FORK:
                kill_group(request)
                children.remove(request)
                reply = os.waitstatus_to_exitcode(os.waitpid(request, 0)[1])
            elif reply := os.fork():
                children.add(reply)
                os.setpgid(reply, reply)  # so that its own children can be ended with it
                for descriptor in descriptors:
                    os.close(descriptor)
            else:
                return descriptors
            control.sendall(NUMBER.pack(reply))
    _end(children)
    os._exit(0)


def _end(children: set[int]) -> None:
    """The owner has finished, or has been killed. Leave no process behind."""

    def kill_all(*_: object) -> None:
        for child in children:
            kill_group(child)

    signal.signal(signal.SIGALRM, kill_all)
    signal.alarm(GRACE)
    for child in children:
        os.waitpid(child, 0)
    kill_all()


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        os.killpg(leader, signal.SIGKILL)
