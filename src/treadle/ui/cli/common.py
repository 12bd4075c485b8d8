"""What most commands need: the log, a host for what they record, and a file to write."""

import os
import sys
from pathlib import Path

import click

from treadle.adapters.home import Home
from treadle.app import daemon, renames
from treadle.app.authority import person, supervised
from treadle.app.commands.command import Caller, Interface
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.cli.output.terminal import warn


def open_tracks(*, upgrade_daemon: bool = True) -> Tracks:
    """The log, open until the command ends.

    A daemon of an older release is replaced first, since our first event may shut it out of the
    log. An agent's command leaves it, because the new daemon would end with the agent's job.
    Then tracks follow their repository to this folder, if it has been renamed.
    """
    daemon.require_same_log(home := Home.find())
    tracks = click.get_current_context().with_resource(Tracks.open(home))
    running = daemon.running_daemon(home) if upgrade_daemon else None
    if running and daemon.outdated(running) and not supervised(home):
        daemon.replace_daemon(tracks, running.pid)
    for notice in renames.follow(tracks, Path(), os.environ) if upgrade_daemon else ():
        warn(notice)
    return tracks


def cli_caller(key: str | None = None, tracks: Tracks | None = None) -> Caller:
    return Caller(
        open_tracks() if tracks is None else tracks, Interface.CLI, person(), os.environ, key
    )


def ensure_hosted(tracks: Tracks, name: str) -> None:
    for warning in daemon.ensure_hosted(tracks, name):
        click.echo(warning)


def save(output: str, data: bytes, home: Home) -> None:
    """Write to the file that a person named, or for "-" to standard output."""
    if output == "-":
        sys.stdout.buffer.write(data)
    elif Path(output).resolve().parent == home.path:
        raise TreadleError(f"{output} is in the state folder, beside the log. Write it elsewhere.")
    else:
        try:
            Path(output).write_bytes(data)
        except OSError as error:
            raise TreadleError(f"cannot write {output}: {error.strerror}. Check it.") from error
