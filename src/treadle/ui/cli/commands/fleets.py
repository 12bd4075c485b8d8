"""The command that sets rivals on one task."""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import click

from treadle.actors.fleet import FLEET, MAX_SIZE, MIN_SIZE, Fleet, is_starting
from treadle.app import daemon
from treadle.app.commands import starts
from treadle.app.fleets import failures
from treadle.app.fleets.start import DEFAULT_SIZE, line_up, read_rival
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import GroupedHelp, given, setting_flags
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, warn
from treadle.views import status_text
from treadle.views.narration import Line
from treadle.views.ranking import ranked
from treadle.views.status import Status

POLL_SECONDS = 0.2


def check_rivals(_: click.Context, __: click.Parameter, typed: tuple[str, ...]) -> tuple[str, ...]:
    try:
        for one in typed:
            read_rival(one)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error
    return typed


@click.command(cls=GroupedHelp)
@click.argument("task", metavar="[TASK|@FILE]", required=False)
@click.option(
    "--size",
    metavar="N",
    type=click.IntRange(MIN_SIZE, MAX_SIZE),
    help=f"How many rivals. By default one for each --rival, or {DEFAULT_SIZE}.",
)
@click.option(
    "--rival",
    "rivals",
    metavar="AGENT[@MODEL]",
    multiple=True,
    callback=check_rivals,
    help="A rival's agent, or @MODEL, or command:CMD. Repeat it: rivals take them in turn.",
)
@click.option("--first-wins", is_flag=True, help="Stop the rest when one is complete and verified.")
@click.option("--name", metavar="NAME", help="Name the fleet. Its rivals are NAME-1, NAME-2, …")
@setting_flags
def fleet(
    task: str | None,
    size: int | None,
    rivals: tuple[str, ...],
    first_wins: bool,
    name: str | None,
    **flags: object,
) -> None:
    """Set rivals on one task, each in its own worktree, and rank their work.

    The daemon hosts them, so they continue if this command is interrupted.

    \b
    Example:
      treadle fleet "Make the tests pass" --size 4 --rival claude --rival codex --check pytest
    """
    try:
        line_up(size, [*map(read_rival, rivals)], first_wins)  # For the exit code of a usage error.
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    caller, here = cli_caller(), str(Path.cwd())
    request = starts.StartFleetRequest(
        here, dict(os.environ), task, name, given(flags), size, rivals, first_wins
    )
    done = starts.start_fleet(caller, request)
    tracks, name, new, warnings = caller.tracks, done.fleet, done.changed, done.warnings
    started = await_rivals(tracks, name)
    for warning in (*warnings, *(failure.error for failure in started.failures)):
        warn(warning)
    click.echo(
        f"{'Started' if new else 'Continuing'} the fleet {name}: {', '.join(started.started)}"
    )
    if flags["detach"] or not started.started:
        click.echo("To see their progress: treadle status")
        sys.exit(1 if started.failures else 0)
    statuses = ranked(follow_rivals(tracks, started.started))
    show([Line("plain", ""), *render.table(statuses), *advice(statuses)])
    for item in failures.inbox_of(tracks.replica_of(FLEET, name).state):
        show(status_text.inbox_item(item))
    sys.exit(statuses[0].exit_code)


def await_rivals(tracks: Tracks, name: str) -> Fleet:
    replica = tracks.replica_of(FLEET, name)
    deadline = time.monotonic() + daemon.START_SECONDS
    while is_starting(replica.state):
        if time.monotonic() > deadline:
            raise TreadleError(
                f"{name} is recorded, but the daemon has not started its rivals. "
                f"See {tracks.home.daemon_output}"
            )
        daemon.ensure_running(tracks.home)
        time.sleep(daemon.POLL_SECONDS)
        replica.catch_up()
    if not all(tracks.get(rival).conclusion for rival in replica.state.started):
        daemon.ensure_running(tracks.home)
    return replica.state


def follow_rivals(tracks: Tracks, names: Sequence[str]) -> list[Status]:
    """Report each rival when it stops running, until none will continue by itself."""
    replicas, told = [tracks.replica(name) for name in names], set()
    while True:
        hosted = daemon.daemon_pid(tracks.home)
        for replica in replicas:
            replica.catch_up()
        statuses = [tracks.status(replica.state) for replica in replicas]
        resting = [status for status in statuses if status.state not in ("running", "waiting")]
        show(
            Line("plain", f"{s.name}: {status_text.phase(s, time.time())}")
            for s in resting
            if s.name not in told
        )
        told = {status.name for status in resting}
        if len(resting) == len(statuses):
            return statuses
        if not hosted:
            raise TreadleError("the daemon has stopped. To continue: treadle daemon start")
        time.sleep(POLL_SECONDS)


def advice(statuses: Sequence[Status]) -> list[Line]:
    best = statuses[0]
    lines = [
        line for one in statuses for item in one.inbox for line in status_text.inbox_item(item)
    ]
    if best.promotable:
        lines += [Line("plain", f"{best.name} ranks first."), *status_text.evidence(best)]
        choices = {
            f"treadle diff {best.name}": "read the best rival's work",
            f"treadle promote {best.name}": "merge it",
        }
        lines += status_text.menu(choices)
    return lines
