"""Which work begins next, within the watch's bounds: red CI, then feedback, then issues."""

import re
from collections.abc import Iterator

from treadle.actors.track.values import Outcome
from treadle.actors.watch import events as e
from treadle.actors.watch import hours, roles
from treadle.actors.watch.state import Issue, Stage, Watch
from treadle.engine.actor import Instant

# Trying again would overrule the agent, or a person who stopped it or refused its test edits.
FINAL = (Outcome.COMPLETE, Outcome.STOPPED, Outcome.TAMPERED)


def dispatch(watch: Watch, now: Instant) -> list[e.Event]:
    if watch.idle or not watch.informed:
        return []
    work = next(candidates(watch, now), None)
    rest = rest_before(watch, work, now) if work else None
    if rest != watch.rest:
        return [rest or e.RestEnded()]
    at_work = sum(issue.at_work for issue in watch.issues.values())
    return [work] if work and not rest and at_work < watch.terms.max_concurrent else []


def candidates(watch: Watch, now: Instant) -> Iterator[e.OfIssue]:
    issues = [issue for _, issue in sorted(watch.issues.items()) if not issue.faulted]
    pulls = [issue for issue in issues if issue.stage is Stage.OPEN and issue.pull]
    deadline = now + watch.terms.repair_deadline
    yield from (e.RepairStarted(one.number, deadline) for one in pulls if may_repair(watch, one))
    yield from (e.FeedbackStarted(one.number) for one in pulls if may_answer(watch, one))
    eligible = [issue for issue in issues if not issue.listing.skipped]
    yield from (e.WorkTakenUp(one.number) for one in eligible if one.stage is Stage.PUT_OFF)
    failed = (issue for issue in eligible if issue.stage is Stage.FAILED)
    yield from (e.TryStarted(one.number) for one in failed if may_retry(watch, one))
    yield from (pick_up(watch, one, now) for one in eligible if one.stage is Stage.READY)
    yield from (e.ReadRequested(one.number) for one in eligible if one.stage is Stage.NEW)


def may_repair(watch: Watch, issue: Issue) -> bool:
    red = issue.pull is not None and issue.pull.ci == "red" and issue.pull.head not in issue.tried
    return red and issue.attempts < watch.terms.repair_attempts and "ci" not in watch.skipped


def may_answer(watch: Watch, issue: Issue) -> bool:
    rounds_left = issue.rounds < watch.terms.max_rounds
    return bool(issue.remarks) and rounds_left and "reviews" not in watch.skipped


def may_retry(watch: Watch, issue: Issue) -> bool:
    """Not once it has a pull request: a restart would forget the feedback that it was given."""
    conclusion = issue.progress.conclusion
    failed = conclusion is not None and conclusion.outcome not in FINAL
    within_bounds = issue.tries < watch.terms.max_tries and issue.pull is None
    return issue.try_allowed or (failed and within_bounds)


def pick_up(watch: Watch, issue: Issue, now: Instant) -> e.IssuePickedUp:
    assert issue.text is not None
    before = watch.pick_ups.get(issue.number, 0)
    leaf = f"issue-{issue.number}-{before + 1}" if before else f"issue-{issue.number}"
    track = f"{re.sub(r'[^a-z0-9]+', '-', watch.name)[-40:].strip('-')}-{leaf}"
    role = roles.choose(watch.terms, issue.text)
    day = hours.day_of(watch.terms, now)
    return e.IssuePickedUp(issue.number, track, f"treadle/{leaf}", role.name if role else None, day)


def rest_before(watch: Watch, work: e.OfIssue, now: Instant) -> e.RestStarted | None:
    terms = watch.terms
    if until := hours.quiet_until(terms, now):
        return e.RestStarted(until, "quiet hours")
    today, midnight = watch.spent_on(hours.day_of(terms, now)), hours.next_time(terms, 0, now)
    if watch.out_of_tokens(today.date):
        return e.RestStarted(midnight, f"the daily cap of {terms.daily_tokens:,} tokens")
    if isinstance(work, e.ReadRequested | e.IssuePickedUp) and today.tracks >= terms.daily_tracks:
        return e.RestStarted(midnight, f"the daily cap of {terms.daily_tracks} tracks")
    return None
