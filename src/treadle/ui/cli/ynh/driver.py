"""Hosting one track for a front end: its log goes out as lines, and lines come in as commands."""

import os
import signal
import sys
import time
from contextlib import suppress
from select import select

import trio

from treadle.actors.inbox import Action, Item, ItemKind, Settle
from treadle.actors.track.leaving import ended
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.state import Track
from treadle.actors.track.values import Conclusion, Halt, Outcome
from treadle.app.authority import person
from treadle.app.hosting.host import Hosting
from treadle.app.hosting.single_track import host_track
from treadle.app.tracks import Tracks
from treadle.engine.jobs.output import CHUNK_BYTES
from treadle.errors import Refusal
from treadle.text.durations import format_duration
from treadle.text.excerpts import headline
from treadle.ui.cli.hosting.signals import Signals
from treadle.ui.cli.output.terminal import warn
from treadle.ui.cli.ynh.control import Lines, meaning, read_control
from treadle.ui.cli.ynh.outlet import Outlet
from treadle.views.narration import ending
from treadle.views.wire import NOBODY, SET_UP_ERROR, Wire

POLL_SECONDS = 0.05
FLUSH_SECONDS = 5  # After an interrupt, for a front end that has stopped reading.
MAX_COMPLAINTS = 20  # Of ignored messages. Nobody may be reading stderr, and a full pipe blocks.


class Driver:
    def __init__(
        self, tracks: Tracks, name: str, wire: Wire, outlet: Outlet, *, listening: bool
    ) -> None:
        self._tracks, self._name, self._wire, self._outlet = tracks, name, wire, outlet
        self._listening = listening and sys.stdin is not None
        self._position = 0
        self._unwritten = bytearray()
        self._gate: Item | None = None
        """The question that the front end has been sent, and has yet to answer."""
        self._complaints = 0
        self._interrupted, self._over = trio.Event(), trio.Event()

    def run(self, signals: Signals, wall: float | None) -> int:
        """Host the track to its end, at most `wall` seconds from its start. Gives the exit code."""
        trio.run(self._run, signals, wall)
        if conclusion := self._wire.conclusion:
            with suppress(OSError):
                warn(f"{self._name}: {ending(conclusion).text}")
        return SET_UP_ERROR if self._wire.exit_code is None else self._wire.exit_code

    async def _run(self, signals: Signals, wall: float | None) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._heed, signals)
            nursery.start_soon(self._listen)
            nursery.start_soon(self._write, nursery.cancel_scope)
            if wall:
                nursery.start_soon(self._keep_time, wall)
            await self._host()
            self._catch_up()
            self._over.set()
            await self._interrupted.wait()
            await trio.sleep(FLUSH_SECONDS)
            nursery.cancel_scope.cancel()

    async def _host(self) -> None:
        tracks, name = self._tracks, self._name
        if not ended(track := tracks.get(name)) or track.outbox.pressing:
            dead = tracks.dead_owner(name)
            await host_track(tracks, name, self._follow, replacing=dead, until=ended)

    async def _keep_time(self, wall: float) -> None:
        started, _ = next(self._tracks.history(self._name))
        await trio.sleep(max(0, started.time + wall - time.time()))
        late = Conclusion(Outcome.MAX_TIME, f"reached its limit of {format_duration(wall)}")
        self._tracks.command(self._name, RequestHalt(Halt.STOP_NOW, late))

    # Out

    def _catch_up(self) -> None:
        for record, event in self._tracks.history(self._name, self._position):
            self._position = record.position
            self._unwritten += self._wire.translate(record.time, event)

    async def _follow(self, _: Hosting) -> None:
        while True:
            self._catch_up()
            if self._wire.track.needs_person:
                self._attend(self._wire.track)
            await trio.sleep(POLL_SECONDS)

    def _attend(self, track: Track) -> None:
        """Settle a question that the front end is not to be asked, or can no longer answer."""
        item = track.inbox[0]
        if track.question and item.kind in self._wire.gates:
            if not self._listening:
                self._interrupt()
        elif item.kind is ItemKind.PLAN:
            self._tracks.command(self._name, Settle(item.id, Action.APPROVE, "agent run"))
        else:
            self._tracks.command(self._name, Settle(item.id, Action.REJECT, NOBODY))

    async def _write(self, whole: trio.CancelScope) -> None:
        """In a thread, since a front end that reads slowly must not hold up an interrupt."""
        while self._unwritten or not self._over.is_set():
            if not self._unwritten:
                with trio.move_on_after(POLL_SECONDS):
                    await self._over.wait()
                continue
            data, self._unwritten = bytes(self._unwritten), bytearray()
            self._gate = self._wire.open_gate
            try:
                await trio.to_thread.run_sync(self._outlet.write, data, abandon_on_cancel=True)
            except OSError as error:
                self._interrupt()
                self._complain(f"stopping, since the trajectory cannot be written: {error}.")
                await self._over.wait()
                break
        whole.cancel()

    # In

    async def _heed(self, signals: Signals) -> None:
        await signals.wait(self._tracks)
        self._interrupt()

    async def _listen(self) -> None:
        lines = Lines()
        while self._listening:
            chunk = await trio.to_thread.run_sync(read_input, abandon_on_cancel=True)
            gate = self._gate  # What came in together cannot answer a later one.
            for line in lines.feed(chunk):
                try:
                    self._obey(line, gate)
                except (ValueError, Refusal) as error:
                    self._complain(f"a control message is ignored: {headline(str(error), 300)}")
            self._listening = bool(chunk)

    def _obey(self, line: bytes, gate: Item | None) -> None:
        control = read_control(line)
        if control.action == "interrupt":
            return self._interrupt()
        action, text = meaning(control, gate)
        assert gate
        try:
            self._tracks.command(self._name, Settle(gate.id, action, person(), text))
        except Refusal:  # The front end takes its answer to have closed the gate.
            self._unwritten += self._wire.gate(time.time(), gate)
            raise

    def _interrupt(self) -> None:
        self._interrupted.set()
        self._tracks.command(self._name, RequestHalt(Halt.STOP_NOW, by=person()))

    def _complain(self, message: str) -> None:
        self._complaints += 1
        if self._complaints <= MAX_COMPLAINTS:
            with suppress(OSError):
                warn(message)


def read_input() -> bytes:
    """Empty at the end. A background job's read of its terminal fails, and does not suspend it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    try:
        select([0], [], [])
        return os.read(0, CHUNK_BYTES)
    except OSError:
        return b""
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
