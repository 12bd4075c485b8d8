"""The commands that only look."""

import time
from collections.abc import Iterator
from datetime import datetime

import click
import msgspec

from treadle.cli import render
from treadle.cli.common import json_flag, open_tracks, show, show_json, warn
from treadle.cli.completion import track_names
from treadle.log.store import Record
from treadle.views.narration import Line, narrate
from treadle.views.status import Status, moment

FOLLOW_SECONDS = 0.1


@click.command()
@click.argument("name", required=False, shell_complete=track_names)
@json_flag
def status(name: str | None, as_json: bool) -> None:
    """Show where one track stands, or all of them.

    \b
    Example:
      treadle status make-the-tests-pass --json
    """
    if name is not None:
        tracks = open_tracks()
        one = tracks.status(tracks.get(name))
        show_json(one) if as_json else show(render.details(one))
    elif as_json:
        show_json(statuses())
    elif every := statuses():
        show(render.table(every))
    else:
        click.echo('No tracks yet. Start one: treadle run "TASK" --check COMMAND')


@click.command()
@json_flag
def inbox(as_json: bool) -> None:
    """List everything that waits for a person.

    \b
    Example:
      treadle inbox
    """
    items = [item for one in statuses() for item in one.inbox]
    if as_json:
        show_json(items)
    elif items:
        show(line for item in items for line in render.inbox_item(item))
    else:
        click.echo("Nothing needs you.")


def statuses() -> list[Status]:
    readable, unreadable = open_tracks().all()
    for error in unreadable:
        warn(error)
    return readable


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option("--follow", "-f", is_flag=True, help="Go on printing until the track ends.")
@json_flag
def log(name: str, follow: bool, as_json: bool) -> None:
    """Show what has happened in a track.

    \b
    Example:
      treadle log make-the-tests-pass --follow
    """
    tracks = open_tracks()
    replica = tracks.replica(name)
    position = 0
    while True:
        replica.catch_up()
        for record, event in tracks.history(name, position):
            show_json(as_object(record)) if as_json else show(stamped(record, event))
            position = record.position
        if not follow or replica.state.conclusion:
            return
        time.sleep(FOLLOW_SECONDS)


def as_object(record: Record) -> dict[str, object]:
    return record._asdict() | {"time": moment(record.time), "data": msgspec.Raw(record.data)}


def stamped(record: Record, event: object) -> Iterator[Line]:
    clock = f"{datetime.fromtimestamp(record.time):%H:%M:%S}"
    for tone, text, margin in narrate(event):
        yield Line(tone, text, f"{clock} {margin}") if margin else Line(tone, f"{clock} {text}")
