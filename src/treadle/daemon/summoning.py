"""Seeing that a host will act on a command that has just been recorded."""

from treadle.daemon import lifecycle
from treadle.service.hosting.roster import daemons_on
from treadle.service.tracks import Tracks
from treadle.views.status import awaiting_host


def see_hosted(tracks: Tracks, name: str) -> tuple[str, ...]:
    """Start the daemon for a detached track that has work to do, or else warn if it has no host."""
    track = tracks.get(name)
    if track.over:
        return ()
    status = tracks.status(track)
    if status.elsewhere:
        expected = status.detached and daemons_on(tracks, track.assignment.machine)
        return (awaiting_host(status),) if status.waits_for_host and not expected else ()
    if status.detached:  # Even if it has a host: that may be leaving, or of an older release.
        lifecycle.ensure_running(tracks.home)
    elif not track.conclusion and not status.hosted:
        return (f"{name} has no host at work. To go on: treadle resume {name}",)
    return ()
