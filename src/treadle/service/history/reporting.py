"""The page about a track or a file."""

from collections.abc import Mapping

from treadle.pages.report import report_of
from treadle.replay.files import recording_of
from treadle.replay.recording import Recording
from treadle.service.history.exporting import export_of
from treadle.service.home import Home
from treadle.service.tracks import Tracks


def report(home: Home, recording: Recording, at: int | None, environment: Mapping[str, str]) -> str:
    """The log has no diffs, so a track on this machine is shown as its export would be."""
    if recording.observe and at is None:
        with Tracks.uncached(home) as tracks:
            recording = recording_of(export_of(tracks, recording.name, environment))
    return report_of(recording, at)
