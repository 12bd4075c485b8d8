"""The commands that look back: what happened, and why."""

import click

from treadle.cli.common import json_flag, show, show_json
from treadle.cli.completion import track_names
from treadle.service.home import Home
from treadle.service.replaying import open_recording
from treadle.views.narration import Line


@click.command()
@click.argument("source", metavar="NAME|FILE", shell_complete=track_names)
@click.option("--at", type=click.IntRange(1), metavar="POSITION", help="Stop at this event.")
@json_flag
def replay(source: str, at: int | None, as_json: bool) -> None:
    """Show a track's timeline, from the log or from a file.

    \b
    Example:
      treadle replay make-the-tests-pass --at 40
    """
    with open_recording(Home.find(), source) as recording:
        if as_json:
            show_json(recording.past(at).status)
        else:
            show(Line(step.tone, step.title or step.text) for step in recording.steps(at))
