"""The commands for a track's work once it exists: read it, merge it and clean up after it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import click

from treadle.actors.promotion import PromotionRefused
from treadle.app.cleanup import SPOOL_SECONDS, Leftover
from treadle.app.commands import finishing
from treadle.app.commands.command import UNLIMITED
from treadle.app.settings.options import DELAY, OptionSpec
from treadle.text.durations import format_duration
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import flag_for, json_flag, track_names
from treadle.ui.cli.output.terminal import paint, show, show_json, warn
from treadle.views.history import TrackHistory
from treadle.views.narration import Line, Tone, narrate

PATCH_TONES: dict[str, Tone] = {"d": "heading", "@": "quiet", "+": "good", "-": "bad"}

OLDER_THAN = OptionSpec(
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
    request = finishing.DiffRequest(name, stat, limit=UNLIMITED)
    if changes := finishing.diff(cli_caller(), request).text:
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
    leftovers = finishing.clean_up(
        cli_caller(), finishing.CleanUpRequest(dry_run, seconds)
    ).leftovers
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


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option(
    "--force", is_flag=True, help="Merge it although it was tampered, or breaks a track's rules."
)
def promote(name: str, force: bool) -> None:
    """Merge a worktree track into the branch it started from, if the checks pass on the merge.

    Its rivals are stopped, and keep their branches. No uncommitted edit is overwritten.

    \b
    Example:
      treadle promote make-the-tests-pass-2
    """
    caller = cli_caller()
    tracks = caller.tracks
    position, history = tracks.log.head(), TrackHistory()

    def progress() -> None:
        nonlocal position
        for record, event in history.follow(tracks.history(name, position)):
            if not isinstance(event, PromotionRefused):  # That is the error below.
                show(narrate(event, history))
            position = record.position

    finishing.promote(
        caller._replace(progress=progress, warn=warn), finishing.PromoteRequest(name, force)
    )
    if (ended := tracks.promotion(name)) and (rivals := ended.request.rivals):
        click.echo(f"Its rivals have ended, and keep their branches: {', '.join(rivals)}")
