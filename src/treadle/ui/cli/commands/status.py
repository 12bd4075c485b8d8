"""The commands that show tracks and their events, once or as they change."""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby

import click
import msgspec

from treadle.app.commands.command import UNLIMITED
from treadle.app.commands.tracks import (
    GetTrackRequest,
    ListTracksRequest,
    TrackList,
    get_track,
    list_tracks,
)
from treadle.app.fleets import failures
from treadle.engine.log.store import Log, Record
from treadle.ui.cli.common import cli_caller, open_tracks
from treadle.ui.cli.flags import json_flag, track_names
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import on_screen, paint, rows, show, show_json, warn
from treadle.views.history import TrackHistory
from treadle.views.narration import Line, narrate
from treadle.views.status import Status, awaiting_host, moment

FOLLOW_SECONDS = 0.1
QUIET_SECONDS = 2  # Before a follower looks whether anything is left to wait for.
NO_TRACKS = Line("plain", 'No tracks yet. Start one: treadle run "TASK" --check COMMAND')


WATCH_POLL_SECONDS = 0.25
STALE_SECONDS = 1  # A host's death, a countdown and a resized window leave no event.
SLEEP_FACTOR = (
    10  # Times as long as a look took, so that a thousand tracks do not take a whole core.
)

TOP = "\x1b[H"
ERASE_ROW = "\x1b[2K"
ERASE_BELOW = "\x1b[J"


@click.command()
@click.argument("name", required=False, shell_complete=track_names)
@click.option("--watch", "-w", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@json_flag
def status(name: str | None, watch: bool, as_json: bool) -> None:
    """Show where one track stands, or all of them.

    \b
    Example:
      treadle status make-the-tests-pass --json
    """
    caller = cli_caller()
    tracks = caller.tracks

    def ask() -> TrackList:
        if name is None:
            return list_tracks(caller, ListTracksRequest(limit=UNLIMITED))
        return get_track(caller, GetTrackRequest(name))

    def look() -> list[Status]:
        return ask().tracks

    def lines(every: list[Status]) -> Iterable[Line]:
        if name is not None:
            return render.details(
                every[0], () if watch else render.earlier_remarks(tracks, every[0])
            )
        return render.table(every) if every else [NO_TRACKS]

    def report(every: list[Status]) -> None:
        show_json(every if name is None else every[0]) if as_json else show(lines(every))

    if not watch:
        for warning in (found := ask()).warnings:
            warn(warning)
        report(found.tracks)
        if name is None and not as_json:
            show(line for item in failures.gather(tracks)[0] for line in render.inbox_item(item))
        return
    with suppress(KeyboardInterrupt):
        if on_screen() and not as_json:
            draw(map(lines, map(unfinished_first, poll_statuses(tracks.log, look))))
        else:
            for every, _ in groupby(poll_statuses(tracks.log, look)):
                report(every)


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the track ends.")
@json_flag
def log(name: str, follow: bool, as_json: bool) -> None:
    """Show what has happened in a track.

    \b
    Example:
      treadle log make-the-tests-pass --follow
    """
    tracks = open_tracks()
    replica = tracks.replica(name)
    position, look_at, history = 0, 0.0, TrackHistory()
    while True:
        replica.catch_up()
        for record, event in tracks.history(name, position):
            history.add(record, event)
            show_json(as_object(record)) if as_json else show(stamped(record, event, history))
            position, look_at = record.position, time.monotonic() + QUIET_SECONDS
        if not follow or replica.state.ended_for_good:
            if replica.state.conclusion and not as_json:
                show(render.evidence(tracks.status(replica.state)))
            return
        if time.monotonic() > look_at:
            current, look_at = tracks.status(replica.state), time.monotonic() + QUIET_SECONDS
            if current.waits_for_host:
                warn(awaiting_host(current))
                look_at = math.inf
            elif not current.hosted:
                warn(f"{name} is not running. To continue: {current.next_command}")
                look_at = math.inf  # Once is enough, until something happens.
        time.sleep(FOLLOW_SECONDS)


def as_object(record: Record) -> dict[str, object]:
    return record._asdict() | {"time": moment(record.time), "data": msgspec.Raw(record.data)}


def stamped(record: Record, event: object, history: TrackHistory) -> Iterator[Line]:
    clock = f"{datetime.fromtimestamp(record.time):%H:%M:%S}"
    for tone, text, margin in narrate(event, history):
        yield Line(tone, text, f"{clock} {margin}")


def poll_statuses(log: Log, look: Callable[[], list[Status]]) -> Iterator[list[Status]]:
    """The statuses, again whenever they may have changed."""
    while True:
        head, began = log.head(), time.monotonic()
        statuses = look()
        took = time.monotonic() - began
        yield statuses
        time.sleep(max(WATCH_POLL_SECONDS, SLEEP_FACTOR * took))
        while log.head() == head and time.monotonic() < began + STALE_SECONDS:
            time.sleep(WATCH_POLL_SECONDS)


def unfinished_first(statuses: list[Status]) -> list[Status]:
    """What does not fit on the screen should be what matters least."""
    return sorted(statuses, key=lambda status: (status.state != "needs_you", bool(status.outcome)))


def draw(frames: Iterable[Iterable[Line]]) -> None:
    """Write each frame over the last, and nothing while they look the same.

    This sets no terminal mode, so any signal may end it.
    """
    shown = ""
    for lines in frames:
        width, height = shutil.get_terminal_size()
        screen = "".join(f"{ERASE_ROW}{row}\n" for row in cropped(lines, width, height - 1))
        if screen != shown:
            scroll_away = "" if shown else "\n" * (height - 1)
            sys.stdout.write(scroll_away + TOP + screen + ERASE_BELOW)
            sys.stdout.flush()
            shown = screen


def cropped(lines: Iterable[Line], width: int, height: int) -> list[str]:
    every = [
        paint(line.tone, row[start : start + width])
        for line in lines
        for row in rows(line, width)
        for start in range(0, len(row) or 1, width)
    ]
    if len(every) <= height:
        return every
    return [*every[: height - 1], paint("quiet", f"… and {len(every) - height + 1} more lines")]
