"""A watch's inbox items: when an issue has one, what each choice does, and their notifications."""

from typing import NamedTuple

from msgspec.structs import replace

from treadle.actors.inbox import (
    Action,
    Choice,
    Item,
    ItemKind,
    Option,
    Settle,
    Settlement,
    check_choice,
    choices_of,
    nothing_more,
    words_of,
)
from treadle.actors.outbox import Notification, NotificationQueued
from treadle.actors.settings import Settings
from treadle.actors.track.notifications import targets
from treadle.actors.track.values import Conclusion, Outcome
from treadle.actors.watch import events as e
from treadle.actors.watch import state as s
from treadle.actors.watch.state import (
    Issue,
    IssueWork,
    PullRequest,
    Watch,
    may_answer,
    may_merge_base,
    may_repair,
    may_retry,
)
from treadle.engine.actor import Instant
from treadle.errors import Refusal
from treadle.text.shorten import counted, headline

WAIVER = "no sandbox"


# Raising an item. An issue has one at most, for as long as its reason holds.


class WantedItem(NamedTuple):
    kind: ItemKind
    summary: str
    evidence: str
    subject: str
    """It changes only when the reason does."""


def update_item(watch: Watch, issue: Issue) -> list[e.Event]:
    wanted = wanted_item(watch, issue)
    if issue.item:
        holds = wanted is not None and wanted.subject == issue.item.subject
        return [] if holds else [e.IssueItemWithdrawn(issue.number)]
    return [ask(watch, issue, *wanted)] if wanted and wanted.subject != issue.dismissed else []


def wanted_item(watch: Watch, issue: Issue) -> WantedItem | None:
    match phase := issue.phase:
        case s.AwaitingApproval(text):
            summary = f"was written by {text.author}, who has no write access."
            return WantedItem(
                ItemKind.STRANGER, summary, f"{text.title}\n\n{text.body}", "stranger"
            )
        case s.TrackFailed(failure, work=work) if failure and not may_retry(watch, phase):
            summary = f"is not resolved: {work.track} {why_unresolved(work, failure)}."
            return WantedItem(ItemKind.UNRESOLVED, summary, failure.reason, "unresolved")
        case s.Unpushed(work=work) if conclusion := work.progress.conclusion:
            verified = "verified" if conclusion.verified else "not verified"
            summary = f"is done on {work.branch}, {verified}. Treadle has no authority to push."
            hint = f"To see the work: treadle diff {work.track}"
            evidence = "\n".join(filter(None, (work.progress.evidence, hint)))
            return WantedItem(ItemKind.BRANCH, summary, evidence, f"branch/{phase.step}")
        case s.PullOpen(pr=pr) if pr.latest.conflicted:
            if may_merge_base(watch, phase) or may_answer(watch, pr):
                return None
            summary = (
                f"has pull request #{pr.latest.number}, which conflicts with "
                f"{watch.terms.base_branch}. {why_not_merged(watch, pr)}"
            )
            subject = f"conflict/{pr.latest.head}/{pr.rounds}"
            return WantedItem(ItemKind.UNRESOLVED, summary, pr.latest.url, subject)
        case s.PullOpen(pr=pr) if update := pull_update(watch, pr, awaits_ci=issue.awaits_ci):
            subject, words = update
            summary = f"has pull request #{pr.latest.number}, {words}"
            return WantedItem(ItemKind.PULL_REQUEST, summary, pr.latest.url, subject)
    return None


def why_unresolved(work: IssueWork, failure: Conclusion) -> str:
    if failure.outcome is not Outcome.COMPLETE:
        return f"ended {failure.outcome}, on try {work.tries}"
    if work.progress.unheard:
        return "is at a limit, so it has not acted on its feedback or its conflict"
    return "is complete, but changed nothing"


def why_not_merged(watch: Watch, pr: PullRequest) -> str:
    if pr.rounds >= watch.terms.max_rounds:
        return f"It has reached its limit of {counted(watch.terms.max_rounds, 'round')}."
    if "ci" in watch.skipped:
        return "The watch was told to skip CI, and with it conflicts."
    return "Merging that in has not changed it."


def pull_update(watch: Watch, pr: PullRequest, *, awaits_ci: bool) -> tuple[str, str] | None:
    """The subject and the words, if a pull request will get no further by itself."""
    if pr.new_remarks and "reviews" not in watch.skipped:
        if pr.rounds < watch.terms.max_rounds:
            return None
        return "rounds", f"with more feedback after its last round of {watch.terms.max_rounds}."
    subject = f"{pr.latest.ci}/{pr.latest.head}/{pr.rounds}"
    match pr.latest.ci:
        case "green" | "none" if pr.latest.mergeability != "clean":
            return None
        case "green":
            return subject, "which is green. Treadle does not merge."
        case "none" if not awaits_ci:
            return subject, "on which no CI has run. Treadle does not merge."
        case "red" if not may_repair(watch, pr):
            return subject, "which is red, and will not be repaired."
    return None


