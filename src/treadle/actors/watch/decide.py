"""A watch's decisions.

`decide` answers a message. Then `proceed` takes each step that an issue takes by itself, and
`dispatch` begins new work within the limits: conflicts, red CI, feedback and issues, in that order.
"""

import re
from collections.abc import Iterator

from treadle.actors.inbox import ItemKind, Settle
from treadle.actors.outbox import Notified, with_notifications
from treadle.actors.track.values import Outcome
from treadle.actors.watch import events as e
from treadle.actors.watch import inbox
from treadle.actors.watch import messages as m
from treadle.actors.watch import state as s
from treadle.actors.watch.events import IssueText, Role, TrackProgress, WatchTerms
from treadle.actors.watch.evolve import evolve
from treadle.actors.watch.inbox import notifications_for, update_item, uses_outbox
from treadle.actors.watch.messages import CAPPED, Board
from treadle.actors.watch.pending import (
    IssueStep,
    ScanBoard,
    TellTrack,
    ci_timer,
    pending,
    rest_timer,
)
from treadle.actors.watch.state import (
    CI_GRACE_SECONDS,
    SHORTEST_INTERVAL,
    UNSTARTED,
    Issue,
    PullRequest,
    Watch,
    may_answer,
    may_merge_base,
    may_repair,
    may_retry,
    next_clock_time,
    quiet_until,
)
from treadle.engine.actor import EffectResult, Elapsed, Faulted, Instant, Timer, Told
from treadle.errors import Refusal
from treadle.text.shorten import counted, headline

RESCAN_AFTER = (e.BranchHeld, e.BranchPublished, e.RepairEnded, e.TryFailed, e.IssueDone)
"""After any of these, the board is scanned at once."""


def decide(watch: Watch, message: m.Message, now: Instant) -> list[e.Event]:
    events: list[e.Event] = []
    step = (
        on_command(watch, message, now)
        if isinstance(message, m.Command)
        else on_result(watch, message, now)
    )
    while step:
        if not watch.idle and any(isinstance(event, RESCAN_AFTER) for event in step):
            step.append(e.ScanRequested(now))
        for event in step:
            watch, recorded = apply_and_notify(watch, event)
            events += recorded
        step = proceed(watch, now)
    return events


def apply_and_notify(watch: Watch, event: e.Event) -> tuple[Watch, list[e.Event]]:
    if not uses_outbox(watch):
        return evolve(watch, event), [event]
    return with_notifications(watch, event, evolve, notifications_for, lambda now: now.inbox_ids)


# Messages


def on_command(watch: Watch, command: m.Command, now: Instant) -> list[e.Event]:
    match command:
        case m.StartWatch(terms, every, by):
            interval = set_interval(watch, every, by) if every is not None else []
            return [e.WatchStarted(terms, by), *interval, e.ScanRequested(now)]
        case _ if watch is UNSTARTED:
            raise Refusal("this repository has no watch. To start one: treadle watch start")
        case m.ScanNow(by):
            return [e.ScanRequested(now, by)]
        case m.SetIdle(by):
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


def on_result(
    watch: Watch, result: EffectResult | Told | Notified | Elapsed | Faulted, now: Instant
) -> list[e.Event]:
    if isinstance(result, Notified | Faulted) and watch.outbox.awaits(result.key):
        return [watch.outbox.record(result, now)]
    effect = next((effect for effect in pending(watch) if effect.key == result.key), None)
    match effect, result:
        case IssueStep(issue=number) | TellTrack(issue=number), EffectResult() | Told() | Faulted():
            return on_issue_result(watch, watch.issues[number], result, now)
        case ScanBoard(), m.Scanned(_, board):
            return board_changes(watch, board)
        case ScanBoard(), Faulted(_, error):
            return [e.ScanFailed(error, retry_at=now + watch.every)]
        case Timer() as timer, Elapsed():
            return on_timer(watch, timer, now)
    return []


def on_timer(watch: Watch, timer: Timer, now: Instant) -> list[e.Event]:
    for issue in watch.issues.values():
        if timer == ci_timer(issue):
            return [e.CiMissed(issue.number)]
    return (
        [e.RestEnded(), e.ScanRequested(now)]
        if timer == rest_timer(watch)
        else [e.ScanRequested(now)]
    )


