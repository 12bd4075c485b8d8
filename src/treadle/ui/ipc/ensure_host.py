"""Seeing that a host will act on a command that has just been recorded."""

import time

from treadle.app.hosting.roster import daemons_on
from treadle.app.tracks import Tracks
from treadle.ui.ipc import lifecycle
from treadle.views.status import awaiting_host

ADOPTION_SECONDS = 5


def replace_daemon(tracks: Tracks, old_pid: int) -> None:
    """Wait for its tracks to be adopted too, or the command would say that they have no host."""
    hosted = [status.name for status in tracks.all().statuses if status.host_pid == old_pid]
    lifecycle.ensure_running(tracks.home)
    deadline = time.monotonic() + ADOPTION_SECONDS
    for name in hosted:
        while tracks.dead_owner(name) and time.monotonic() < deadline:
            time.sleep(lifecycle.POLL_SECONDS)


def see_hosted(tracks: Tracks, name: str) -> tuple[str, ...]:
    """Start the daemon for a detached track that has work to do, or else warn if it has no host."""
    track = tracks.get(name)
    if track.over:
        return ()
    status = tracks.status(track)
    if status.elsewhere:
        expected = status.detached and daemons_on(tracks, track.assignment.machine)
        return (awaiting_host(status),) if status.waits_for_host and not expected else ()
    if status.detached:  # Even if it has a host: that may be leaving, or of another release.
        lifecycle.ensure_running(tracks.home)
    elif not track.conclusion and not status.hosted:
        return (f"{name} is not running. To go on: treadle resume {name}",)
    return ()
