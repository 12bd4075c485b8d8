"""What a watch puts to a person, one item for an issue at most, and what follows."""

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
from treadle.actors.watch import events as e
from treadle.actors.watch.state import Issue, Stage, Watch
from treadle.engine.actor import Instant
from treadle.errors import Refusal
from treadle.text.excerpts import headline

WAIVER = "no sandbox"


def ask(
    watch: Watch, issue: Issue, kind: ItemKind, summary: str, evidence: str = "", subject: str = ""
) -> e.IssueItemRaised:
    about = f'#{issue.number} "{headline(issue.listing.title, 50)}"'
    item = Item(f"{watch.name}.{watch.items + 1}", kind, f"{about} {summary}", evidence, subject)
    return e.IssueItemRaised(issue.number, item)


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
    if issue.stage in (Stage.STOPPING, Stage.CLEANING):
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
