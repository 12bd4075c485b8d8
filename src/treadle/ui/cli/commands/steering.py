"""The commands that pause or stop a track, speak to its agent, and skip an item."""

import click

from treadle.actors.track.plan_edits import find_item
from treadle.actors.track.proceed import limit_met
from treadle.app.commands import tracks as commands
from treadle.errors import TreadleError
from treadle.text import values
from treadle.text.shorten import headline
from treadle.ui.cli.common import cli_caller, ensure_hosted
from treadle.ui.cli.flags import json_flag, track_names
from treadle.ui.cli.output.render import with_daemon
from treadle.ui.cli.output.terminal import show, show_json
from treadle.views.narration import Line, quoted
from treadle.views.status import awaiting_host

HELD_STATES = ("ended", "paused", "needs_you")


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
    advice = done.warnings or [f"To continue: treadle resume {name}"]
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
            f"  To continue after all: treadle resume {name}"
        )


@click.command()
@click.argument("name", shell_complete=track_names)
@click.argument("text")
@click.option("--always", is_flag=True, help="Tell every later session too, until you withdraw it.")
@click.option(
    "--id", "key", metavar="KEY", help="A `say` that is repeated with this key acts once."
)
def say(name: str, text: str, always: bool, key: str | None) -> None:
    """Tell a track's agent something, in a turn of its own. An ended track is woken, in the daemon.

    \b
    Example:
      treadle say make-the-tests-pass "Leave the public API as it is."
    """
    try:
        text, key = values.text(text), None if key is None else values.text(key)
    except ValueError as error:
        raise TreadleError(f"the text or its --id cannot be used: {error}.") from error
    caller = cli_caller(key)
    tracks = caller.tracks
    ended = tracks.get(name).conclusion
    done = commands.say(caller, commands.SayRequest(name, text, always=always))
    status, new, track = done.status, done.changed, tracks.get(name)
    click.echo(f"Queued for {name}." if new else f"{name} has had that already.")
    if always and new and status.standing:
        withdraw = f"treadle withdraw {name} {status.standing[-1].id}"
        click.echo(f"Every later session is told it too. To end that: {withdraw}")
    if status.phase in ("pausing", "stopping"):
        click.echo(f"It waits ({status.phase}). To continue: treadle resume {name}")
    elif status.queue and status.outcome and limit_met(track):
        click.echo(f"It waits, since {name} is at a limit. Next: {status.next_command}")
    elif status.queue and status.state in HELD_STATES:
        click.echo(f"It waits ({status.phase}). Next: {status.next_command}")
    else:
        ensure_hosted(tracks, name)
        if ended and new and status.detached:
            show([with_daemon(name)])


@click.command()
@click.argument("name", shell_complete=track_names)
@json_flag
def queue(name: str, as_json: bool) -> None:
    """List the prompts that wait to be sent to a track's agent, then its standing instructions.

    \b
    Example:
      treadle queue make-the-tests-pass
    """
    prompts = commands.list_prompts(cli_caller(), commands.ListPromptsRequest(name)).prompts
    if as_json:
        show_json(prompts)
        return
    waiting = [one for one in prompts if one.waiting or not one.always]
    if not waiting:
        click.echo("No prompt is waiting.")
    for one in prompts:
        labels = [one.kind] * (one in waiting) + ["always"] * one.always
        heading = Line("heading", f"{one.id} ({', '.join(labels)})")
        show([heading, *map(quoted, one.text.splitlines())])


@click.command()
@click.argument("name", shell_complete=track_names)
@click.argument("item")
def skip(name: str, item: str) -> None:
    """Drop an item of a track's plan, by its id or by words from its title.

    If the agent is working on it, that turn is interrupted and its edits are set aside.

    \b
    Example:
      treadle skip plan US-004
    """
    caller = cli_caller()
    done = commands.skip.send(caller, commands.SkipRequest(name, item))
    track = caller.tracks.get(name)
    assert track.plan
    assert track.accepted_progress
    found = find_item(track.plan, track.accepted_progress, item)
    verb = "is skipped" if done.changed else "was skipped already"
    report = f'Item {found.name}, "{headline(found.title)}", {verb}.'
    show(Line("plain", line) for line in (report, *done.warnings))
