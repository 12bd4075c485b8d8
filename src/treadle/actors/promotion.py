"""A merge queue: merge work aside, check the result, and only then move the branch.

`promote` makes a queue of one. In a parallel plan each item joins its track's queue, and is merged
on top of those ahead of it and checked at once, as if they had landed. Only the head is judged, so
a failure is laid to the first entry that shows it, and those behind are merged again without it.
"""

from collections.abc import Iterator
from functools import reduce
from itertools import count

from msgspec.structs import replace

from treadle.actors.checks import Check, CheckResult
from treadle.actors.counting import NONE, Comparison, MergedLists, Names
from treadle.actors.landing_protocol import (
    CheckedTree,
    ItemLanded,
    ItemWork,
    LandingCost,
    LandingEnd,
    LandingOver,
    LeaveQueue,
    NotLanded,
    Promote,
    PromotionRequested,
    SentBack,
)
from treadle.actors.rounds import MAX_ROUNDS, Round
from treadle.actors.track import wording
from treadle.actors.track.actor import TRACK
from treadle.actors.track.evidence import result_of
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import Judge, RunCheck
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome
from treadle.engine.actor import (
    Actor,
    Effect,
    EffectResult,
    Elapsed,
    Faulted,
    Instant,
    Tagged,
    Tell,
    TellAll,
    Timer,
    Told,
    Value,
)
from treadle.errors import Refusal
from treadle.text.shorten import listed

# What has happened in a queue. Names and fields are a storage format. Each event's `track` says
# which item it is about, and is empty for a track that a person promotes.


class MergeMade(Tagged, frozen=True):
    """`commit` holds both the work and `onto`. No branch has it yet."""

    onto: str
    commit: str
    tree: str
    track: str = ""
    onto_tree: str = ""
    is_set_up: bool = False
    """Its checkout has served an earlier merge, and keeps what that installed and built."""
    is_verified: bool = False
    """Its tree is the one that the track was verified on."""


class MergeConflicted(Tagged, frozen=True):
    track: str
    onto: str
    onto_tree: str
    files: str


class MergeChecked(Tagged, frozen=True):
    result: CheckResult
    track: str = ""


class MergeSwept(Tagged, frozen=True):
    """The merge may land. The checks left it as it was, unless they `changed` it."""

    track: str = ""
    changed: bool = False


class RoundRepeated(Tagged, frozen=True):
    reason: str
    work: str
    """The commit to check next. It has any changes that the checks made to the merge."""
    track: str = ""


class BranchMoved(Tagged, frozen=True):
    """Someone else moved it, so what was checked is not what would be merged."""

    track: str = ""


class MergeOutdated(Tagged, frozen=True):
    """It was built on a merge that will not land."""

    track: str


class CheckPostponed(Tagged, frozen=True):
    """A judge met a usage limit, which says nothing of the merge."""

    until: Instant
    track: str


class CheckResumed(Tagged, frozen=True):
    track: str


class CheckAbandoned(Tagged, frozen=True):
    track: str


class Promoted(Tagged, frozen=True):
    into: str
    commit: str
    track: str = ""


class PromotionRefused(Tagged, frozen=True):
    reason: str
    track: str = ""
    end: SentBack | NotLanded | None = None
    """What an item's track is told."""
    onto: str = ""
    """For `promote`: the commit with which the work conflicts, or fails once it is merged."""
    details: str = ""


class PromotionClosed(Tagged, frozen=True):
    error: str = ""
    """Why its checkout could not be removed, or its rivals stopped."""
    track: str = ""


Event = (
    PromotionRequested
    | MergeMade
    | MergeConflicted
    | MergeChecked
    | MergeSwept
    | RoundRepeated
    | BranchMoved
    | MergeOutdated
    | CheckPostponed
    | CheckResumed
    | CheckAbandoned
    | Promoted
    | PromotionRefused
    | PromotionClosed
)


# A queue's state.


