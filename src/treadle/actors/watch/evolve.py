"""How each event changes a watch, and how an issue moves from stage to stage."""

from msgspec.structs import replace

from treadle.actors import implied_notifications as implied
from treadle.actors.inbox import Action
from treadle.actors.outbox import OutboxEvent
from treadle.actors.watch import events as e
from treadle.actors.watch import notifications
from treadle.actors.watch.state import LEAVING, RECENT_RESULTS, Finished, Issue, Stage, Watch

LEADS_TO: dict[type[e.IssueEvent], Stage] = {
    e.ReadRequested: Stage.READING,
    e.IssueRefused: Stage.REFUSED,
    e.IssueRead: Stage.HELD,
    e.IssueAllowed: Stage.READY,
    e.IssuePickedUp: Stage.LAUNCHING,
    e.TrackLaunched: Stage.WORKING,
    e.TryFailed: Stage.FAILED,
    e.TryStarted: Stage.WORKING,
    e.WorkWentOn: Stage.WORKING,
    e.CapMet: Stage.WORKING,
    e.WorkPutOff: Stage.PUT_OFF,
    e.WorkTakenUp: Stage.WORKING,
    e.BranchHeld: Stage.UNPUSHED,
    e.PublicationRequested: Stage.PUBLISHING,
    e.BranchPublished: Stage.OPEN,
    e.FeedbackStarted: Stage.FETCHING,
    e.BranchFetched: Stage.WORKING,
    e.RepairStarted: Stage.REPAIRING,
    e.RepairEndRequested: Stage.ENDING_REPAIR,
    e.RepairEnded: Stage.OPEN,
    e.IssueDropped: Stage.STOPPING,
    e.TrackStopped: Stage.CLEANING,
    e.IssueDone: Stage.DONE,
}


def evolve(watch: Watch, event: e.Event) -> Watch:
    watch = fold(watch, event)
    if not watch.outbox.unsent or watch.outbox.opened:
        return watch
    return replace(watch, outbox=implied.without_late_retries(watch.outbox, watch.open_items))


def fold(watch: Watch, event: e.Event) -> Watch:
    match event:
        case e.WatchStarted(terms):
            # Access may have been granted since, so those that were refused are read again.
            kept = {n: one for n, one in watch.issues.items() if one.stage is not Stage.REFUSED}
            return replace(watch, terms=terms, issues=kept, scanned=False, rest=None)
        case e.IntervalSet(seconds):
            return replace(watch, every=seconds)
        case e.ScopeSet(skipped):
            return replace(watch, skipped=skipped)
        case e.WatchIdled():
            return replace(watch, idle=True, scanned=False, rest=None)
        case e.ScanRequested(since):
            woken = replace(watch, idle=False, stale=True, rescan_at=None)
            return replace(woken, scans=watch.scans + 1, scans_since=since)
        case e.ScanFailed(error, retry_at):
            return replace(watch, scan_error=error, rescan_at=retry_at)
        case e.BoardChanged():
            issues = relist(dict(watch.issues), event)
            return replace(watch, issues=issues, scanned=True, stale=False, scan_error="")
        case e.RestStarted():
            return replace(watch, rest=event, rests=watch.rests + 1)
        case e.RestEnded():
            return replace(watch, rest=None)
    if isinstance(event, OutboxEvent):
        return replace(watch, outbox=watch.outbox.evolve(event))
    watch = count(watch, watch.issues[event.issue], event)
    issue = watch.issues[event.issue]
    if stage := LEADS_TO.get(type(event)):
        issue = replace(issue, stage=stage, step=watch.steps, followed=False, order=None, item=None)
    issue = note_pull(note(issue, event), event)
    return replace(watch, issues=in_hand({**watch.issues, issue.number: issue}))


def relist(issues: dict[int, Issue], change: e.BoardChanged) -> dict[int, Issue]:
    issues = issues | {number: replace(issues[number], listed=False) for number in change.gone}
    for listing in change.listed:
        old = issues.get(listing.number)
        if old is None or old.stage is Stage.REFUSED:
            issues[listing.number] = Issue(listing)
        else:
            returned = old.returned or (not old.listed and old.stage in LEAVING)
            issues[listing.number] = replace(old, listing=listing, listed=True, returned=returned)
    return in_hand(issues)


