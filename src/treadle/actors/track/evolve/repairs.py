"""CI repair."""

from msgspec.structs import replace

from treadle.actors import errands
from treadle.actors.inbox import ItemKind
from treadle.actors.track import events as e
from treadle.actors.track.attempts import Attempt, Repairs
from treadle.actors.track.evolve.life import afresh
from treadle.actors.track.evolve.table import on
from treadle.actors.track.state import Ended, Track
from treadle.actors.track.values import Conclusion, Outcome

MAX_HISTORY = 50  # Superseded attempts are free, so nothing else bounds their number.


@on(e.TrackStoodBy)
def track_stood_by(track: Track, event: e.TrackStoodBy) -> Track:
    return replace(track, phase=Ended(Conclusion(Outcome.COMPLETE, "CI gave it nothing to mend")))


@on(e.RepairEnabled)
def repair_enabled(track: Track, event: e.RepairEnabled) -> Track:
    old = track.repairs
    return replace(track, repairs=Repairs(event.mandate, old.enabled + 1, old.number))


@on(e.RepairDisabled)
def repair_disabled(track: Track, event: e.RepairDisabled) -> Track:
    notices = tuple(item for item in track.notices if item.kind is not ItemKind.ACCESS)
    repairs = replace(track.repairs, disabled=(event.result, event.summary))
    return replace(track, repairs=repairs, notices=notices)


@on(e.AttemptOpened)
def attempt_opened(track: Track, event: e.AttemptOpened) -> Track:
    attempt = Attempt(event.number, event.sha, event.failures)
    return replace(track, repairs=replace(track.repairs, number=event.number, attempt=attempt))


@on(e.RepairAsked)
def repair_asked(track: Track, event: e.RepairAsked) -> Track:
    attempt = replace(_attempt(track), step=event.step, want=event.want, answer=None)
    track = replace(track, repairs=replace(track.repairs, attempt=attempt))
    return track if isinstance(event.want, errands.Work) else replace(track, errand=None)


@on(e.RepairAnswered)
def repair_answered(track: Track, event: e.RepairAnswered) -> Track:
    attempt = replace(_attempt(track), answer=event.answer)
    return replace(track, repairs=replace(track.repairs, attempt=attempt))


@on(e.ErrandStarted)
def errand_started(track: Track, event: e.ErrandStarted) -> Track:
    """The loop begins again with whole limits, and the red commit is the guard's baseline."""
    repairs = replace(track.repairs, attempt=replace(_attempt(track), dispatched=True))
    return replace(afresh(track), repairs=repairs, errand=event.evidence, origin=None, base=None)


@on(e.AttemptClosed)
def attempt_closed(track: Track, event: e.AttemptClosed) -> Track:
    old, attempt = track.repairs, _attempt(track)
    line = f"{attempt.number}. {attempt.sha[:8]}: {event.result.words}. {event.summary}"
    hopeless = event.result is errands.Result.UNREPAIRABLE
    tried = event.charged or not (hopeless or event.result is errands.Result.SUPERSEDED)
    repairs = replace(
        old,
        attempt=None,
        used=old.used + event.charged,
        seen=(*old.seen, attempt.sha) if tried else old.seen,
        hopeless=attempt.sha if hopeless else None,
        history=(*old.history, line)[-MAX_HISTORY:],
        latest=event.result,
    )
    return replace(track, repairs=repairs, errand=None)


def _attempt(track: Track) -> Attempt:
    assert track.repairs.attempt is not None
    return track.repairs.attempt
