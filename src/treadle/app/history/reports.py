"""The page about a track or a file."""

from collections.abc import Mapping

from treadle.adapters.home import Home
from treadle.adapters.pages.report import report_of
from treadle.adapters.replay.files import recording_of
from treadle.adapters.replay.recording import Recording
from treadle.app.history.exports import export_of
from treadle.app.tracks import Tracks


def report(home: Home, recording: Recording, at: int | None, environment: Mapping[str, str]) -> str:
    """The log has no diffs, so a track on this machine is shown as its export would be."""
    if recording.observe and at is None:
        with Tracks.uncached(home) as tracks:
            recording = recording_of(export_of(tracks, recording.name, environment))
    return report_of(recording, at)
