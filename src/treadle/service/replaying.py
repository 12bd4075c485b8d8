"""Finding the recording that a person names."""

from collections.abc import Iterator
from contextlib import contextmanager

from treadle.replay.recording import Recording
from treadle.service.home import Home
from treadle.service.tracks import Tracks


@contextmanager
def open_recording(home: Home, source: str) -> Iterator[Recording]:
    """A track of the log or, if the source names a file, what that holds."""
    with Tracks.peek(home) as tracks:
        yield Recording.of(tracks.log, tracks.get(source).name)
