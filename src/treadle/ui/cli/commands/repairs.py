"""The commands of CI repair."""

import os
import time
from pathlib import Path
from typing import Any

import click
from msgspec.structs import asdict

from treadle.actors.track.state import Track
from treadle.app.commands import repairs as commands
from treadle.app.repairs import DECIDED, TERMS, blocking_items, renew_credential
from treadle.app.settings.options import OPTIONS
from treadle.app.temporary_host import POLL_SECONDS, STOP_SECONDS
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.cli.common import cli_caller, ensure_hosted
from treadle.ui.cli.flags import GroupedHelp, flags_for, given, json_flag, track_names
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.ui.cli.output.timeline import attempt_lines
from treadle.views import status_text
from treadle.views.narration import Line
from treadle.views.status import RepairStatus, Status


@click.group()
def repair() -> None:
    """Have the agent fix a branch when its CI fails, with nobody present.

    \b
    Example:
      treadle repair enable --attempts 3 --deadline 4h --push
    """


@repair.command(cls=GroupedHelp)
@click.argument("name", required=False, shell_complete=track_names)
@flags_for(TERMS)
@flags_for(OPTIONS, decided=DECIDED)
def enable(name: str | None, **flags: Any) -> None:
    """Watch a track's branch, or the current one, and give the agent each red commit.

    If there is no such track, one is made, in a worktree of its own at the remote tip.

    \b
    Example:
      treadle repair enable --attempts 3 --deadline 4h --push --check pytest
    """
    terms, caller = given({term.key: flags.pop(term.key) for term in TERMS}), cli_caller()
    request = commands.EnableRepairRequest(
        dict(os.environ), name, str(Path.cwd()), terms, given(flags)
    )
    done = commands.enable(caller, request)
    tracks, name = caller.tracks, done.status.name
    for warning in done.warnings:
        warn(warning)
    ensure_hosted(tracks, name)
    show(
        [
            Line("heading", f"{name} is with the daemon."),
            *status_text.repair(repair_of(done.status), time.time()),
        ]
    )
    click.echo(f"  To watch it: treadle log {name} --follow")
    click.echo(f"  To end it: treadle repair cancel {name}")


@repair.command()
@click.argument("name", shell_complete=track_names)
def cancel(name: str) -> None:
    """End repair for a track. An attempt is interrupted, and its work kept under a private ref.

    \b
    Example:
      treadle repair cancel repair-fix-totals
    """
    caller = cli_caller()
    tracks = caller.tracks
    repair_of(tracks.status(tracks.get(name)))
    cancelled = commands.cancel(caller, commands.CancelRepairRequest(name)).changed
    ensure_hosted(tracks, name)
    replica, deadline = tracks.replica(name), time.monotonic() + STOP_SECONDS
    while replica.state.repairs.attempt and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        replica.catch_up()
    click.echo(f"Repair {'is cancelled' if cancelled else 'had ended already'} for {name}.")
    show(status_text.repair(repair_of(tracks.status(tracks.get(name))), time.time()))


@repair.command()
@click.argument("name", shell_complete=track_names)
@click.option("--full", is_flag=True, help="Show whole prompts.")
@json_flag
def status(name: str, full: bool, as_json: bool) -> None:
    """Show the attempts used, the time left, the authority to push, and each attempt's trail.

    \b
    Example:
      treadle repair status repair-fix-totals
    """
    reply = commands.list_repairs(cli_caller(), commands.ListRepairsRequest(name))
    track, found, attempts = reply.track, repair_of(reply.track), reply.attempts
    if as_json:
        show_json({**asdict(found), "trail": attempts})
        return
    show(
        [
            Line("heading", f"{name}: {status_text.phase(track, time.time())}"),
            *status_text.repair(found, time.time(), latest=False),
        ]
    )
    show(attempt_lines(attempts, full=full))
    show(render.inbox(track.inbox, whole=False))


def renew_repair_credential(tracks: Tracks, track: Track) -> bool:
    """Give a repair that is held up this shell's credential, if that is another one and works."""
    try:
        if not blocking_items(track) or not renew_credential(tracks, track, os.environ):
            return False
    except TreadleError as error:
        warn(f"repair keeps its credential: {error}")
        return False
    ensure_hosted(tracks, track.name)
    click.echo(f"Repair continues for {track.name}, with this shell's credential.")
    return True


def repair_of(track: Status) -> RepairStatus:
    if track.repair:
        return track.repair
    name = track.name
    raise TreadleError(f"{name} has never had repair. To enable it: treadle repair enable {name}")
