"""The commands for what a track leaves behind: its work, and files that are no longer needed."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby

import click

from treadle.app.cleanup.gc import collect
from treadle.app.cleanup.leftovers import SPOOL_SECONDS, Leftover, Policy
from treadle.app.diffs import diff_of
from treadle.app.settings.options import DELAY, Option
from treadle.text.durations import format_duration
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.completion import track_names
from treadle.ui.cli.flags import flag_for, json_flag
from treadle.ui.cli.output.terminal import paint, show, show_json, warn
from treadle.views.narration import Line, Tone

PATCH_TONES: dict[str, Tone] = {"d": "heading", "@": "quiet", "+": "good", "-": "bad"}

OLDER_THAN = Option(
    "older_than",
    DELAY,
    f"How long spool files outlast their track. [{format_duration(SPOOL_SECONDS)}]",
)


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option("--stat", is_flag=True, help="List the files, with counts of lines.")
def diff(name: str, stat: bool) -> None:
    """Show all that a track has changed, committed or not.

    \b
    Example:
      treadle diff make-the-tests-pass --stat
    """
    if changes := diff_of(open_tracks().local(name, "see its changes"), os.environ, stat=stat):
        for line in changes.removesuffix("\n").split("\n"):
            click.echo(paint(PATCH_TONES.get(line[:1], "plain"), line))
    else:
        warn(f"{name} has changed nothing.")


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@flag_for(OLDER_THAN)
@json_flag
def gc(dry_run: bool, older_than: float | None, as_json: bool) -> None:
    """Remove what ended tracks left behind, unless it is saved nowhere else.

    \b
    Example:
      treadle gc --dry-run
    """
    seconds = SPOOL_SECONDS if older_than is None else older_than
    leftovers = collect(open_tracks(), os.environ, Policy(dry_run, seconds))
    show_json(leftovers) if as_json else show(report(leftovers))


def report(leftovers: Sequence[Leftover]) -> Iterator[Line]:
    if not leftovers:
        yield Line("plain", "There is nothing to clean up.")
    for track, group in groupby(leftovers, lambda one: one.track):
        yield Line("heading", track or "No track")
        for one in group:
            kept = one.action == "kept"
            what = f"branch {one.path}" if one.kind == "branch" else one.kind
            action = one.action.replace("_", " ")
            yield Line("plain" if kept else "good", f"  {action} {what}: {one.reason}")
            if track is None or (kept and one.kind == "worktree"):
                yield Line("quiet", f"    {one.path}")
