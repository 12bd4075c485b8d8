"""Changing a track's settings, if it could go on with the new ones."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import asdict, replace

from treadle.actors.track.messages import Change
from treadle.actors.track.state import Track
from treadle.adapters.checks.declarations import patch
from treadle.adapters.git.git import locate
from treadle.adapters.home import Home
from treadle.app import worktrees
from treadle.app.settings import config
from treadle.app.settings.options import OPTIONS
from treadle.app.starting import agent_choice, preflight
from treadle.app.starting.admission import try_sandbox
from treadle.app.tracks import Tracks
from treadle.errors import TreadleError

LIMITS = {"max_iterations", "max_turns", "max_tokens", "max_cost", "max_time"}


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
