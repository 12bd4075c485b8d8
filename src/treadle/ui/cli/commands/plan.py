"""The command that has an agent write a plan."""

import os
import sys
from pathlib import Path

import click

from treadle.app.settings.options import OPTIONS
from treadle.app.starting import plan_track
from treadle.ui.cli.commands.run import start
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.flags import flags_for, given


@click.command()
@click.argument("goal", metavar="GOAL|@FILE")
@click.option("--name", metavar="NAME", help="Name the track. By default, after the goal.")
@flags_for([option for option in OPTIONS if option.key in plan_track.SETTINGS])
def plan(goal: str, name: str | None, **flags: object) -> None:
    """Have an agent write a .ralph/ bundle for a goal, and print the command that runs it.

    \b
    Example:
      treadle plan "Add CSV export to the reports page"
    """
    tracks = open_tracks()
    sys.exit(
        start(tracks, plan_track.request(tracks, goal, name, given(flags), Path.cwd(), os.environ))
    )
