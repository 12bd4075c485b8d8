"""Finding the recording that a person names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from treadle.actors.track.actor import TRACK
from treadle.replay.recording import Recording
from treadle.service.home import Home
from treadle.service.tracks import Tracks


@contextmanager
def open_recording(home: Home, source: str) -> Iterator[Recording]:
    """A track of the log or, if the source names a file, what that holds."""
    with Tracks.uncached(home) as tracks:
        if not (source.isascii() and tracks.log.last(TRACK.stream(source))):
            raise tracks.unknown(source)
        yield replace(Recording.of(tracks.log, source), observe=tracks.status)
