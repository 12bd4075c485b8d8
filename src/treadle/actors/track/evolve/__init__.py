"""How each event changes a track. The modules follow the sections of `events`.

A fold applies facts, and must give an old log the meaning that it had. So it reads no bound and no
rule that may change: a decision does that, and records its result in the event.
"""

from treadle.actors.track.evolve import life, moves, people, repairs, rounds, turns
from treadle.actors.track.evolve.table import evolve

__all__ = ["evolve", "life", "moves", "people", "repairs", "rounds", "turns"]
