from treadle.actors.watch.decide import decide
from treadle.actors.watch.events import Event
from treadle.actors.watch.evolve import evolve
from treadle.actors.watch.pending import pending
from treadle.actors.watch.state import UNSTARTED, Watch
from treadle.engine.actor import Actor

WATCH: Actor[Watch] = Actor(
    "watch", Event, UNSTARTED, decide, evolve, pending, saved_state_type=Watch
)