class Promotion(Value, frozen=True):
    """One entry of the queue."""

    request: PromotionRequested
    step_id: int
    work: str
    round: Round
    lane: int = 0
    """Which of the queue's checkouts it has."""
    merges: int = 1
    rounds: int = 1
    """Since the branch last moved."""
    checks_run: int = 0
    merge: MergeMade | None = None
    conflict: MergeConflicted | None = None
    pristine: bool = False
    """Its checks ran in a place as good as a fresh checkout, and left it unchanged."""
    abandoned_check: str = ""
    """The key of one that may still be running, and is to be ended."""
    postponed_until: Instant | None = None
    spent: LandingCost = LandingCost()
    end: Promoted | PromotionRefused | None = None
    position: int = 0
    closed: bool = False

    @property
    def track(self) -> str:
        return self.request.track

    @property
    def key(self) -> str:
        """Both kinds keep their jobs in one spool."""
        return f"{'landing' if self.request.item else 'promotion'}-{self.step_id}"

    @property
    def check_key(self) -> str:
        return f"{self.key}-check-{self.checks_run + 1}"


class MergeQueue(Value, frozen=True):
    entries: tuple[Promotion, ...] = ()
    """In their order. An item's is dropped when it closes."""
    step_id: int = 0
    """Counts merges, so that no key is used twice."""
    latest: Promotion | None = None
    """The last to have landed."""
    tip: str | None = None
    """Its commit, for as long as others wait. Otherwise the branch is looked at afresh."""
    in_doubt: Promotion | None = None
    """The last that was refused once it was fit to land, as by a fault. The branch may have it."""

    @property
    def waiting(self) -> list[Promotion]:
        return [entry for entry in self.entries if entry.end is None]

    def entry(self, track: str = "") -> Promotion | None:
        return next((entry for entry in self.entries if entry.track == track), None)


# How each event changes a queue.


def evolve(queue: MergeQueue, event: Event) -> MergeQueue:
    if isinstance(event, PromotionRequested):
        return joined(queue, event)
    old = queue.entry(event.track)
    assert old is not None
    new = evolve_entry(queue, old, event)
    if isinstance(event, Promoted):
        queue = replace(queue, latest=new, tip=event.commit)
    if isinstance(event, PromotionRefused) and old.round.tree_after:
        queue = replace(queue, in_doubt=old)
    entries = (new if entry is old else entry for entry in queue.entries)
    kept = tuple(entry for entry in entries if not (entry.closed and entry.track))
    is_stale = isinstance(event, BranchMoved) or all(entry.end for entry in kept)
    step_id, tip = max(queue.step_id, new.step_id), None if is_stale else queue.tip
    return replace(queue, entries=kept, step_id=step_id, tip=tip)


def joined(queue: MergeQueue, request: PromotionRequested) -> MergeQueue:
    others = tuple(entry for entry in queue.entries if entry.track != request.track)
    lane = next(number for number in count() if all(entry.lane != number for entry in others))
    entry = replace(afresh(queue, request), lane=lane)
    return replace(queue, entries=(*others, entry), step_id=entry.step_id)


def afresh(queue: MergeQueue, request: PromotionRequested) -> Promotion:
    settings = request.settings
    needs_setup = bool(settings.setup) and any(one.role != "recovery" for one in settings.checks)
    return Promotion(request, queue.step_id + 1, request.work, Round(settings, needs_setup))


