"""What most commands need: the log, a host for what they record, and a file to write."""

import os
import sys
from pathlib import Path

import click

from treadle.adapters.home import Home
from treadle.app.authority import supervised
from treadle.app.starting import renames
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.cli.output.terminal import warn
from treadle.ui.ipc import lifecycle


def open_tracks(*, upgrade_daemon: bool = True) -> Tracks:
    """The log, open until the command ends.

    A daemon of an older release is replaced first, since our first event may shut it out of the
    log. An agent's command leaves it, because the new daemon would end with the agent's job.
    Then tracks follow their repository to this folder, if it has been renamed.
    """
    lifecycle.require_same_log(home := Home.find())
    tracks = click.get_current_context().with_resource(Tracks.open(home))
    daemon = lifecycle.incumbent(home) if upgrade_daemon else None
    if daemon and lifecycle.outdated(daemon) and not supervised(home):
        from treadle.ui.ipc import ensure_host

        ensure_host.replace_daemon(tracks, daemon.pid)
    for news in renames.follow(tracks, Path(), os.environ) if upgrade_daemon else ():
        warn(news)
    return tracks


def see_hosted(tracks: Tracks, name: str) -> None:
    from treadle.ui.ipc import ensure_host

    for warning in ensure_host.see_hosted(tracks, name):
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
