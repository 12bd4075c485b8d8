"""The commands for watches."""

import os
from pathlib import Path
from typing import Any

import click

from treadle.actors.watch.messages import Idle
from treadle.actors.watch.state import Watch
from treadle.app.authority import person
from treadle.app.settings.options import OPTIONS
from treadle.app.watches import phrases
from treadle.app.watches.commands import Watches
from treadle.app.watches.options import DECIDED, GITHUB, TERMS
from treadle.text.durations import format_duration
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.flags import flags_for, given, json_flag
from treadle.ui.cli.output.board import board
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.ui.ipc.lifecycle import ensure_running
from treadle.views.narration import Line

github_flag = flags_for([GITHUB])


@click.group()
def watch() -> None:
    """Take labelled issues to green pull requests, then wait for more.

    \b
    Example:
      treadle watch start --push --check pytest
    """


@watch.command()
@flags_for(TERMS)
@flags_for(OPTIONS, decided=DECIDED)
def start(**flags: Any) -> None:
    """Have the daemon work through this repository's labelled issues, each in a worktree.

    Starting again replaces every term but the interval. Issues in hand stay in hand.

    \b
    Example:
      treadle watch start --label treadle --every 5m --push --check pytest
    """
    from treadle.app.watches import watch_start
    from treadle.app.watches.terms import WatchRequest

    asked = given({term.key: flags.pop(term.key) for term in TERMS})
    watches = Watches(open_tracks())
    request = WatchRequest(asked, given(flags), Path.cwd(), os.environ)
    started, warnings = watch_start.start(watches, request)
    for warning in warnings:
        warn(warning)
    ensure_running(watches.tracks.home)
    terms, every = started.terms, format_duration(started.every)
    lines = [
        f'Issues labelled "{terms.label}" start from {terms.base_branch}. It scans every {every}.',
        "It pushes, and opens pull requests." if terms.push else "Branches wait in the inbox.",
        *(
            f"Role {role.name}: {role.settings.agent}" + f", as the App {role.app}" * bool(role.app)
            for role in terms.roles
        ),
        "To see the board: treadle watch status",
    ]
    show([Line("heading", f"The daemon is watching {terms.github}.")])
    show(Line("plain", f"  {line}") for line in lines)


@watch.command()
@github_flag
def stop(github: str | None) -> None:
    """Make a watch idle: it scans no more, and begins nothing. Tracks at work go on.

    \b
    Example:
      treadle watch stop
    """
    watches = Watches(open_tracks())
    chosen = watches.choose(github, Path.cwd(), os.environ)
    watches.command(chosen.name, Idle(person()))
    show_idle(chosen)


@watch.command()
@click.argument("words", nargs=-1, required=True)
@github_flag
def say(words: tuple[str, ...], github: str | None) -> None:
    """Direct a watch in plain words: go, status, idle, just issues, skip CI, poll every hour.

    \b
    Example:
      treadle watch say "Ralph, check every 30 minutes"
    """
    watches = Watches(open_tracks())
    name = watches.choose(github, Path.cwd(), os.environ).name
    meaning, understood = watches.say(name, " ".join(words), person())
    click.echo(f"Understood: {understood}.")
    chosen = watches.get(name)
    if isinstance(meaning, phrases.Report):
        show(board(watches.status(chosen)))
    elif chosen.idle:
        show_idle(chosen)
    else:
        ensure_running(watches.tracks.home)
        click.echo(f"The daemon is watching {chosen.terms.github}.")


@watch.command()
@click.option("--github", metavar="OWNER/REPO", help="Show only this repository's watch.")
@json_flag
def status(github: str | None, as_json: bool) -> None:
    """Show each watch's board, next scan and recent results. GitHub is not asked.

    \b
    Example:
      treadle watch status --json
    """
    watches = Watches(open_tracks())
    every, unreadable = ([watches.get(github)], []) if github else watches.all()
    for error in unreadable:
        warn(error)
    statuses = [watches.status(one) for one in every]
    if as_json:
        show_json(statuses)
    elif not statuses:
        click.echo("No watches yet. Start one: treadle watch start --check COMMAND")
    else:
        for number, one in enumerate(statuses):
            show([*[Line("plain", "")] * bool(number), *board(one)])


def show_idle(idle: Watch) -> None:
    click.echo(f"The watch on {idle.terms.github} is idle. To go on: treadle watch say go")
    for issue in idle.issues.values():
        if issue.at_work and issue.track:
            click.echo(f"  #{issue.number} is still at work. To end it: treadle stop {issue.track}")
