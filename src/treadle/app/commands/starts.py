"""The commands that start a track or a fleet, or set a track going again with other settings."""

from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta

from treadle.actors.track.messages import Change, Restart, Resume
from treadle.actors.track.proceed import limit_met
from treadle.adapters import attachments
from treadle.app import daemon
from treadle.app.commands.command import (
    AGENT_SETTINGS,
    NO_FLAGS,
    Caller,
    CommandReply,
    CommandRequest,
    Done,
    Environment,
    Flags,
    Folder,
    Interface,
    McpTool,
    TrackName,
    command,
)
from treadle.app.settings.options import CHANGEABLE, OPTIONS
from treadle.app.starting import plan_track
from treadle.app.starting.request import StartRequest, with_anywhere_flags
from treadle.app.starting.resume import record_new_settings, resume_or_restart, vet_changes
from treadle.app.starting.start import start_or_continue
from treadle.app.temporary_host import stop_now
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError

PLAN_OPTIONS = [option for option in OPTIONS if option.key in plan_track.SETTINGS]


class RunRequest(CommandRequest, frozen=True):
    """Start a track, or continue the one that the same request started."""

    folder: Folder
    environment: Environment
    task: str | None = None
    name: str | None = None
    settings: Flags = NO_FLAGS
    anywhere: bool = False
    push: bool = False
    task_is_text: bool = False
    """The task names no file, even if it begins with @."""


@command(
    person_only=None,  # A setting that loosens a safeguard needs a person, and so does `anywhere`.
    web="/tracks",
    mcp=McpTool(
        "start",
        "Start a new track, and return at once: an agent works on the task, unattended, until the "
        "checks pass. Settings that are left out come from treadle.toml.",
        options=(*AGENT_SETTINGS, "worktree", "base", "plan"),
    ),
    withheld=("anywhere", "push", "task_is_text"),
    options={"settings": OPTIONS},
)
def run(caller: Caller, request: RunRequest) -> Done:
    return start(caller, to_start_request(request))


def to_start_request(request: RunRequest) -> StartRequest:
    flags = with_anywhere_flags(request.settings, anywhere=request.anywhere, push=request.push)
    return StartRequest(
        request.task,
        request.name,
        flags,
        Path(request.folder),
        request.environment,
        anywhere=request.anywhere,
        push=request.push,
        task_is_text=request.task_is_text,
    )


def start(caller: Caller, request: StartRequest) -> Done:
    flags = caller.flags_for_start(request.flags)
    request = request._replace(flags=flags, by=caller.by, by_agent=caller.is_agent)
    only_new = caller.interface in (Interface.MCP, Interface.WEB)
    return caller.done(*start_or_continue(caller.tracks, request, caller.key, only_new=only_new))


class PlanRequest(CommandRequest, frozen=True):
    """Start a track whose agent writes a .ralph/ bundle for a goal."""

    folder: Folder
    environment: Environment
    goal: str
    name: str | None = None
    settings: Flags = NO_FLAGS


@command(person_only=None, options={"settings": PLAN_OPTIONS})
def plan(caller: Caller, request: PlanRequest) -> Done:
    folder, environment = Path(request.folder), request.environment
    track = plan_track.request(
        caller.tracks, request.goal, request.name, request.settings, folder, environment
    )
    return start(caller, track)


class ForkRequest(CommandRequest, frozen=True):
    """Start a new track, in a worktree, from an accepted iteration of another."""

    track: TrackName
    iteration: Annotated[int, Meta(ge=1)]
    name: str | None = None
    settings: Flags = NO_FLAGS
    environment: Environment | None = None


@command(person_only="fork a track", options={"settings": OPTIONS})
def fork(caller: Caller, request: ForkRequest) -> Done:
    return start(caller, forked_track(caller, request))


def forked_track(caller: Caller, request: ForkRequest) -> StartRequest:
    from treadle.app.starting import forks  # `run` must not wait for this import.

    environment = caller.environment_for(request.track, request.environment)
    return forks.request(
        caller.tracks, request.track, request.iteration, request.name, request.settings, environment
    )


class StartFleetRequest(CommandRequest, frozen=True):
    """Set rivals on one task. Each of `rivals` is AGENT, AGENT@MODEL, @MODEL or command:CMD."""

    folder: Folder
    environment: Environment
    task: str | None = None
    name: str | None = None
    settings: Flags = NO_FLAGS
    size: Annotated[int, Meta(ge=1)] | None = None
    rivals: tuple[str, ...] = ()
    first_wins: bool = False


