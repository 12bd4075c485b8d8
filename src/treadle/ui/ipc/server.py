"""The daemon's process: a host for detached tracks, with a socket."""

import logging
import os
import shutil
import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import pynng
import trio

from treadle import __version__
from treadle.adapters.home import Home
from treadle.adapters.log import open_postgres, reusing_connections
from treadle.app.authority import on_behalf_of, require_person
from treadle.app.commands.command import CommandReply, CommandRequest
from treadle.app.commands.history import MAX_WAIT_SECONDS, Events, ReadEventsRequest
from treadle.app.commands.table import COMMANDS
from treadle.app.fleets.hosted import HostedFleets
from treadle.app.hosting.detached import DetachedTracks
from treadle.app.hosting.runtime import open_runtime, open_signals, refresh_on_wakeup
from treadle.app.hosting.scheduler import Scheduler
from treadle.app.hosting.slots import Slots
from treadle.app.promotion import HostedPromotions
from treadle.app.tracks import Tracks
from treadle.app.watches.hosted import HostedWatches
from treadle.engine.actor import Value
from treadle.engine.jobs.wakeup import WakeupPipe
from treadle.engine.log.store import LogError
from treadle.engine.shared_cache import join
from treadle.errors import TreadleError, first_error, with_disk_advice
from treadle.ui.ipc import messages
from treadle.ui.ipc import protocol as p
from treadle.ui.ipc.protocol import socket_path

MAX_WORKERS = 4  # Threads that answer requests. Slow commands have as many again.
MAX_IN_FLIGHT = 256  # Requests, most of them followers that wait. More wait in the socket.
RESERVED = 32  # Of those, so many are never spent on waiting: followers cannot lock others out.
MAX_WIRE_BYTES = 16 * p.MAX_REQUEST_BYTES  # Up to this a request is refused; beyond it, cut off.
FOLLOW_SECONDS = 0.05
FAREWELL_SECONDS = 0.2  # For the last reply to leave: closing the socket drops what is unsent.

logger = logging.getLogger(__name__)


ROOM_BYTES = 8 << 20  # With less, a new host would soon fail as the last one did.
DISK_POLL_SECONDS = 1


async def serve(tracks: Tracks, max_running: int) -> None:
    """Run until told to stop. Stopping is no more than a tidy crash: agents work on."""
    with (
        open_signals(tracks, signal.SIGTERM, signal.SIGINT) as signals,
        listening(socket_path(tracks.home)) as socket,
    ):
        async with trio.open_nursery() as life:
            host = partial(run_host, tracks, max_running, socket, life.cancel_scope)
            unhosted = SocketServer(tracks, Slots(max_running), None, life.cancel_scope)
            life.start_soon(
                restart_after_full_disk, tracks.home, host, partial(unhosted.accept, socket)
            )
            await anext(signals)
            life.cancel_scope.cancel()


async def run_host(
    tracks: Tracks, max_running: int, socket: pynng.Rep0, life: trio.CancelScope
) -> None:
    path, slots = socket_path(tracks.home), Slots(max_running)
    async with open_runtime(tracks, slots=slots) as runtime, trio.open_nursery() as nursery:
        detached = DetachedTracks(runtime, slots)
        others = HostedFleets(runtime), HostedWatches(runtime), HostedPromotions(runtime)
        Scheduler(runtime, nursery, [detached, *others])
        server = SocketServer(tracks, slots, detached, life)
        with WakeupPipe(tracks.home.daemon_wakeup) as wakeup:
            runtime.host.refresh()  # For what was handed over before the pipe was open.
            nursery.start_soon(
                server.accept_in_thread if tracks.home.database else server.accept, socket
            )
            logger.info("listening on %s as process %d", path, os.getpid())
            await refresh_on_wakeup(wakeup, runtime.host)


@contextmanager
def listening(path: Path) -> Iterator[pynng.Rep0]:
    if path.exists() and not path.is_socket():  # nng would delete it.
        raise TreadleError(f"{path} is in the way of the daemon's socket. Move it.")
    with pynng.Rep0(recv_max_size=MAX_WIRE_BYTES) as socket:
        umask = os.umask(0o177)
        try:
            socket.listen(f"ipc://{path}")
        finally:
            os.umask(umask)
        yield socket