def evolve_entry(queue: MergeQueue, entry: Promotion, event: Event) -> Promotion:
    running = entry.check_key if entry.merge else entry.abandoned_check

    def again(**changes: object) -> Promotion:
        kept = {"lane": entry.lane, "merges": entry.merges, "spent": entry.spent}
        return replace(afresh(queue, entry.request), **kept | changes)

    match event:
        case MergeMade():
            return with_merge(entry, event)
        case MergeConflicted():
            return replace(entry, conflict=event)
        case MergeChecked(result):
            return with_result(entry, result)
        case MergeSwept(changed=changed):
            assert entry.merge is not None
            swept = replace(entry.round, tree_after=entry.merge.tree)
            return replace(entry, round=swept, pristine=not (changed or entry.merge.is_set_up))
        case RoundRepeated(work=work):
            return again(work=work, rounds=entry.rounds + 1)
        case BranchMoved():
            return again(merges=entry.merges + 1)
        case MergeOutdated():
            return again(abandoned_check=running)
        case CheckPostponed(until):
            return replace(entry, postponed_until=until, checks_run=entry.checks_run + 1)
        case CheckResumed():
            return replace(entry, postponed_until=None)
        case CheckAbandoned():
            return replace(entry, abandoned_check="")
        case Promoted():
            position = queue.latest.position + 1 if queue.latest else 1
            return replace(entry, end=event, position=position)
        case PromotionRefused(end=end):
            return replace(entry, end=event, abandoned_check=running * isinstance(end, NotLanded))
    return replace(entry, closed=True)


def with_merge(entry: Promotion, merge: MergeMade) -> Promotion:
    """A tree that the track's own checks have seen is not checked again."""
    item, checks = entry.request.item, entry.round
    if merge.is_verified:
        return replace(entry, merge=merge, round=Round(checks.settings, tree_after=merge.tree))
    if item and item.results_stand and merge.tree == entry.work:
        done = Round(checks.settings, results=item.results, tree_after=merge.tree)
        return replace(entry, merge=merge, round=done, pristine=item.pristine)
    needs_setup = checks.needs_setup and not merge.is_set_up
    return replace(entry, merge=merge, round=replace(checks, needs_setup=needs_setup))


def with_result(entry: Promotion, result: CheckResult) -> Promotion:
    old = entry.spent
    spent = LandingCost(
        old.seconds + result.seconds, old.tokens + result.tokens, old.cost + result.cost
    )
    checks = entry.round.with_result(result)
    return replace(entry, round=checks, checks_run=entry.checks_run + 1, spent=spent)


# What a queue hears.


class Merged(EffectResult, frozen=True):
    merge: MergeMade | MergeConflicted


class Swept(EffectResult, frozen=True):
    commit: str
    """The merge or, if the checks changed its files, a commit on top of it that has them so."""
    changed: tuple[str, ...] = ()
    lost_tests: Names = NONE
    """They pass on one side, and not on the merge."""


class Landed(EffectResult, frozen=True):
    pass


class Overtaken(EffectResult, frozen=True):
    pass


class CheckEnded(EffectResult, frozen=True):
    pass


class PromotionCleanedUp(EffectResult, frozen=True):
    pass


Result = Merged | Checked | Swept | Landed | Overtaken | CheckEnded | PromotionCleanedUp | Told
Message = Promote | LeaveQueue | Result | Elapsed | Faulted


# How a queue answers each message.


MAX_MERGES = 3  # A branch that moves faster than the checks run would be chased for ever.


def decide(queue: MergeQueue, message: Message, _: Instant) -> list[Event]:
    events: list[Event] = []
    step = answer(queue, message)
    while step:
        step += outdated_by(queue, step[0])
        queue = reduce(evolve, step, queue)
        events += step
        step = judge_head(queue)
    return events


def answer(queue: MergeQueue, message: Message) -> list[Event]:
    if isinstance(message, Promote):
        request = message.request
        return [] if pending(queue) and not request.item else [request]  # One cut off goes on.
    for entry, effect in steps(queue):
        if isinstance(message, LeaveQueue):
            if entry.track == message.track and not (entry.end or isinstance(effect, Land)):
                return [PromotionRefused("it left the queue", entry.track, NotLanded())]
        elif effect and effect.key == message.key:
            if isinstance(message, Faulted):
                return [fail(entry, message.error)]
            if isinstance(message, Elapsed):
                return [CheckResumed(entry.track)]
            return [record(queue, entry, message)]
    return []


