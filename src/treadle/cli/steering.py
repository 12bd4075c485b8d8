"""The commands that steer a track from outside its host."""

import click

from treadle.actors.inbox import Action
from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.values import Halt
from treadle.cli.common import open_tracks
from treadle.cli.completion import inbox_ids, track_names
from treadle.errors import TreadleError
from treadle.service.containment.authority import person
from treadle.service.stopping import stop_now
from treadle.service.tracks import Tracks
from treadle.text import values
from treadle.views.status import awaiting_host


@click.command()
@click.argument("name", shell_complete=track_names)
def pause(name: str) -> None:
    """Hold a track when its turn has finished.

    \b
    Example:
      treadle pause make-the-tests-pass
    """
    tracks = open_tracks()
    tracks.command(tracks.get(name).name, RequestHalt(Halt.PAUSE, by=person()))
    paused = tracks.status(tracks.get(name)).state == "paused"
    when = "is paused" if paused else "will pause when its turn has finished"
    click.echo(f"{name} {when}. To go on: treadle resume {name}")


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option("--now", is_flag=True, help="Interrupt the turn, and return when the agent is gone.")
def stop(name: str, now: bool) -> None:
    """End a track when its turn has finished.

    \b
    Example:
      treadle stop make-the-tests-pass --now
    """
    tracks = open_tracks()
    if now:
        stop_now(tracks, name, person())
    else:
        tracks.command(tracks.get(name).name, RequestHalt(Halt.STOP, by=person()))
    status = tracks.status(tracks.get(name))
    if status.outcome:
        click.echo(f"{name} has ended ({status.outcome}).")
    elif status.hosted:
        click.echo(f"{name} will stop when its turn has finished. To interrupt it, add --now.")
    elif status.elsewhere:
        click.echo(f"Recorded. {awaiting_host(status)}")
    else:
        click.echo(
            f"Recorded, but {name} has no host at work.\n"
            f"  To end it and its agent: treadle stop {name} --now\n"
            "  To let its turn finish and count: type its `treadle run` again\n"
            f"  To go on after all: treadle resume {name}"
        )


def settle(item: str, action: Action, text: str = "") -> None:
    from treadle.service import inbox

    tracks = open_tracks()
    name, was_open = inbox.settle(tracks, item, action, person(), text)
    click.echo(f"{item} is settled." if was_open else f"{item} was settled already.")
    if name:
        see_hosted(tracks, name)
    else:
        from treadle.daemon import lifecycle

        lifecycle.ensure_running(tracks.home)


def see_hosted(tracks: Tracks, name: str) -> None:
    from treadle.daemon import hosts

    for warning in hosts.see_hosted(tracks, name):
        click.echo(warning)


@click.command()
@click.argument("item", metavar="ID", shell_complete=inbox_ids)
def approve(item: str) -> None:
    """Say yes to an inbox item.

    \b
    Example:
      treadle approve make-the-tests-pass.1
    """
    settle(item, Action.APPROVE)


@click.command()
@click.argument("item", metavar="ID", shell_complete=inbox_ids)
def reject(item: str) -> None:
    """Say no to an inbox item.

    \b
    Example:
      treadle reject make-the-tests-pass.1
    """
    settle(item, Action.REJECT)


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
        settle(item, Action.ANSWER, values.text(text))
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
    settle(item, Action.DISMISS)
