"""How each event changes a watch, and how an issue moves from phase to phase."""

from msgspec.structs import replace

from treadle.actors import implied_notifications as implied
from treadle.actors.inbox import Action
from treadle.actors.outbox import OutboxEvent
from treadle.actors.watch import events as e
from treadle.actors.watch import state as s
from treadle.actors.watch.inbox import notification_of, notification_settings
from treadle.actors.watch.state import (
    RECENT_RESULTS,
    Finished,
    Issue,
    IssueWork,
    Phase,
    PullRequest,
    Watch,
)


def evolve(watch: Watch, event: e.Event) -> Watch:
    watch = fold(watch, event)
    if not watch.outbox.unsent or watch.outbox.opened:
        return watch
    return replace(watch, outbox=implied.without_late_retries(watch.outbox, watch.inbox_ids))


def fold(watch: Watch, event: e.Event) -> Watch:
    match event:
        case e.WatchStarted(terms):
            # Access may have been granted since, so those that were refused are read again.
            kept = {
                n: one
                for n, one in watch.issues.items()
                if not isinstance(one.phase, s.LabelRefused)
            }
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
    watch = update_totals(watch, watch.issues[event.issue], event)
    issue = fold_issue(watch.issues[event.issue], event, watch.steps)
    return replace(watch, issues=remembered({**watch.issues, issue.number: issue}))


def relist(issues: dict[int, Issue], change: e.BoardChanged) -> dict[int, Issue]:
    issues = issues | {number: replace(issues[number], listed=False) for number in change.gone}
    for listing in change.listed:
        old = issues.get(listing.number)
        if old is None or isinstance(old.phase, s.LabelRefused):
            issues[listing.number] = Issue(listing)
            continue
        phase = old.phase
        if isinstance(phase, s.Leaving) and not old.listed:
            phase = replace(phase, relisted=True)
        issues[listing.number] = replace(old, listing=listing, listed=True, phase=phase)
    return remembered(issues)


def remembered(issues: dict[int, Issue]) -> dict[int, Issue]:
    return {n: one for n, one in issues.items() if one.listed or isinstance(one.phase, s.WithTrack)}


def update_totals(watch: Watch, issue: Issue, event: e.OfIssue) -> Watch:
    watch = replace(watch, steps=watch.steps + 1)
    match event, issue.phase:
        case e.IssuePickedUp(number, day=date), _:
            day = watch.spent_on(date)
            pick_ups = {**watch.pick_ups, number: watch.pick_ups.get(number, 0) + 1}
            return replace(watch, day=replace(day, tracks=day.tracks + 1), pick_ups=pick_ups)
        case e.TrackProgressed(_, progress, date), s.WithTrack(work=work):
            day, before = watch.spent_on(date), work.progress
            used = progress.tokens - (before.tokens if progress.run == before.run else 0)
            return replace(watch, day=replace(day, tokens=day.tokens + used))
        case e.IssueItemRaised(_, item), _:
            outbox, settings = watch.outbox, notification_settings(watch)
            if implied.apply_to(outbox, settings):
                outbox = implied.queued(outbox, notification_of(watch, item), settings)
            return replace(watch, items=watch.items + 1, outbox=outbox)
        case e.IssueDone(number, kept), s.Dropped(result=result) | s.Leaving(result=result):
            result = f"{result}; {kept}" if kept else result
            finished = Finished(number, issue.listing.title, issue.track, result)
            return replace(watch, recent=(*watch.recent, finished)[-RECENT_RESULTS:])
    return watch


def fold_issue(issue: Issue, event: e.OfIssue, step: int) -> Issue:
    match event, issue.phase:
        case e.IssueDone(), s.Leaving(relisted=True) if issue.listed:
            return Issue(issue.listing)
        case e.IssueRead(), _:
            issue = replace(issue, was_read=True)
        case e.IssueItemSettled(_, Action.DISMISS), _ if issue.item:
            issue = replace(issue, dismissed=issue.item.subject)
    if phase := next_phase(issue.phase, event):
        return replace(issue, phase=replace(phase, step=step))
    return replace(issue, phase=update_phase(issue.phase, event))


def next_phase(phase: Phase, event: e.OfIssue) -> Phase | None:
    """The phase that an event begins, if it begins one."""
    if isinstance(phase, s.WithPull):
        return next_with_pull(phase, event) or next_with_track(phase, event)
    if isinstance(phase, s.WithTrack):
        return next_with_track(phase, event)
    match event, phase:
        case e.ReadRequested(), _:
            return s.ReadingText()
        case e.IssueRefused(), _:
            return s.LabelRefused()
        case e.IssueRead(_, text), _:
            return s.ReadyToStart(text) if text.author_writes else s.AwaitingApproval(text)
        case e.IssueAllowed(sandboxed=sandboxed), s.AwaitingApproval(text):
            return s.ReadyToStart(text, sandboxed)
        case e.IssuePickedUp(_, track, branch, role), s.ReadyToStart(text, sandboxed):
            return s.Launching(work=IssueWork(text, sandboxed, role, track, branch), pr=None)
        case e.IssueDropped(_, result), _:
            return s.Dropped(result)
        case e.IssueDone(), s.Dropped(result):
            return s.Handled(result)
    return None


