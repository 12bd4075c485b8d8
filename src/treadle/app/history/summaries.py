"""Reading a track's summary from the log."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from msgspec.structs import replace

from treadle.actors.outbox import Notification
from treadle.actors.promotion import PROMOTION
from treadle.actors.settings import ITEM_MARK, parent_of
from treadle.actors.track.actor import TRACK
from treadle.actors.track.events import TrackEnded
from treadle.actors.track.state import Finishing
from treadle.adapters.replay.records import decoded
from treadle.app.tracks import Tracks
from treadle.views.history import Events, TrackHistory
from treadle.views.item_history import ItemRecord
from treadle.views.own_history import IterationRecord
from treadle.views.summary import Summary, summary_of
from treadle.views.summary_text import as_text, findings


def read_summary(tracks: Tracks, name: str) -> Summary:
    """One that only waits for its pull request is told as it will end."""
    replica = tracks.replica(name)
    track = replica.state
    if isinstance(track.phase, Finishing) and track.remote.task == "pull_request":
        track = TRACK.evolve(track, TrackEnded(track.phase.conclusion))
    return summary_of(track, tracks.status(track), own_events(tracks, name), replica.updated)


def own_events(tracks: Tracks, name: str, after: int = 0) -> Events:
    """Without the sessions', which are by far the most."""
    streams = TRACK.stream(name), PROMOTION.stream(name)
    records = tracks.log.scan(after, (*streams, *(one + ITEM_MARK for one in streams)))
    return decoded(one for one in records if parent_of(one.stream) in streams)


class FollowedHistory:
    """For a page that looks again and again: each look reads only the events that are new."""

    def __init__(self, name: str) -> None:
        self._name, self._position, self._lock = name, 0, threading.Lock()
        self._history = TrackHistory(IterationRecord, ItemRecord)

    @contextmanager
    def brought_up_to_date(self, tracks: Tracks) -> Iterator[TrackHistory]:
        with self._lock:
            for at, _ in self._history.follow(own_events(tracks, self._name, self._position)):
                self._position = at.position
            yield self._history


@lru_cache(maxsize=32)
def followed_history(name: str, track_id: str) -> FollowedHistory:
    """The id tells tracks of one name in two logs apart."""
    return FollowedHistory(name)


def with_summary(tracks: Tracks, notification: Notification) -> Notification:
    """An end is told with the summary, unless the track has been woken since."""
    if notification.event != "ended" or not tracks.get(notification.track).conclusion:
        return notification
    summary = read_summary(tracks, notification.track)
    return replace(notification, evidence=as_text(list(findings(summary, time.time()))))