def record(queue: MergeQueue, entry: Promotion, result: Result) -> Event:
    track = entry.track
    match result:
        case Merged(_, MergeMade(tree=entry.request.verified_tree) as merge):
            return replace(merge, is_verified=True)
        case Merged(_, merge):
            return merge
        case Checked(interrupted=True, quota_reset=None) if entry.rounds < MAX_ROUNDS:
            return RoundRepeated("a check was cut short", entry.work, track)
        case Checked(_, checked, interrupted=True) if reset := result.quota_reset:
            if track:
                return CheckPostponed(reset, track)
            return fail(entry, f"`{checked.name}` met a usage limit. Try again after its reset.")
        case Checked(_, checked):
            return MergeChecked(checked, track)
        case Swept() if track:
            return judge_item(queue, entry, result)
        case Swept(_, commit, changed):
            return judge_sweep(entry, commit, changed)
        case Landed():
            assert entry.merge is not None
            return Promoted(entry.request.into, entry.merge.commit, track)
        case Overtaken() if entry.merges < MAX_MERGES:
            return BranchMoved(track)
        case Overtaken():
            moved = f"{entry.request.into} moved during each of {MAX_MERGES} rounds of checks."
            return fail(entry, f"{moved} Try again when it is quiet.")
        case CheckEnded():
            return CheckAbandoned(track)
    return PromotionClosed(track=track)


def fail(entry: Promotion, error: str) -> Event:
    if entry.abandoned_check:  # Its deadline will end it.
        return CheckAbandoned(entry.track)
    if not entry.end:
        return PromotionRefused(error, entry.track, NotLanded(error) if entry.track else None)
    if entry.track:  # It must hear how this ended, so the fault goes to the queue's own track.
        raise Refusal(error)
    return PromotionClosed(error)


def outdated_by(queue: MergeQueue, event: Event) -> list[Event]:
    """Those behind an entry that gives up its merge."""
    if not isinstance(event, PromotionRefused | RoundRepeated | BranchMoved):
        return []
    entry, waiting = queue.entry(event.track), queue.waiting
    if entry is None or entry.merge is None:
        return []
    return [MergeOutdated(behind.track) for behind in waiting[waiting.index(entry) + 1 :]]


def judge_head(queue: MergeQueue) -> list[Event]:
    """What the first entry's own results settle. `promote` stops at the first check that fails."""
    head = next(iter(queue.waiting), None)
    if head is None:
        return []
    if conflict := head.conflict:
        reason = f"it conflicts with {head.request.into} in {conflict.files}"
        if head.track:
            return [send_back(queue, head, reason)]
        return [PromotionRefused(f"{reason}.", onto=conflict.onto)]
    upcoming, failures = next_check(head), head.round.failures
    if not failures or (upcoming and upcoming[1] > 1):
        return []
    if head.track:
        reason = f"the set-up `{failures[0].name}` fails on its merge with {head.request.into}"
        return [send_back(queue, head, reason, *failures)] if head.round.setting_up else []
    reason = f"`{failures[0].name}` failed on the merged tree ({failures[0].summary})."
    if not head.request.settings.setup:
        reason += " If a dependency is missing there, install it here or give the track a --setup."
    assert head.merge
    details = f"`{failures[0].name}` ({failures[0].summary})\n{failures[0].output}"
    return [PromotionRefused(reason, onto=head.merge.onto, details=details)]


def judge_sweep(entry: Promotion, commit: str, changed: tuple[str, ...]) -> Event:
    """A pass vouches only for a tree that the checks left as it was."""
    if not changed or (entry.rounds == MAX_ROUNDS and entry.request.force):
        return MergeSwept()
    if entry.rounds < MAX_ROUNDS:
        return RoundRepeated(f"they changed {listed(changed)}", commit)
    return PromotionRefused(
        f"the checks changed {listed(changed)} in each of {MAX_ROUNDS} rounds, so no tree has "
        "passed as it is. Have git ignore what they generate, or add --force."
    )