def in_hand(issues: dict[int, Issue]) -> dict[int, Issue]:
    """One that is done is remembered while it is on the board, or it would be picked up again."""
    return {
        number: issue
        for number, issue in issues.items()
        if issue.listed or (issue.track and issue.stage is not Stage.DONE)
    }


def count(watch: Watch, issue: Issue, event: e.OfIssue) -> Watch:
    """What an issue's event means for the watch as a whole."""
    watch = replace(watch, steps=watch.steps + 1)
    match event:
        case e.IssuePickedUp(number, day=date):
            day = watch.spent_on(date)
            pick_ups = {**watch.pick_ups, number: watch.pick_ups.get(number, 0) + 1}
            return replace(watch, day=replace(day, tracks=day.tracks + 1), pick_ups=pick_ups)
        case e.TrackProgressed(_, progress, date):
            day, before = watch.spent_on(date), issue.progress
            used = progress.tokens - (before.tokens if progress.run == before.run else 0)
            return replace(watch, day=replace(day, tokens=day.tokens + used))
        case e.IssueItemRaised(_, item):
            outbox, settings = watch.outbox, notifications.settings_of(watch)
            if implied.apply_to(outbox, settings):
                outbox = implied.queued(outbox, notifications.of_item(watch, item), settings)
            return replace(watch, items=watch.items + 1, outbox=outbox)
        case e.IssueDone(number, kept):
            result = f"{issue.result}; {kept}" if kept else issue.result
            finished = Finished(number, issue.listing.title, issue.track, result)
            return replace(watch, recent=(*watch.recent, finished)[-RECENT_RESULTS:])
    return watch


def note(issue: Issue, event: e.OfIssue) -> Issue:
    """What an issue must remember of an event, beyond its stage."""
    match event:
        case e.IssueRead(_, text):
            return replace(
                issue, text=text, stage=Stage.READY if text.author_writes else Stage.HELD
            )
        case e.IssueAllowed(sandboxed=sandboxed):
            return replace(issue, sandboxed=sandboxed)
        case e.IssuePickedUp(_, track, branch, role):
            return replace(issue, track=track, branch=branch, role=role)
        case e.TrackProgressed(_, progress):
            return replace(issue, progress=progress, followed=True)
        case e.TryFailed():
            return replace(issue, failure=issue.progress.conclusion)
        case e.TryAllowed():
            return replace(issue, try_allowed=True)
        case e.TryStarted():
            return replace(issue, tries=issue.tries + 1, try_allowed=False, order="restart")
        case e.CapMet():
            return replace(issue, order="stop")
        case e.WorkTakenUp():
            return replace(issue, order="resume")
        case e.IssueDropped(_, result):
            return replace(issue, result=result)
        case e.IssueDone() if issue.returned and issue.listed:
            return Issue(issue.listing)
        case e.IssueItemRaised(_, item):
            return replace(issue, item=item)
        case e.IssueItemSettled(_, Action.DISMISS) if issue.item:
            return replace(issue, item=None, dismissed=issue.item.subject)
        case e.IssueItemSettled() | e.IssueItemWithdrawn():
            return replace(issue, item=None)
    return issue


def note_pull(issue: Issue, event: e.OfIssue) -> Issue:
    """And of its pull request."""
    match event:
        case e.CiAwaited():
            return replace(issue, ci_wait=event)
        case e.CiMissed() if issue.ci_wait:
            return replace(issue, ci_wait=None, without_ci=issue.ci_wait.head)
        case e.BranchPublished(_, pull) | e.PullChanged(_, pull):
            return replace(issue, pull=pull)
        case e.RemarkHeard(_, remark):
            return replace(issue, heard=(*issue.heard, remark.id), remarks=(*issue.remarks, remark))
        case e.FeedbackStarted():
            return replace(issue, rounds=issue.rounds + 1, feedback=issue.remarks, remarks=())
        case e.BranchFetched():
            return replace(issue, order="feedback")
        case e.RepairStarted(_, until) if issue.pull:
            return replace(issue, repair_until=until, tried=(*issue.tried, issue.pull.head))
        case e.RepairEndRequested(_, called_off):
            return replace(issue, called_off=called_off)
        case e.RepairEnded() if issue.pull:
            tried = issue.tried[:-1] if issue.called_off else issue.tried + issue.progress.tried
            attempts = issue.attempts + issue.progress.attempts
            unknown = replace(issue.pull, ci="pending")  # Until a scan shows what the repair did.
            return replace(issue, attempts=attempts, tried=tried, pull=unknown)
    return issue
