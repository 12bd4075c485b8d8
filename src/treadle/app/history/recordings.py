"""Finding the recording that a person names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from treadle.adapters.home import Home
from treadle.adapters.replay.files import recording_in
from treadle.adapters.replay.recording import Recording
from treadle.app.tracks import Tracks


@contextmanager
def open_recording(home: Home, source: str) -> Iterator[Recording]:
    """A track of the log or, if the source names a file, what that holds."""
    if "/" in source:
        yield recording_in(Path(source))
        return
    with Tracks.uncached(home) as tracks:
        if source in tracks:
            yield replace(Recording.of(tracks.log, source), observe=tracks.status)
        elif Path(source).is_file() or source.endswith(".jsonl"):
            yield recording_in(Path(source))
        else:
            raise tracks.unknown(source)
