from treadle.actors.base import Actor
from treadle.actors.watch.decide import decide
from treadle.actors.watch.events import Event
from treadle.actors.watch.evolve import evolve
from treadle.actors.watch.pending import pending
from treadle.actors.watch.state import UNSTARTED, Watch

WATCH: Actor[Watch] = Actor("watch", Event, UNSTARTED, decide, evolve, pending, saved_as=Watch)
