"""Letting a track into a workspace: by `run`, `resume` or `restart`.

A workspace belongs to one unfinished track at a time, whether or not a host is alive, since its
agent may be. A lock makes looking for that track and starting another one step.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from treadle.actors.owner import Machine
from treadle.actors.track.messages import Change, Restart, Resume, Say, Start
from treadle.actors.track.settings import Assignment, Settings
from treadle.actors.track.speaking import words_wake
from treadle.actors.track.state import Paused, Track
from treadle.checks.declarations import patch
from treadle.errors import TreadleError
from treadle.runtime.presence import locked
from treadle.service import environments
from treadle.service.containment.authority import require_person
from treadle.service.containment.grounds import Grounds
from treadle.service.containment.sandbox import vet_sandbox
from treadle.service.home import Home
from treadle.service.notifications import webhooks
from treadle.service.settings import config
from treadle.service.settings.options import OPTIONS
from treadle.service.starting import agent_choice, preflight, worktrees
from treadle.service.starting.preparation import Request, prepare
from treadle.service.tracks import Tracks
from treadle.views.status import Status
from treadle.workspace.git import Location, locate
from treadle.workspace.worktrees import Repository

LIMITS = {"max_iterations", "max_turns", "max_tokens", "max_cost", "max_time"}


class Admitted(NamedTuple):
    name: str
    new: bool
    warnings: tuple[str, ...] = ()


def run(
    tracks: Tracks, request: Request, key: str | None = None, *, only_new: bool = False
) -> Admitted:
    """Start a track, or find the one that this same command started before."""
    if request.name is not None:
        preflight.check_name(request.name)
    location = locate(request.folder, request.environment)
    with locked(tracks.home.admission):
        if key and (name := next((n for n in tracks.names() if tracks.commanded(n, key)), None)):
            return Admitted(name, new=False)
        if track := repeated(tracks, request, str(location.root)):
            if only_new:
                raise TreadleError(
                    f"the track {track.name} exists already, and only a person may resume it. "
                    "For a new one, give another name."
                )
            return go_on(tracks, track, request, location, key)
        location = apart_from_home(tracks.home, location, request)
        start, warnings = prepare(request, location, tracks.home, set(tracks.names()))
        if occupant := occupant_of(tracks, start.assignment.workspace):
            raise busy(occupant)
        admit(tracks.home, start, request)
        tracks.command(start.assignment.name, start, key)
        return Admitted(start.assignment.name, new=True, warnings=warnings)


def admit(home: Home, start: Start, request: Request) -> None:
    """The last steps before a start is recorded."""
    if flags := config.privileged(request.flags):
        require_person(home, f"start a track with {', '.join(flags)}")
    if request.anywhere:
        require_person(home, "start a track with --anywhere")
    try_sandbox(home, start.assignment, start.settings, request.environment)
    if start.settings.detach:
        environments.save(home, start.assignment, request.environment)


def apart_from_home(home: Home, location: Location, request: Request) -> Location:
    if not home.path.is_relative_to(location.root):
        return location
    ignore_home(home.path, location.root)
    return locate(request.folder, request.environment)  # It may be clean now.


def repeated(tracks: Tracks, request: Request, root: str) -> Track | None:
    """The track that a request refers to, if it does not ask for a new one."""
    if request.name is not None:
        return tracks.get(request.name) if request.name in tracks.names() else None
    unfinished = (tracks.get(status.name) for status in tracks.all().statuses if not status.outcome)
    for track in unfinished:
        assignment, apart = track.assignment, bool(track.assignment.worktree)
        here = tracks.began_in(assignment, root)
        alike = request.flags.get("worktree", apart) == apart and assignment.fleet == request.fleet
        if here and alike and not assignment.fork and same_task(assignment, request):
            return track
    return None


def go_on(
    tracks: Tracks, track: Track, request: Request, location: Location, key: str | None
) -> Admitted:
    assignment = track.assignment
    if not tracks.began_in(assignment, str(location.root)) or not same_task(assignment, request):
        status = tracks.status(track)
        place = assignment.repository + f" on {status.machine}" * status.elsewhere
        raise TreadleError(
            f"the name {track.name} belongs to another task, in {place}. "
            f"Choose another name, or go on with that one: treadle resume {track.name}"
        )
    if (status := tracks.status(track)).host_pid and not status.detached:
        raise hosted_already(status)
    if not track.conclusion and not assignment.anywhere:
        try_sandbox(tracks.home, assignment, track.settings, request.environment)
    if request.flags.get("detach") and not track.settings.detach and not track.conclusion:
        environments.save(tracks.home, assignment, request.environment)
        tracks.command(track.name, Resume({"detach": True}, by=request.by), key)
        track = tracks.get(track.name)
    elif isinstance(track.phase, Paused):
        tracks.command(track.name, Resume(by=request.by), key)
    repository = Repository(location.root, request.environment)
    warnings = worktrees.unheeded(track.name, assignment, request.flags, repository)
    warnings += ignored(tracks.home, track, request.flags)
    return Admitted(track.name, new=False, warnings=warnings)


def ignored(home: Home, track: Track, flags: config.Layer) -> tuple[str, ...]:
    """A warning, if flags differ from what the track has on record."""
    keys = differing(home, track, flags)
    names = ", ".join(option.flag for option in OPTIONS if option.key in keys)
    advice = f"To change {names}, use: treadle resume {track.name}"
    return (f"{track.name} keeps its recorded settings. {advice}",) if names else ()


def differing(home: Home, track: Track, flags: config.Layer) -> list[str]:
    """The settings for which these flags are not those that the track was started with."""
    typed = asdict(track.settings) | dict(flags)
    if url := flags.get("notify_webhook"):
        typed["notify_webhook"] = webhooks.name_of(home, url) or url
    if track.pinned:  # An alias that was typed has since been spelt out.
        typed["model"] = track.settings.model
    if track.benched:  # The agent that was typed may since have given way to the fallback.
        for key in ("agent", "agent_command", "model", "effort"):
            typed[key] = getattr(track.settings, key)
    if set(typed["checks"]) <= set(track.settings.checks) or "sensor_overlay" in flags:
        typed["checks"] = track.settings.checks  # A plan or a harness adds its own.
    return [key for key, value in asdict(track.settings).items() if typed[key] != value]


def same_task(assignment: Assignment, request: Request) -> bool:
    if request.task is None or request.source:
        return request.source == assignment.source
    return request.task.strip() == assignment.task


def ignore_home(home: Path, root: Path) -> None:
    """Keep the log out of snapshots and commits, as in a repository of dotfiles."""
    if home == root:
        raise TreadleError(f"TREADLE_HOME is the workspace {root}. Set it to a folder outside.")
    (home / ".gitignore").write_text("*\n")


def revive(
    tracks: Tracks,
    name: str,
    command: Resume | Restart,
    environment: Mapping[str, str],
    key: str | None = None,
) -> bool:
    """Record a `resume` or a `restart`, once the workspace is free and the settings can work."""
    with locked(tracks.home.admission):
        track = tracks.get(name)
        if tracks.commanded(name, key):
            return False
        require_free(tracks, track)
        changes = vetted(tracks, track, command.changes, environment)
        if (status := tracks.status(track)).elsewhere:
            if not status.detached and not status.hosted:
                tracks.local(name, "give it a host")
        elif changes.get("detach", track.settings.detach):
            hand_over(tracks, track, environment, afresh="detach" in changes)
        return tracks.command(name, replace(command, changes=changes), key)


def change(
    tracks: Tracks, name: str, command: Change, environment: Mapping[str, str], key: str | None
) -> bool:
    """Record new settings, if the track could go on with them. It is not resumed."""
    changes = vetted(tracks, tracks.get(name), command.changes, environment)
    return tracks.command(name, replace(command, changes=changes), key)


def vetted(
    tracks: Tracks, track: Track, flags: config.Layer, environment: Mapping[str, str]
) -> config.Layer:
    """Another machine can change only limits, since nothing else can be vetted from there."""
    if tracks.is_here(track.assignment.machine):
        return vet_changes(tracks.home, track, flags, environment)
    recorded = asdict(track.settings)
    changes = {key: value for key, value in flags.items() if value != recorded.get(key)}
    if others := [one.flag for one in OPTIONS if one.key in changes.keys() - LIMITS]:
        tracks.local(track.name, f"change {', '.join(others)}")
    return changes


def say(
    tracks: Tracks, name: str, command: Say, environment: Mapping[str, str] | None, key: str | None
) -> bool:
    """Words wake an ended track. Its host has gone, so the daemon takes it up if it can."""
    with locked(tracks.home.admission):
        track = tracks.get(name)
        if words_wake(track) and not tracks.commanded(name, key):
            require_free(tracks, track)
            if environment and tracks.is_here(track.assignment.machine):
                hand_over(tracks, track, environment, afresh=not track.settings.detach)
                command = replace(command, detach=True)
        return tracks.command(name, command, key)


def require_free(tracks: Tracks, track: Track) -> None:
    occupant = occupant_of(tracks, track.assignment.workspace, track.assignment.machine)
    if occupant and occupant.name != track.name:
        raise busy(occupant)


def hand_over(
    tracks: Tracks, track: Track, environment: Mapping[str, str], *, afresh: bool = False
) -> None:
    """A track keeps the environment of the shell that detached it, for as long as that is there."""
    if afresh or not environments.path_of(tracks.home, track.assignment).exists():
        require_person(tracks.home, "give a track another environment")
        environments.save(tracks.home, track.assignment, environment)


def vet_changes(
    home: Home, track: Track, flags: config.Layer, environment: Mapping[str, str]
) -> config.Layer:
    """The settings that these flags would change, if the track could go on with them."""
    if not track.assignment.worktree:
        worktrees.refuse_flags(flags)
    if track.assignment.anywhere and worktrees.is_absent(track.assignment):
        if flags.keys() - LIMITS - {"detach"}:
            raise TreadleError(
                f"{track.name} has no worktree to try new settings in, so only its limits can "
                "be changed. Resume it as it is, and change them once it runs."
            )
        return flags
    folder = Path(worktrees.at_hand(track.assignment).folder)
    location = locate(folder, environment)
    recorded = asdict(track.settings)
    merged = dict(config.overlay(recorded, flags))
    merged["checks"] = patch(merged["checks"], merged.pop("sensor_overlay", {}), focuses={})
    changes = {key: value for key, value in merged.items() if value != recorded[key]}
    settings = replace(track.settings, **changes)
    if changes or track.conclusion:
        agent_choice.vet_agent(settings, folder, environment)
    if changes.keys() & {"checks", "loop"}:
        unready = track.assignment.worktree and not track.prepared
        preflight.vet_checks(settings, track.plan, None if unready else folder, environment)
    if "auto_commit" in changes:
        preflight.vet_tree(settings, location)
    try_sandbox(home, track.assignment, settings, environment)
    return changes


def try_sandbox(
    home: Home, assignment: Assignment, settings: Settings, environment: Mapping[str, str]
) -> None:
    assignment = worktrees.at_hand(assignment)
    grounds = Grounds(Path(assignment.workspace), home)
    vet_sandbox(settings.containment, grounds, Path(assignment.folder), environment)


def occupant_of(tracks: Tracks, workspace: str, machine: Machine | None = None) -> Status | None:
    """The workspace is this machine's, unless another is named."""
    return next(map(tracks.status, tracks.unfinished_in(workspace, machine)), None)


def hosted_already(status: Status) -> TreadleError:
    state = "suspended" if status.host_suspended else status.state.replace("_", " ")
    advice = (
        f"To go on: {status.next_command}"
        if status.next_command
        else f"To watch it: treadle log {status.name} --follow"
    )
    return TreadleError(
        f"{status.name} has a host already, process {status.host_pid} ({state}). {advice}"
    )


def busy(occupant: Status) -> TreadleError:
    return TreadleError(
        f"the workspace {occupant.workspace} is busy with the unfinished track "
        f"{occupant.name}. Go on with it (treadle resume {occupant.name}) "
        f"or end it (treadle stop {occupant.name} --now). To work beside it, give --worktree."
    )
