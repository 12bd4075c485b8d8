"""Hosting one track in this process: its log as it grows, a status line, and its questions."""

import os
import shutil
import signal
import sys
import time
from functools import partial
from select import select
from typing import NoReturn, Self

import trio

from treadle.actors.inbox import CHECK, OPERANDS, Action, Settle, usage
from treadle.actors.track.actor import ended, ended_or_needs_person
from treadle.actors.track.events import PersonAsked, TrackEnded
from treadle.actors.track.messages import Command, RequestHalt, Resume
from treadle.actors.track.state import Checking, RunningItems, Waiting, Working
from treadle.actors.track.values import Halt
from treadle.adapters.checks.declarations import read_checks
from treadle.adapters.replay.window import history_at
from treadle.app import daemon
from treadle.app.authority import person
from treadle.app.history.summaries import read_summary
from treadle.app.hosting.runtime import Runtime, host_track, open_signals
from treadle.app.starting.resume import vet_changes
from treadle.app.tracks import Tracks
from treadle.engine.log.store import LogError
from treadle.engine.owner import Owner
from treadle.errors import TreadleError
from treadle.text import values
from treadle.text.durations import format_duration
from treadle.text.redaction import strip_controls
from treadle.text.shorten import headline
from treadle.ui.cli.output import render
from treadle.ui.cli.output.item_rows import item_rows
from treadle.ui.cli.output.terminal import ERASE, on_screen, paint, screen_width, show, warn
from treadle.views import status_text
from treadle.views.inbox import InboxItem, inbox_of
from treadle.views.narration import Line, narrate, open_headings
from treadle.views.status import status_of
from treadle.views.summary_text import WIDTH, summary_lines

REFRESH_SECONDS = 0.1
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

UNWRAPPED = "\x1b[?7l{}\x1b[?7h"  # A line that wrapped could not be erased.
UP = "\x1b[A"


def run_in_foreground(tracks: Tracks, name: str, replacing: Owner | None, position: int) -> int:
    """Run a track until it ends, or needs a person who is not here. Gives the exit code."""
    replica = tracks.replica(name)
    detached = replica.state.settings.detach
    if not replica.state.conclusion or (replica.state.outbox.has_urgent and not detached):
        try:
            trio.run(host_with_display, tracks, name, replacing, position)
        except* (LogError, KeyboardInterrupt):
            warn(f"the agent may still be running. To end it: treadle stop {name} --now")
            raise
        show([Line("plain", "")])
        replica.catch_up()
    if replica.state.settings.detach and not replica.state.conclusion:
        show([render.with_daemon(name)])
        return 0
    if replica.state.repairs.enabled:  # As `--pr` asked.
        daemon.ensure_adopted(tracks, name)
    show(summary_lines(read_summary(tracks, name), time.time(), screen_width() or WIDTH))
    return tracks.status(replica.state).exit_code


async def host_with_display(
    tracks: Tracks, name: str, replacing: Owner | None, position: int
) -> None:
    can_ask = sys.stdin.isatty() and sys.stdout.isatty()
    until = ended if can_ask else ended_or_needs_person
    with Display(tracks, name, position, can_ask=can_ask) as display:
        side_task = partial(stop_on_ctrl_c, display, name)
        await host_track(tracks, name, side_task, replacing=replacing, until=until, hand_over=True)


async def stop_on_ctrl_c(display: "Display", name: str, runtime: Runtime) -> None:
    """The first Ctrl-C stops, and the second stops now. Other signals kill, which is safe."""
    with open_signals(runtime.tracks, signal.SIGINT) as signals:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(display.follow, runtime)
            async for _ in signals:
                halt = Halt.STOP_NOW if runtime.tracks.get(name).run.stopping else Halt.STOP
                await runtime.command(name, RequestHalt(halt, by=person()))


def status_row(parts: list[Line]) -> str:
    """The first part, and as many more as fit whole."""
    texts = [strip_controls(part.text) for part in parts]
    while len(texts) > 1 and len(" · ".join(texts)) > shutil.get_terminal_size().columns:
        texts.pop()
    return UNWRAPPED.format(" · ".join(map(paint, (part.tone for part in parts), texts)))


