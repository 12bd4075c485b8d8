"""`treadle ci`: one track, hosted here until it ends or needs a person, in a step of a CI job."""

import os
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import click
import trio
from msgspec.structs import replace

from treadle.actors.track.actor import TRACK, idle
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.proceed import limit_met
from treadle.actors.track.state import Track
from treadle.actors.track.values import Conclusion, Halt, Outcome
from treadle.adapters.git.git import Git, locate
from treadle.app.ci import continuation
from treadle.app.ci.artifacts import Artifacts, write_artifacts
from treadle.app.commands import starts
from treadle.app.history.summaries import read_summary
from treadle.app.hosting.runtime import Runtime, host_track
from treadle.app.settings.options import DURATION, OPTIONS, OptionSpec
from treadle.app.tracks import Tracks
from treadle.engine.jobs import spool
from treadle.engine.jobs.job import Job
from treadle.errors import TreadleError, first_error
from treadle.text.durations import format_duration
from treadle.text.shorten import clip
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import GroupedHelp, flags_for, given
from treadle.ui.cli.foreground import Display
from treadle.ui.cli.output.terminal import rows, show, warn
from treadle.ui.cli.signals import Signals
from treadle.views import status_text
from treadle.views.narration import Line
from treadle.views.next_command import raising_flag
from treadle.views.summary_text import summary_lines

COMMAND_FILES = ("OUTPUT", "STEP_SUMMARY", "ENV", "PATH", "STATE")
MAX_SUMMARY = 100_000  # Characters. GitHub drops a whole summary that is over 1 MiB.


DEADLINE_SECONDS = 5 * 3600.0  # An hour short of the six after which GitHub kills a job.
NOTIFY_SECONDS = 2.0  # After a signal. GitHub kills a cancelled job in ten, files or no files.

DEADLINE = OptionSpec(
    "deadline",
    DURATION,
    f"Stop after this long by the clock, waits included. [{format_duration(DEADLINE_SECONDS)}]",
)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@dataclass(frozen=True)
class ActionsStep:
    """What a step of GitHub Actions may say to its runner, and an agent may not."""

    files: Mapping[str, str | None]

    def set_outputs(self, **outputs: str | bool) -> None:
        """Values are our own words, so none has a line break."""
        lines = (f"{name}={str(value).lower()}\n" for name, value in outputs.items())
        self._append("OUTPUT", "".join(lines))

    def summarise(self, title: str, lines: Iterable[Line]) -> None:
        """The lines are an indented code block, which no text within it can close."""
        text = clip("\n".join(row for line in lines for row in rows(line, None)), MAX_SUMMARY)
        block = "".join(f"    {row}\n" for row in text.splitlines())
        self._append("STEP_SUMMARY", f"\n### Treadle: {title}\n\n{block}\n")

    def _append(self, file: str, text: str) -> None:
        if path := self.files.get(file):
            with Path(path).open("a", encoding="utf-8") as opened:
                opened.write(text)


@contextmanager
def open_step() -> Iterator[ActionsStep]:
    """Nothing printed within is a workflow command, and no child is told of the runner's files."""
    step = ActionsStep({name: os.environ.pop(f"GITHUB_{name}", None) for name in COMMAND_FILES})
    if os.environ.get("GITHUB_ACTIONS") != "true":
        yield step
        return
    token = os.urandom(16).hex()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # The runner reads two streams in no order.
    print(f"::stop-commands::{token}", flush=True)
    yield step
    print(f"::{token}::", flush=True)  # Not after an exception, which is yet to be printed.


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