def judge_item(queue: MergeQueue, entry: Promotion, swept: Swept) -> Event:
    """As with a NEXT, a check may go on failing. But what passes on either side must pass."""
    assert entry.request.item
    sides = (*results_before(queue, entry), *entry.request.item.results)
    passing, failures = {one.name for one in sides if one.passed}, entry.round.failures
    merged = f"on its merge with {entry.request.into}"
    if broken := [result for result in failures if result.name in passing]:
        return send_back(queue, entry, f"{wording.check_names(broken)} failed {merged}", *broken)
    if swept.lost_tests:
        reason = f"these tests fail or do not run {merged}: {wording.named(swept.lost_tests)}"
        return send_back(queue, entry, reason, *failures)
    return MergeSwept(entry.track, bool(swept.changed))


def results_before(queue: MergeQueue, head: Promotion) -> tuple[CheckResult, ...]:
    """Of the commit that it was merged onto or, if someone else made that, the latest known."""
    item, merge, latest = head.request.item, head.merge or head.conflict, queue.latest
    assert item
    assert merge
    if queue.in_doubt and queue.in_doubt.round.tree_after == merge.onto_tree:
        return queue.in_doubt.round.results
    if latest and latest.round.results and merge.onto != item.base:
        return latest.round.results
    return item.base_results


def send_back(queue: MergeQueue, head: Promotion, reason: str, *failures: CheckResult) -> Event:
    merge = head.merge or head.conflict
    assert merge
    onto = CheckedTree(merge.onto_tree, results=results_before(queue, head))
    return PromotionRefused(reason, head.track, SentBack(reason, merge.onto, onto, failures))


# What ought to be happening for each entry: merge, a round of checks, land, close.


class Merge(Effect, frozen=True):
    """Merge the work with the branch as it is now, in a new checkout."""

    work: str
    into: str
    squash: str = ""
    verified_tree: str = ""
    """A fast-forward to this needs no checkout."""


class MergeItem(Effect, frozen=True):
    """Make one commit of the work and its tick, on `onto` or else on the branch as it is now."""

    request: PromotionRequested
    lane: int
    onto: str | None


class CheckMerge(Effect, frozen=True):
    check: RunCheck
    lane: int
    track: str


class EndCheck(Effect, frozen=True):
    job: str


class Sweep(Effect, frozen=True):
    """Find what the checks have done to the merge, and which tests it has lost."""

    merge: MergeMade
    lane: int = 0
    lists: tuple[MergedLists, ...] = ()


class Land(Effect, frozen=True):
    """Move the branch to the merge, if it still stands where it stood."""

    into: str
    merge: MergeMade


class CleanUpPromotion(Effect, frozen=True):
    """Remove the checkout, and stop these tracks."""

    rivals: tuple[str, ...]


def pending(queue: MergeQueue) -> list[Effect]:
    return [effect for _, effect in steps(queue) if effect]


def steps(queue: MergeQueue) -> Iterator[tuple[Promotion, Effect | None]]:
    """An entry builds on the last merge ahead of it, so it waits while one is still being made."""
    onto, is_head, can_merge = queue.tip, True, True
    for entry in queue.entries:
        if entry.abandoned_check:
            yield entry, EndCheck(f"{entry.abandoned_check}-end", entry.abandoned_check)
        elif entry.end:
            yield entry, None if entry.closed else close(entry)
        elif entry.merge:
            yield entry, check_or_land(queue, entry, entry.merge, is_head=is_head)
        else:
            yield entry, merge_step(entry, onto) if can_merge and not entry.conflict else None
        if not entry.end:
            is_head, can_merge = False, can_merge and bool(entry.merge or entry.conflict)
            onto = entry.merge.commit if entry.merge else onto


def merge_step(entry: Promotion, onto: str | None) -> Effect:
    key, request = f"{entry.key}-merge", entry.request
    if request.item:
        return MergeItem(key, request, entry.lane, onto)
    return Merge(key, entry.work, request.into, request.squash, request.verified_tree)


