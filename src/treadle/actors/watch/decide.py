"""Routes each message to its decision, then takes the steps that follow from it."""

from functools import reduce

from treadle.actors.inbox import ItemKind, Settle
from treadle.actors.outbox import Notified, OutboxOpened
from treadle.actors.watch import events as e
from treadle.actors.watch import hours, inbox, notifications, scans
from treadle.actors.watch import messages as m
from treadle.actors.watch.evolve import evolve
from treadle.actors.watch.pending import Scan, Step, ci_timer, pending, rest_timer
from treadle.actors.watch.proceed import FINISHES, proceed
from treadle.actors.watch.state import SHORTEST_INTERVAL, UNSTARTED, Issue, Watch
from treadle.engine.actor import Elapsed, Faulted, Instant, Timer
from treadle.errors import Refusal
from treadle.text.excerpts import headline


def decide(watch: Watch, message: m.Message, now: Instant) -> list[e.Event]:
    events: list[e.Event] = []
    step = (
        obey(watch, message, now) if isinstance(message, m.Command) else hear(watch, message, now)
    )
    while step:
        if not watch.idle and any(isinstance(event, FINISHES) for event in step):
            step.append(e.ScanRequested(now))
        for event in step:
            watch, recorded = with_notifications(watch, event)
            events += recorded
        step = proceed(watch, now)
    return events


def with_notifications(watch: Watch, event: e.Event) -> tuple[Watch, list[e.Event]]:
    """The event among those that it causes in the outbox, and the state after them all."""
    if not notifications.in_use(watch):
        return evolve(watch, event), [event]
    first: list[e.Event] = [event] if watch.outbox.opened else [OutboxOpened(), event]
    watch = reduce(evolve, first, watch)
    queued = notifications.queue(watch, event)
    watch = reduce(evolve, queued, watch)
    dropped = watch.outbox.drop(watch.open_items)
    return reduce(evolve, dropped, watch), [*first, *queued, *dropped]


def obey(watch: Watch, command: m.Command, now: Instant) -> list[e.Event]:
    match command:
        case m.Start(terms, every, by):
            interval = set_interval(watch, every, by) if every is not None else []
            return [e.WatchStarted(terms, by), *interval, e.ScanRequested(now)]
        case _ if watch is UNSTARTED:
            raise Refusal("this repository has no watch. To start one: treadle watch start")
        case m.Go(by):
            return [e.ScanRequested(now, by)]
        case m.Idle(by):
            return [] if watch.idle else [e.WatchIdled(by)]
        case m.SetInterval(seconds, by):
            return set_interval(watch, seconds, by)
        case m.SetScope(skipped, by):
            return [] if skipped == watch.skipped else [e.ScopeSet(skipped, by)]
        case Settle():
            return inbox.settle(watch, command, now)


def set_interval(watch: Watch, seconds: float, by: str = "") -> list[e.Event]:
    if seconds < SHORTEST_INTERVAL:
        raise Refusal(f"a watch scans at most once every {SHORTEST_INTERVAL}s.")
    return [] if seconds == watch.every else [e.IntervalSet(seconds, by)]


def hear(
    watch: Watch, result: m.Result | Notified | Elapsed | Faulted, now: Instant
) -> list[e.Event]:
    if isinstance(result, Notified | Faulted) and watch.outbox.awaits(result.key):
        return [watch.outbox.record(result, now)]
    effect = next((effect for effect in pending(watch) if effect.key == result.key), None)
    match effect, result:
        case Step(issue=number), m.Result() | Faulted():
            return hear_of(watch, watch.issues[number], result, now)
        case Scan(), m.Scanned(_, board):
            return scans.news(watch, board)
        case Scan(), Faulted(_, error):
            return [e.ScanFailed(error, retry_at=now + watch.every)]
        case Timer() as timer, Elapsed():
            return wake(watch, timer, now)
    return []


def wake(watch: Watch, timer: Timer, now: Instant) -> list[e.Event]:
    for issue in watch.issues.values():
        if timer == ci_timer(issue):
            return [e.CiMissed(issue.number)]
    return (
        [e.RestEnded(), e.ScanRequested(now)]
        if timer == rest_timer(watch)
        else [e.ScanRequested(now)]
    )


def hear_of(watch: Watch, issue: Issue, result: m.Message, now: Instant) -> list[e.Event]:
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
            return [e.TryFailed(number)]
        case m.CleanedUp(_, kept):
            return [e.IssueDone(number, kept)]
        case Faulted(_, error):
            summary = f"is held up: {headline(error, 200)}"
            return [inbox.ask(watch, issue, ItemKind.FAULT, summary, error)]
    return []
