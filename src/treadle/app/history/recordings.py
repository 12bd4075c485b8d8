"""Opening the track or file that a person names, and making its HTML report."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from treadle.adapters.home import Home
from treadle.adapters.replay.recording import Recording, recording_in, recording_of
from treadle.app.tracks import Tracks


@contextmanager
def open_source(home: Home, source: str) -> Iterator[Tracks | Path]:
    """The log that has a track of this name, or else the file that it names."""
    if "/" in source:
        yield Path(source)
        return
    with Tracks.uncached(home) as tracks:
        is_file = source not in tracks and (Path(source).is_file() or source.endswith(".jsonl"))
        yield Path(source) if is_file else tracks


@contextmanager
def open_recording(home: Home, source: str) -> Iterator[Recording]:
    with open_source(home, source) as found:
        yield recording_in(found) if isinstance(found, Path) else track_recording(found, source)


def track_recording(tracks: Tracks, name: str) -> Recording:
    if name not in tracks:
        raise tracks.unknown(name)
    return replace(Recording.of(tracks.log, name), observe=tracks.status)


def report(home: Home, recording: Recording, at: int | None, environment: Mapping[str, str]) -> str:
    """The log has no diffs, so a track on this machine is shown as its export would be."""
    from treadle.adapters.pages.report import report_of  # Only a page needs Jinja2 and git.
    from treadle.app.history.exports import export_of

    if recording.observe and at is None:
        with Tracks.uncached(home) as tracks:
            recording = recording_of(export_of(tracks, recording.name, environment))
    return report_of(recording, at)
