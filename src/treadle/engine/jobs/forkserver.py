"""Forks keepers for one host, since starting Python for each job would cost ten times as much.

One spare keeper always waits on the host's socket, so that no launch waits for a fork. A launch
hands it two pipes: one brings the order, and the other is closed in reply, after the reason if the
job's folder could not be made. An order cut short by its host's death does not parse.

A launch also brings the keeper a socket of its own. If its job ends cleanly it says so there, and
waits as a spare does, for as long as the host keeps that open. So jobs in a row need no fork.
"""

import ctypes
import gc
import importlib
import io
import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

from treadle.engine.jobs.keeper import Keeper, Order

PR_SET_CHILD_SUBREAPER = 36


def serve() -> None:
    host = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the keepers.
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    if prctl is None:
        # Every keeper will need psutil, whose Apple libraries are not safe to load after a fork.
        importlib.import_module("treadle.engine.jobs.tree")
    gc.freeze()  # Or a collection would copy every page that the keepers share.
    while True:
        taken, tell_taken = os.pipe()
        if os.fork() == 0:
            try:
                os.close(taken)
                os.setsid()
                subreaper = prctl is not None and prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
                _stand_by(host, tell_taken, subreaper)
            finally:
                os._exit(0)
        os.close(tell_taken)
        if not os.read(taken, 1):
            return
        os.close(taken)


def _stand_by(host: socket.socket, tell_taken: int, subreaper: bool) -> None:
    if not (launch := _await_launch(host)):
        return
    with suppress(BrokenPipeError):  # The job does not need the server to be alive.
        os.write(tell_taken, b"\0")
    os.close(tell_taken)
    while launch:
        orders, reply, own = launch
        if not _keep(orders, reply, subreaper):
            return
        os.write(own, b"\0")
        launch = _await_launch(socket.socket(fileno=own))


def _await_launch(host: socket.socket) -> list[int]:
    with host:
        _, launch, _, _ = socket.recv_fds(host, 1, 3)
    for fd in launch:
        os.set_inheritable(fd, False)
    return launch


def _keep(orders: int, reply: int, subreaper: bool) -> bool:
    """Says whether this process may take another job."""
    with io.FileIO(orders) as pipe:
        keeper = Keeper(Order(*marshal.loads(pipe.readall())), subreaper)
    try:
        if not keeper.take():
            return False
    except OSError as error:
        os.write(reply, f"{error.strerror}".encode())
        return False
    keeper.spawn()
    os.close(reply)
    return keeper.keep()


if __name__ == "__main__":
    serve()