@click.command(cls=GroupedHelp)
@click.argument("task", metavar="[TASK|@FILE]", required=False)
@click.option("--out", metavar="DIR", type=FOLDER, required=True, help="Where to leave the files.")
@click.option("--continue-from", metavar="DIR", type=FOLDER, help="An earlier job's --out.")
@click.option("--name", metavar="NAME", help="Name the track. By default, after the task.")
@flags_for([DEADLINE, *(option for option in OPTIONS if option.key not in ("detach", "pr"))])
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
        settings = given(flags) | {"detach": False, "pr": False}
        request = starts.RunRequest(str(Path.cwd()), dict(os.environ), task, name, settings)
        earlier = Artifacts(continue_from) if continue_from else None
        try:
            code = run_job(request, Artifacts(out), earlier, cutoff, step)
        except* (TreadleError, OSError) as raised:
            warn(first_error(raised))
            step.set_outputs(outcome="error", verified=False, changed=False, demonstrated=False)
            step.summarise("error", [Line("bad", str(first_error(raised)))])
            code = 1
    sys.exit(code)


def run_job(
    request: starts.RunRequest,
    out: Artifacts,
    earlier: Artifacts | None,
    cutoff: Cutoff,
    step: ActionsStep,
) -> int:
    git = Git(locate(Path(request.folder), request.environment).root, request.environment)
    out.prepare()
    for artifacts in filter(None, (out, earlier)):
        artifacts.hide_from(git)
    caller = cli_caller()
    tracks = caller.tracks
    cutoff.signals.interrupt_log_waits(tracks)
    position = tracks.log.head()
    if earlier:
        name, position = continuation.continue_from(
            tracks, starts.to_start_request(request), earlier
        )
    else:
        done = starts.run(caller, request)
        name = done.status.name
        for warning in done.warnings:
            warn(warning)
    try:
        trio.run(host_until_cutoff, tracks, name, position, cutoff)
    finally:
        trio.run(end_jobs, tracks, name)
        written = write_artifacts(tracks, name, out, request.environment)
    summary = read_summary(tracks, name)
    status = summary.status
    lines = summary_lines(replace(summary, status=replace(status, next_command=None)), time.time())
    lines += [Line("plain", how_to_continue(tracks.get(name), out))] if status.exit_code else []
    show([Line("plain", ""), *lines, Line("quiet", f"  Its files are in {out.folder}")])
    for warning in (*written.warnings, *written.failures):
        warn(warning)
    step.set_outputs(
        outcome=status.result,
        verified=status.verified,
        changed=written.changed,
        demonstrated=status.demonstrated,
        evidence=status.evidence.summary,
    )
    step.summarise(status_text.phase(status, time.time()), lines)
    return status.exit_code or int(bool(written.failures))


def how_to_continue(track: Track, out: Artifacts) -> str:
    command = f"treadle ci --continue-from {shlex.quote(str(out.folder))} --out DIR"
    if track.needs_person:
        return f"  To answer, first run on your own machine: {command}"
    limit = limit_met(track)
    return (
        f"  To continue: {command}{raising_flag(track, limit.conclusion.outcome) if limit else ''}"
    )


async def host_until_cutoff(tracks: Tracks, name: str, position: int, cutoff: Cutoff) -> None:
    async def stop_in_time(runtime: Runtime) -> None:
        await runtime.command(name, RequestHalt(Halt.STOP_NOW, await cutoff.wait(tracks)))
        await cutoff.signals.wait(tracks)
        await runtime.host.when(TRACK.stream(name), idle)
        await trio.sleep(NOTIFY_SECONDS)

    dead = tracks.dead_owner(name)
    with Display(tracks, name, position, can_ask=False) as display:
        await host_track(tracks, name, stop_in_time, display.follow, replacing=dead, until=idle)


async def end_jobs(tracks: Tracks, name: str) -> None:
    """No next host will adopt an agent that waits for permission, or whose host has failed."""
    async with trio.open_nursery() as nursery:
        for folder in tracks.spools_of(tracks.get(name)):
            for wakeup in folder.glob(f"*/{spool.WAKEUP_PIPE}"):
                if (job := Job(wakeup.parent)).alive():
                    nursery.start_soon(job.end)
