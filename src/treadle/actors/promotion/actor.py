from treadle.actors.base import Actor
from treadle.actors.promotion.decide import decide
from treadle.actors.promotion.events import Event
from treadle.actors.promotion.evolve import evolve
from treadle.actors.promotion.pending import pending
from treadle.actors.promotion.state import Promotion

PROMOTION: Actor[Promotion | None] = Actor("promotion", Event, None, decide, evolve, pending)
