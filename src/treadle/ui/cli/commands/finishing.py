"""The commands for a track's work once it exists: read it, merge it and clean up after it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import click

from treadle.actors.promotion import PromotionRefused
from treadle.actors.track.events import PersonNotified
from treadle.app.cleanup import SPOOL_SECONDS, Leftover
from treadle.app.commands import finishing
from treadle.app.commands.command import UNLIMITED, Caller
from treadle.app.settings.options import DELAY, OptionSpec
from treadle.errors import TreadleError, first_error
from treadle.text.durations import format_duration
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import flag_for, json_flag, track_names
from treadle.ui.cli.output.terminal import page, paint, show, show_json, warn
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
        lines = changes.removesuffix("\n").split("\n")
        page("".join(f"{paint(PATCH_TONES.get(line[:1], 'plain'), line)}\n" for line in lines))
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
    if not (leftovers := [one for one in leftovers if not one.young]):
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
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=track_names)
@click.option("--squash", is_flag=True, help="Make one commit of each track's work.")
@click.option(
    "--resolve", is_flag=True, help="Have the track's agent fix a conflict or a failing merge."
)
@click.option(
    "--force", is_flag=True, help="Merge it although it was tampered, or breaks a track's rules."
)
def promote(names: tuple[str, ...], squash: bool, resolve: bool, force: bool) -> None:
    """Merge worktree tracks in turn into the branch that each started from, if the checks pass.

    A track's rivals are stopped, and keep their branches. No uncommitted edit is overwritten.

    \b
    Example:
      treadle promote parser docs --squash --resolve
    """

    def land(caller: Caller, name: str) -> None:
        request = finishing.PromoteRequest(name, force, squash=squash, resolve=resolve)
        show([Line("heading", f"{name}:")] * (len(names) > 1))
        finishing.promote(narrating(caller, name, resolve=resolve), request)
        if (ended := caller.tracks.promotion(name)) and (rivals := ended.request.rivals):
            click.echo(f"Its rivals have ended: {', '.join(rivals)}")

    for_each(names, land)


def for_each(names: Sequence[str], act: Callable[[Caller, str], None]) -> None:
    """A name that is mistyped stops them all. A track that is refused holds up no other."""
    caller, failed = cli_caller(), False
    for track in [caller.tracks.get(name) for name in dict.fromkeys(names)]:
        try:
            act(caller, track.name)
        except* TreadleError as raised:
            warn(first_error(raised))
            failed = True
    sys.exit(int(failed))


def narrating(caller: Caller, name: str, *, resolve: bool = False) -> Caller:
    """It shows the track's events as they come, but for one that ends the command as its error."""
    from treadle.adapters.replay.window import history_at  # `diff` must not wait for this import.

    tracks = caller.tracks
    position, replica = tracks.log.head(), tracks.replica(name)
    history = history_at(tracks.log, replica.state, replica.version, position)

    def progress() -> None:
        nonlocal position
        for record, event in history.follow(tracks.history(name, position)):
            is_refusal = isinstance(event, PromotionRefused) and not (resolve and event.onto)
            if not (is_refusal or isinstance(event, PersonNotified)):
                show(narrate(event, history))
            position = record.position

    return caller._replace(progress=progress, warn=warn)


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option("--draft", is_flag=True, help="Open it as a draft, as unverified work always is.")
@click.option("--github", metavar="OWNER/REPO", help="The repository. By default, the remote's.")
def pr(name: str, draft: bool, github: str | None) -> None:
    """Push a worktree track's branch, and open its pull request or bring that up to date.

    \b
    Example:
      treadle pr make-the-tests-pass
    """
    request = finishing.PullRequestRequest(name, draft, github)
    status = finishing.pull_request(narrating(cli_caller(), name), request).status
    if status.pull and status.pull.state in ("closed", "merged"):
        click.echo("Nothing was pushed. After more commits, this would open a new pull request.")
        return
    if not status.verified:
        click.echo(f"It is not verified: {status.reason or 'it has not finished'}")
    elif status.pull and status.pull.state == "draft" and not draft:
        click.echo("It is a draft, and its description says whether these commits are verified.")
    if not (status.repair and status.repair.active):
        there = f" --github {status.pull.github}" if status.pull and github else ""
        click.echo(f"To keep its CI green: treadle repair enable {name} --push{there}")


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=track_names)
@click.option("--force", is_flag=True, help="Even if that loses work which is not merged.")
def rm(names: tuple[str, ...], force: bool) -> None:
    """Remove ended tracks: their worktrees, branches, refs and spool. The log keeps their events.

    \b
    Example:
      treadle rm make-the-tests-pass
    """

    def remove(caller: Caller, name: str) -> None:
        changed = finishing.remove(caller, finishing.RemoveRequest(name, force)).changed
        click.echo(f"{name} is removed." if changed else f"{name} was removed already.")

    for_each(names, remove)
