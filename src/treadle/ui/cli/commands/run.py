"""The commands that start or continue a track, and stay to host it."""

import os
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click

from treadle.actors.settings import Settings
from treadle.actors.track.state import Track
from treadle.adapters.plans import bundle
from treadle.app.authority import require_person
from treadle.app.commands import starts
from treadle.app.commands.command import Caller, Done
from treadle.app.settings.options import OPTIONS
from treadle.app.starting import plan_track
from treadle.app.starting.plan_track import CONTAINMENT, PROMPT
from treadle.app.starting.takeover import find_resumable, takeover_notice, takeover_request
from treadle.app.tracks import Tracks, command_id
from treadle.engine.owner import Owner
from treadle.interop.ralph_handover import LOOP_FILE, LoopFile
from treadle.ui.cli.common import cli_caller, ensure_hosted
from treadle.ui.cli.flags import (
    GroupedHelp,
    changeable_flags,
    flags_for,
    given,
    setting_flags,
    track_names,
)
from treadle.ui.cli.output.render import with_daemon
from treadle.ui.cli.output.terminal import show, warn
from treadle.views.narration import Line

RequestT = TypeVar("RequestT")

FORK_HELP = {
    "base": "The branch that diff compares with and promote merges into. By default, NAME's.",
    "plan": "Another plan to work through, as that iteration left it.",
}
FORK_OPTIONS = [replace(option, help=FORK_HELP.get(option.key, option.help)) for option in OPTIONS]

SPARE_ITERATIONS = 5  # At least, for items that regress and are done again.

dry_run_flag = click.option(
    "--dry-run",
    is_flag=True,
    is_eager=True,
    help="Print the command, the limits, the plan's items and the first prompt, and stop.",
)


def needs_dry_run(context: click.Context, _: click.Parameter, as_json: bool) -> bool:
    if as_json and not context.params.get("dry_run"):
        raise click.UsageError("--json needs --dry-run. For a track, use: treadle status --json")
    return as_json


dry_run_json_flag = click.option(
    "--json", "as_json", is_flag=True, callback=needs_dry_run, help="With --dry-run: print JSON."
)


@click.command(cls=GroupedHelp)
@click.argument("task", metavar="[TASK|@FILE]", required=False)
@click.option("--name", metavar="NAME", help="Name the track. By default, after the task.")
@dry_run_flag
@dry_run_json_flag
@click.option(
    "--anywhere",
    is_flag=True,
    help="Let any daemon on the log claim it, and work in its own clone of the remote.",
)
@click.option(
    "--push",
    is_flag=True,
    help="With --anywhere: push each accepted iteration, so that the track outlives its machine.",
)
@setting_flags
def run(
    task: str | None,
    name: str | None,
    dry_run: bool,
    as_json: bool,
    anywhere: bool,
    push: bool,
    **flags: object,
) -> None:
    """Have an agent work on a task until its checks pass.

    Kill it at any moment and type the same command again: it continues where it left off.

    \b
    Example:
      treadle run "Make the tests pass" --agent claude --check pytest
    """
    here, environment = str(Path.cwd()), dict(os.environ)
    request = starts.RunRequest(here, environment, task, name, given(flags), anywhere, push)
    if dry_run:
        from treadle.ui.cli.output.preview import show_preview

        show_preview(starts.to_start_request(request), as_json=as_json)
    else:
        start_and_host(cli_caller(), starts.run, request)


def start_and_host(
    caller: Caller, start: Callable[[Caller, RequestT], Done], request: RequestT, *intro: str
) -> NoReturn:
    """Record a track's start, or find that it has started, then host it and exit with its code."""
    tracks = caller.tracks
    position = tracks.log.head()
    done = start(caller, request)
    name = done.status.name
    for warning in done.warnings:
        warn(warning)
    if done.changed:
        show(Line("plain", line) for line in intro)
    elif not done.status.outcome:
        click.echo(f"Continuing {name}.")
    sys.exit(host_or_detach(tracks, name, tracks.dead_owner(name), position))


def host_or_detach(tracks: Tracks, name: str, replacing: Owner | None, position: int) -> int:
    """Leave a track to the daemon, or host it here and show its events past `position`."""
    if tracks.get(name).settings.detach and not tracks.get(name).conclusion:
        ensure_hosted(tracks, name)
        show([with_daemon(name)])
        return 0
    from treadle.ui.cli import foreground  # Only a host needs trio.

    code = foreground.run_in_foreground(tracks, name, replacing, position)
    if plan_track.wrote_bundle(track := tracks.get(name)):
        lines = ("", "The bundle is in .ralph/. To run it:", run_command(track, Path.cwd()))
        show(Line("plain", line) for line in lines)
    return code