class FleetDone(CommandReply, frozen=True):
    """The fleet is in the log, and the daemon will start its rivals."""

    fleet: str
    changed: bool
    warnings: tuple[str, ...]

    def ensure_host(self, tracks: Tracks) -> Self:
        daemon.ensure_running(tracks.home)
        return self


@command(person_only=None, web="/fleets", options={"settings": OPTIONS})
def start_fleet(caller: Caller, request: StartFleetRequest) -> FleetDone:
    from treadle.app.fleets.start import line_up, read_rival, record_fleet

    try:
        lineup = line_up(request.size, [*map(read_rival, request.rivals)], request.first_wins)
    except ValueError as error:
        raise TreadleError(f"rivals: {str(error).rstrip('.')}.") from error
    folder, environment = Path(request.folder), request.environment
    rival = StartRequest(
        request.task, request.name, request.settings, folder, environment, by=caller.by
    )
    only_new = caller.interface is Interface.WEB
    return FleetDone(*record_fleet(caller.tracks, rival, lineup, caller.key, only_new=only_new))


class ResumeRequest(CommandRequest, frozen=True):
    """Continue a track. One that has no environment on file needs one."""

    track: TrackName
    settings: Flags = NO_FLAGS
    force: bool = False
    environment: Environment | None = None


@command(
    person_only="resume a track", web="/tracks/{track}/resume", options={"settings": CHANGEABLE}
)
def resume(caller: Caller, request: ResumeRequest) -> Done:
    tracks, name = caller.tracks, request.track
    # The page leaves a track with the terminal that hosts it. Over IPC it is `resume --detach`.
    stays = caller.interface is Interface.WEB and has_host(tracks, name)
    changes = request.settings if stays else caller.flags_for_start(request.settings)
    message = Resume(changes, request.force, caller.by)
    environment = caller.environment_for(name, request.environment)
    changed = resume_or_restart(tracks, name, message, environment, caller.key)
    track = tracks.get(name)
    limit = limit_met(track) if track.inactive and caller.interface is Interface.WEB else None
    warnings = (f"{name} has {limit.conclusion.reason}. Raise that to go on.",) if limit else ()
    return caller.done(name, changed, warnings)


def has_host(tracks: Tracks, name: str) -> bool:
    owner = tracks.active_owner(name)
    status = tracks.status(tracks.get(name))
    return bool(owner and owner.responsive) or status.detached or status.elsewhere


class RestartRequest(CommandRequest, frozen=True):
    """Begin a track again at iteration 1, with its limits reset. Its files stay as they are."""

    track: TrackName
    settings: Flags = NO_FLAGS
    environment: Environment | None = None


@command(person_only="restart a track", options={"settings": CHANGEABLE})
def restart(caller: Caller, request: RestartRequest) -> Done:
    tracks, name = caller.tracks, request.track
    status = tracks.status(track := tracks.local(name, "restart it"))
    if tracks.already_applied(name, caller.key):
        return caller.done(name, changed=False)
    if status.hosted and status.state in ("running", "waiting"):
        raise TreadleError(
            f"{name} is running, in process {status.host_pid}. First: treadle stop {name} --now"
        )
    changes = caller.flags_for_start(request.settings)
    environment = caller.environment_for(name, request.environment)
    vet_changes(tracks.home, track, changes, environment)  # Before it is stopped.
    attachments.require_none(tracks.home, track.assignment.workspace)
    if not status.outcome:
        stop_now(tracks, name, caller.by)
    tracks.active_owner(name)  # Its host is about to leave, and would not see the restart.
    message = Restart(changes, caller.by)
    return caller.done(name, resume_or_restart(tracks, name, message, environment, caller.key))


class ChangeSettingsRequest(CommandRequest, frozen=True):
    """Change a track's settings, without resuming it."""

    track: TrackName
    settings: Flags
    environment: Environment | None = None


@command(
    person_only="change a track's settings",
    web="/tracks/{track}/settings",
    options={"settings": [option for option in CHANGEABLE if option.key != "detach"]},
)
def change(caller: Caller, request: ChangeSettingsRequest) -> Done:
    name, message = request.track, Change(request.settings, caller.by)
    environment = caller.environment_for(name, request.environment)
    changed = record_new_settings(caller.tracks, name, message, environment, caller.key)
    return caller.done(name, changed)
