from treadle.actors.base import Actor
from treadle.actors.fleet.decide import decide
from treadle.actors.fleet.events import Event
from treadle.actors.fleet.evolve import evolve
from treadle.actors.fleet.pending import pending
from treadle.actors.fleet.state import Fleet

FLEET = Actor("fleet", Event, Fleet(), decide, evolve, pending)
