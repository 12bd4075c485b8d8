"""Checking the log and its saved states, and remaking those."""

from collections import deque
from contextlib import closing

from treadle.actors.kinds import ACTORS
from treadle.adapters.home import Home
from treadle.adapters.replay.recording import Recording
from treadle.adapters.replay.records import VerifiedCounts, belongs_to, verify, without_gaps
from treadle.app.history.recordings import open_recording
from treadle.app.tracks import Tracks, actors_code
from treadle.engine.log.saved import Saved, SavedStates
from treadle.engine.log.store import Log
from treadle.engine.replica import Replica
from treadle.errors import TreadleError


def check(home: Home, source: str | None) -> VerifiedCounts:
    """Verify a track, a file or, with neither, the whole log."""
    saved = saved_states(home)  # First, so that a running host's are not ahead of the events.
    if source is None:
        with Tracks.uncached(home) as tracks:
            return verify(without_gaps(tracks.log.scan()), saved, tracks.log)
    with open_recording(home, source) as recording:
        if recording.trajectory:
            raise TreadleError(f"{source} is another tool's trajectory, and has no hashes.")
        if recording.notes:
            raise TreadleError(recording.notes[0])
        if not recording.observe:
            return verify(recording.records(), {})
        own = {stream: saved[stream] for stream in filter(belongs_to(recording.name), saved)}
        with Tracks.uncached(home) as tracks:
            sound = verify(recording.records(), own, tracks.log)
            look_for_gaps(tracks.log, recording)
        return sound


def look_for_gaps(log: Log, recording: Recording) -> None:
    """Nothing says whose a lost event was, so any since the track began may be its newest."""
    first = next(iter(recording.records())).position
    deque(without_gaps(log.scan(first - 1), first), maxlen=0)


def saved_states(home: Home) -> dict[str, Saved]:
    if not home.saved_states.exists():
        return {}
    with closing(SavedStates(home.saved_states, actors_code())) as saved:
        return saved.all()


def rebuild(home: Home, name: str | None) -> int:
    """Remake every saved state, and give their number. A name is only checked."""
    saved_states(home)  # Opening a damaged file removes it, and the next opening starts anew.
    with Tracks.peek(home) as tracks:
        if name is not None and name not in tracks:
            raise tracks.unknown(name)
        if tracks.saved is None:
            return 0
        tracks.saved.clear()
        for actor in ACTORS.values():
            for stream in tracks.log.streams(actor.stream("")) if actor.saved_state_type else ():
                Replica(tracks.log, actor, stream, tracks.saved).save(unsaved=1)
        return len(tracks.saved.all())
