"""The host's side of starting a job."""

import marshal
import os
import shlex
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio
from trio.lowlevel import FdStream

from treadle.engine.jobs.job import KEEPER_MARK, Job
from treadle.engine.jobs.keeper import Order
from treadle.engine.jobs.spec import Spec
from treadle.errors import DiskError, TreadleError

COMMAND = (sys.executable, "-P", "-m", f"{__package__}.forkserver", KEEPER_MARK)
ATTEMPTS = 3  # A fork server that dies this often in a row cannot work here.
ATTEMPT_SECONDS = 20.0  # Far longer than Python's start and one fsync take on a busy machine.


class Launcher:
    def __init__(self) -> None:
        self._lock = trio.Lock()
        self._last: socket.socket | None = None
        """To the keeper of the last job. Closing it dismisses that keeper, once it is free."""
        self._start()

    async def launch(self, job: Job, spec: Spec) -> None:
        """Return once the job is taken, by this launch or any other.

        A cancelled launch may still take the job; `Job.end` settles that.
        """
        async with self._lock:
            for _ in range(ATTEMPTS):
                if job.taken():
                    return
                problem = await self._hand_over(_order(job, spec))
                if problem:
                    raise DiskError(
                        f"cannot create {job.folder}: {problem}. "
                        "Make room there or fix its permissions, then try again."
                    )
                if job.taken():
                    return
                self.close()
                self._start()
        raise TreadleError(
            f"cannot start a keeper for {job.folder}. To see why, run: {shlex.join(COMMAND)}"
        )

    def close(self) -> None:
        """End the fork server. Its keepers keep running."""
        self._socket.close()
        if self._last:
            self._last.close()
        self._server.kill()
        self._server.wait()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._server = subprocess.Popen(
                COMMAND,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        self._socket = ours

    async def _hand_over(self, order: Order) -> str:
        """Give the order to a keeper that waits, if there is one, and return its error."""
        (their_orders, our_orders), (our_reply, their_reply) = os.pipe(), os.pipe()
        last, (self._last, theirs) = self._last, socket.socketpair()
        async with FdStream(our_orders) as orders, FdStream(our_reply) as reply:
            with (
                theirs,  # macOS may shut down a socket that is closed while still on its way.
                trio.move_on_after(ATTEMPT_SECONDS),
                suppress(OSError, trio.BrokenResourceError),
            ):
                self._send_pipes(last, their_orders, their_reply, theirs.fileno())
                await orders.send_all(marshal.dumps(tuple(order)))
                orders.close()
                return (await reply.receive_some()).decode()
        return ""

    def _send_pipes(self, last: socket.socket | None, orders: int, reply: int, own: int) -> None:
        """Use the last job's keeper, if it has said that it is free, or else the server's spare."""
        try:
            waiting = last if last and _is_free(last) else self._socket
            socket.send_fds(waiting, [b"\0"], [orders, reply, own])
        finally:
            os.close(orders)
            os.close(reply)
            if last:
                last.close()


def _is_free(keeper: socket.socket) -> bool:
    with suppress(OSError):
        return bool(keeper.recv(1, socket.MSG_DONTWAIT))
    return False


@asynccontextmanager
async def open_launcher() -> AsyncIterator[Launcher]:
    launcher = Launcher()
    try:
        yield launcher
    finally:
        launcher.close()


def _order(job: Job, spec: Spec) -> Order:
    return Order(
        os.fsencode(job.folder),
        [os.fsencode(word) for word in spec.argv],
        os.fsencode(Path(spec.cwd).absolute()),
        {os.fsencode(name): os.fsencode(value) for name, value in spec.env.items()},
        spec.seconds,
        spec.stdin,
        spec.merge_stderr,
        spec.linger,
        os.fsencode(spec.lease) if spec.lease else None,
    )
