"""The messages that a watch gets from people and from its effects."""

from treadle.actors.inbox import Settle
from treadle.actors.outbox import Notified
from treadle.actors.repair_protocol import Result
from treadle.actors.track.state import Paused, Track
from treadle.actors.track.values import Conclusion, Outcome
from treadle.actors.track.wording import report
from treadle.actors.watch.events import (
    IssueListing,
    IssueText,
    Pull,
    Remark,
    Scope,
    TrackProgress,
    WatchTerms,
)
from treadle.engine.actor import EffectResult, Elapsed, Faulted, Told, Value
from treadle.text.shorten import clip

MAX_EVIDENCE = 12_000  # Characters. GitHub refuses a description of over 65,536.

# Its words are stored, and a track's conclusion is compared with it, so they cannot change.
CAPPED = Conclusion(Outcome.MAX_TOKENS, "the watch's daily cap was met. It goes on tomorrow")
NEVER_STARTED = Conclusion(Outcome.STOPPED, "it never started")


# From people


class StartWatch(Value, frozen=True):
    terms: WatchTerms
    every: float | None = None
    by: str = ""


class ScanNow(Value, frozen=True):
    by: str = ""


class SetIdle(Value, frozen=True):
    by: str


class SetInterval(Value, frozen=True):
    seconds: float
    by: str = ""


class SetScope(Value, frozen=True):
    skipped: tuple[Scope, ...]
    by: str = ""


# From effects


class Board(Value, frozen=True):
    issues: tuple[IssueListing, ...]
    pulls: tuple[Pull, ...] = ()
    remarks: tuple[Remark, ...] = ()
    vouched: tuple[int, ...] = ()
    """Issues that were refused, and whose label someone with write access has since applied."""


class Scanned(EffectResult, frozen=True):
    board: Board | str
    """Or why there is none."""


class WasRead(EffectResult, frozen=True):
    text: IssueText


class Progressed(EffectResult, frozen=True):
    progress: TrackProgress


class Fetched(EffectResult, frozen=True):
    base: str = ""


class Published(EffectResult, frozen=True):
    pull: Pull | None
    """None if the branch has nothing that its base lacks."""


class CleanedUp(EffectResult, frozen=True):
    kept: str = ""


Command = StartWatch | ScanNow | SetIdle | SetInterval | SetScope | Settle
Message = Command | EffectResult | Told | Notified | Elapsed | Faulted


def progress_of(track: Track) -> TrackProgress:
    repairs = track.repairs
    expects_red = repairs.enabled and repairs.latest in (None, Result.STILL_RED)
    held = repairs.attempt is not None and bool(track.inbox.requests)
    return TrackProgress(
        track.conclusion,
        repairing=repairs.attempt is not None or expects_red,
        attempting=repairs.attempt is not None,
        waiting=track.needs_person or isinstance(track.phase, Paused) or held,
        tokens=track.run.spent.tokens,
        passed=tuple(r.name for r in track.run.latest_results if r.passed)
        if track.conclusion
        else (),
        attempts=repairs.used,
        tried=repairs.seen,
        run=track.run.number,
        unheard=track.conclusion is not None and track.has_requests,
        evidence=clip(report(track), MAX_EVIDENCE) if track.conclusion else "",
    )
