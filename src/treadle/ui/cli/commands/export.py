"""Taking a track to another machine."""

import os

import click

from treadle.adapters.replay.export import encode
from treadle.app.history.exports import export_of, warnings
from treadle.ui.cli.common import open_tracks, save
from treadle.ui.cli.completion import track_names
from treadle.ui.cli.output.terminal import warn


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
    tracks = open_tracks()
    exported = export_of(tracks, name, os.environ)
    save(output, b"".join(encode(exported)), tracks.home)
    for warning in warnings(tracks, exported, os.environ):
        warn(warning)
