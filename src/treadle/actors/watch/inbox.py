"""What a watch puts to a person, one item for an issue at most, and what follows."""

from treadle.actors.inbox import Action, Item, ItemKind, Settle, check_choice
from treadle.actors.watch import events as e
from treadle.actors.watch.state import Issue, Stage, Watch
from treadle.errors import Refusal
from treadle.text.excerpts import headline

WAIVER = "no sandbox"


def ask(
    watch: Watch, issue: Issue, kind: ItemKind, summary: str, evidence: str = "", subject: str = ""
) -> e.IssueItemRaised:
    about = f'#{issue.number} "{headline(issue.listing.title, 50)}"'
    item = Item(f"{watch.name}.{watch.items + 1}", kind, f"{about} {summary}", evidence, subject)
    return e.IssueItemRaised(issue.number, item)


def settle(watch: Watch, command: Settle) -> list[e.Event]:
    for issue in watch.issues.values():
        if issue.item and issue.item.id == command.id:
            check_choice(issue.item, command.action)
            settled = e.IssueItemSettled(issue.number, command.action, command.by)
            return [settled, *consequences(watch, issue, issue.item, command)]
    return []


def consequences(watch: Watch, issue: Issue, item: Item, command: Settle) -> list[e.Event]:
    number, by = issue.number, command.by
    match item.kind, command.action:
        case ItemKind.STRANGER, Action.APPROVE if not watch.terms.can_sandbox:
            raise Refusal(
                "this watch has no sandbox. Install bubblewrap and start it again, or run the "
                f'issue without one: treadle answer {item.id} "{WAIVER}"'
            )
        case ItemKind.STRANGER, Action.ANSWER if command.text.strip(' ."').lower() != WAIVER:
            raise Refusal(f'the only answer that {item.id} takes is "{WAIVER}".')
        case ItemKind.STRANGER, Action.APPROVE | Action.ANSWER:
            return [e.IssueAllowed(number, by, sandboxed=command.action is Action.APPROVE)]
        case ItemKind.BRANCH, Action.APPROVE:
            return [e.PublicationRequested(number)]
        case ItemKind.UNRESOLVED, Action.APPROVE:
            return [e.TryAllowed(number)]
        case ItemKind.FAULT, Action.REJECT if issue.stage in (Stage.STOPPING, Stage.CLEANING):
            return [e.IssueDone(number, f"its worktree is kept: {headline(item.evidence)}")]
        case _, Action.REJECT:
            return [e.IssueDropped(number, f"dropped by {by}")]
    return []