class SocketServer:
    """It has no `detached` tracks while the disk is full."""

    def __init__(
        self, tracks: Tracks, slots: Slots, detached: DetachedTracks | None, life: trio.CancelScope
    ) -> None:
        self._tracks, self._slots, self._detached, self._life = tracks, slots, detached, life
        self._path = socket_path(tracks.home)
        self._log, self._hosts_loop = tracks.log, trio.lowlevel.current_trio_token()
        self._workers = trio.CapacityLimiter(MAX_WORKERS)
        self._slow = trio.CapacityLimiter(MAX_WORKERS)
        self._room = trio.Semaphore(MAX_IN_FLIGHT)

    async def accept_in_thread(self, socket: pynng.Rep0) -> None:
        """Accept in a thread of its own, since the host's stands still while a database is away."""
        from treadle.engine.cluster import PostgresCache  # psycopg is an extra.

        url = self._tracks.home.database
        assert url
        over = threading.Event()

        async def accept() -> None:
            join(PostgresCache(log.connection))
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.accept, socket)
                await trio.to_thread.run_sync(over.wait, abandon_on_cancel=True)
                nursery.cancel_scope.cancel()

        with closing(open_postgres(url)) as log, reusing_connections(url):
            log.wait_up_to(0)
            self._log = log
            async with trio.open_nursery() as nursery:
                nursery.start_soon(trio.to_thread.run_sync, trio.run, accept)
                try:
                    await trio.sleep_forever()
                finally:
                    over.set()

    async def accept(self, socket: pynng.Rep0) -> NoReturn:
        async with trio.open_nursery() as nursery:
            while True:
                await self._room.acquire()
                await nursery.start(self._serve_one, socket)

    async def _serve_one(self, socket: pynng.Rep0, task_status: trio.TaskStatus[None]) -> None:
        with socket.new_context() as context:
            message = await context.arecv_msg()
            task_status.started()
            request_id, body = messages.read(message.bytes)
            with on_behalf_of(sender(message)):
                answer = body if isinstance(body, p.RefusedReply) else await self._answer(body)
            try:
                with trio.move_on_after(MAX_WAIT_SECONDS):
                    await context.asend(messages.write(request_id, answer))
            except pynng.NNGException as error:
                logger.warning("a reply was not delivered: %s", error)
        self._room.release()

    async def _answer(self, request: p.RequestMessage[Any]) -> Value:
        try:
            match request.body:
                case p.Ping():
                    return self._describe()
                case p.Shutdown():
                    await trio.to_thread.run_sync(
                        require_person, self._tracks.home, "stop the daemon"
                    )
                    self._hosts_loop.run_sync_soon(self._end_soon)
                    return self._describe()
                case p.Poll(repository):
                    from treadle.adapters.github.polling import poll_soon

                    poll_soon(repository)
                    return self._describe()
                case ReadEventsRequest() as query:
                    return await self._follow(query, request.id)
                case command:
                    return await self._perform(command, request.id)
        except TreadleError as error:
            return p.RefusedReply("refused", str(error))
        except Exception as error:
            logger.exception("request %r failed", request.id)
            return p.RefusedReply("failed", repr(error))

    async def _perform(self, request: CommandRequest, key: str) -> CommandReply:
        """The daemon does not wait for a slow command when it stops. That is safe to repeat."""
        perform = partial(messages.perform, self._tracks.home, request, key)
        if COMMANDS[type(request)].access.slow:
            return await trio.to_thread.run_sync(
                perform, limiter=self._slow, abandon_on_cancel=True
            )
        return await trio.to_thread.run_sync(perform, limiter=self._workers)

    async def _follow(self, query: ReadEventsRequest, key: str) -> CommandReply:
        wait = query.wait if self._room.value >= RESERVED else 0
        log, deadline = self._log, trio.current_time() + wait
        while True:
            head = log.head()
            page = await self._perform(query, key)
            if not isinstance(page, Events) or page.events or trio.current_time() >= deadline:
                return page
            # Other processes append too, and send us no wake-up for it.
            while log.head() == head and trio.current_time() < deadline:  # noqa: ASYNC110
                await trio.sleep(FOLLOW_SECONDS)

    def _end_soon(self) -> None:
        self._life.deadline = trio.current_time() + FAREWELL_SECONDS

    def _describe(self) -> p.Running:
        slots, hosted = self._slots, len(self._detached.names) if self._detached else 0
        queued = len(slots.queue.keys() - slots.holders)
        place = os.getpid(), __version__, str(self._path)
        load = slots.limit, hosted, len(slots.holders), queued
        return p.Running(*place, *load, disk_full=self._detached is None)


def sender(message: pynng.Message) -> int:
    """The pid that the kernel gives for the connection. 0, which is nobody's, if that has gone."""
    pid = pynng.ffi.new("uint64_t *")
    if message.pipe is not None:
        pynng.lib.nng_pipe_get_uint64(message.pipe.pipe, b"ipc:peer-pid", pid)
    return int(pid[0])


async def restart_after_full_disk(
    home: Home, host: Callable[[], Awaitable[None]], meanwhile: Callable[[], Awaitable[None]]
) -> None:
    """A full disk ends a host like any crash. Nobody is there to start the next, so this does."""
    while True:
        try:
            return await host()
        except* (LogError, OSError) as raised:
            if has_room(home):
                raise
            logger.error("%s The daemon waits for room.", with_disk_advice(first_error(raised)))
        with WakeupPipe(home.daemon_wakeup):  # So that `daemon stop` and `status` find it.
            async with trio.open_nursery() as nursery:
                nursery.start_soon(meanwhile)
                while not has_room(home):  # noqa: ASYNC110
                    await trio.sleep(DISK_POLL_SECONDS)
                nursery.cancel_scope.cancel()


def has_room(home: Home) -> bool:
    return shutil.disk_usage(home.path).free >= ROOM_BYTES
