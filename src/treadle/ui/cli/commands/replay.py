"""The commands that look back at what happened and why, and that export it."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

import click

from treadle.adapters.home import Home
from treadle.adapters.replay.recording import Recording, recording_in
from treadle.app.commands import history
from treadle.app.history import log_audit
from treadle.app.history.recordings import open_recording, open_source, report
from treadle.text.shorten import counted
from treadle.ui.cli.common import cli_caller, save
from treadle.ui.cli.flags import json_flag, track_names
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.ui.cli.output.timeline import cause_lines, timeline
from treadle.views import status_text
from treadle.views.narration import Line

at_option = click.option(
    "--at", type=click.IntRange(1), metavar="POSITION", help="As things stood at this event."
)


@click.command()
@click.argument("source", metavar="[NAME|FILE]", required=False, shell_complete=track_names)
@at_option
@click.option("--full", is_flag=True, help="Show whole prompts, replies and check output.")
@click.option("--verify", is_flag=True, help="Check the events, and the saved states against them.")
@click.option("--rebuild", is_flag=True, help="Remake all the saved states from the log.")
@click.option(
    "--html",
    type=click.Path(dir_okay=False, allow_dash=True),
    help="Write one offline page, with charts and each iteration's diff.",
)
@json_flag
def replay(
    source: str | None,
    at: int | None,
    full: bool,
    verify: bool,
    rebuild: bool,
    html: str | None,
    as_json: bool,
) -> None:
    """Show a track's timeline, from the log or from a file.

    \b
    Example:
      treadle replay make-the-tests-pass --at 40
    """
    if html is not None and (full or verify or rebuild or as_json):
        raise click.UsageError("--html takes no other option but --at.")
    if verify or rebuild:
        if at or full:
            raise click.UsageError("--verify and --rebuild take neither --at nor --full.")
        audit(source, verify=verify, rebuild=rebuild, as_json=as_json)
        return
    if source is None:
        raise click.UsageError("Name a track or a file. `treadle status` lists the tracks.")
    with open_recording(Home.find(), source) as recording:
        for note in recording.notes:
            warn(note)
        if html is not None:
            write_page(recording, at, source, html)
        elif as_json:
            show_json(
                recording.trajectory.outline(at) if recording.trajectory else recording.status(at)
            )
        else:
            show(timeline(recording.steps(at), full=full))
            show([] if recording.trajectory else [Line("plain", ""), *state_lines(recording, at)])


def write_page(recording: Recording, at: int | None, source: str, output: str) -> None:
    if not recording.observe and Path(source).resolve() == Path(output).resolve():
        raise click.UsageError(f"--html would overwrite {source}. Name another file.")
    home = Home.find()
    save(output, report(home, recording, at, os.environ).encode(), home)


def state_lines(recording: Recording, at: int | None) -> Iterable[Line]:
    past = recording.past(at)
    return status_text.status_lines(recording.status_of(past, at), past.time if at else time.time())


def audit(source: str | None, *, verify: bool, rebuild: bool, as_json: bool) -> None:
    home = Home.find()
    figures = {"rebuilt": log_audit.rebuild(home, source)} if rebuild else {}
    if figures and not as_json:
        click.echo(f"Remade {counted(figures['rebuilt'], 'saved state')}.")
    if verify:
        events, streams, saved = sound = log_audit.check(home, source)
        figures |= sound._asdict()
        if not as_json:
            found = f"{counted(events, 'event')} in {counted(streams, 'stream')}"
            show([Line("good", f"Sound: {found}, and {counted(saved, 'saved state')}.")])
    if as_json:
        show_json(figures)


@click.command()
@click.argument("source", metavar="NAME|FILE", shell_complete=track_names)
@at_option
@json_flag
def why(source: str, at: int | None, as_json: bool) -> None:
    """Explain a track's state as a short chain of causes, with the evidence.

    \b
    Example:
      treadle why make-the-tests-pass
    """
    with open_source(Home.find(), source) as found:
        if isinstance(found, Path):
            explanation = recording_in(found).explanation(at)
        else:
            request = history.WhyRequest(source, at)
            explanation = history.why(cli_caller(tracks=found), request).explanation
    show_json(explanation) if as_json else show(cause_lines(explanation))


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    default="-",
    help="The file to write. [standard output]",
)
def export(name: str, output: str) -> None:
    """Write a track's events and diffs as one file, which `treadle replay` opens anywhere.

    \b
    Example:
      treadle export make-the-tests-pass -o run.jsonl
    """
    caller = cli_caller()
    exported = history.export(caller, history.ExportRequest(name))
    save(output, exported.text.encode(), caller.tracks.home)
    for warning in exported.warnings:
        warn(warning)
