"""The headless runner: one track, hosted here until it ends or needs a person."""

import os
import shlex
import sys
import time
from pathlib import Path
from typing import NoReturn

import click
import trio
from msgspec.structs import replace

from treadle.actors.track.actor import TRACK
from treadle.actors.track.leaving import idle
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Conclusion, Halt, Outcome
from treadle.adapters.git.git import Git, locate
from treadle.app.ci import continuation
from treadle.app.ci.artifacts import Artifacts, leave
from treadle.app.hosting.host import Hosting
from treadle.app.hosting.single_track import host_track
from treadle.app.settings.options import DURATION, OPTIONS, Option
from treadle.app.starting import admission
from treadle.app.starting.preparation import Request
from treadle.app.tracks import Tracks
from treadle.engine.jobs import spool
from treadle.engine.jobs.job import Job
from treadle.errors import TreadleError, sole
from treadle.text.durations import format_duration
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.flags import flags_for, given
from treadle.ui.cli.hosting.display import Display
from treadle.ui.cli.hosting.signals import Signals
from treadle.ui.cli.output import render
from treadle.ui.cli.output.actions import Step, open_step
from treadle.ui.cli.output.terminal import show, warn
from treadle.views.narration import Line

DEADLINE_SECONDS = 5 * 3600.0  # An hour short of the six after which GitHub kills a job.
NOTIFY_SECONDS = 2.0  # After a signal. GitHub kills a cancelled job in ten, files or no files.

DEADLINE = Option(
    "deadline",
    DURATION,
    f"Stop after this long by the clock, waits included. [{format_duration(DEADLINE_SECONDS)}]",
)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


class Cutoff:
    """Why this job must stop: a signal or its deadline. From now on, no signal ends the process."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._at = seconds, time.time() + seconds
        self.signals = Signals()

    async def wait(self, tracks: Tracks) -> Conclusion:
        with trio.move_on_after(max(0, self._at - time.time())):
            received = await self.signals.wait(tracks)
            return Conclusion(Outcome.STOPPED, f"its job got {received.name}")
        deadline = format_duration(self._seconds)
        return Conclusion(Outcome.MAX_TIME, f"reached its job's deadline of {deadline}")


@click.command()
@click.argument("task", metavar="[TASK|@FILE]", required=False)
@click.option("--out", metavar="DIR", type=FOLDER, required=True, help="Where to leave the files.")
@click.option("--continue-from", metavar="DIR", type=FOLDER, help="An earlier job's --out.")
@click.option("--name", metavar="NAME", help="Name the track. By default, after the task.")
@flags_for([DEADLINE, *(option for option in OPTIONS if option.key != "detach")])
def ci(
    task: str | None,
    out: Path,
    continue_from: Path | None,
    name: str | None,
    deadline: float | None,
    **flags: object,
) -> NoReturn:
    """Run a track in a CI job, with no daemon and no questions.

    However it ends, DIR gets its export, a page, a JUnit file and a git bundle of the work.

    \b
    Example:
      treadle ci "Make the tests pass" --check pytest --out treadle-out --deadline 50m
    """
    cutoff = Cutoff(deadline or DEADLINE_SECONDS)
    with open_step() as step:
        request = Request(task, name, given(flags) | {"detach": False}, Path.cwd(), os.environ)
        earlier = Artifacts(continue_from) if continue_from else None
        try:
            code = run_job(request, Artifacts(out), earlier, cutoff, step)
        except* (TreadleError, OSError) as raised:
            warn(sole(raised))
            step.set_outputs(outcome="error", verified=False, changed=False)
            step.summarise("error", [Line("bad", str(sole(raised)))])
            code = 1
    sys.exit(code)


def run_job(
    request: Request, out: Artifacts, earlier: Artifacts | None, cutoff: Cutoff, step: Step
) -> int:
    git = Git(locate(request.folder, request.environment).root, request.environment)
    out.prepare()
    for artifacts in filter(None, (out, earlier)):
        artifacts.hide_from(git)
    tracks = open_tracks()
    cutoff.signals.hurry(tracks)
    position = tracks.log.head()
    if earlier:
        name, position = continuation.go_on(tracks, request, earlier)
    else:
        name, _, warnings = admission.run(tracks, request)
        for warning in warnings:
            warn(warning)
    try:
        trio.run(attend, tracks, name, position, cutoff)
    finally:
        trio.run(end_jobs, tracks, name)
        left = leave(tracks, name, out, request.environment)
    status = tracks.status(tracks.get(name))
    hint = f"  To go on: treadle ci --continue-from {shlex.quote(str(out.folder))} --out DIR"
    lines = [*render.summary(replace(status, next_command=None))]
    lines += [Line("plain", hint)] if status.exit_code else []
    show([Line("plain", ""), *lines, Line("quiet", f"  Its files are in {out.folder}")])
    for warning in (*left.warnings, *left.failures):
        warn(warning)
    step.set_outputs(outcome=status.result, verified=status.verified, changed=left.changed)
    step.summarise(render.phase(status), lines)
    return status.exit_code or int(bool(left.failures))


async def attend(tracks: Tracks, name: str, position: int, cutoff: Cutoff) -> None:
    async def stop_in_time(hosting: Hosting) -> None:
        await hosting.command(name, RequestHalt(Halt.STOP_NOW, await cutoff.wait(tracks)))
        await cutoff.signals.wait(tracks)
        await hosting.host.when(TRACK.stream(name), idle)
        await trio.sleep(NOTIFY_SECONDS)

    dead = tracks.dead_owner(name)
    with Display(tracks, name, position, can_ask=False) as display:
        await host_track(tracks, name, stop_in_time, display.follow, replacing=dead, until=idle)


async def end_jobs(tracks: Tracks, name: str) -> None:
    """No next host will adopt an agent that waits for permission, or whose host has failed."""
    async with trio.open_nursery() as nursery:
        for bell in tracks.home.spool(tracks.get(name).assignment.id).glob(f"*/{spool.BELL}"):
            if (job := Job(bell.parent)).alive():
                nursery.start_soon(job.end)