def ask(
    watch: Watch, issue: Issue, kind: ItemKind, summary: str, evidence: str = "", subject: str = ""
) -> e.IssueItemRaised:
    about = f'#{issue.number} "{headline(issue.listing.title, 50)}"'
    item = Item(f"{watch.name}.{watch.items + 1}", kind, f"{about} {summary}", evidence, subject)
    return e.IssueItemRaised(issue.number, item)


# Settling an item


def _issue_of(watch: Watch, item_id: str) -> Issue | None:
    issues = watch.issues.values()
    return next((issue for issue in issues if issue.item and issue.item.id == item_id), None)


def _about(watch: Watch, chosen: Settlement) -> Issue:
    issue = _issue_of(watch, chosen.item.id)
    assert issue is not None
    return issue


def run_sandboxed(watch: Watch, chosen: Settlement) -> list[e.Event]:
    if not watch.terms.can_sandbox:
        raise Refusal(
            "this watch has no sandbox. Install bubblewrap and start it again, or run the "
            f'issue without one: treadle answer {chosen.item.id} "{WAIVER}"'
        )
    return [e.IssueAllowed(_about(watch, chosen).number, chosen.by, sandboxed=True)]


def run_unsandboxed(watch: Watch, chosen: Settlement) -> list[e.Event]:
    if chosen.text.strip(' ."').lower() != WAIVER:
        raise Refusal(f'the only answer that {chosen.item.id} takes is "{WAIVER}".')
    return [e.IssueAllowed(_about(watch, chosen).number, chosen.by, sandboxed=False)]


def publish(watch: Watch, chosen: Settlement) -> list[e.Event]:
    return [e.PublicationRequested(_about(watch, chosen).number)]


def try_again(watch: Watch, chosen: Settlement) -> list[e.Event]:
    return [e.TryAllowed(_about(watch, chosen).number)]


def drop(watch: Watch, chosen: Settlement) -> list[e.Event]:
    return [e.IssueDropped(_about(watch, chosen).number, f"dropped by {chosen.by}")]


def give_up(watch: Watch, chosen: Settlement) -> list[e.Event]:
    """If dropping the issue is what failed, there is no point in dropping it again."""
    issue = _about(watch, chosen)
    if isinstance(issue.phase, s.Leaving):
        reason = f"its worktree is kept: {headline(chosen.item.evidence)}"
        return [e.IssueDone(issue.number, reason)]
    return drop(watch, chosen)


KINDS: dict[ItemKind, dict[Action, Option[Watch, e.Event]]] = {
    ItemKind.STRANGER: {
        Action.APPROVE: Option("run it in a sandbox", run_sandboxed),
        Action.ANSWER: Option(f'run it without one, if you answer "{WAIVER}"', run_unsandboxed),
        Action.REJECT: Option("leave the issue alone", drop),
    },
    ItemKind.BRANCH: {
        Action.APPROVE: Option("push it and open a pull request", publish),
        Action.DISMISS: Option("leave the branch as it is", nothing_more),
    },
    ItemKind.UNRESOLVED: {
        Action.APPROVE: Option("try once more", try_again),
        Action.REJECT: Option("leave the issue alone", drop),
    },
    ItemKind.PULL_REQUEST: {Action.DISMISS: Option("clear this", nothing_more)},
    ItemKind.FAULT: {
        Action.APPROVE: Option("try again", nothing_more),
        Action.REJECT: Option("leave the issue alone", give_up),
    },
}


def settle(watch: Watch, command: Settle, now: Instant) -> list[e.Event]:
    issue = _issue_of(watch, command.id)
    if issue is None or issue.item is None:
        return []
    options, action = KINDS[issue.item.kind], command.action
    check_choice(command, words_of(options))
    chosen = Settlement(issue.item, action, command.by, command.text, now)
    settled = e.IssueItemSettled(issue.number, action, command.by)
    return [settled, *options[action].decide(watch, chosen)]


def choices(item: Item) -> tuple[Choice, ...]:
    return choices_of(item, words_of(KINDS[item.kind]))


# Notifications. A watch's tracks send their own.


def notification_settings(watch: Watch) -> Settings:
    """Only the daemon hosts a watch."""
    return replace(watch.terms.settings, detach=True)


def uses_outbox(watch: Watch) -> bool:
    return bool(watch.outbox.unsent) or any(targets(watch.terms.settings))


def notifications_for(watch: Watch, event: e.Event) -> list[NotificationQueued]:
    """What to send about the event that the watch has just folded."""
    if isinstance(event, e.IssueItemRaised) and (
        to := tuple(targets(notification_settings(watch)))
    ):
        return [NotificationQueued(notification_of(watch, event.item), to)]
    return []


def notification_of(watch: Watch, item: Item) -> Notification:
    title = f"{watch.name} has an inbox item ({item.kind})"
    notification = Notification(
        "inbox", watch.name, item.kind, title, item.summary, item.id, item.evidence, choices(item)
    )
    return replace(notification, watch=watch.name)
