"""The commands that set a track going, and stay to host it."""

import os
import sys
import time
from pathlib import Path

import click

from treadle.actors.track.messages import Restart, Resume
from treadle.app.authority import person, require_person
from treadle.app.force_stop import stop_now
from treadle.app.starting import (
    admission,
    anywhere_tracks,
    plan_track,
    resumption,
    settings_change,
    wakeup,
)
from treadle.app.starting.preparation import Request
from treadle.app.tracks import Tracks
from treadle.engine.ownership import Owner
from treadle.errors import TreadleError
from treadle.interop.ralph_handover import LOOP_FILE, LoopFile
from treadle.ui.cli.common import open_tracks, see_hosted
from treadle.ui.cli.completion import track_names
from treadle.ui.cli.flags import changeable_flags, given, setting_flags
from treadle.ui.cli.output.bundles import run_command
from treadle.ui.cli.output.render import with_daemon
from treadle.ui.cli.output.terminal import show, warn
from treadle.views.narration import Line


@click.command()
@click.argument("task", metavar="[TASK|@FILE]", required=False)
@click.option("--name", metavar="NAME", help="Name the track. By default, after the task.")
@click.option(
    "--dry-run", is_flag=True, help="Print the first prompt, the command and the limits, and stop."
)
@click.option(
    "--anywhere",
    is_flag=True,
    help="Let any daemon on the log claim it, and work in its own clone of the remote.",
)
@click.option(
    "--push",
    is_flag=True,
    help="With --anywhere: push each accepted iteration, so that the track outlives its machine.",
)
@setting_flags
def run(
    task: str | None, name: str | None, dry_run: bool, anywhere: bool, push: bool, **flags: object
) -> None:
    """Have an agent work on a task until its checks pass.

    Kill it at any moment and type the same command again: it goes on where it stood.

    \b
    Example:
      treadle run "Make the tests pass" --agent claude --check pytest
    """
    asked = anywhere_tracks.implied(given(flags), anywhere=anywhere, push=push)
    request = Request(task, name, asked, Path.cwd(), os.environ, anywhere=anywhere, push=push)
    if dry_run:
        from treadle.ui.cli.output.preview import show_preview

        show_preview(request)
    else:
        sys.exit(start(open_tracks(), request))


def start(tracks: Tracks, request: Request, *opening: str) -> int:
    """Start or continue a track and host it. Gives the exit code."""
    position = tracks.log.head()
    name, new, warnings = admission.run(tracks, request)
    for warning in warnings:
        warn(warning)
    if new:
        show(Line("plain", line) for line in opening)
    elif not tracks.get(name).conclusion:
        click.echo(f"Going on with {name}.")
    return host(tracks, name, tracks.dead_owner(name), position)


def host(tracks: Tracks, name: str, replacing: Owner | None, position: int) -> int:
    if tracks.get(name).settings.detach and not tracks.get(name).conclusion:
        see_hosted(tracks, name)
        show([with_daemon(name)])
        return 0
    from treadle.ui.cli.hosting import foreground  # Only a host needs trio.

    code = foreground.host(tracks, name, replacing, position)
    if plan_track.wrote_bundle(track := tracks.get(name)):
        lines = ("", "The bundle is in .ralph/. To run it:", run_command(track, Path.cwd()))
        show(Line("plain", line) for line in lines)
    return code


@click.command()
@click.argument("name", required=False, shell_complete=track_names)
@click.option("--force", is_flag=True, help="Go on even though the track is complete.")
@changeable_flags
def resume(name: str | None, force: bool, **flags: object) -> None:
    """Go on with a track, changing any of its settings.

    Without NAME: this workspace's unfinished or latest track, or the loop in .ralph/loop.md.

    \b
    Example:
      treadle resume make-the-tests-pass --max-iterations 200
    """
    tracks = open_tracks()
    require_person(tracks.home, "resume a track")  # Taking over a loop file too.
    found = resumption.find(tracks, Path.cwd(), os.environ) if name is None else name
    if isinstance(found, LoopFile):
        request = resumption.takeover(found, given(flags), Path.cwd(), os.environ)
        taking = f"Taking over the loop in {LOOP_FILE}, at iteration {found.iteration}."
        sys.exit(start(tracks, request, taking, resumption.left_behind(found)))
    name = found
    before, position = tracks.get(name), tracks.log.head()
    if (status := tracks.status(before)).elsewhere:
        wakeup.revive(tracks, name, Resume(given(flags), force, person()), os.environ)
        click.echo(f"{name} is resumed, on {status.machine}.")
        see_hosted(tracks, name)
        return
    if before.repairs.in_force:
        from treadle.ui.cli.commands.repairs import regain_access

        if regain_access(tracks, before) and before.conclusion and not (force or given(flags)):
            return
    owner = tracks.owner_at_work(name)
    # Only a host with work in flight writes heartbeats.
    silent = owner and owner.stale(time.time()) and tracks.status(before).state == "running"
    wakeup.revive(tracks, name, Resume(given(flags), force, person()), os.environ)
    moves = tracks.get(name).settings.detach != before.settings.detach
    if owner and owner.responsive and not silent and not moves:
        click.echo(f"{name} goes on in process {owner.host.pid}.")
    else:
        sys.exit(host(tracks, name, owner, position))


@click.command()
@click.argument("name", shell_complete=track_names)
@changeable_flags
def restart(name: str, **flags: object) -> None:
    """Begin a track again at iteration 1, with its limits reset. Its files stay as they are.

    \b
    Example:
      treadle restart make-the-tests-pass
    """
    tracks = open_tracks()
    require_person(tracks.home, "restart a track")  # Before it is stopped.
    status = tracks.status(tracks.local(name, "restart it"))
    if status.hosted and status.state in ("running", "waiting"):
        raise TreadleError(
            f"{name} is running, in process {status.host_pid}. First: treadle stop {name} --now"
        )
    settings_change.vet_changes(tracks.home, tracks.get(name), given(flags), os.environ)
    if not status.outcome:
        stop_now(tracks, name, person())
    owner, position = tracks.owner_at_work(name), tracks.log.head()
    wakeup.revive(tracks, name, Restart(given(flags), person()), os.environ)
    sys.exit(host(tracks, name, owner, position))
