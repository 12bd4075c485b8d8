"""Taking a track to another machine."""

import os
from pathlib import Path

import click

from treadle.cli.common import open_tracks, warn
from treadle.cli.completion import track_names
from treadle.errors import TreadleError
from treadle.replay.export import encode
from treadle.service.exporting import export_of, warnings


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
    if output == "-":
        click.get_binary_stream("stdout").writelines(encode(exported))
    elif Path(output).resolve().parent == tracks.home.path:
        raise TreadleError(f"{output} is in the state folder, beside the log. Write it elsewhere.")
    else:
        try:
            Path(output).write_bytes(b"".join(encode(exported)))
        except OSError as error:
            raise TreadleError(f"cannot write {output}: {error.strerror}. Check it.") from error
    for warning in warnings(tracks, exported, os.environ):
        warn(warning)
