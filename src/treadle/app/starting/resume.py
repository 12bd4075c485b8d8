"""Continuing a track that is already recorded, perhaps with other settings."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import asdict, replace

from treadle.actors.settings import Assignment
from treadle.actors.track.commands import wakes_on_prompt
from treadle.actors.track.messages import Change, Restart, Resume, Say
from treadle.actors.track.state import Paused, Track
from treadle.adapters.checks.declarations import patch
from treadle.adapters.git.git import Location, locate
from treadle.adapters.git.repository import Repository
from treadle.adapters.home import Home
from treadle.adapters.notify import webhooks
from treadle.app import environments, worktrees
from treadle.app.authority import require_person
from treadle.app.occupancy import hosted_already, require_free
from treadle.app.settings import config
from treadle.app.settings.options import LIMIT_KEYS, OPTIONS
from treadle.app.starting import preflight
from treadle.app.starting.request import StartRequest, StartResult
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked
from treadle.errors import TreadleError

LIMITS = set(LIMIT_KEYS)


# `resume`, `restart` and `say`


def resume_or_restart(
    tracks: Tracks,
    name: str,
    command: Resume | Restart,
    environment: Mapping[str, str],
    key: str | None = None,
) -> bool:
    """Record a `resume` or a `restart`, once the workspace is free and the settings can work."""
    with locked(tracks.home.admission):
        track = tracks.get(name)
        if tracks.already_applied(name, key):
            return False
        require_free(tracks, track)
        changes = allowed_changes(tracks, track, command.changes, environment)
        if (status := tracks.status(track)).elsewhere:
            if not status.detached and not status.hosted:
                tracks.local(name, "give it a host")
        elif changes.get("detach", track.settings.detach):
            save_environment(tracks, track, environment, afresh="detach" in changes)
        return tracks.command(name, replace(command, changes=changes), key)


def say_to_track(
    tracks: Tracks, name: str, command: Say, environment: Mapping[str, str] | None, key: str | None
) -> bool:
    """A prompt wakes an ended track, for the daemon to host, which needs an environment for it."""
    with locked(tracks.home.admission):
        track = tracks.get(name)
        if wakes_on_prompt(track) and not tracks.already_applied(name, key):
            require_free(tracks, track)
            if environment and tracks.machines.is_here(track.assignment.machine):
                save_environment(tracks, track, environment, afresh=not track.settings.detach)
                command = replace(command, detach=True)
            elif not environment and not track.settings.detach:
                command = replace(command, may_wake=False)
        return tracks.command(name, command, key)


def hand_to_daemon(tracks: Tracks, name: str, environment: Mapping[str, str], by: str) -> None:
    """If it has work to do and no host. Unlike `resume`, this lifts no pause or stop."""
    with locked(tracks.home.admission):
        status = tracks.status(track := tracks.get(name))
        if status.needs_new_host:
            save_environment(tracks, track, environment, afresh=True)
            tracks.command(name, Change({"detach": True}, by))


def save_environment(
    tracks: Tracks, track: Track, environment: Mapping[str, str], *, afresh: bool = False
) -> None:
    """A track keeps the environment of the shell that detached it, for as long as that is there."""
    if afresh or not environments.path_of(tracks.home, track.assignment).exists():
        require_person(tracks.home, "give a track another environment")
        environments.save(tracks.home, track.assignment, environment)


# Changing settings


def record_new_settings(
    tracks: Tracks, name: str, command: Change, environment: Mapping[str, str], key: str | None
) -> bool:
    """Record new settings, if the track could continue with them. It is not resumed."""
    changes = allowed_changes(tracks, tracks.get(name), command.changes, environment)
    return tracks.command(name, replace(command, changes=changes), key)


def allowed_changes(
    tracks: Tracks, track: Track, flags: config.Layer, environment: Mapping[str, str]
) -> config.Layer:
    """Another machine can change only limits, since nothing else can be vetted from there."""
    if tracks.machines.is_here(track.assignment.machine):
        return vet_changes(tracks.home, track, flags, environment)
    recorded = asdict(track.settings)
    changes = {key: value for key, value in flags.items() if value != recorded.get(key)}
    if others := [one.flag for one in OPTIONS if one.key in changes.keys() - LIMITS]:
        tracks.local(track.name, f"change {', '.join(others)}")
    return changes


def vet_changes(
    home: Home, track: Track, flags: config.Layer, environment: Mapping[str, str]
) -> config.Layer:
    """The settings that these flags would change, if the track could continue with them."""
    if not track.assignment.worktree:
        worktrees.refuse_flags(flags)
    if "parallel" in flags and not track.settings.parallel:
        raise TreadleError(
            f"{track.name} was started without --parallel, and does one item at a time. "
            "To start afresh, give a new --name."
        )
    if track.assignment.anywhere and worktrees.worktree_missing(track.assignment):
        if flags.keys() - LIMITS - {"detach"}:
            raise TreadleError(
                f"{track.name} has no worktree to try new settings in, so only its limits can "
                "be changed. Resume it as it is, and change them once it runs."
            )
        return flags
    folder = Path(worktrees.with_existing_workspace(track.assignment).folder)
    location = locate(folder, environment)
    recorded = asdict(track.settings)
    merged = dict(config.overlay(recorded, flags))
    merged["checks"] = patch(merged["checks"], merged.pop("sensor_overlay", {}), focuses={})
    changes = {key: value for key, value in merged.items() if value != recorded[key]}
    settings = replace(track.settings, **changes)
    if changes or track.conclusion:
        preflight.vet_agent(settings, folder, environment)
    if changes.keys() & {"checks", "loop"}:
        unready = track.assignment.worktree and not track.run.prepared
        preflight.vet_checks(settings, track.plan, None if unready else folder, environment)
    if changes.get("pr"):
        preflight.vet_pull_request(track.assignment, environment)
    if "auto_commit" in changes:
        preflight.vet_tree(settings, location, environment)
    preflight.try_sandbox(home, track.assignment, settings, environment)
    return changes


# A `run` that is repeated


def existing_track(tracks: Tracks, request: StartRequest, root: str) -> Track | None:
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


def same_task(assignment: Assignment, request: StartRequest) -> bool:
    if request.task is None or request.task_source:
        return request.task_source == assignment.source
    return request.task.strip() == assignment.task


def continue_existing(
    tracks: Tracks, track: Track, request: StartRequest, location: Location, key: str | None
) -> StartResult:
    assignment = track.assignment
    if track.removed:
        raise TreadleError(f"{track.name} was removed, and its log keeps the name. Choose another.")
    if not tracks.machines.began_in(assignment, str(location.root)) or not same_task(
        assignment, request
    ):
        status = tracks.status(track)
        place = assignment.repository + f" on {status.machine}" * status.elsewhere
        raise TreadleError(
            f"the name {track.name} belongs to another task, in {place}. "
            f"Choose another name, or continue that one: treadle resume {track.name}"
        )
    if (status := tracks.status(track)).host_pid and not status.detached:
        raise hosted_already(status)
    if not track.conclusion and not assignment.anywhere:
        preflight.try_sandbox(tracks.home, assignment, track.settings, request.environment)
    if request.flags.get("detach") and not track.settings.detach and not track.conclusion:
        environments.save(tracks.home, assignment, request.environment)
        tracks.command(track.name, Resume({"detach": True}, by=request.by), key)
        track = tracks.get(track.name)
    elif isinstance(track.phase, Paused):
        tracks.command(track.name, Resume(by=request.by), key)
    repository = Repository(location.root, request.environment)
    warnings = worktrees.ignored_flags(track.name, assignment, request.flags, repository)
    warnings += ignored_settings(tracks.home, track, request.flags)
    if not track.conclusion and not track.settings.detach:  # The daemon has its own environment.
        warnings += preflight.billing_warnings(track.settings, request.environment)
    return StartResult(track.name, new=False, warnings=warnings)


def ignored_settings(home: Home, track: Track, flags: config.Layer) -> tuple[str, ...]:
    """A warning, if flags differ from what the track has on record."""
    keys = changed_settings(home, track, flags)
    names = ", ".join(option.flag for option in OPTIONS if option.key in keys)
    advice = f"To change {names}, use: treadle resume {track.name}"
    return (f"{track.name} keeps its recorded settings. {advice}",) if names else ()


def changed_settings(home: Home, track: Track, flags: config.Layer) -> list[str]:
    """The settings for which these flags are not those that the track was started with."""
    typed = asdict(track.settings) | dict(flags)
    if url := flags.get("notify_webhook"):
        typed["notify_webhook"] = webhooks.name_of(home, url) or url
    if track.model_pinned:  # An alias that was typed has since been spelt out.
        typed["model"] = track.settings.model
    if track.switched_from:  # The agent that was typed may since have given way to the fallback.
        for key in ("agent", "agent_command", "model", "effort"):
            typed[key] = getattr(track.settings, key)
    if set(typed["checks"]) <= set(track.settings.checks) or "sensor_overlay" in flags:
        typed["checks"] = track.settings.checks  # A plan or a harness adds its own.
    return [key for key, value in asdict(track.settings).items() if typed[key] != value]
