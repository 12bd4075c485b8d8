"""The steps that an issue takes by itself. Those that set an agent going are in `dispatch`."""

from treadle.actors.base import Instant
from treadle.actors.track.values import Action, ItemKind, Outcome
from treadle.actors.watch import events as e
from treadle.actors.watch.dispatch import dispatch, may_repair, may_retry
from treadle.actors.watch.inbox import ask
from treadle.actors.watch.pending import BY
from treadle.actors.watch.state import LEAVING, Issue, Stage, Watch

FINISHES = (e.BranchHeld, e.BranchPublished, e.RepairEnded, e.TryFailed, e.IssueDone)
"""After any of these, the board is scanned at once."""


def proceed(watch: Watch, now: Instant) -> list[e.Event]:
    for issue in watch.issues.values():
        if events := leave(issue) or ([] if issue.faulted else advance(watch, issue)):
            return events
    return dispatch(watch, now)


def leave(issue: Issue) -> list[e.Event]:
    """A launch is seen through first, since it may have started a track."""
    if issue.stage in LEAVING or (issue.stage is Stage.LAUNCHING and not issue.faulted):
        return []
    if issue.pull and issue.pull.state != "open":
        return [e.IssueDropped(issue.number, f"#{issue.pull.number} was {issue.pull.state}")]
    return [] if issue.listed else [e.IssueDropped(issue.number, "closed or unlabelled")]


def advance(watch: Watch, issue: Issue) -> list[e.Event]:
    number, progress = issue.number, issue.progress
    at_rest = issue.followed and progress.at_rest
    match issue.stage:
        case Stage.HELD if issue.text and not issue.item:
            summary = f"was written by {issue.text.author}, who has no write access."
            text = f"{issue.text.title}\n\n{issue.text.body}"
            return [ask(watch, issue, ItemKind.STRANGER, summary, text)]
        case Stage.WORKING if at_rest:
            return conclude(watch, issue)
        case Stage.FAILED | Stage.UNPUSHED | Stage.OPEN if issue.followed and not (
            progress.conclusion or progress.repairing
        ):
            return [e.WorkWentOn(number)]
        case Stage.OPEN:
            return report(watch, issue)
        case Stage.REPAIRING if issue.followed and repair_is_over(watch, issue):
            return [e.RepairEnding(number)]
        case Stage.ENDING_REPAIR if issue.followed and not progress.repairing:
            return [e.RepairEnded(number)]
        case Stage.STOPPING if not issue.track:
            return [e.IssueDone(number)]
        case Stage.STOPPING if at_rest:
            return [e.TrackStopped(number)]
    return []


def conclude(watch: Watch, issue: Issue) -> list[e.Event]:
    number, conclusion = issue.number, issue.progress.conclusion
    assert conclusion is not None
    if conclusion.outcome is not Outcome.COMPLETE:
        if may_retry(watch, issue):
            return [e.TryFailed(number)]
        summary = (
            f"is not resolved: {issue.track} ended {conclusion.outcome}, on try {issue.tries}."
        )
        item = ask(watch, issue, ItemKind.UNRESOLVED, summary, conclusion.reason)
        return [e.TryFailed(number), item]
    if watch.terms.push:
        return [e.PublicationWanted(number)]
    verified = "verified" if conclusion.verified else "not verified"
    summary = f"is done on {issue.branch}, {verified}. Treadle has no authority to push."
    evidence = f"To see the work: treadle diff {issue.track}"
    return [e.BranchHeld(number), ask(watch, issue, ItemKind.BRANCH, summary, evidence)]


def repair_is_over(watch: Watch, issue: Issue) -> bool:
    """A scan's green ends only a repair that is waiting for a red commit that never came."""
    progress, green = issue.progress, issue.pull is not None and issue.pull.ci == "green"
    unwanted = watch.idle or "ci" in watch.skipped
    return unwanted or not progress.repairing or (green and not progress.attempting)


def report(watch: Watch, issue: Issue) -> list[e.Event]:
    """Tell a person once of each way in which a pull request comes to wait for them."""
    subject, summary = standing(watch, issue)
    if issue.item and issue.item.subject != subject:
        return [e.IssueItemSettled(issue.number, Action.DISMISS, BY)]
    if not subject or subject in issue.told or issue.pull is None:
        return []
    summary = f"has pull request #{issue.pull.number}, {summary}"
    return [ask(watch, issue, ItemKind.PULL_REQUEST, summary, issue.pull.url, subject)]


def standing(watch: Watch, issue: Issue) -> tuple[str, str]:
    pull, terms = issue.pull, watch.terms
    assert pull is not None
    if issue.remarks and issue.rounds >= terms.max_rounds:
        return "rounds", f"with more feedback after its last round of {terms.max_rounds}."
    if issue.remarks and "reviews" not in watch.skipped:
        return "", ""
    if pull.ci == "green":
        return f"green/{pull.head}/{issue.rounds}", "which is green. Treadle does not merge."
    if pull.ci == "red" and pull.head not in issue.tried and not may_repair(watch, issue):
        return f"red/{pull.head}", "which is red, and will not be repaired."
    return "", ""
