"""How each event changes a track. The modules follow the sections of `events`."""

from treadle.actors.track.evolve import life, moves, people, repairs, rounds, turns
from treadle.actors.track.evolve.table import evolve

__all__ = ["evolve", "life", "moves", "people", "repairs", "rounds", "turns"]
