"""Waiting for a track to reach a state, such as its end, and hosting it here if nobody does."""

import os
import time
from collections.abc import Callable, Mapping
from functools import partial

from treadle.actors.track.messages import RequestHalt
from treadle.actors.track.state import Track
from treadle.actors.track.values import Halt
from treadle.app.tracks import Tracks
from treadle.engine.log.url import COMMAND_RECONNECT_SECONDS
from treadle.engine.owner import Owner
from treadle.errors import Refusal, TreadleError

STOP_SECONDS = 8  # A host that works has been through interrupt, TERM and KILL by then.
POLL_SECONDS = 0.02


def stop_now(tracks: Tracks, name: str, by: str, key: str | None = None) -> bool:
    """Wait for the track's host to end it. If there is none, or it is frozen, host it here.

    Says whether the request changed anything.
    """
    replica = tracks.replica(name)
    changed = tracks.command(name, RequestHalt(Halt.STOP_NOW, by=by), key)
    give_up_at = time.monotonic() + STOP_SECONDS
    while True:
        owner = tracks.owner(name)
        replica.catch_up()
        if replica.state.run.halt is not Halt.STOP_NOW:
            return changed
        if not tracks.machines.is_here(replica.state.assignment.machine):
            if time.monotonic() > give_up_at + STOP_SECONDS or (owner and not owner.alive):
                raise TreadleError(
                    f"the stop is recorded, but the host of {name} has not answered, so its agent "
                    f"may still be running. On {tracks.status(replica.state).machine}, type: "
                    f"treadle stop {name} --now"
                )
        elif not owner or not owner.responsive or time.monotonic() > give_up_at:
            host_until(tracks, name, owner, lambda track: not track.run.stopping)
            give_up_at = time.monotonic() + STOP_SECONDS
        time.sleep(POLL_SECONDS)


def wait_or_host(
    tracks: Tracks,
    name: str,
    over: Callable[[Track], bool],
    environment: Mapping[str, str],
    progress: Callable[[], None],
) -> None:
    """Wait for the track's own host, or be that for as long as it has none."""

    def watched(track: Track) -> bool:
        progress()
        return over(track)

    replica = tracks.replica(name)
    while not watched(replica.state):
        if (owner := tracks.owner(name)) is None or not owner.responsive:
            host_until(tracks, name, owner, watched, environment)
        time.sleep(POLL_SECONDS)
        replica.catch_up()


def host_until(
    tracks: Tracks,
    name: str,
    replacing: Owner | None,
    over: Callable[[Track], bool],
    environment: Mapping[str, str] = os.environ,
) -> None:
    """Host a track for a while, unless another process is quicker to."""
    import trio  # Only a host needs these.

    from treadle.app.hosting.runtime import host_track
    from treadle.engine.host import Replaced

    host = partial(host_track, replacing=replacing, until=over, environment=environment)
    host = partial(host, reconnect_seconds=COMMAND_RECONNECT_SECONDS)
    try:
        trio.run(host, tracks, name)
    except* (Refusal, Replaced):
        pass
