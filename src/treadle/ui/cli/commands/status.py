"""The commands that show tracks and their events, once or as they change."""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import groupby
from pathlib import Path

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
from treadle.app.recent import RECENT_SECONDS
from treadle.app.settings.options import DURATION, OptionSpec
from treadle.engine.log.store import Log, Record
from treadle.text.durations import format_duration
from treadle.text.shorten import counted
from treadle.ui.cli.common import cli_caller, open_tracks
from treadle.ui.cli.flags import flag_for, json_flag, track_names
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import (
    on_screen,
    paint,
    rows,
    screen_width,
    show,
    show_json,
    warn,
)
from treadle.views import status_text
from treadle.views.history import TrackHistory
from treadle.views.narration import Line, narrate
from treadle.views.status import Status, awaiting_host, moment

FOLLOW_SECONDS = 0.1
QUIET_SECONDS = 2  # Before a follower looks whether anything is left to wait for.
NO_TRACKS = Line("plain", 'No tracks yet. Start one: treadle run "TASK" --check COMMAND')
MORE = Line("quiet", "For older tracks, and those of other repositories: treadle status --all")

SINCE = OptionSpec("since", DURATION, "Tracks that have worked within this time. [1d]")


WATCH_POLL_SECONDS = 0.25
STALE_SECONDS = 1  # A host's death, a countdown and a resized window leave no event.
SLEEP_FACTOR = 10  # Times as long as a look took, so that 1,000 tracks do not take a core.

TOP = "\x1b[H"
ERASE_ROW = "\x1b[2K"
ERASE_BELOW = "\x1b[J"


@click.command()
@click.argument("name", required=False, shell_complete=track_names)
@click.option("--watch", "-w", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@click.option(
    "--all", "every", is_flag=True, help="List older tracks too, and other repositories'."
)
@json_flag
def status(name: str | None, watch: bool, every: bool, as_json: bool) -> None:
    """Show where one track stands, or this repository's unfinished and recent ones.

    With --json, the list has every track.

    \b
    Example:
      treadle status make-the-tests-pass --json
    """
    caller = cli_caller()
    tracks = caller.tracks

    here, updated = None if every or as_json else working_folder(), dict[str, datetime]()

    def ask() -> TrackList:
        if name is not None:
            return get_track(caller, GetTrackRequest(name))
        found = list_tracks(caller, ListTracksRequest(limit=UNLIMITED, recent_in=here))
        updated.update(found.updated_at)
        return found

    def look() -> list[Status]:
        return ask().tracks

    def lines(shown: list[Status]) -> Iterable[Line]:
        if name is not None:
            remarks = () if watch else render.earlier_remarks(tracks, shown[0])
            return render.details(shown[0], remarks)
        names = {one.name for one in shown}
        others = (other for other in tracks.names() if other not in names)
        has_more = here and not all(map(tracks.is_removed, others))
        return [*render.table(shown, updated), *[MORE] * bool(has_more)] or [NO_TRACKS]

    def report(shown: list[Status]) -> None:
        show_json(shown if name is None else shown[0]) if as_json else show(lines(shown))

    if not watch:
        for warning in (found := ask()).warnings:
            warn(warning)
        report(found.tracks)
        if name is None and not as_json:
            show(
                line for item in failures.gather(tracks)[0] for line in status_text.inbox_item(item)
            )
        return
    with suppress(KeyboardInterrupt):
        if on_screen() and not as_json:
            draw(map(lines, map(unfinished_first, poll_statuses(tracks.log, look))))
        else:
            for shown, _ in groupby(poll_statuses(tracks.log, look)):
                report(shown)


@click.command()
@click.argument("name", required=False, shell_complete=track_names)
@flag_for(SINCE)
@click.option(
    "--all", "whole", is_flag=True, help="Leave out no track, fold no list, and cut no line."
)
@json_flag
def summary(name: str | None, since: float | None, whole: bool, as_json: bool) -> None:
    """Tell what needs you, what was flagged, and how each item or iteration went.

    Without NAME: this repository's unfinished tracks, and those of the last day.

    \b
    Example:
      treadle summary --since 12h
    """
    from treadle.app.commands import history  # `status` must not wait for these.
    from treadle.views.summary_text import WIDTH, summary_lines

    if name is not None and since is not None:
        raise click.UsageError("--since chooses among tracks. Leave it out, or the name.")
    seconds = since or RECENT_SECONDS
    request = history.SummaryRequest(name, working_folder(), seconds)
    if whole or as_json:
        request = msgspec.structs.replace(request, limit=UNLIMITED)
    found = history.summary(cli_caller(), request)
    for warning in found.warnings:
        warn(warning)
    if as_json:
        show_json(found.summaries if name is None else found.summaries[0])
        return
    for number, one in enumerate(found.summaries):
        show([Line("plain", "")] * bool(number))
        show(summary_lines(one, time.time(), screen_width() or WIDTH, whole=whole))
    if found.left_out:
        more = f"{counted(found.left_out, 'more track')}. To see all: treadle summary --all"
        show([Line("plain", ""), Line("quiet", more)])
    if not found.summaries:
        click.echo(f"No track has worked here in the last {format_duration(seconds)}.")


def working_folder() -> str:
    with suppress(OSError):  # It may be a worktree that was removed.
        return str(Path.cwd())
    return "/"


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
                show(status_text.evidence(tracks.status(replica.state)))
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
