"""The commands that set rivals on one task, and merge the best."""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import click

from treadle.actors.fleet import FLEET, MAX_SIZE, MIN_SIZE, Fleet, is_starting
from treadle.actors.promotion import PromotionRefused
from treadle.app.authority import person
from treadle.app.fleets import failures, fleet_start
from treadle.app.fleets.lineup import USUAL_SIZE, line_up, read_rival
from treadle.app.settings import config
from treadle.app.starting.preparation import Request
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.completion import track_names
from treadle.ui.cli.flags import given, setting_flags
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, warn
from treadle.ui.ipc import lifecycle
from treadle.views.narration import Line, narrate
from treadle.views.ranking import ranked
from treadle.views.status import Status

POLL_SECONDS = 0.2


def read_rivals(_: click.Context, __: click.Parameter, typed: Sequence[str]) -> list[config.Layer]:
    try:
        return [read_rival(one) for one in typed]
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@click.argument("task", metavar="[TASK|@FILE]", required=False)
@click.option(
    "--size",
    metavar="N",
    type=click.IntRange(MIN_SIZE, MAX_SIZE),
    help=f"How many rivals. By default one for each --rival, or {USUAL_SIZE}.",
)
@click.option(
    "--rival",
    "variants",
    metavar="AGENT[@MODEL]",
    multiple=True,
    callback=read_rivals,
    help="A rival's agent, or @MODEL, or command:CMD. Repeat it: rivals take them in turn.",
)
@click.option("--first-wins", is_flag=True, help="Stop the rest when one is complete and verified.")
@click.option("--name", metavar="NAME", help="Name the fleet. Its rivals are NAME-1, NAME-2, …")
@setting_flags
def fleet(
    task: str | None,
    size: int | None,
    variants: Sequence[config.Layer],
    first_wins: bool,
    name: str | None,
    **flags: object,
) -> None:
    """Set rivals on one task, each in its own worktree, and rank their work.

    The daemon hosts them, so they go on if this command is interrupted.

    \b
    Example:
      treadle fleet "Make the tests pass" --size 4 --rival claude --rival codex --check pytest
    """
    try:
        lineup = line_up(size, variants, first_wins)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    tracks = open_tracks()
    request = Request(task, name, given(flags), Path.cwd(), os.environ)
    name, new, warnings = fleet_start.start(tracks, request, lineup)
    started = launched(tracks, name)
    for warning in (*warnings, *(failure.error for failure in started.failures)):
        warn(warning)
    rivals = ", ".join(started.started)
    click.echo(f"{'Started' if new else 'Going on with'} the fleet {name}: {rivals}")
    if flags["detach"] or not started.started:
        click.echo("To see how they stand: treadle status")
        sys.exit(1 if started.failures else 0)
    statuses = ranked(settled(tracks, started.started))
    show([Line("plain", ""), *render.table(statuses), *advice(statuses)])
    for item in failures.inbox_of(tracks.replica_of(FLEET, name).state):
        show(render.inbox_item(item))
    sys.exit(statuses[0].exit_code)


def launched(tracks: Tracks, name: str) -> Fleet:
    replica = tracks.replica_of(FLEET, name)
    patience = time.monotonic() + lifecycle.START_SECONDS
    while is_starting(replica.state):
        if time.monotonic() > patience:
            raise TreadleError(
                f"{name} is recorded, but the daemon has not started its rivals. "
                f"See {tracks.home.daemon_output}"
            )
        lifecycle.ensure_running(tracks.home)
        time.sleep(lifecycle.POLL_SECONDS)
        replica.catch_up()
    if not all(tracks.get(rival).conclusion for rival in replica.state.started):
        lifecycle.ensure_running(tracks.home)
    return replica.state


def settled(tracks: Tracks, names: Sequence[str]) -> list[Status]:
    """Tell of each rival as it comes to rest, until none will go on by itself."""
    replicas, told = [tracks.replica(name) for name in names], set()
    while True:
        hosted = lifecycle.daemon_pid(tracks.home)
        for replica in replicas:
            replica.catch_up()
        statuses = [tracks.status(replica.state) for replica in replicas]
        resting = [status for status in statuses if status.state not in ("running", "waiting")]
        show(Line("plain", f"{s.name}: {render.phase(s)}") for s in resting if s.name not in told)
        told = {status.name for status in resting}
        if len(resting) == len(statuses):
            return statuses
        if not hosted:
            raise TreadleError("the daemon has stopped. To go on: treadle daemon start")
        time.sleep(POLL_SECONDS)


def advice(statuses: Sequence[Status]) -> list[Line]:
    best = statuses[0]
    lines = [line for one in statuses for item in one.inbox for line in render.inbox_item(item)]
    if best.promotable:
        choices = {
            f"treadle diff {best.name}": "read the best rival's work",
            f"treadle promote {best.name}": "merge it",
        }
        lines += render.menu(choices)
    return lines


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option(
    "--force", is_flag=True, help="Merge it although it was tampered, or breaks a track's rules."
)
def promote(name: str, force: bool) -> None:
    """Merge a worktree track into the branch it started from, if the checks pass on the merge.

    Its rivals are stopped, and keep their branches. No uncommitted edit is overwritten.

    \b
    Example:
      treadle promote make-the-tests-pass-2
    """
    import trio

    from treadle.app import promotion

    tracks = open_tracks()
    position = tracks.log.head()

    def progress() -> None:
        nonlocal position
        for record, event in tracks.history(name, position):
            if not isinstance(event, PromotionRefused):  # That is the error below.
                show(narrate(event))
            position = record.position

    done = trio.run(promotion.promote, tracks, name, person(), os.environ, progress, warn, force)
    promotion.conclude(tracks, name, done)
    if done.request.rivals:
        click.echo(
            f"Its rivals have ended, and keep their branches: {', '.join(done.request.rivals)}"
        )
