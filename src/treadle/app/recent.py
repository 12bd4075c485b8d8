"""The tracks that a person in a repository has in mind: its unfinished and recent ones."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from treadle.actors.track.actor import TRACK
from treadle.app.tracks import TrackListing, Tracks
from treadle.engine.replica import UnreadableStream
from treadle.views.ranking import ranked
from treadle.work_trees import common_folder_of, own_folder_of

RECENT_SECONDS = 24 * 3600.0


def recent_tracks(tracks: Tracks, folder: str | None, seconds: float) -> TrackListing:
    """Outside any repository, those of all. One whose inbox has an item never grows old."""
    repository, since = cache(repository_at), time.time() - seconds
    wanted = repository(folder) if folder else None
    listing = TrackListing([], [], {})
    for name in tracks.names():
        try:
            replica = tracks.replica_of(TRACK, name)
            track = replica.state
            is_old = track.ended_for_good and not track.inbox and replica.updated < since
            if track.removed or is_old:
                continue
            if wanted in (None, repository(track.assignment.began_in)):
                listing.add(tracks.status(track), replica.updated)
        except UnreadableStream as error:
            listing.unreadable.append(error)
    return listing._replace(statuses=ranked(listing.statuses))


def repository_at(folder: str) -> Path | None:
    """The same for all of a repository's worktrees. To ask git would slow `status` down."""
    for place in (Path(folder), *Path(folder).parents):
        with suppress(OSError):
            return common_folder_of(own_folder_of(place))
    return None
