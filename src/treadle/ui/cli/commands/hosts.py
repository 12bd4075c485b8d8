"""The command that lists hosts."""

import click

from treadle.app.hosting.roster import listing
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.flags import json_flag
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, show_json
from treadle.views.hosts import HostStatus


@click.command()
@json_flag
def hosts(as_json: bool) -> None:
    """List the daemons and foreground runs, on every machine that shares the log.

    \b
    Example:
      treadle hosts --json
    """
    every = listing(open_tracks())
    if as_json:
        show_json(every)
    elif every:
        heading = ("MACHINE", "PID", "STATE", "SLOTS", "TRACKS", "AGENTS", "WATCHES")
        show(render.columns([heading, *map(row, every)]))
    else:
        click.echo("No host is running. Start one: treadle daemon start")


def row(host: HostStatus) -> tuple[str, ...]:
    daemon = host.max_running is not None
    return (
        host.machine + " (here)" * host.here,
        str(host.pid),
        ("daemon" if daemon else "foreground") if host.alive else "silent",
        f"{host.running}/{host.max_running}" if daemon and host.alive else "-",
        str(len(host.tracks)),
        ", ".join(host.agents) or "-",
        ", ".join(host.watches) or "-",
    )
