"""The commands that steer a track from outside its host."""

import click

from treadle.app.commands import tracks as commands
from treadle.ui.cli.common import cli_caller
from treadle.ui.cli.completion import track_names
from treadle.views.status import awaiting_host


@click.command()
@click.argument("name", shell_complete=track_names)
def pause(name: str) -> None:
    """Hold a track when its turn has finished.

    \b
    Example:
      treadle pause make-the-tests-pass
    """
    done = commands.pause.send(cli_caller(), commands.PauseRequest(name))
    when = "is paused" if done.status.state == "paused" else "will pause when its turn has finished"
    advice = done.warnings or [f"To go on: treadle resume {name}"]
    click.echo("\n".join([f"{name} {when}.", *advice]))


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option("--now", is_flag=True, help="Interrupt the turn, and return when the agent is gone.")
def stop(name: str, now: bool) -> None:
    """End a track when its turn has finished.

    \b
    Example:
      treadle stop make-the-tests-pass --now
    """
    done = commands.stop.send(cli_caller(), commands.StopRequest(name, now))
    status, unhosted = done.status, done.warnings
    if status.outcome:
        click.echo(f"{name} has ended ({status.outcome}).")
    elif not unhosted:
        click.echo(f"{name} will stop when its turn has finished. To interrupt it, add --now.")
    elif status.elsewhere:
        click.echo(f"Recorded. {awaiting_host(status)}")
    else:
        click.echo(
            f"Recorded, but {name} is not running.\n"
            f"  To end it and its agent: treadle stop {name} --now\n"
            "  To let its turn finish and count: type its `treadle run` again\n"
            f"  To go on after all: treadle resume {name}"
        )
