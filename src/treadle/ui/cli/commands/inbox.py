"""The commands that read the inbox, and settle its items."""

import click

from treadle.actors.inbox import Action
from treadle.app.commands.command import UNLIMITED
from treadle.app.commands.inbox import ListInboxRequest, SettleRequest, list_inbox, settle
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
    caller = cli_caller()
    done = settle(caller, SettleRequest(item, action, text))
    click.echo(f"{item} is settled." if done.changed else f"{item} was settled already.")
    for warning in done.ensure_host(caller.tracks).warnings:
        click.echo(warning)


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
    """Clear an inbox item without acting on it.

    \b
    Example:
      treadle dismiss make-the-tests-pass.1
    """
    decide(item, Action.DISMISS)
