"""Hosting one track for `treadle agent run`.

Its log goes out as ynh's trajectory, and ynh's control messages come in as commands.
"""

import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select
from typing import NamedTuple

import trio

from treadle.actors.inbox import Action, Item, ItemKind, Settle
from treadle.actors.settings import ITEM_MARK
from treadle.actors.track.actor import ended
from treadle.actors.track.limits import MAX_SAID
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.state import Track
from treadle.actors.track.values import Conclusion, Halt, Outcome
from treadle.adapters.git.git import Git, locate
from treadle.adapters.git.repository import exclude_locally, is_tracked
from treadle.app.authority import person
from treadle.app.hosting.runtime import Runtime, host_track
from treadle.app.tracks import Tracks
from treadle.engine.jobs.output import CHUNK_BYTES
from treadle.errors import Refusal, TreadleError
from treadle.interop.ynh_trajectory import (
    NOBODY,
    SENT_BACK,
    SET_UP_ERROR,
    TrajectoryTranslator,
    approval,
)
from treadle.text.durations import format_duration
from treadle.text.shorten import headline
from treadle.text.values import from_json, named, text, within
from treadle.ui.cli.output.terminal import warn
from treadle.ui.cli.signals import Signals
from treadle.views.narration import ending

MAX_LINE_BYTES = 16 * MAX_SAID  # JSON may spend twelve bytes on one character.

ACTIONS = ("approve_plan", "reject_plan", "approve_turn", "replace_feedback", "interrupt")


POLL_SECONDS = 0.05
FLUSH_SECONDS = 5  # After an interrupt, for a front end that has stopped reading.
MAX_WARNINGS = 20  # Of ignored messages. Nobody may be reading stderr, and a full pipe blocks.


class ControlMessage(NamedTuple):
    action: str
    feedback: str = ""


class LineSplitter:
    """Splits input that comes in pieces. Of an overlong line it keeps just enough to refuse it."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """An empty chunk is the end of the input."""
        *whole, rest = (self._rest + (chunk or b"\n")).split(b"\n")
        self._rest = rest[: MAX_LINE_BYTES + 1]
        return (line for line in whole if line.strip())


def read_control(line: bytes) -> ControlMessage:
    """Raises ValueError."""
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"it has over {MAX_LINE_BYTES:,} bytes")
    message = named(from_json(line.decode("utf-8-sig")))
    action = str(message.get("action")).strip().lower()
    if action not in ACTIONS:
        raise ValueError(f'its "action" must be one of {", ".join(ACTIONS)}')
    feedback = message.get("feedback", message.get("content"))  # TermQ's first name for it.
    if action != "replace_feedback" or feedback is None or not str(feedback).strip():
        return ControlMessage(action)
    with within('"feedback"'):
        if len(text(feedback)) > MAX_SAID:
            raise ValueError(f"it has over {MAX_SAID:,} characters")
    return ControlMessage(action, text(feedback))


def action_for(control: ControlMessage, gate: Item | None) -> tuple[Action, str]:
    """How a message settles the gate that is open. Raises ValueError if it does not."""
    if gate is None:
        raise ValueError(f"{control.action} came while no approval was asked for")
    at_plan = gate.kind is ItemKind.APPROACH
    fitting = ("approve_plan", "reject_plan") if at_plan else ("approve_turn",)
    if control.action not in (*fitting, "replace_feedback"):
        raise ValueError(f"{control.action} does not answer this gate. Send {fitting[0]}")
    if control.action == "reject_plan":
        return Action.REJECT, ""
    if not control.feedback:
        return approval(gate.kind), SENT_BACK.get(gate.kind, "")
    # Whoever writes something else in place of a request for permission has not allowed it.
    return Action.REJECT if gate.kind is ItemKind.PERMISSION else Action.ANSWER, control.feedback


class TrajectoryFile:
    """Unbuffered, so that a line is out when it has been written."""

    def __init__(self, descriptor: int, *, replace: bool = False) -> None:
        self._descriptor = descriptor
        self._stale = replace

    def write(self, data: bytes) -> None:
        if self._stale:  # Only now, so that a run which cannot start leaves the last one's file.
            self._stale = False
            os.ftruncate(self._descriptor, 0)
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[os.write(self._descriptor, rest) :]
            except BlockingIOError:  # Whoever made the pipe chose that.
                select([], [self._descriptor], [])


@contextmanager
def open_trajectory(target: str | None, folder: Path) -> Iterator[TrajectoryFile]:
    if target == "-":
        if sys.stdout is None:
            raise TreadleError("stdout is closed. Give --emit-jsonl a file.")
        hide(Path("/dev/stdout"), folder)
        yield TrajectoryFile(sys.stdout.fileno())
        return
    path = Path(target or os.devnull)
    try:
        file = path.open("ab")
    except OSError as error:
        raise TreadleError(f"cannot write {path}: {error.strerror}. Check the path.") from error
    with file:
        hide(path, folder)
        yield TrajectoryFile(file.fileno(), replace=path.is_file())


def hide(path: Path, folder: Path) -> None:
    """A file that grows in the work tree would pass for the agent's work, so git must ignore it."""
    path, root = path.resolve(), locate(folder, os.environ).root
    if not path.is_relative_to(root) or not path.is_file():
        return
    git = Git(root, os.environ)
    if is_tracked(git, path):
        raise TreadleError(f"git tracks {path}. Write the trajectory to another file.")
    exclude_locally(git, [path])


