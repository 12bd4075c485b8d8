"""Setting a recorded track going again: by `resume`, `restart` or `say`."""

from collections.abc import Mapping

from msgspec.structs import replace

from treadle.actors.track.messages import Restart, Resume, Say
from treadle.actors.track.prompt_queue import words_wake
from treadle.actors.track.state import Track
from treadle.app import environments
from treadle.app.authority import require_person
from treadle.app.occupancy import require_free
from treadle.app.starting.settings_change import vetted
from treadle.app.tracks import Tracks
from treadle.engine.presence import locked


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


def say(
    tracks: Tracks, name: str, command: Say, environment: Mapping[str, str] | None, key: str | None
) -> bool:
    """Words wake an ended track. Its host has gone, so the daemon takes it up if it can."""
    with locked(tracks.home.admission):
        track = tracks.get(name)
        if words_wake(track) and not tracks.commanded(name, key):
            require_free(tracks, track)
            if environment and tracks.machines.is_here(track.assignment.machine):
                hand_over(tracks, track, environment, afresh=not track.settings.detach)
                command = replace(command, detach=True)
        return tracks.command(name, command, key)


def hand_over(
    tracks: Tracks, track: Track, environment: Mapping[str, str], *, afresh: bool = False
) -> None:
    """A track keeps the environment of the shell that detached it, for as long as that is there."""
    if afresh or not environments.path_of(tracks.home, track.assignment).exists():
        require_person(tracks.home, "give a track another environment")
        environments.save(tracks.home, track.assignment, environment)
