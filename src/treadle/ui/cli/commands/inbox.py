"""The commands that read the inbox, and settle its items."""

import click

from treadle.actors.inbox import Action
from treadle.app.authority import person
from treadle.app.inbox import gather, settle
from treadle.errors import TreadleError
from treadle.text import values
from treadle.ui.cli.common import open_tracks, see_hosted
from treadle.ui.cli.completion import inbox_ids
from treadle.ui.cli.flags import json_flag
from treadle.ui.cli.output import render
from treadle.ui.cli.output.terminal import show, show_json, warn
from treadle.ui.ipc.lifecycle import ensure_running


@click.command()
@click.argument("item_id", metavar="[ID]", required=False, shell_complete=inbox_ids)
@json_flag
def inbox(item_id: str | None, as_json: bool) -> None:
    """List everything that waits for a person, or show one item with all its evidence.

    \b
    Example:
      treadle inbox
    """
    every, unreadable = gather(open_tracks())
    for error in unreadable:
        warn(error)
    items = [item for item in every if item_id in (None, item.id)]
    if item_id is not None and not items:
        raise TreadleError(f'the inbox has no item "{item_id}". `treadle inbox` lists them.')
    if as_json:
        show_json(items)
    elif items:
        show(render.inbox(items, whole=item_id is not None))
    else:
        click.echo("Nothing needs you.")


def decide(item: str, action: Action, text: str = "") -> None:
    tracks = open_tracks()
    name, was_open = settle(tracks, item, action, person(), text)
    click.echo(f"{item} is settled." if was_open else f"{item} was settled already.")
    if name:
        see_hosted(tracks, name)
    else:
        ensure_running(tracks.home)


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
    try:
        decide(item, Action.ANSWER, values.text(text))
    except ValueError as error:
        raise TreadleError(f"the answer cannot be used: {error}.") from error


@click.command()
@click.argument("item", metavar="ID", shell_complete=inbox_ids)
def dismiss(item: str) -> None:
    """Clear an inbox item without acting on it.

    \b
    Example:
      treadle dismiss make-the-tests-pass.1
    """
    decide(item, Action.DISMISS)