def on_issue_result(watch: Watch, issue: Issue, result: m.Message, now: Instant) -> list[e.Event]:
    number, phase = issue.number, issue.phase
    match result:
        case m.WasRead(_, text) if text.labeller_writes:
            return [e.IssueRead(number, text)]
        case m.WasRead(_, text):
            return [e.IssueRefused(number, text.labeller)]
        case Told() if isinstance(phase, s.Launching):
            return [e.TrackLaunched(number)]
        case Told(_, states):
            progress = next(map(m.progress_of, states.values()), TrackProgress(m.NEVER_STARTED))
            return [e.TrackProgressed(number, progress, watch.today(now))]
        case m.Progressed(_, progress) if isinstance(phase, s.WithTrack):
            if phase.followed and progress == phase.work.progress:
                return []
            return [e.TrackProgressed(number, progress, watch.today(now))]
        case m.Fetched(_, base):
            return [e.BranchFetched(number, base)]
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


def board_changes(watch: Watch, board: Board | str) -> list[e.Event]:
    """A scan that shows nothing new leaves no event."""
    if isinstance(board, str):
        return [] if board == watch.scan_error else [e.ScanFailed(board)]
    known = {issue.number: issue.listing for issue in watch.issues.values() if issue.listed}
    listed = tuple(
        one for one in board.issues if known.get(one.number) != one or one.number in board.vouched
    )
    gone = tuple(sorted(known.keys() - {listing.number for listing in board.issues}))
    changed = listed or gone or not watch.board_is_current
    return [*pull_changes(watch, board), *([e.BoardChanged(listed, gone)] if changed else [])]


def pull_changes(watch: Watch, board: Board) -> Iterator[e.Event]:
    ours = {one.pr.latest.number: (one.number, one.pr) for one in watch.issues.values() if one.pr}
    for pull in board.pulls:
        if pull.number in ours:
            number, pr = ours[pull.number]
            if pr.latest != pull:
                yield e.PullChanged(number, pull)
    for remark in board.remarks:
        if remark.pull in ours:
            number, pr = ours[remark.pull]
            if remark.id not in pr.seen_remarks:
                yield e.RemarkHeard(number, remark)


# The steps that an issue takes by itself


def proceed(watch: Watch, now: Instant) -> list[e.Event]:
    capped = watch.out_of_tokens(watch.today(now))
    for issue in watch.issues.values():
        events = drop_if_closed(issue)
        if not (events or issue.faulted):
            events = advance(watch, issue, now, capped=capped) or update_item(watch, issue)
        if events:
            return events
    return dispatch(watch, now)


def drop_if_closed(issue: Issue) -> list[e.Event]:
    """A launch is finished first, since it may have started a track."""
    launching = isinstance(issue.phase, s.Launching) and not issue.faulted
    if launching or isinstance(issue.phase, s.Dropped | s.Leaving | s.Handled):
        return []
    if issue.pull and issue.pull.state != "open":
        return [e.IssueDropped(issue.number, f"#{issue.pull.number} was {issue.pull.state}")]
    return [] if issue.listed else [e.IssueDropped(issue.number, "closed or unlabelled")]


def advance(watch: Watch, issue: Issue, now: Instant, *, capped: bool) -> list[e.Event]:
    number, phase = issue.number, issue.phase
    if isinstance(phase, s.Dropped):
        return [e.IssueDone(number)]
    if not isinstance(phase, s.WithTrack) or not phase.followed:
        return []
    progress = phase.work.progress
    match phase:
        case s.InProgress() if progress.finished:
            return [conclude(watch, number, progress)]
        case s.InProgress(command) if capped and issue.is_busy and command != "stop":
            return [e.CapMet(number)]
        case s.TrackFailed(conclusion) if progress.conclusion != conclusion:
            return [e.WorkWentOn(number)]
        case s.Postponed() if progress.conclusion != CAPPED:
            return [e.WorkWentOn(number)]
        case s.Unpushed() | s.PullOpen() if not (progress.conclusion or progress.repairing):
            return [e.WorkWentOn(number)]
        case s.Unpushed() if watch.terms.push and not issue.dismissed:
            return [e.PublicationRequested(number)]
        case s.PullOpen(pr=pr) if pr.latest.ci == "none" and issue.awaits_ci:
            awaited = pr.ci_wait is not None and pr.ci_wait.head == pr.latest.head
            return [] if awaited else [e.CiAwaited(number, pr.latest.head, now + CI_GRACE_SECONDS)]
        case s.Repairing(pr=pr) if repair_is_over(progress, pr):
            return [e.RepairEndRequested(number)]
        case s.Repairing() if capped or watch.idle or "ci" in watch.skipped:
            return [e.RepairEndRequested(number, called_off=True)]
        case s.Repairing(pr=pr) if pr.latest.conflicted and not progress.attempting:
            return [e.RepairEndRequested(number, called_off=True)]
        case s.EndingRepair() if not progress.repairing:
            return [e.RepairEnded(number)]
        case s.Stopping() if progress.finished:
            return [e.TrackStopped(number)]
    return []


