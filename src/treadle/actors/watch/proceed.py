"""The steps that an issue takes by itself. Those that set an agent going are in `dispatch`."""

from treadle.actors.track.values import Outcome
from treadle.actors.watch import events as e
from treadle.actors.watch import hours
from treadle.actors.watch.dispatch import dispatch
from treadle.actors.watch.progress import CAPPED
from treadle.actors.watch.reports import report
from treadle.actors.watch.state import CI_GRACE_SECONDS, LEAVING, Issue, Stage, Watch
from treadle.engine.actor import Instant

FINISHES = (e.BranchHeld, e.BranchPublished, e.RepairEnded, e.TryFailed, e.IssueDone)
"""After any of these, the board is scanned at once."""


def proceed(watch: Watch, now: Instant) -> list[e.Event]:
    capped = watch.out_of_tokens(hours.day_of(watch.terms, now))
    for issue in watch.issues.values():
        events = leave(issue)
        if not (events or issue.faulted):
            events = advance(watch, issue, now, capped=capped) or report(watch, issue)
        if events:
            return events
    return dispatch(watch, now)


def leave(issue: Issue) -> list[e.Event]:
    """A launch is seen through first, since it may have started a track."""
    if issue.stage in LEAVING or (issue.stage is Stage.LAUNCHING and not issue.faulted):
        return []
    if issue.pull and issue.pull.state != "open":
        return [e.IssueDropped(issue.number, f"#{issue.pull.number} was {issue.pull.state}")]
    return [] if issue.listed else [e.IssueDropped(issue.number, "closed or unlabelled")]


def advance(watch: Watch, issue: Issue, now: Instant, *, capped: bool) -> list[e.Event]:
    number, progress, pull = issue.number, issue.progress, issue.pull
    if issue.stage is Stage.STOPPING and not issue.track:
        return [e.IssueDone(number)]
    if not issue.followed:
        return []
    match issue.stage:
        case Stage.WORKING if progress.at_rest:
            return [conclude(watch, issue)]
        case Stage.WORKING if capped and issue.at_work and issue.order != "stop":
            return [e.CapMet(number)]
        case Stage.FAILED if progress.conclusion != issue.failure:
            return [e.WorkWentOn(number)]
        case Stage.PUT_OFF if progress.conclusion != CAPPED:
            return [e.WorkWentOn(number)]
        case Stage.UNPUSHED | Stage.OPEN if not (progress.conclusion or progress.repairing):
            return [e.WorkWentOn(number)]
        case Stage.UNPUSHED if watch.terms.push and not issue.dismissed:
            return [e.PublicationRequested(number)]
        case Stage.OPEN if pull and pull.ci == "none" and issue.awaits_ci:
            awaited = issue.ci_wait is not None and issue.ci_wait.head == pull.head
            return [] if awaited else [e.CiAwaited(number, pull.head, now + CI_GRACE_SECONDS)]
        case Stage.REPAIRING if repair_is_over(issue):
            return [e.RepairEndRequested(number)]
        case Stage.REPAIRING if capped or watch.idle or "ci" in watch.skipped:
            return [e.RepairEndRequested(number, called_off=True)]
        case Stage.ENDING_REPAIR if not progress.repairing:
            return [e.RepairEnded(number)]
        case Stage.STOPPING if progress.at_rest:
            return [e.TrackStopped(number)]
    return []


def conclude(watch: Watch, issue: Issue) -> e.Event:
    number, conclusion = issue.number, issue.progress.conclusion
    assert conclusion is not None
    if conclusion == CAPPED:
        return e.WorkPutOff(number)
    if conclusion.outcome is not Outcome.COMPLETE or issue.progress.unheard:
        return e.TryFailed(number)
    return e.PublicationRequested(number) if watch.terms.push else e.BranchHeld(number)


def repair_is_over(issue: Issue) -> bool:
    """A scan's green ends only a repair that is waiting for a red commit that never came."""
    progress, green = issue.progress, issue.pull is not None and issue.pull.ci == "green"
    return not progress.repairing or (green and not progress.attempting)
