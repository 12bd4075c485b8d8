"""Ending a track at once, whether or not it has a host."""

import time
from collections.abc import Callable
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


def host_until(
    tracks: Tracks, name: str, replacing: Owner | None, over: Callable[[Track], bool]
) -> None:
    """Host a track that is halting, unless another process is quicker to."""
    import trio  # Only a host needs these.

    from treadle.app.hosting.runtime import host_track
    from treadle.engine.host import Replaced

    host = partial(
        host_track, replacing=replacing, until=over, reconnect_seconds=COMMAND_RECONNECT_SECONDS
    )
    try:
        trio.run(host, tracks, name)
    except* (Refusal, Replaced):
        pass
