"""A watch's status and board, from its log alone."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal

from treadle.actors.inbox import ItemKind
from treadle.actors.watch import state as s
from treadle.actors.watch.inbox import choices
from treadle.actors.watch.state import Issue, Watch
from treadle.engine.actor import Instant, Value
from treadle.views.inbox import InboxItem
from treadle.views.status import moment

CATEGORIES = {
    "needs_you": "Needs you",
    "conflict": "Conflicts",
    "red_ci": "Red CI",
    "feedback": "Review feedback",
    "in_progress": "In progress",
    "queued": "Queued",
    "pull_request": "Pull requests",
    "green": "Ready to merge",
    "skipped": "Skipped",
}


class IssueCard(Value, frozen=True):
    issue: int
    title: str
    category: str
    detail: str
    role: str | None
    track: str | None
    pull_request: str | None
    item: str | None


class RecentIssue(Value, frozen=True):
    issue: int
    title: str
    track: str | None
    result: str


class WatchStatus(Value, frozen=True):
    """`treadle watch status --json` prints an array of these."""

    github: str
    repository: str
    label: str
    state: Literal["active", "watching", "idle"]
    every_seconds: float
    hosted: bool
    next_scan_at: datetime | None
    scanned: bool
    """Whether the board is known to be as shown."""
    scan_error: str | None
    rest_reason: str | None
    rest_ends_at: datetime | None
    push: bool
    skipped: tuple[str, ...]
    roles: tuple[str, ...]
    tracks_today: int
    daily_tracks: int
    tokens_today: int
    daily_tokens: int | None
    board: tuple[IssueCard, ...]
    recent: tuple[RecentIssue, ...]
    """The latest comes first."""


def watch_status(watch: Watch, now: Instant, *, hosted: bool) -> WatchStatus:
    terms, rest = watch.terms, watch.rest
    today = watch.spent_on(watch.today(now))
    next_scan_at = watch.rescan_at or now + (watch.scans_since - now) % watch.scan_interval
    return WatchStatus(
        github=terms.github,
        repository=terms.repository,
        label=terms.label,
        state=watch.mode,
        every_seconds=watch.every,
        hosted=hosted,
        next_scan_at=moment(next_scan_at) if hosted and not watch.idle else None,
        scanned=watch.board_is_current,
        scan_error=watch.scan_error or None,
        rest_reason=rest.reason if rest else None,
        rest_ends_at=moment(rest.until) if rest else None,
        push=terms.push,
        skipped=watch.skipped,
        roles=tuple(role.name for role in terms.roles),
        tracks_today=today.tracks,
        daily_tracks=terms.daily_tracks,
        tokens_today=today.tokens,
        daily_tokens=terms.daily_tokens,
        board=tuple(card(issue) for _, issue in sorted(watch.issues.items())),
        recent=tuple(
            RecentIssue(one.number, one.title, one.track or None, one.result)
            for one in reversed(watch.recent)
        ),
    )


def card(issue: Issue) -> IssueCard:
    return IssueCard(
        issue.number,
        issue.listing.title,
        *describe_phase(issue),
        role=issue.role,
        track=issue.track or None,
        pull_request=issue.pull.url if issue.pull else None,
        item=issue.item.id if issue.item else None,
    )


def describe_phase(issue: Issue) -> tuple[str, str]:
    """Its category, and a few words more."""
    pull = f"PR #{issue.pull.number}" if issue.pull else ""
    if issue.item and issue.item.kind is not ItemKind.PULL_REQUEST:
        return "needs_you", f"{issue.item.kind}: {issue.item.id}"
    match issue.phase:
        case s.Unread() | s.ReadyToStart():
            return ("skipped", why) if (why := issue.listing.skipped) else ("queued", "")
        case s.ReadingText():
            return "in_progress", "reading"
        case s.LabelRefused():
            return "skipped", "labelled without write access"
        case s.Handled(result):
            return "skipped", result
        case s.InProgress(work=work) | s.Repairing(work=work) if work.progress.waiting:
            return "needs_you", work.track
        case s.TrackFailed(work=work):
            return "queued", f"try {work.tries} failed"
        case s.Postponed():
            return "queued", "postponed by the daily cap"
        case s.Unpushed(work=work):
            return "needs_you", f"not pushed: {work.branch}"
        case s.Repairing() | s.EndingRepair():
            return "red_ci", f"{pull}, repairing"
        case s.PullOpen(pr=pr):
            return describe_pull(pr, awaits_ci=issue.awaits_ci)
        case s.Fetching(None) | s.InProgress(s.MergeBase()):
            return "conflict", f"{pull}, merging its base"
        case s.Fetching() | s.InProgress() if issue.pr and issue.pr.rounds:
            return "feedback", f"{pull}, round {issue.pr.rounds}"
        case s.InProgress(work=work):
            return "in_progress", work.track
    return "in_progress", type(issue.phase).__name__.lower()


def describe_pull(pr: s.PullRequest, *, awaits_ci: bool) -> tuple[str, str]:
    pull = f"PR #{pr.latest.number}"
    if pr.latest.conflicted:
        return "conflict", pull
    if pr.latest.ci == "red":
        return "red_ci", pull
    if pr.new_remarks:
        return "feedback", pull
    if pr.latest.mergeability == "unknown":
        return "pull_request", f"{pull}, checking for conflicts"
    if pr.latest.ci == "green":
        return "green", pull
    return "pull_request", f"{pull}, {'awaiting CI' if awaits_ci else 'no CI'}"


def scope(skipped: Collection[str]) -> str:
    work = {"issues": "issues", "ci": "red CI", "reviews": "review feedback"}
    *most, last = (words for key, words in work.items() if key not in skipped)
    return f"{', '.join(most)} and {last}" if most else f"{last} only"


def inbox_of(watch: Watch) -> list[InboxItem]:
    return [
        InboxItem(
            item.id,
            issue.track or None,
            item.kind,
            item.summary,
            item.evidence,
            choices(item),
            watch.name,
        )
        for issue in watch.issues.values()
        if (item := issue.item)
    ]