class YnhDriver:
    def __init__(
        self,
        tracks: Tracks,
        name: str,
        translator: TrajectoryTranslator,
        output: TrajectoryFile,
        *,
        listening: bool,
    ) -> None:
        self._tracks, self._name, self._translator, self._output = tracks, name, translator, output
        self._listening = listening and sys.stdin is not None
        self._position = 0
        self._unwritten = bytearray()
        self._gate: Item | None = None
        """The question that the front end has been sent, and has yet to answer."""
        self._warnings = 0
        self._interrupted, self._over = trio.Event(), trio.Event()

    def run(self, signals: Signals, wall: float | None) -> int:
        """Host the track to its end, at most `wall` seconds from its start. Gives the exit code."""
        trio.run(self._run, signals, wall)
        if conclusion := self._translator.conclusion:
            with suppress(OSError):
                warn(f"{self._name}: {ending(conclusion).text}")
        return SET_UP_ERROR if self._translator.exit_code is None else self._translator.exit_code

    async def _run(self, signals: Signals, wall: float | None) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._await_signal, signals)
            nursery.start_soon(self._listen)
            nursery.start_soon(self._write, nursery.cancel_scope)
            if wall:
                nursery.start_soon(self._enforce_wall_limit, wall)
            await self._host()
            self._catch_up()
            self._over.set()
            await self._interrupted.wait()
            await trio.sleep(FLUSH_SECONDS)
            nursery.cancel_scope.cancel()

    async def _host(self) -> None:
        tracks, name = self._tracks, self._name
        if not ended(track := tracks.get(name)) or track.outbox.has_urgent:
            dead = tracks.dead_owner(name)
            await host_track(tracks, name, self._follow, replacing=dead, until=ended)

    async def _enforce_wall_limit(self, wall: float) -> None:
        started, _ = next(self._tracks.history(self._name))
        await trio.sleep(max(0, started.time + wall - time.time()))
        late = Conclusion(Outcome.MAX_TIME, f"reached its limit of {format_duration(wall)}")
        self._tracks.command(self._name, RequestHalt(Halt.STOP_NOW, late))

    # Out

    def _catch_up(self) -> None:
        for record, event in self._tracks.history(self._name, self._position):
            self._position = record.position
            if ITEM_MARK not in record.stream:  # Its trajectory has room for one turn at a time.
                self._unwritten += self._translator.translate(record.time, event)

    async def _follow(self, _: Runtime) -> None:
        while True:
            self._catch_up()
            if self._translator.track.needs_person:
                self._settle_unasked(self._translator.track)
            await trio.sleep(POLL_SECONDS)

    def _settle_unasked(self, track: Track) -> None:
        """Settle a question that the front end is not to be asked, or can no longer answer."""
        if not (item := track.inbox.question or next(iter(track.inbox.requests), None)):
            return
        if track.inbox.question and item.kind in self._translator.gates:
            if not self._listening:
                self._interrupt()
        elif item.kind is ItemKind.APPROACH:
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
            self._gate = self._translator.open_gate
            try:
                await trio.to_thread.run_sync(self._output.write, data, abandon_on_cancel=True)
            except OSError as error:
                self._interrupt()
                self._warn(f"stopping, since the trajectory cannot be written: {error}.")
                await self._over.wait()
                break
        whole.cancel()

    # In

    async def _await_signal(self, signals: Signals) -> None:
        await signals.wait(self._tracks)
        self._interrupt()

    async def _listen(self) -> None:
        lines = LineSplitter()
        while self._listening:
            chunk = await trio.to_thread.run_sync(read_input, abandon_on_cancel=True)
            gate = self._gate  # What came in together cannot answer a later one.
            for line in lines.feed(chunk):
                try:
                    self._apply(line, gate)
                except (ValueError, Refusal) as error:
                    self._warn(f"a control message is ignored: {headline(str(error), 300)}")
            self._listening = bool(chunk)

    def _apply(self, line: bytes, gate: Item | None) -> None:
        control = read_control(line)
        if control.action == "interrupt":
            return self._interrupt()
        action, text = action_for(control, gate)
        assert gate
        try:
            self._tracks.command(self._name, Settle(gate.id, action, person(), text))
        except Refusal:  # The front end takes its answer to have closed the gate.
            self._unwritten += self._translator.gate(time.time(), gate)
            raise

    def _interrupt(self) -> None:
        self._interrupted.set()
        self._tracks.command(self._name, RequestHalt(Halt.STOP_NOW, by=person()))

    def _warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= MAX_WARNINGS:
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