def conclude(watch: Watch, number: int, progress: TrackProgress) -> e.Event:
    assert progress.conclusion is not None
    if progress.conclusion == CAPPED:
        return e.WorkPutOff(number)
    if progress.conclusion.outcome is not Outcome.COMPLETE or progress.unheard:
        return e.TryFailed(number)
    return e.PublicationRequested(number) if watch.terms.push else e.BranchHeld(number)


def repair_is_over(progress: TrackProgress, pr: PullRequest) -> bool:
    """A scan's green ends only a repair that is waiting for a red commit that never came."""
    return not progress.repairing or (pr.latest.ci == "green" and not progress.attempting)


# Beginning new work


def dispatch(watch: Watch, now: Instant) -> list[e.Event]:
    if watch.idle or not watch.board_is_current:
        return []
    work = next(candidates(watch, now), None)
    rest = rest_before(watch, work, now) if work else None
    if rest != watch.rest:
        return [rest or e.RestEnded()]
    busy = sum(issue.is_busy for issue in watch.issues.values())
    return [work] if work and not rest and busy < watch.terms.max_concurrent else []


def candidates(watch: Watch, now: Instant) -> Iterator[e.OfIssue]:
    issues = [issue for _, issue in sorted(watch.issues.items()) if not issue.faulted]
    waiting = [(one.number, one.phase) for one in issues if isinstance(one.phase, s.PullOpen)]
    yield from (e.ConflictRoundStarted(n) for n, phase in waiting if may_merge_base(watch, phase))
    pulls = [(number, phase.pr) for number, phase in waiting]
    deadline = now + watch.terms.repair_deadline
    yield from (e.RepairStarted(n, deadline) for n, pr in pulls if may_repair(watch, pr))
    yield from (e.FeedbackStarted(n) for n, pr in pulls if may_answer(watch, pr))
    phases = [(one.number, one.phase) for one in issues if not one.listing.skipped]
    yield from (e.WorkTakenUp(n) for n, phase in phases if isinstance(phase, s.Postponed))
    failed = ((n, phase) for n, phase in phases if isinstance(phase, s.TrackFailed))
    yield from (e.TryStarted(n) for n, phase in failed if may_retry(watch, phase))
    ready = ((n, phase) for n, phase in phases if isinstance(phase, s.ReadyToStart))
    yield from (pick_up(watch, n, phase.text, now) for n, phase in ready)
    yield from (e.ReadRequested(n) for n, phase in phases if isinstance(phase, s.Unread))


def rest_before(watch: Watch, work: e.OfIssue, now: Instant) -> e.RestStarted | None:
    terms = watch.terms
    if until := quiet_until(terms, now):
        return e.RestStarted(until, "quiet hours")
    today, midnight = watch.spent_on(watch.today(now)), next_clock_time(terms, 0, now)
    if watch.out_of_tokens(today.date):
        return e.RestStarted(midnight, f"the daily cap of {terms.daily_tokens:,} tokens")
    if isinstance(work, e.ReadRequested | e.IssuePickedUp) and today.tracks >= terms.daily_tracks:
        return e.RestStarted(midnight, f"the daily cap of {counted(terms.daily_tracks, 'track')}")
    return None


def pick_up(watch: Watch, number: int, text: IssueText, now: Instant) -> e.IssuePickedUp:
    before = watch.pick_ups.get(number, 0)
    leaf = f"issue-{number}-{before + 1}" if before else f"issue-{number}"
    track = f"{re.sub(r'[^a-z0-9]+', '-', watch.name)[-40:].strip('-')}-{leaf}"
    role = choose_role(watch.terms, text)
    day = watch.today(now)
    return e.IssuePickedUp(number, track, f"treadle/{leaf}", role.name if role else None, day)


def choose_role(terms: WatchTerms, text: IssueText) -> Role | None:
    """A label decides. Otherwise the most keywords do, then the longest, then the first role."""
    labels = {label.lower() for label in text.labels}
    for role in terms.roles:
        if f"{terms.label}:{role.name}".lower() in labels:
            return role
    words = f"{text.title}\n{text.body}"

    def score(role: Role) -> tuple[int, int]:
        found = [keyword for keyword in role.keywords if mentions(words, keyword)]
        return len(found), sum(map(len, found))

    best = max(terms.roles, key=score, default=None)
    lead = next((role for role in terms.roles if role.leads), None)
    return best if best and any(score(best)) else lead


def mentions(text: str, keyword: str) -> bool:
    """As a whole word, so that "ui" is not found in "build"."""
    end = r"s?\b" if keyword[-1:].isalnum() else ""
    return re.search(rf"(?<!\w){re.escape(keyword)}{end}", text, re.IGNORECASE) is not None
