"""The little that a watch needs to know of one of its tracks."""

from treadle.actors.repair_protocol import Result
from treadle.actors.track.state import Paused, Track
from treadle.actors.track.values import Conclusion, Outcome
from treadle.engine.actor import Value

CAPPED = Conclusion(Outcome.MAX_TOKENS, "the watch's daily cap was met. It goes on tomorrow")
NEVER_STARTED = Conclusion(Outcome.STOPPED, "it never started")


class Progress(Value, frozen=True):
    conclusion: Conclusion | None = None
    repairing: bool = False
    attempting: bool = False
    """An attempt is open. Between two, a track is still `repairing`."""
    waiting: bool = False
    """For a person. It takes no place among the watch's concurrent tracks meanwhile."""
    tokens: int = 0
    passed: tuple[str, ...] = ()
    attempts: int = 0
    tried: tuple[str, ...] = ()
    """The red commits that have had their attempt."""
    run: int = 0
    """A restart or an attempt begins a new run, whose `tokens` count from zero."""
    unheard: bool = False
    """It has ended, and words from people are still in its queue."""

    @property
    def at_rest(self) -> bool:
        return self.conclusion is not None and not self.repairing


def progress_of(track: Track) -> Progress:
    repairs = track.repairs
    expects_red = repairs.in_force and repairs.latest in (None, Result.STILL_RED)
    held = repairs.attempt is not None and bool(track.notices)
    return Progress(
        track.conclusion,
        repairing=repairs.attempt is not None or expects_red,
        attempting=repairs.attempt is not None,
        waiting=track.needs_person or isinstance(track.phase, Paused) or held,
        tokens=track.spent.tokens,
        passed=tuple(r.name for r in track.latest if r.passed) if track.conclusion else (),
        attempts=repairs.used,
        tried=repairs.seen,
        run=track.run,
        unheard=track.conclusion is not None and bool(track.from_people),
    )
