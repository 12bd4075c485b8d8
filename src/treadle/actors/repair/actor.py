from treadle.actors.base import Actor
from treadle.actors.repair.decide import decide
from treadle.actors.repair.events import Event
from treadle.actors.repair.evolve import evolve
from treadle.actors.repair.pending import pending
from treadle.actors.repair.state import Repair

REPAIR: Actor[Repair | None] = Actor("repair", Event, None, decide, evolve, pending)
