"""Reading a track's summary from the log."""

import time

from msgspec.structs import replace

from treadle.actors.outbox import Notification
from treadle.actors.settings import ITEM_MARK, whole_of
from treadle.actors.track.actor import TRACK
from treadle.actors.track.events import TrackEnded
from treadle.actors.track.state import Finishing
from treadle.adapters.replay.records import decoded
from treadle.app.tracks import Tracks
from treadle.views.history import Events
from treadle.views.summary import Summary, summary_of
from treadle.views.summary_text import as_text, findings


def read_summary(tracks: Tracks, name: str) -> Summary:
    """One that only waits for its pull request is told as it will end."""
    replica = tracks.replica(name)
    track = replica.state
    if isinstance(track.phase, Finishing) and track.remote.task == "pull_request":
        track = TRACK.evolve(track, TrackEnded(track.phase.conclusion))
    return summary_of(track, tracks.status(track), own_events(tracks, name), replica.updated)


def own_events(tracks: Tracks, name: str) -> Events:
    """Without the sessions', which are by far the most."""
    stream = TRACK.stream(name)
    records = tracks.log.scan(0, (stream, stream + ITEM_MARK))
    return decoded(one for one in records if whole_of(one.stream) == stream)


def with_summary(tracks: Tracks, notification: Notification) -> Notification:
    """An end is told with the summary, unless the track has been woken since."""
    if notification.event != "ended" or not tracks.get(notification.track).conclusion:
        return notification
    summary = read_summary(tracks, notification.track)
    return replace(notification, evidence=as_text(list(findings(summary, time.time()))))
