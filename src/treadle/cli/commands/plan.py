"""The command that has an agent write a plan."""

import os
import sys
from pathlib import Path

import click

from treadle.cli.commands.running import start
from treadle.cli.common import open_tracks
from treadle.cli.flags import flags_for, given
from treadle.service.settings.options import OPTIONS
from treadle.service.starting import planning


@click.command()
@click.argument("goal", metavar="GOAL|@FILE")
@click.option("--name", metavar="NAME", help="Name the track. By default, after the goal.")
@flags_for([option for option in OPTIONS if option.key in planning.SETTINGS])
def plan(goal: str, name: str | None, **flags: object) -> None:
    """Have an agent write a .ralph/ bundle for a goal, and print the command that runs it.

    \b
    Example:
      treadle plan "Add CSV export to the reports page"
    """
    tracks = open_tracks()
    sys.exit(
        start(tracks, planning.request(tracks, goal, name, given(flags), Path.cwd(), os.environ))
    )