class Display:
    def __init__(self, tracks: Tracks, name: str, position: int, *, can_ask: bool) -> None:
        self._tracks = tracks
        self._name = name
        self._replica = tracks.replica(name)
        self._position = position
        self._history = history_at(tracks.log, self._replica.state, self._replica.version, position)
        self._can_ask = can_ask
        self._live = on_screen()
        self._began = time.monotonic()

    def __enter__(self) -> Self:
        show(open_headings(self._history))
        return self

    def __exit__(self, *_: object) -> None:
        self._catch_up()

    async def follow(self, runtime: Runtime) -> NoReturn:
        while True:
            self._catch_up()
            if self._can_ask and self._replica.state.needs_person:
                await self._ask(runtime, inbox_of(self._replica.state)[0])
                continue
            if self._live:
                self._draw_status()
            await trio.sleep(REFRESH_SECONDS)

    def _catch_up(self, prompt: str = "") -> None:
        """A prompt that is on the screen stays beneath anything new."""
        if self._live or self._can_ask:
            self._replica.catch_up()
        lines = []
        for record, event in self._history.follow(self._tracks.history(self._name, self._position)):
            self._position = record.position
            if not isinstance(event, TrackEnded | PersonAsked):  # Those get a fuller showing.
                lines += narrate(event, self._history, brief=True)
        if lines or not prompt:
            sys.stdout.write(ERASE * self._live)
            show(lines)
            print(prompt, end="", flush=True)

    def _draw_status(self) -> None:
        track = self._replica.state
        status = status_of(track, os.getpid())
        elapsed = time.monotonic() - self._began
        busy = isinstance(track.phase, Working | Checking | Waiting | RunningItems)
        spinner = SPINNER[int(elapsed / REFRESH_SECONDS) % len(SPINNER)] if busy else "·"
        hint = status.next_command or ("Ctrl-C stops now" if track.run.stopping else "Ctrl-C stops")
        item = status.items and not status.items.running and status.items.current
        top = [
            Line("heading", f"{spinner} {status_text.phase(status, time.time())}"),
            Line("plain", format_duration(int(elapsed))),
            *([Line("plain", headline(item, 40))] if item else []),
            Line("quiet", hint),
        ]
        figures = Line("plain", "  " + " · ".join(status_text.figures(status)))
        bottom = [figures, *map(status_text.mark, status.checks)]
        width, height = shutil.get_terminal_size()
        items = item_rows(status, self._history.items, time.time(), width, height - 3)
        rows = [status_row(top), *(status_row([row]) for row in items), status_row(bottom)]
        sys.stdout.write("\n".join(rows) + UP * (len(rows) - 1) + "\r")
        sys.stdout.flush()

    async def _ask(self, runtime: Runtime, item: InboxItem) -> None:
        """Take lines from the terminal until the item is settled, here or elsewhere."""
        menu = {usage(choice.action): choice.effect for choice in item.choices}
        discard_typing()
        show([Line("plain", ""), *status_text.question(item), *status_text.menu(menu)])
        while self._is_open(item):
            print(prompt := f"Type one of {', '.join(menu)}: ", end="", flush=True)
            line = await self._line_about(item, prompt)
            if not line:
                show([Line("plain", "")])
                return
            try:
                if command := self._understand(item, line):
                    await runtime.command(self._name, command)
            except (TreadleError, ValueError) as error:
                warn(error)

    def _is_open(self, item: InboxItem) -> bool:
        self._replica.catch_up()
        return inbox_of(self._replica.state)[:1] == [item]

    async def _line_about(self, item: InboxItem, prompt: str) -> str:
        """Empty if the item is settled first, or the input ends."""
        while True:
            with trio.move_on_after(REFRESH_SECONDS) as waited:
                await trio.lowlevel.wait_readable(sys.stdin)
            if not self._is_open(item):
                return ""
            if not waited.cancelled_caught:
                line = sys.stdin.readline()
                self._can_ask = bool(line)
                return line
            if self._replica.state.parallel.count:  # Other items go on meanwhile.
                self._catch_up(prompt)

    def _understand(self, item: InboxItem, line: str) -> Command | None:
        word, _, text = line.strip().partition(" ")
        action = word.lower()
        offered = any(choice.action == action for choice in item.choices)
        if not offered or (action in OPERANDS) != bool(text):
            return None
        if action != CHECK:
            return Settle(item.id, Action(action), person(), text and values.text(text))
        flags = {"checks": read_checks(text)}
        changes = vet_changes(self._tracks.home, self._replica.state, flags, os.environ)
        if not changes:
            raise TreadleError("that is the check already.")
        return Resume(changes, by=person())


def discard_typing() -> None:
    """What was typed before a question was shown cannot be an answer to it."""
    while select([sys.stdin], [], [], 0)[0] and sys.stdin.readline():
        pass
