"""Why an issue waits for a person. Its item stands for as long as that is so."""

from typing import NamedTuple

from treadle.actors.inbox import ItemKind
from treadle.actors.track.values import Conclusion, Outcome
from treadle.actors.watch import events as e
from treadle.actors.watch.board import Pull
from treadle.actors.watch.dispatch import may_repair, may_retry
from treadle.actors.watch.inbox import ask
from treadle.actors.watch.state import Issue, Stage, Watch


class Matter(NamedTuple):
    kind: ItemKind
    summary: str
    evidence: str
    subject: str
    """The same for as long as it is the same news."""


def report(watch: Watch, issue: Issue) -> list[e.Event]:
    matter = matter_of(watch, issue)
    if issue.item:
        still_so = matter is not None and matter.subject == issue.item.subject
        return [] if still_so else [e.IssueItemWithdrawn(issue.number)]
    return [ask(watch, issue, *matter)] if matter and matter.subject != issue.dismissed else []


def matter_of(watch: Watch, issue: Issue) -> Matter | None:
    match issue.stage:
        case Stage.HELD if text := issue.text:
            summary = f"was written by {text.author}, who has no write access."
            return Matter(ItemKind.STRANGER, summary, f"{text.title}\n\n{text.body}", "stranger")
        case Stage.FAILED if issue.failure and not may_retry(watch, issue):
            summary = f"is not resolved: {issue.track} {shortfall(issue, issue.failure)}."
            return Matter(ItemKind.UNRESOLVED, summary, issue.failure.reason, "unresolved")
        case Stage.UNPUSHED if conclusion := issue.progress.conclusion:
            verified = "verified" if conclusion.verified else "not verified"
            summary = f"is done on {issue.branch}, {verified}. Treadle has no authority to push."
            evidence = f"To see the work: treadle diff {issue.track}"
            return Matter(ItemKind.BRANCH, summary, evidence, f"branch/{issue.step}")
        case Stage.OPEN if (pull := issue.pull) and (news := pull_update(watch, issue, pull)):
            summary = f"has pull request #{pull.number}, {news[1]}"
            return Matter(ItemKind.PULL_REQUEST, summary, pull.url, news[0])
    return None


def shortfall(issue: Issue, failure: Conclusion) -> str:
    if failure.outcome is not Outcome.COMPLETE:
        return f"ended {failure.outcome}, on try {issue.tries}"
    if issue.progress.unheard:
        return "is at a limit, so it has not acted on its feedback"
    return "is complete, but changed nothing"


def pull_update(watch: Watch, issue: Issue, pull: Pull) -> tuple[str, str] | None:
    """The subject and the words, if a pull request will get no further by itself."""
    if issue.remarks and "reviews" not in watch.skipped:
        if issue.rounds < watch.terms.max_rounds:
            return None
        return "rounds", f"with more feedback after its last round of {watch.terms.max_rounds}."
    subject = f"{pull.ci}/{pull.head}/{issue.rounds}"
    match pull.ci:
        case "green":
            return subject, "which is green. Treadle does not merge."
        case "none" if not issue.awaits_ci:
            return subject, "on which no CI has run. Treadle does not merge."
        case "red" if not may_repair(watch, issue):
            return subject, "which is red, and will not be repaired."
    return None
