"""Routes each message to its decision, then takes the steps that follow from it."""

from functools import reduce

from treadle.actors.base import Elapsed, Faulted, Instant
from treadle.actors.track.messages import Settle
from treadle.actors.track.values import ItemKind
from treadle.actors.watch import events as e
from treadle.actors.watch import hours, inbox, scans
from treadle.actors.watch import messages as m
from treadle.actors.watch.evolve import evolve
from treadle.actors.watch.pending import Step, pending
from treadle.actors.watch.proceed import FINISHES, proceed
from treadle.actors.watch.state import SHORTEST_INTERVAL, Issue, Watch
from treadle.errors import Refusal
from treadle.text.excerpts import headline


def decide(watch: Watch, message: m.Message, now: Instant) -> list[e.Event]:
    events: list[e.Event] = []
    step = (
        obey(watch, message, now) if isinstance(message, m.Command) else hear(watch, message, now)
    )
    while step:
        events += step
        watch = reduce(evolve, step, watch)
        step = proceed(watch, now)
    finished = any(isinstance(event, FINISHES) for event in events)
    return [*events, e.ScanWanted(now)] if finished and not watch.idle else events


def obey(watch: Watch, command: m.Command, now: Instant) -> list[e.Event]:
    match command:
        case m.Start(terms, every):
            interval = set_interval(watch, every) if every is not None else []
            return [e.WatchStarted(terms), *interval, e.ScanWanted(now)]
        case m.Go():
            return [e.ScanWanted(now)]
        case m.Idle(by):
            return [] if watch.idle else [e.WatchIdled(by)]
        case m.SetInterval(seconds):
            return set_interval(watch, seconds)
        case m.SetScope(skipped):
            return [] if skipped == watch.skipped else [e.ScopeSet(skipped)]
        case Settle():
            return inbox.settle(watch, command)


def set_interval(watch: Watch, seconds: float) -> list[e.Event]:
    if seconds < SHORTEST_INTERVAL:
        raise Refusal(f"a watch scans at most once every {SHORTEST_INTERVAL}s.")
    return [] if seconds == watch.every else [e.IntervalSet(seconds)]


def hear(watch: Watch, result: m.Result | Elapsed | Faulted, now: Instant) -> list[e.Event]:
    effect = next((effect for effect in pending(watch) if effect.key == result.key), None)
    if isinstance(effect, Step):
        return hear_of(watch, watch.issues[effect.issue], result, now)
    match result:
        case m.Scanned(_, board) if effect:
            return scans.news(watch, board)
        case Faulted(_, error) if (
            effect
        ):  # Not GitHub's trouble, which a scan reports and outlives.
            return [e.ScanFailed(error), e.WatchIdled("a fault")]
        case Elapsed() if effect:
            return [e.RestEnded(), e.ScanWanted(now)]
    return []


def hear_of(
    watch: Watch, issue: Issue, result: m.Result | Elapsed | Faulted, now: Instant
) -> list[e.Event]:
    number = issue.number
    match result:
        case m.WasRead(_, text) if text.labeller_writes:
            return [e.IssueRead(number, text)]
        case m.WasRead(_, text):
            return [e.IssueRefused(number, text.labeller)]
        case m.Launched():
            return [e.TrackLaunched(number)]
        case m.Progressed(_, progress) if progress != issue.progress or not issue.followed:
            return [e.TrackProgressed(number, progress, hours.day_of(watch.terms, now))]
        case m.Fetched():
            return [e.BranchFetched(number)]
        case m.Published(_, pull) if pull:
            return [e.BranchPublished(number, pull)]
        case m.Published():
            summary = f"is not resolved: {issue.track} is complete, but changed nothing."
            return [e.TryFailed(number), inbox.ask(watch, issue, ItemKind.UNRESOLVED, summary)]
        case m.CleanedUp(_, kept):
            return [e.IssueDone(number, kept)]
        case Faulted(_, error):
            summary = f"is held up: {headline(error, 200)}"
            return [inbox.ask(watch, issue, ItemKind.FAULT, summary, error)]
    return []
