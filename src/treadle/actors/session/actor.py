from treadle.actors.base import Actor
from treadle.actors.session.decide import decide
from treadle.actors.session.events import Event
from treadle.actors.session.evolve import evolve
from treadle.actors.session.pending import pending
from treadle.actors.session.state import Session

SESSION = Actor("session", Event, Session(), decide, evolve, pending, saved_as=Session)
