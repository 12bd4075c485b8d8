"""Forks keepers for one host, since starting Python for each job would cost ten times as much.

One spare keeper always waits on the host's socket, so that no launch waits for a fork. A launch
hands it two pipes: one brings the order, and the other is closed in reply, after the reason if the
job's folder could not be made. An order cut short by its host's death does not parse.
"""

import ctypes
import gc
import io
import marshal
import os
import signal
import socket
import sys
from contextlib import suppress

from treadle.process.keeper import Keeper, Order

PR_SET_CHILD_SUBREAPER = 36


def serve() -> None:
    host = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel reaps the keepers.
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    gc.freeze()  # Or a collection would copy every page that the keepers share.
    while True:
        hired, tell_hired = os.pipe()
        if os.fork() == 0:
            try:
                os.close(hired)
                os.setsid()
                subreaper = prctl is not None and prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
                _stand_by(host, tell_hired, subreaper)
            finally:
                os._exit(0)
        os.close(tell_hired)
        if not os.read(hired, 1):
            return
        os.close(hired)


def _stand_by(host: socket.socket, tell_hired: int, subreaper: bool) -> None:
    _, pipes, _, _ = socket.recv_fds(host, 1, 2)
    if not pipes:
        return
    host.close()
    orders, reply = pipes
    os.set_inheritable(reply, False)
    with suppress(BrokenPipeError):  # The job does not need the server to be alive.
        os.write(tell_hired, b"\0")
    os.close(tell_hired)
    with io.FileIO(orders) as pipe:
        keeper = Keeper(Order(*marshal.loads(pipe.readall())), subreaper)
    try:
        if not keeper.take():
            return
    except OSError as error:
        os.write(reply, f"{error.strerror}".encode())
        return
    keeper.spawn()
    os.close(reply)
    keeper.keep()


if __name__ == "__main__":
    serve()
