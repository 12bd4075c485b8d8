"""The commands that read the inbox, and settle its items."""

import sys

import click

from treadle.actors.inbox import Action
from treadle.app.commands.command import UNLIMITED
from treadle.app.commands.inbox import ListInboxRequest, SettleRequest, gather, list_inbox, settle
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.flags import inbox_ids, json_flag
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, show_json, warn


@click.command()
@click.argument("item_id", metavar="[ID]", required=False, shell_complete=inbox_ids)
@json_flag
def inbox(item_id: str | None, as_json: bool) -> None:
    """List everything that waits for a person, or show one item with all its evidence.

    \b
    Example:
      treadle inbox
    """
    every = list_inbox(cli_caller(), ListInboxRequest(limit=UNLIMITED))
    for warning in every.warnings:
        warn(warning)
    items = [item for item in every.items if item_id in (None, item.id)]
    if item_id is not None and not items:
        raise TreadleError(f'the inbox has no item "{item_id}". `treadle inbox` lists them.')
    if as_json:
        show_json(items)
    elif items:
        show(render.inbox(items, whole=item_id is not None))
    else:
        click.echo("Nothing needs you.")


def decide(item: str, action: Action, text: str = "") -> None:
    """A person at a terminal hosts a track that has no host. A script is only told of it."""
    caller = cli_caller()
    tracks, effect = caller.tracks, effect_of(caller.tracks, item, action)
    position, done = tracks.log.head(), settle(caller, SettleRequest(item, action, text))
    will = f" Treadle will {effect}." * bool(effect)
    click.echo(f"{item} is settled.{will}" if done.changed else f"{item} was settled already.")
    status, is_watched = done.track, sys.stdin.isatty() and sys.stdout.isatty()
    if status and status.needs_new_host and is_watched:
        from treadle.ui.cli.foreground import run_in_foreground  # Only a host needs trio.

        sys.exit(run_in_foreground(tracks, status.name, tracks.dead_owner(status.name), position))
    for warning in done.ensure_host(tracks).warnings:
        click.echo(warning)


def effect_of(tracks: Tracks, item: str, action: Action) -> str:
    name = item.rpartition(".")[0]
    statuses = [tracks.status(tracks.get(name))] if name in tracks else []
    items = (one for one in gather(tracks, statuses)[0] if one.id == item)
    return next(
        (choice.effect for one in items for choice in one.choices if choice.action == action), ""
    )


@click.command()
@click.argument("item", metavar="ID", shell_complete=inbox_ids)
def approve(item: str) -> None:
    """Say yes to an inbox item.

    \b
    Example:
      treadle approve make-the-tests-pass.1
    """
    decide(item, Action.APPROVE)


@click.command()
@click.argument("item", metavar="ID", shell_complete=inbox_ids)
def reject(item: str) -> None:
    """Say no to an inbox item.

    \b
    Example:
      treadle reject make-the-tests-pass.1
    """
    decide(item, Action.REJECT)


@click.command()
@click.argument("item", metavar="ID", shell_complete=inbox_ids)
@click.argument("text")
def answer(item: str, text: str) -> None:
    """Answer an inbox item in your own words.

    \b
    Example:
      treadle answer make-the-tests-pass.1 "Use the staging database."
    """
    decide(item, Action.ANSWER, text)


@click.command()
@click.argument("item", metavar="ID", shell_complete=inbox_ids)
def dismiss(item: str) -> None:
    """Go on without answering an inbox item.

    What follows depends on the item, and `treadle inbox` says so beside each choice. A blocked
    agent is told to go on without an answer, held work is judged again, and a notice is cleared.

    \b
    Example:
      treadle dismiss make-the-tests-pass.1
    """
    decide(item, Action.DISMISS)
