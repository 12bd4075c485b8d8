from treadle.actors.watch.events import TrackProgress as Progress
from treadle.actors.watch.messages import CAPPED, NEVER_STARTED, progress_of

__all__ = ["CAPPED", "NEVER_STARTED", "Progress", "progress_of"]