@click.command(cls=GroupedHelp)
@click.argument("name", required=False, shell_complete=track_names)
@click.option("--force", is_flag=True, help="Continue even though the track is complete.")
@changeable_flags
def resume(name: str | None, force: bool, **flags: object) -> None:
    """Continue a track, changing any of its settings.

    Without NAME: this workspace's unfinished or latest track, or the loop in .ralph/loop.md.

    \b
    Example:
      treadle resume make-the-tests-pass --max-iterations 200
    """
    caller = cli_caller()
    tracks = caller.tracks
    require_person(tracks.home, "resume a track")  # Before a loop file is taken over, too.
    found = find_resumable(tracks, Path.cwd(), os.environ) if name is None else name
    if isinstance(found, LoopFile):
        takeover = takeover_request(found, given(flags), Path.cwd(), os.environ)
        taking = f"Taking over the loop in {LOOP_FILE}, at iteration {found.iteration}."
        start_and_host(caller, starts.start, takeover, taking, takeover_notice(found))
    name, request = found, starts.ResumeRequest(found, given(flags), force)
    before, position = tracks.get(name), tracks.log.head()
    if (status := tracks.status(before)).elsewhere:
        starts.resume(caller, request)
        click.echo(f"{name} is resumed, on {status.machine}.")
        ensure_hosted(tracks, name)
        return
    if before.repairs.enabled:
        from treadle.ui.cli.commands.repairs import renew_repair_credential

        if (
            renew_repair_credential(tracks, before)
            and before.conclusion
            and not (force or given(flags))
        ):
            return
    owner = tracks.active_owner(name)
    # Only a host with work in flight writes heartbeats.
    owner_is_silent = (
        owner and owner.stale(time.time()) and tracks.status(before).state == "running"
    )
    starts.resume(caller, request)
    changes_host = tracks.get(name).settings.detach != before.settings.detach
    if owner and owner.responsive and not owner_is_silent and not changes_host:
        click.echo(f"{name} continues in process {owner.host.pid}.")
    else:
        sys.exit(host_or_detach(tracks, name, owner, position))


@click.command(cls=GroupedHelp)
@click.argument("name", shell_complete=track_names)
@changeable_flags
def restart(name: str, **flags: object) -> None:
    """Begin a track again at iteration 1, with its limits reset. Its files stay as they are.

    \b
    Example:
      treadle restart make-the-tests-pass
    """
    caller = cli_caller(key=os.urandom(8).hex())
    tracks, cause = caller.tracks, command_id(caller.key)
    before = tracks.log.head()
    starts.restart(caller, starts.RestartRequest(name, given(flags)))
    # The track may have been stopped first, which is not worth showing.
    own = (record.position for record, _ in tracks.history(name, before) if record.cause == cause)
    sys.exit(host_or_detach(tracks, name, tracks.owner(name), next(own, before + 1) - 1))


@click.command(cls=GroupedHelp)
@click.argument("parent", metavar="NAME", shell_complete=track_names)
@click.option(
    "--iteration",
    metavar="N",
    type=click.IntRange(min=1),
    required=True,
    help="Start from the tree that was accepted at this iteration.",
)
@click.option("--name", metavar="NEW", help="Name the new track. By default, NAME-from-N.")
@dry_run_flag
@dry_run_json_flag
@flags_for(FORK_OPTIONS, decided=["worktree"])
def fork(
    parent: str, iteration: int, name: str | None, dry_run: bool, as_json: bool, **flags: object
) -> None:
    """Start a new track, in a worktree, from an accepted iteration of another.

    It has the same task and settings, but for the flags that you give, and its limits are reset.

    \b
    Example:
      treadle fork make-the-tests-pass --iteration 3 --agent codex
    """
    caller, request = cli_caller(), starts.ForkRequest(parent, iteration, name, given(flags))
    if dry_run:
        from treadle.ui.cli.output.preview import show_preview

        show_preview(starts.forked_track(caller, request), as_json=as_json)
    else:
        start_and_host(caller, starts.fork, request, f"Forking {parent} at iteration {iteration}.")


@click.command()
@click.argument("goal", metavar="GOAL|@FILE")
@click.option("--name", metavar="NAME", help="Name the track. By default, after the goal.")
@flags_for(starts.PLAN_OPTIONS)
def plan(goal: str, name: str | None, **flags: object) -> None:
    """Have an agent write a .ralph/ bundle for a goal, and print the command that runs it.

    \b
    Example:
      treadle plan "Add CSV export to the reports page"
    """
    request = starts.PlanRequest(str(Path.cwd()), dict(os.environ), goal, name, given(flags))
    start_and_host(cli_caller(), starts.plan, request)


def run_command(track: Track, here: Path) -> str:
    """What to type to have the same agent carry out the bundle that this track wrote."""
    folder, usual = Path(track.assignment.folder), Settings()
    items = len(bundle.load_bundle(folder).items)
    iterations = items + max(SPARE_ITERATIONS, items // 2)
    turns = iterations * usual.max_turns // usual.max_iterations
    agent = ("agent_command",) if track.settings.agent_command else ("agent", "model", "effort")
    values: dict[str, Any] = {
        key: getattr(track.settings, key) for key in (*agent, *CONTAINMENT)
    } | {
        "max_iterations": iterations,
        "max_turns": turns if turns > usual.max_turns else None,
    }
    words = ["treadle", "run", PROMPT]
    for option in OPTIONS:
        value = values.get(option.key)
        if value and not (option.key in CONTAINMENT and value == getattr(usual, option.key)):
            for each in value if option.kind.many else [value]:
                words += [option.flag, str(each)]
    command = shlex.join(words)
    return command if folder == here else f"cd {shlex.quote(str(folder))} && {command}"
