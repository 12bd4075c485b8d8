"""Letting a track into a workspace: by `run`, `resume` or `restart`.

A workspace belongs to one unfinished track at a time, whether or not a host is alive, since its
agent may be. A lock makes looking for that track and starting another one step.
"""

import os
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from treadle.actors.track.messages import Restart, Resume, Start
from treadle.actors.track.settings import Assignment, Settings
from treadle.actors.track.state import Paused, Track
from treadle.errors import TreadleError
from treadle.runtime.presence import locked
from treadle.service import config, preflight
from treadle.service.tracks import Tracks
from treadle.views.status import Status
from treadle.workspace.git import Location, locate

NAME_WORDS = 4


class Request(NamedTuple):
    """A `run`, as it was typed."""

    task: str
    name: str | None
    flags: Mapping[str, object]
    folder: Path
    environment: Mapping[str, str]


class Admitted(NamedTuple):
    name: str
    new: bool
    ignored: tuple[str, ...] = ()
    """Flags that differ from what the continued track has on record."""


def run(tracks: Tracks, request: Request) -> Admitted:
    """Start a track, or find the one that this same command started before."""
    if request.name is not None:
        preflight.check_name(request.name)
    location = locate(request.folder, request.environment)
    with locked(tracks.home.admission):
        occupant = occupant_of(tracks, str(location.root))
        if request.name in tracks.names():
            return go_on(tracks, tracks.get(request.name), request, location)
        if (
            occupant
            and request.name is None
            and same_task(track := tracks.get(occupant.name), request)
        ):
            return go_on(tracks, track, request, location)
        start = prepare(tracks, request, location)
        if occupant:
            raise busy(occupant)
        tracks.command(start.assignment.name, start)
        return Admitted(start.assignment.name, new=True)


def go_on(tracks: Tracks, track: Track, request: Request, location: Location) -> Admitted:
    assignment = track.assignment
    if assignment.workspace != str(location.root) or not same_task(track, request):
        raise TreadleError(
            f"the name {track.name} belongs to another task, in {assignment.workspace}. "
            f"Choose another name, or go on with that one: treadle resume {track.name}"
        )
    if (status := tracks.status(track)).host_pid:
        raise hosted_already(status)
    if isinstance(track.phase, Paused):
        tracks.command(track.name, Resume())
    recorded = asdict(track.settings)
    if track.pinned:  # An alias that was typed has since been spelt out.
        recorded["model"] = request.flags.get("model")
    differing = tuple(key for key, value in request.flags.items() if recorded[key] != value)
    return Admitted(track.name, new=False, ignored=differing)


def same_task(track: Track, request: Request) -> bool:
    """A file is known by its path, since the agent may have edited or deleted it."""
    if path := preflight.task_file(request.task, request.folder):
        return str(path) == track.assignment.task_file
    return request.task.strip() == track.assignment.task


def prepare(tracks: Tracks, request: Request, location: Location) -> Start:
    folder, environment = location.root / location.subfolder, request.environment
    if tracks.home.path.is_relative_to(location.root):
        ignore_home(tracks.home.path, location.root)
        location = locate(folder, environment)  # The log may have been all that made it dirty.
    task = preflight.read_task(request.task, folder)
    given = config.configured(folder, location.root, request.flags)
    settings = replace(Settings(), **given)
    if "agent" not in given:
        settings = preflight.with_agent(settings, environment)
    preflight.vet_agent(settings, folder, environment)
    preflight.vet_checks(settings, folder, environment)
    if settings.auto_commit and location.dirty:
        raise dirty(location)
    name = request.name or free_name(task, tracks.names())
    path = preflight.task_file(request.task, folder)
    assignment = Assignment(
        name=name,
        id=f"{name}-{os.urandom(4).hex()}",
        task=task,
        task_file=str(path) if path else None,
        workspace=str(location.root),
        subfolder=location.subfolder,
        branch=location.branch,
    )
    return Start(assignment, settings)


def ignore_home(home: Path, root: Path) -> None:
    """Keep the log out of snapshots and commits, as in a repository of dotfiles."""
    if home == root:
        raise TreadleError(f"TREADLE_HOME is the workspace {root}. Set it to a folder outside.")
    (home / ".gitignore").write_text("*\n")


def free_name(task: str, taken: list[str]) -> str:
    words = re.findall(r"[a-z0-9]+", task[:200].lower())[:NAME_WORDS]
    stem = "-".join(word[:12] for word in words) or "track"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def revive(
    tracks: Tracks, name: str, command: Resume | Restart, environment: Mapping[str, str]
) -> None:
    """Record a `resume` or a `restart`, once the workspace is free and the settings can work."""
    with locked(tracks.home.admission):
        track = tracks.get(name)
        occupant = occupant_of(tracks, track.assignment.workspace)
        if occupant and occupant.name != name:
            raise busy(occupant)
        changes = vet_changes(track, command.changes, environment)
        tracks.command(name, replace(command, changes=changes))


def vet_changes(track: Track, flags: config.Layer, environment: Mapping[str, str]) -> config.Layer:
    """The settings that these flags would change, if the track could go on with them."""
    folder = Path(track.assignment.folder)
    location = locate(folder, environment)
    recorded = asdict(track.settings)
    merged = config.overlay(recorded, flags)
    changes = {key: value for key, value in merged.items() if value != recorded[key]}
    settings = replace(track.settings, **changes)
    if changes or track.conclusion:
        preflight.vet_agent(settings, folder, environment)
    if changes.keys() & {"checks", "loop"}:
        preflight.vet_checks(settings, folder, environment)
    if changes.get("auto_commit") and location.dirty:
        raise dirty(location)
    return changes


def occupant_of(tracks: Tracks, workspace: str) -> Status | None:
    unfinished = (status for status in tracks.all().statuses if not status.outcome)
    return next((status for status in unfinished if status.workspace == workspace), None)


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
        f"or end it (treadle stop {occupant.name} --now)."
    )


def dirty(location: Location) -> TreadleError:
    return TreadleError(
        f"--auto-commit would commit the uncommitted changes in {location.root} too. "
        "Commit or stash them first."
    )
