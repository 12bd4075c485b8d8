"""The command that goes back to an earlier step."""

import os
import sys
from dataclasses import replace

import click

from treadle.app.settings.options import OPTIONS
from treadle.app.starting import forks
from treadle.ui.cli.commands.run import start
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.completion import track_names
from treadle.ui.cli.flags import flags_for, given

HELP = {
    "base": "The branch that diff compares with and promote merges into. By default, NAME's.",
    "plan": "Another plan to work through, as that iteration left it.",
}
FORK_OPTIONS = [replace(option, help=HELP.get(option.key, option.help)) for option in OPTIONS]


@click.command()
@click.argument("parent", metavar="NAME", shell_complete=track_names)
@click.option(
    "--iteration",
    metavar="N",
    type=click.IntRange(min=1),
    required=True,
    help="Start from the tree that was accepted at this iteration.",
)
@click.option("--name", metavar="NEW", help="Name the new track. By default, NAME-from-N.")
@click.option(
    "--dry-run", is_flag=True, help="Print the first prompt, the command and the limits, and stop."
)
@flags_for(FORK_OPTIONS, decided=["worktree"])
def fork(parent: str, iteration: int, name: str | None, dry_run: bool, **flags: object) -> None:
    """Start a new track, in a worktree, from an accepted iteration of another.

    It has the same task and settings, but for the flags that you give, and its limits are whole.

    \b
    Example:
      treadle fork make-the-tests-pass --iteration 3 --agent codex
    """
    tracks = open_tracks()
    request = forks.request(tracks, parent, iteration, name, given(flags), os.environ)
    if dry_run:
        from treadle.ui.cli.output.preview import show_preview

        show_preview(request)
    else:
        sys.exit(start(tracks, request, f"Forking {parent} at iteration {iteration}."))
