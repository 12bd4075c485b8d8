from treadle.actors.track.decide import decide
from treadle.actors.track.events import Event
from treadle.actors.track.evolve import evolve
from treadle.actors.track.pending import pending
from treadle.actors.track.state import UNSTARTED, Track
from treadle.engine.actor import Actor


def finished(track: Track) -> bool:
    return track.conclusion is not None and not pending(track)


TRACK = Actor("track", Event, UNSTARTED, decide, evolve, pending, saved_as=Track, finished=finished)
