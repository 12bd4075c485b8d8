"""When a host that has one track alone may leave it."""

from treadle.actors.track.pending import of_loop
from treadle.actors.track.state import Paused, Track, Working


def ended(track: Track) -> bool:
    return track.conclusion is not None


def unattended(track: Track) -> bool:
    """It has ended, or needs a person. An agent that asks permission stays up for the next host."""
    asking = isinstance(track.phase, Working) and track.phase.asking is not None
    return ended(track) or (track.needs_person and (asking or not of_loop(track)))


def idle(track: Track) -> bool:
    return unattended(track) or (isinstance(track.phase, Paused) and not track.session.running)