def next_with_track(phase: s.WithTrack, event: e.OfIssue) -> Phase | None:
    work, pr = phase.work, phase.pr
    match event:
        case e.TrackLaunched() | e.WorkWentOn():
            return s.InProgress(work=work, pr=pr)
        case e.TryFailed():
            return s.TrackFailed(work.progress.conclusion, work=work, pr=pr)
        case e.TryStarted():
            work = replace(work, tries=work.tries + 1, extra_try_allowed=False)
            return s.InProgress("restart", work=work, pr=pr)
        case e.CapMet():
            return s.InProgress("stop", work=work, pr=pr)
        case e.WorkPutOff():
            return s.Postponed(work=work, pr=pr)
        case e.WorkTakenUp():
            return s.InProgress("resume", work=work, pr=pr)
        case e.BranchHeld():
            return s.Unpushed(work=work, pr=pr)
        case e.PublicationRequested():
            return s.Publishing(work=work, pr=pr)
        case e.BranchPublished(_, pull):
            return s.PullOpen(work=work, pr=replace(pr, latest=pull) if pr else PullRequest(pull))
        case e.IssueDropped(_, result):
            return s.Stopping(work=work, pr=pr, result=result)
        case e.TrackStopped() if isinstance(phase, s.Stopping):
            return s.Cleaning(work=work, pr=pr, result=phase.result, relisted=phase.relisted)
        case e.IssueDone() if isinstance(phase, s.Leaving):
            return s.Handled(phase.result, work, pr)
    return None


def next_with_pull(phase: s.WithPull, event: e.OfIssue) -> Phase | None:
    work, pr = phase.work, phase.pr
    match event, phase:
        case e.FeedbackStarted(), _:
            answering = replace(pr, rounds=pr.rounds + 1, new_remarks=())
            return s.Fetching(s.Feedback(pr.new_remarks), work=work, pr=answering)
        case e.ConflictRoundStarted(), _:
            merging = replace(pr, rounds=pr.rounds + 1, merged_head=pr.latest.head)
            return s.Fetching(None, work=replace(work, extra_try_allowed=False), pr=merging)
        case e.BranchFetched(_, base), s.Fetching(feedback):
            return s.InProgress(feedback or s.MergeBase(base), work=work, pr=pr)
        case e.RepairStarted(_, until), _:
            heads = (*pr.repaired_heads, pr.latest.head)
            return s.Repairing(until, work=work, pr=replace(pr, repaired_heads=heads))
        case e.RepairEndRequested(_, called_off), _:
            return s.EndingRepair(called_off, work=work, pr=pr)
        case e.RepairEnded(), s.EndingRepair(called_off):
            heads = pr.repaired_heads
            pr = replace(
                pr,
                latest=replace(pr.latest, ci="pending"),  # Until a scan shows what the repair did.
                repair_attempts=pr.repair_attempts + work.progress.attempts,
                repaired_heads=heads[:-1] if called_off else heads + work.progress.tried,
            )
            return s.PullOpen(work=work, pr=pr)
    return None


def update_phase(phase: Phase, event: e.OfIssue) -> Phase:
    match event:
        case e.IssueItemRaised(_, item):
            return replace(phase, item=item)
        case e.IssueItemSettled() | e.IssueItemWithdrawn():
            return replace(phase, item=None)
        case e.TrackProgressed(_, progress) if isinstance(phase, s.WithTrack):
            return replace(phase, work=replace(phase.work, progress=progress), followed=True)
        case e.TryAllowed() if isinstance(phase, s.WithTrack):
            return replace(phase, work=replace(phase.work, extra_try_allowed=True))
        case _ if isinstance(phase, s.WithTrack | s.Handled) and phase.pr:
            return replace(phase, pr=update_pull(phase.pr, event))
    return phase


def update_pull(pr: PullRequest, event: e.OfIssue) -> PullRequest:
    match event:
        case e.CiAwaited():
            return replace(pr, ci_wait=event)
        case e.CiMissed() if pr.ci_wait:
            return replace(pr, ci_wait=None, head_without_ci=pr.ci_wait.head)
        case e.PullChanged(_, pull):
            return replace(pr, latest=pull)
        case e.RemarkHeard(_, remark):
            seen = (*pr.seen_remarks, remark.id)
            return replace(pr, seen_remarks=seen, new_remarks=(*pr.new_remarks, remark))
    return pr
