"""The commands for watches, and a watch's board as lines."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from textwrap import wrap
from typing import Any

import click

from treadle.actors.watch.state import Watch
from treadle.app.commands import watches as commands
from treadle.app.settings.options import OPTIONS
from treadle.app.watches import phrases
from treadle.app.watches.commands import Watches
from treadle.app.watches.options import DECIDED, GITHUB, TERMS
from treadle.text.durations import format_duration
from treadle.text.shorten import headline
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import GroupedHelp, flags_for, given, json_flag
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.views.narration import Line, Tone
from treadle.views.watches import CATEGORIES, WatchStatus, scope

github_flag = flags_for([GITHUB])


WIDTH = 80
CARDS = 10  # Of one category, so that 300 queued issues do not push the rest off the screen.


@click.group()
def watch() -> None:
    """Take labelled issues to green pull requests, then wait for more.

    \b
    Example:
      treadle watch start --push --check pytest
    """


@watch.command(cls=GroupedHelp)
@flags_for(TERMS)
@flags_for(OPTIONS, decided=DECIDED)
def start(**flags: Any) -> None:
    """Have the daemon work through this repository's labelled issues, each in a worktree.

    Starting again replaces every option but the interval. Issues in progress continue.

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
    """Make a watch idle: it scans no more, and begins nothing. Running tracks continue.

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
    click.echo(f"The watch on {idle.terms.github} is idle. To continue: treadle watch say go")
    for issue in idle.issues.values():
        if issue.is_busy and issue.track:
            click.echo(f"  #{issue.number} is still running. To end it: treadle stop {issue.track}")


def board(status: WatchStatus) -> Iterator[Line]:
    yield from board_summary(status)
    for category, heading in CATEGORIES.items():
        if cards := [card for card in status.board if card.category == category]:
            yield Line("heading", f"  {heading} ({len(cards)})")
            yield from (issue_row(card.issue, card.title, card.detail) for card in cards[:CARDS])
            if more := cards[CARDS:]:
                yield Line("quiet", f"    … and {len(more)} more. --json lists them all.")
    if status.scanned and not status.board:
        yield Line("good", "  The board is clear.")
    if status.recent:
        yield Line("heading", "  Recent results")
        yield from (issue_row(one.issue, one.title, one.result) for one in status.recent)
    if any(card.item or card.category == "needs_you" for card in status.board):
        yield Line("plain", "  Next: treadle inbox")


def board_summary(status: WatchStatus) -> Iterator[Line]:
    yield Line("heading", f"{status.github}: {status.state}")
    push = "may push" if status.push else "pushes only what you approve"
    every = format_duration(status.every_seconds)
    yield from note("plain", f'Label "{status.label}" · scans every {every} · {push}')
    if status.roles:
        yield from note("plain", f"Roles: {', '.join(status.roles)}")
    if status.skipped:
        yield from note("plain", f"Works on {scope(status.skipped)}.")
    tokens = f"{status.tokens_today:,}" + (f"/{cap:,}" if (cap := status.daily_tokens) else "")
    yield from note(
        "plain", f"Today: {status.tracks_today}/{status.daily_tracks} tracks · {tokens} tokens"
    )
    if status.rest_ends_at:
        left = format_duration(status.rest_ends_at.timestamp() - time.time())
        yield from note("warning", f"No work begins for {left}: {status.rest_reason}.")
    if status.scan_error:
        yield from note("bad", f"The last scan failed: {status.scan_error}")
        yield from note("bad", "The board may hold more than is shown.")
    if status.state == "idle":
        yield from note("plain", "It does not scan. To continue: treadle watch say go")
    elif not status.next_scan_at:
        yield from note("warning", "No daemon is scanning. To continue: treadle daemon start")
    elif status.scanned or status.scan_error:
        left = format_duration(status.next_scan_at.timestamp() - time.time())
        yield from note("plain", f"Next scan in {left}, at {status.next_scan_at.astimezone():%X}.")
    else:
        yield from note("plain", "Scanning now.")


def note(tone: Tone, text: str) -> Iterator[Line]:
    return (Line(tone, f"  {part}") for part in wrap(text, WIDTH - 2, break_on_hyphens=False))


def issue_row(issue: int, title: str, detail: str) -> Line:
    start, end = f"    #{issue} ", f" ({headline(detail, WIDTH // 2)})" if detail else ""
    return Line("plain", start + headline(title, WIDTH - len(start) - len(end)) + end)
