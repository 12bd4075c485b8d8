"""Starting a track by `run`, or going on with the one that the same command started."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from treadle.actors.settings import Assignment, Settings
from treadle.actors.track.messages import Resume, Start
from treadle.actors.track.state import Paused, Track
from treadle.adapters.git.git import Location, locate
from treadle.adapters.git.repository import Repository
from treadle.adapters.home import Home
from treadle.adapters.notify import webhooks
from treadle.adapters.sandbox.paths import SandboxPaths
from treadle.adapters.sandbox.sandbox import vet_sandbox
from treadle.app import environments, worktrees
from treadle.app.authority import require_person
from treadle.app.occupancy import busy, hosted_already, occupant_of
from treadle.app.settings import config
from treadle.app.settings.options import OPTIONS
from treadle.app.starting import renames
from treadle.app.starting.preparation import Request, prepare
from treadle.app.starting.track_names import check_name
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked
from treadle.errors import TreadleError


class Admitted(NamedTuple):
    name: str
    new: bool
    warnings: tuple[str, ...] = ()


def run(
    tracks: Tracks, request: Request, key: str | None = None, *, only_new: bool = False
) -> Admitted:
    """Start a track, or find the one that this same command started before."""
    if request.name is not None:
        check_name(request.name)
    location = locate(request.folder, request.environment)
    renames.follow(tracks, location.root, request.environment)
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
        start, warnings = prepare(request, location, tracks.home, taken=tracks)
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
    equip(home, start, request.environment)


def equip(home: Home, start: Start, environment: Mapping[str, str]) -> None:
    """A sandbox that cannot start is an error, so none is ever left out."""
    try_sandbox(home, start.assignment, start.settings, environment)
    if start.settings.detach:
        environments.save(home, start.assignment, environment)


def apart_from_home(home: Home, location: Location, request: Request) -> Location:
    if not home.path.is_relative_to(location.root):
        return location
    ignore_home(home.path, location.root)
    return locate(request.folder, request.environment)  # It may be clean now.


def repeated(tracks: Tracks, request: Request, root: str) -> Track | None:
    """The track that a request refers to, if it does not ask for a new one."""
    if request.name is not None:
        return tracks.get(request.name) if request.name in tracks else None
    unfinished = (tracks.get(status.name) for status in tracks.all().statuses if not status.outcome)
    for track in unfinished:
        assignment, apart = track.assignment, bool(track.assignment.worktree)
        here = tracks.machines.began_in(assignment, root)
        alike = request.flags.get("worktree", apart) == apart and assignment.fleet == request.fleet
        if here and alike and not assignment.fork and same_task(assignment, request):
            return track
    return None


def go_on(
    tracks: Tracks, track: Track, request: Request, location: Location, key: str | None
) -> Admitted:
    assignment = track.assignment
    if not tracks.machines.began_in(assignment, str(location.root)) or not same_task(
        assignment, request
    ):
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
    if track.switched_from:  # The agent that was typed may since have given way to the fallback.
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


def try_sandbox(
    home: Home, assignment: Assignment, settings: Settings, environment: Mapping[str, str]
) -> None:
    assignment = worktrees.at_hand(assignment)
    sandbox_paths = SandboxPaths(Path(assignment.workspace), home)
    vet_sandbox(settings.containment, sandbox_paths, Path(assignment.folder), environment)
