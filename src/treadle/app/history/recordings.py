"""Opening the track or file that a person names, and making its HTML report."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from treadle.adapters.home import Home
from treadle.adapters.replay.recording import Recording, recording_in, recording_of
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


def report(home: Home, recording: Recording, at: int | None, environment: Mapping[str, str]) -> str:
    """The log has no diffs, so a track on this machine is shown as its export would be."""
    from treadle.adapters.pages.report import report_of  # Only a page needs Jinja2 and git.
    from treadle.app.history.exports import export_of

    if recording.observe and at is None:
        with Tracks.uncached(home) as tracks:
            recording = recording_of(export_of(tracks, recording.name, environment))
    return report_of(recording, at)
