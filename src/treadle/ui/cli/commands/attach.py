"""The command that hands a track's session and workspace to a person, and takes them back."""

import os
import signal
import subprocess
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click

from treadle.actors.track.actor import idle
from treadle.actors.track.proceed import limit_met
from treadle.actors.track.state import Track
from treadle.app import attaching
from treadle.app.authority import person, require_person
from treadle.app.tracks import Tracks, require_not_item
from treadle.errors import TreadleError
from treadle.ui.cli.commands.run import resume
from treadle.ui.cli.common import open_tracks
from treadle.ui.cli.flags import track_names
from treadle.ui.cli.output.terminal import warn


@click.command()
@click.argument("name", shell_complete=track_names)
@click.option("--shell", is_flag=True, help="Open your shell there, and not the agent's program.")
def attach(name: str, shell: bool) -> None:
    """Pause a track after its turn, and open its session in the agent's own program.

    When you leave, you choose whether the track goes on. Its agent is told that you worked there.

    \b
    Example:
      treadle attach make-the-tests-pass
    """
    tracks = open_tracks()
    require_person(tracks.home, "attach to a track")
    require_not_item(name)
    tracks.local(name, "attach to it")
    if not (os.isatty(0) and os.isatty(1)):
        raise TreadleError(
            f'attach needs a terminal. Without one, use: treadle say {name} "TEXT"',
        )
    try:
        if not idle(attaching.pause(tracks, name, person())):
            click.echo(f"Waiting for {name} to finish its turn. Ctrl-C leaves it paused.")
        attaching.await_rest(tracks, name)
    except* KeyboardInterrupt:
        click.echo(f"\n{name} will pause. To continue: treadle resume {name}")
        raise
    with attaching.attached(tracks, name, person()) as track:
        run_on_terminal(choose_program(tracks, track, shell=shell), name)
    if goes_on(track := tracks.get(name)):
        words = ["--force", name] if track.inactive else [name]
        with resume.make_context("resume", words, click.get_current_context()) as context:
            resume.invoke(context)
        return
    status = tracks.status(tracks.get(name))
    stands = f"has ended ({status.outcome})" if status.outcome else f"is {status.phase}"
    stands = "needs you" if status.state == "needs_you" else stands
    click.echo(f"{name} {stands}. Next: {status.next_command or f'treadle status {name}'}")


def choose_program(tracks: Tracks, track: Track, *, shell: bool) -> attaching.Program:
    why = ""
    if not shell:
        try:
            program = attaching.agent_program(tracks, track, os.environ)
        except attaching.NoSession as error:
            shell, why = True, f", because {error}"
    if shell:
        program = attaching.shell(tracks, track, os.environ)
    click.echo(f"Opening {program.name} in {program.spec.cwd}{why}. Exit it to hand back.")
    return program


def run_on_terminal(program: attaching.Program, name: str) -> None:
    spec = program.spec
    with terminal_lent():
        code = subprocess.call(spec.argv, cwd=spec.cwd, env=spec.env)
    if code and program.is_agent:
        warn(
            f"{program.name} exited with status {code}. For a shell: treadle attach {name} --shell"
        )


@contextmanager
def terminal_lent() -> Iterator[None]:
    """Ctrl-C is the program's. One that crashes may leave the terminal raw, or in its group."""
    modes = termios.tcgetattr(0)
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGQUIT):  # A child would inherit SIG_IGN.
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield
        stack.callback(signal.signal, signal.SIGTTOU, signal.signal(signal.SIGTTOU, signal.SIG_IGN))
        with suppress(OSError, termios.error):  # The terminal has gone, or does not control us.
            termios.tcsetattr(0, termios.TCSAFLUSH, modes)
            os.tcsetpgrp(0, os.getpgrp())


def goes_on(track: Track) -> bool:
    """A track that has ended at a limit needs a higher one, so there is nothing to ask."""
    if track.inactive and limit_met(track):
        return False
    question = f"{track.name} has ended. Resume it?" if track.inactive else f"Resume {track.name}?"
    try:
        return click.confirm(question, default=not track.inactive)
    except click.Abort:
        click.echo()
        return False