def check_or_land(
    queue: MergeQueue, entry: Promotion, merge: MergeMade, *, is_head: bool
) -> Effect | None:
    if entry.postponed_until:
        return Timer(f"{entry.check_key}-wait", entry.postponed_until, wall_clock=True)
    if upcoming := next_check(entry):
        return CheckMerge(
            entry.check_key, run_check(entry, merge, *upcoming), entry.lane, entry.track
        )
    if not is_head:
        return None
    if entry.round.results and entry.round.tree_after is None:
        return Sweep(f"{entry.key}-sweep", merge, entry.lane, tuple(test_lists(queue, entry)))
    return Land(f"{entry.key}-land", entry.request.into, merge)


def next_check(entry: Promotion) -> tuple[Check, int] | None:
    """The final checks are for the whole plan, and not for an item."""
    checks, merge = entry.round, entry.merge
    if merge is None or merge.commit == merge.onto or checks.tree_after:
        return None
    return checks.next_of(checks.due_checks(final=not entry.track), checks.settings.check_retries)


def run_check(entry: Promotion, merge: MergeMade, check: Check, attempt: int) -> RunCheck:
    settings, setting_up = entry.request.settings, entry.round.setting_up
    return RunCheck(
        entry.check_key,
        check,
        settings,
        merge.tree,
        first_check_key=f"{entry.key}-check-1",
        judge=Judge(settings.agent_for(check), merge.onto),
        attempt=attempt,
        fresh_checkout=True,
        setting_up=setting_up,
        alone=entry.round.runs_alone(check),
        compare_tests_with=count_like(entry.request.item, check) if not setting_up else None,
    )


def count_like(item: ItemWork | None, check: Check) -> Comparison | None:
    return Comparison(start=list_of(check.name, item.results)) if item else None


def test_lists(queue: MergeQueue, head: Promotion) -> Iterator[MergedLists]:
    if item := head.request.item:
        runs = item.base_results, results_before(queue, head), item.results, head.round.results
        for result in head.round.results:
            if result.tests:
                yield MergedLists(*(list_of(result.name, results) for results in runs))


def list_of(name: str, results: tuple[CheckResult, ...]) -> str | None:
    result = result_of(name, results)
    return result.tests.list_id if result and result.tests else None


def close(entry: Promotion) -> Effect:
    key, item = f"{entry.key}-close", entry.request.item
    if item is None:
        return CleanUpPromotion(key, entry.request.rivals * isinstance(entry.end, Promoted))
    over = LandingOver(item.step_id, end_of(entry), entry.spent)
    return TellAll(key, (Tell(key, TRACK.stream(item.track), over),))


def end_of(entry: Promotion) -> LandingEnd:
    if isinstance(entry.end, PromotionRefused):
        return entry.end.end or NotLanded()
    assert entry.merge
    checked = CheckedTree(entry.merge.tree, entry.request.settings.checks, entry.round.results)
    return ItemLanded(entry.merge.commit, checked, entry.pristine, entry.position)


# What a track's own state says of its promotion.


def verified_tree(track: Track) -> str:
    """Empty unless the work is verified, and by the settings that the track has now."""
    is_verified = track.conclusion and track.conclusion.verified and not track.run.settings_changed
    return track.run.baseline.tree if is_verified and track.run.baseline else ""


def obstacle(track: Track, *, force: bool = False) -> str:
    """What keeps it from being promoted. Empty if nothing does."""
    name, assignment = track.name, track.assignment
    if track.removed:
        return f"{name} was removed."
    if assignment.worktree is None or assignment.branch is None:
        return (
            f"{name} has no branch of its own: its work is in {assignment.workspace} "
            "already. Only a track that was run with --worktree can be promoted."
        )
    if assignment.worktree.base_branch is None:
        return (
            f"{name} did not start from a local branch. "
            f"Merge it where you want it: git merge {assignment.branch}"
        )
    if not track.conclusion:
        return f"{name} has not ended. Wait for it, or first: treadle stop {name} --now"
    if track.conclusion.outcome is Outcome.TAMPERED and not force:
        return (
            f"{name} ended as tampered: {track.conclusion.reason.rstrip('.')}. "
            f"Read its work with `treadle diff {name}`. To merge it all the same, add --force."
        )
    return ""


PROMOTION = Actor("promotion", Event, MergeQueue(), decide, evolve, pending)
