"""A file as a recording, whether it is an export or another driver's trajectory."""

from bisect import bisect
from pathlib import Path

from treadle.actors.track.events import RUN_BEGINNINGS
from treadle.adapters.replay import export, trajectory
from treadle.adapters.replay.recording import Recording
from treadle.engine.actor import stored_name
from treadle.errors import TreadleError


def recording_in(path: Path) -> Recording:
    if path.exists() and not path.is_file():  # A pipe cannot be read twice.
        raise TreadleError(f"{path} is not an ordinary file. Name the .jsonl file itself.")
    if export.is_export(path):
        return recording_of(export.read(path))
    notes = tuple(trajectory.notes(path))
    return Recording(path.name, tuple, notes=notes, foreign=trajectory.Trajectory(path))


def recording_of(exported: export.Export) -> Recording:
    kinds = {stored_name(kind) for kind in RUN_BEGINNINGS}
    beginnings = [one.position for one in exported.records if one.type in kinds]
    diffs = {
        (1 + bisect(beginnings, diff.position), diff.iteration): diff.patch + diff.omitted
        for diff in exported.diffs
    }
    return Recording(exported.track, lambda: exported.records, diffs)
