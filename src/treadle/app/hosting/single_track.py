"""Hosting one track in this process, with this process's environment."""

import os
from collections.abc import Awaitable, Callable

import trio

from treadle.actors.track.actor import TRACK
from treadle.actors.track.state import Track
from treadle.app.hosting.host import Hosting, open_hosting
from treadle.app.tracks import Tracks
from treadle.engine.host import Deposed
from treadle.engine.log.url import HOST_PATIENCE
from treadle.engine.ownership import Owner

Companion = Callable[[Hosting], Awaitable[None]]
"""Runs for as long as the track is hosted. By returning, it ends the hosting early."""


async def host_track(
    tracks: Tracks,
    name: str,
    *companions: Companion,
    replacing: Owner | None,
    until: Callable[[Track], bool],
    hand_over: bool = False,
    patience: float = HOST_PATIENCE,
) -> None:
    """Host a track until its state says, and its urgent notifications are sent.

    With `hand_over`, a track that is detached meanwhile is left to the daemon at once. To be
    replaced by a host that has ended the track is no error.
    """

    def over(track: Track) -> bool:
        return (hand_over and track.settings.detach) or (until(track) and not track.outbox.pressing)

    async def accompany(companion: Companion) -> None:
        await companion(hosting)
        nursery.cancel_scope.cancel()

    try:
        async with (
            open_hosting(tracks, patience=patience) as hosting,
            trio.open_nursery() as nursery,
        ):
            for companion in companions:
                nursery.start_soon(accompany, companion)
            perform = hosting.performer(tracks.get(name), os.environ)
            await hosting.own(TRACK.stream(name), perform, replacing=replacing, until=over)
            nursery.cancel_scope.cancel()
    except* Deposed:
        if not tracks.get(name).conclusion:
            raise
