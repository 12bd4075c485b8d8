"""Lending a track's workspace and session to a person: pause, wait, hold, and what to run."""

import math
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from treadle.actors.agent import Containment
from treadle.actors.session import SESSION
from treadle.actors.track.actor import idle
from treadle.actors.track.commands import require_no_attempt
from treadle.actors.track.messages import Attach, RequestHalt
from treadle.actors.track.state import Paused, Track
from treadle.actors.track.values import Halt
from treadle.adapters import attachments
from treadle.adapters.sandbox import SandboxPaths, contain, redirection_for
from treadle.app import daemon, environments
from treadle.app.effects.turns.turn_runner import new_dialect
from treadle.app.occupancy import require_free
from treadle.app.temporary_host import host_until
from treadle.app.tracks import Tracks
from treadle.app.worktrees import worktree_missing
from treadle.engine.jobs.spec import Spec
from treadle.engine.presence import locked
from treadle.engine.replica import Replica
from treadle.errors import TreadleError

POLL_SECONDS = 0.1

# These describe the terminal and the login that a person has now, not those that started the track.
OF_THE_TERMINAL = (
    *("TERM*", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "TMUX*", "LANG", "LC_*"),
    *("DISPLAY", "WAYLAND_DISPLAY", "SSH_*"),
)


class Program(NamedTuple):
    name: str
    spec: Spec
    is_agent: bool


class NoSession(TreadleError):
    """Says why the agent's program cannot be opened on the track's session."""


def pause(tracks: Tracks, name: str, by: str) -> Track:
    """Ask for a pause, unless the track could not be attached to afterwards."""
    track = tracks.local(name, "attach to it")
    require_attachable(tracks, track)
    if not track.inactive:
        tracks.command(name, RequestHalt(Halt.PAUSE, by=by))
    return tracks.get(name)


def require_attachable(tracks: Tracks, track: Track) -> None:
    name, assignment = track.name, track.assignment
    attachments.require_none(tracks.home, assignment.workspace)
    require_no_attempt(track)
    if track.inactive and track.repairs.enabled:
        raise TreadleError(
            f"{name} could begin a repair at any moment. First: treadle repair cancel {name}"
        )
    if worktree_missing(assignment):
        raise TreadleError(
            f"{name} has no worktree now: it is yet to be made, or was removed. "
            f"A track makes it when it runs. See: treadle status {name}"
        )
    if not Path(assignment.folder).is_dir():
        raise TreadleError(f"the folder of {name} is gone: {assignment.folder}")
    require_free(tracks, track)


def await_rest(tracks: Tracks, name: str) -> None:
    """Until its turn has a verdict and its agent has gone. With no host, this process is one."""

    def over(track: Track) -> bool:
        return idle(track) or not (track.run.halt or isinstance(track.phase, Paused))

    replica = tracks.replica(name)
    while not over(replica.state):
        owner = tracks.owner(name)
        if owner and owner.responsive:
            time.sleep(POLL_SECONDS)
        elif replica.state.settings.detach and not (owner and owner.alive):
            daemon.ensure_running(tracks.home)
            time.sleep(POLL_SECONDS)
        else:
            host_until(tracks, name, owner, over)
        replica.catch_up()
    track = replica.state
    if not idle(track):
        raise TreadleError(f"{name} was resumed from elsewhere before it had paused.")
    if not (track.inactive or track.resting):
        raise TreadleError(
            f"{name} cannot pause until you have answered it. See `treadle inbox`, "
            "and then attach again."
        )


@contextmanager
def attached(tracks: Tracks, name: str, by: str) -> Iterator[Track]:
    """It is recorded first, so the agent is told however this process ends."""
    with ExitStack() as stack:
        with locked(tracks.home.admission):
            track = tracks.local(name, "attach to it")
            require_attachable(tracks, track)
            stack.enter_context(attachments.hold(tracks.home, name, track.assignment.workspace))
            tracks.command(name, Attach(by))
        yield tracks.get(name)


def agent_program(tracks: Tracks, track: Track, environment: Mapping[str, str]) -> Program:
    """In the track's sandbox, since the agent may have written hooks that its program runs."""
    session = Replica(tracks.log, SESSION, track.session_stream, tracks.saved).state
    if session.turn is None and track.settings.parallel:
        raise NoSession(f"each item of {track.name} has a session of its own")
    if session.turn is None:
        raise NoSession(f"{track.name} has no session yet")
    request = session.turn.request
    dialect = new_dialect(request, session.conversation, session.meter, launching=True)
    if not dialect.program:
        raise NoSession("Treadle knows no interactive program for an agent that is a command")
    if not session.conversation:
        raise NoSession(f"{dialect.program} has not stored the latest session")
    if not (argv := dialect.interactive_argv(session.conversation)):
        raise NoSession(f"Treadle cannot open a session of {dialect.program}")
    if not tracks.machines.is_here(request.machine):
        raise NoSession("the latest session is stored on another machine")
    environment = agent_environment(tracks, track, environment)
    if not shutil.which(dialect.program, path=environment.get("PATH")):
        raise NoSession(f"{dialect.program} is not on PATH")
    state = dialect.state(environment)
    spec = in_workspace(tracks, track, argv, environment, track.settings.containment, state)
    return Program(dialect.program, spec, is_agent=True)


def agent_environment(tracks: Tracks, track: Track, own: Mapping[str, str]) -> Mapping[str, str]:
    """A detached track's own, which says where its sessions are stored."""
    if not (
        track.settings.detach and environments.in_force(tracks.home, track.assignment).exists()
    ):
        return own

    def of_terminal(name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in OF_THE_TERMINAL)

    saved = environments.load(tracks.home, track.assignment)
    return {name: saved[name] for name in saved if not of_terminal(name)} | {
        name: own[name] for name in own if of_terminal(name)
    }


def shell(tracks: Tracks, track: Track, environment: Mapping[str, str]) -> Program:
    """A person's own, with all their variables and no sandbox."""
    program = shutil.which(environment.get("SHELL", ""), path=environment.get("PATH")) or "/bin/sh"
    if track.settings.containment.sandboxed:  # Its jobs can write the folders of a redirection.
        spec = interactive(track, [program], environment)
    else:
        spec = in_workspace(tracks, track, [program], environment, Containment((*environment,)), [])
    return Program("a shell", spec, is_agent=False)


def interactive(track: Track, argv: list[str], environment: Mapping[str, str]) -> Spec:
    folder = track.assignment.folder
    return Spec(argv, folder, {**environment, "PWD": folder}, math.inf, stdin=None)


def in_workspace(
    tracks: Tracks,
    track: Track,
    argv: list[str],
    environment: Mapping[str, str],
    containment: Containment,
    state: list[str],
) -> Spec:
    assignment, spec = track.assignment, interactive(track, argv, environment)
    paths = SandboxPaths(Path(assignment.workspace), tracks.home, Path(assignment.repository))
    return contain(spec, containment, paths, state, redirection_for(spec, paths))
