"""The commands for watches."""

import os
from pathlib import Path
from typing import Any

import click

from treadle.actors.watch.state import Watch
from treadle.app.commands import watches as commands
from treadle.app.settings.options import OPTIONS
from treadle.app.watches import phrases
from treadle.app.watches.commands import Watches
from treadle.app.watches.options import DECIDED, GITHUB, TERMS
from treadle.text.durations import format_duration
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import flags_for, given, json_flag
from treadle.ui.cli.output.board import board
from treadle.ui.cli.output.terminal import show, show_json, warn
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
    asked, caller = given({term.key: flags.pop(term.key) for term in TERMS}), cli_caller()
    request = commands.StartWatchRequest(str(Path.cwd()), dict(os.environ), asked, given(flags))
    done = commands.start(caller, request)
    for warning in done.warnings:
        warn(warning)
    done.ensure_host(caller.tracks)
    started = Watches(caller.tracks).get(done.watch.github)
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
    caller = cli_caller()
    done = commands.stop(caller, commands.StopWatchRequest(github))
    show_idle(Watches(caller.tracks).get(done.watch.github))


@watch.command()
@click.argument("words", nargs=-1, required=True)
@github_flag
def say(words: tuple[str, ...], github: str | None) -> None:
    """Direct a watch in plain words: go, status, idle, just issues, skip CI, poll every hour.

    \b
    Example:
      treadle watch say "Ralph, check every 30 minutes"
    """
    caller, phrase = cli_caller(), " ".join(words)
    done = commands.direct(caller, commands.DirectWatchRequest(phrase, github))
    click.echo(f"Understood: {done.understood}.")
    if isinstance(phrases.understand(phrase), phrases.Report):
        show(board(done.watch))
    elif (chosen := Watches(caller.tracks).get(done.watch.github)).idle:
        show_idle(chosen)
    else:
        done.ensure_host(caller.tracks)
        click.echo(f"The daemon is watching {done.watch.github}.")


@watch.command()
@click.option("--github", metavar="OWNER/REPO", help="Show only this repository's watch.")
@json_flag
def status(github: str | None, as_json: bool) -> None:
    """Show each watch's board, next scan and recent results. GitHub is not asked.

    \b
    Example:
      treadle watch status --json
    """
    found = commands.list_watches(cli_caller(), commands.ListWatchesRequest(github))
    for warning in found.warnings:
        warn(warning)
    statuses = found.watches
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
