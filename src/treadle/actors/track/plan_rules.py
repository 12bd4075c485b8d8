"""Holding an agent to its plan: which item is next, and whether a claim keeps the contract."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import count

from msgspec.structs import replace

from treadle.actors.claims import Claim
from treadle.actors.plans import (
    BundleState,
    BundleTerms,
    Plan,
    PlanItem,
    PlanProgress,
    PlanSnapshot,
)
from treadle.actors.track.state import DoTask, Track
from treadle.text.shorten import headline, listed


def initial_progress(plan: Plan) -> PlanProgress:
    return PlanProgress(ticks_of(plan.items))


def ticks_of(items: Iterable[PlanItem]) -> str:
    return "".join("1" if item.done else "0" for item in items)


def items_and_ticks(plan: Plan, progress: PlanProgress) -> Iterator[tuple[PlanItem, str]]:
    return zip((*plan.items, *progress.added), progress.ticks, strict=True)


def with_tick(plan: Plan, progress: PlanProgress, key: str) -> PlanProgress:
    ticked = items_and_ticks(plan, progress)
    return replace(progress, ticks="".join("1" if one.key == key else tick for one, tick in ticked))


def open_items(plan: Plan, progress: PlanProgress) -> list[PlanItem]:
    """Those that are required, and not done."""
    ticked, skipped = items_and_ticks(plan, progress), {*plan.skipped}
    return [one for one, tick in ticked if tick == "0" and not (one.optional or one.key in skipped)]


def done_items(plan: Plan, progress: PlanProgress) -> list[PlanItem]:
    ticked = items_and_ticks(plan, progress)
    return [item for item, tick in ticked if tick == "1"]


def next_item(plan: Plan, progress: PlanProgress, blocked: Container[str] = ()) -> PlanItem | None:
    remaining = open_items(plan, progress)
    waiting = {item.key for item in remaining}
    ready = (
        item for item in remaining if waiting.isdisjoint(item.needs) and item.key not in blocked
    )
    return min(ready, key=lambda item: item.priority, default=None)


def with_added_items(track: Track) -> Plan | None:
    """The reader needs every agreed title, to tell a note on a tick from a rewording."""
    plan, progress = track.plan, track.accepted_progress
    return replace(plan, items=plan.items + progress.added) if plan and progress else plan


def assigned_item(track: Track) -> PlanItem | None:
    """An iteration keeps its item, even if a more urgent one becomes ready meanwhile."""
    if track.item:
        return track.item.brief.plan.items[0]
    plan, progress, iteration = track.plan, track.accepted_progress, track.iteration
    if not plan or not progress or not isinstance(track.run.goal, DoTask) or track.current_merge:
        return None
    own = (
        one for one in open_items(plan, progress) if iteration.open and one.key == iteration.item
    )
    return next(own, None) or next_item(plan, progress, track.run.unanswered)


def given_item(track: Track) -> PlanItem | None:
    """A bundle's agent is given none, and picks its own."""
    return None if track.plan and track.plan.bundle else assigned_item(track)


def item_at_issue(track: Track, reply: str) -> PlanItem | None:
    """The item that was assigned or, in a bundle, the one that the agent names or has ticked."""
    plan, before, assigned = track.plan, track.accepted_progress, assigned_item(track)
    if not (assigned and plan and plan.bundle and before):
        return assigned
    named = [item for item in open_items(plan, before) if item.title in reply]
    return next(iter(named + newly_done(plan, before, track.work.progress or before)), assigned)


def has_other_work(track: Track, item: PlanItem) -> bool:
    plan, progress = track.plan, track.accepted_progress
    others = plan and progress and next_item(plan, progress, track.run.unanswered | {item.key})
    return bool(others or track.item)


def with_free_ids(new: Iterable[PlanItem], known: Iterable[PlanItem]) -> tuple[PlanItem, ...]:
    """An id never passes to another item, though a new one may have taken its place in the file."""
    taken, items = {item.id for item in known}, []
    numbers = (str(number) for number in count(len(taken) + 1) if str(number) not in taken)
    for item in new:
        items.append(replace(item, id=next(numbers)) if item.id and item.id in taken else item)
        taken.add(items[-1].id)
    return tuple(items)


def without_false_ticks(track: Track, reading: PlanSnapshot) -> PlanSnapshot:
    """In place, the tick that an agent gave to a failed or skipped item is still in the file."""
    assert track.plan
    failed = {one.key for one in track.run.blocked if one.failed and one.edits_left}
    if not (keys := awaiting_retry(track, failed).union(track.plan.skipped)):
        return reading
    items = (replace(item, done=False) if item.key in keys else item for item in reading.items)
    return replace(reading, items=tuple(items))


def awaiting_retry(track: Track, failed: set[str]) -> set[str]:
    """An answer frees an item, but only its own iteration can finish it."""
    plan, progress, given = track.plan, track.accepted_progress, failed and given_item(track)
    if not (plan and progress and given):
        return failed & track.run.unanswered
    return failed - {item.key for item in (given, *done_items(plan, progress))}


def progress_after(plan: Plan, before: PlanProgress, reading: PlanSnapshot) -> PlanProgress:
    """An item that is missing counts as not done."""
    if reading.error:
        return before
    found = {item.key: item for item in reading.items}
    known = [found.pop(item.key, None) for item in plan.items + before.added]
    added = () if plan.bundle else with_free_ids(found.values(), plan.items + before.added)
    ticks = "".join("1" if item and item.done else "0" for item in (*known, *added))
    return PlanProgress(ticks, before.added + added, reading.bundle_state)


def newly_done(plan: Plan, before: PlanProgress, after: PlanProgress) -> list[PlanItem]:
    old = before.ticks.ljust(len(after.ticks), "0")
    changes = zip(plan.items + after.added, old, after.ticks, strict=True)
    return [item for item, was, now in changes if (was, now) == ("0", "1")]


def effective_claim(
    claim: Claim, plan: Plan, before: PlanProgress, after: PlanProgress, *, excused: bool
) -> Claim:
    """Some prompts use COMPLETE for one item, and NEXT means nothing once none is left."""
    remaining = open_items(plan, after)
    if claim is Claim.COMPLETE and remaining and not plan.bundle:
        return Claim.NEXT if excused or newly_done(plan, before, after) else claim
    return Claim.COMPLETE if not remaining and not open_items(plan, before) else claim


def violations(
    claim: Claim,
    plan: Plan,
    before: PlanProgress,
    reading: PlanSnapshot,
    *,
    edited: bool,
    excused: bool,
) -> Iterator[str]:
    """What is wrong with a claim, most basic first. `edited` says that the tree has moved.

    An iteration in which a person has spoken is `excused` from ticking an item.
    """
    if reading.error:
        yield f"the plan can no longer be read: {reading.error}"
        return
    yield from forbidden_edits(plan, before, reading.items)
    after = progress_after(plan, before, reading)
    ticked, remaining = newly_done(plan, before, after), open_items(plan, after)
    waiting = {item.key for item in remaining}
    if reading.path and remaining:
        yield f"{plan.path} was moved to {reading.path} before all its items were done"
    if claim is Claim.COMPLETE and remaining:
        yield f"these items of {plan.path} are not done: {named(remaining)}"
    if claim is Claim.NEXT and not (ticked or excused):
        yield f"no item of {plan.path} was ticked in this iteration"
    if claim is Claim.NEXT and plan.bundle and len(ticked) > 1:
        yield f"exactly one item may be ticked in an iteration, and these were: {named(ticked)}"
    if early := [item for item in ticked if not waiting.isdisjoint(item.needs)]:
        yield f"these items were ticked before the items that they depend on: {named(early)}"
    if plan.bundle and before.bundle_state:
        idle = not ticked and not edited
        yield from bundle_violations(claim, plan.bundle, before.bundle_state, reading, idle=idle)


def forbidden_edits(plan: Plan, before: PlanProgress, items: Sequence[PlanItem]) -> Iterator[str]:
    found = {item.key: item for item in items}
    agreed = [item for item in plan.items + before.added if item.key not in plan.skipped]
    if missing := [item for item in agreed if item.key not in found]:
        yield f"these items are missing from {plan.path}, or were reworded: {named(missing)}"
    if changed := [item for item in agreed if not is_unchanged(found.get(item.key, item), item)]:
        yield f"these items of {plan.path} were reworded: {named(changed)}"
    if plan.bundle and [key for key in found if key not in plan.skipped] != [i.key for i in agreed]:
        yield f"the items of {plan.path} may not be added to or reordered"


def is_unchanged(now: PlanItem, agreed: PlanItem) -> bool:
    """An item may be broken down further, and its parts reordered."""
    return now == agreed or (
        (now.title, now.detail) == (agreed.title, agreed.detail)
        and set(now.needs) >= set(agreed.needs)
        and set(now.steps) >= set(agreed.steps)
    )


def bundle_violations(
    claim: Claim, terms: BundleTerms, then: BundleState, reading: PlanSnapshot, *, idle: bool
) -> Iterator[str]:
    now = reading.bundle_state
    assert now is not None
    if terms.require_progress and claim is Claim.NEXT:
        if (
            now.progress_size < then.progress_size
            or reading.progress_prefix != then.progress_digest
        ):
            yield ".ralph/progress.md may only be appended to, and its earlier text has changed"
        elif now.progress_size == then.progress_size:
            yield "nothing was appended to .ralph/progress.md"
    if terms.protect_source_docs and (touched := set(then.source_docs) - set(now.source_docs)):
        yield f"these source documents were changed: {', '.join(sorted(dict(touched)))}"
    if terms.require_commit and now.head == then.head and not idle:
        yield "no commit was made in this iteration"


def named(items: Sequence[PlanItem]) -> str:
    return listed([f'"{headline(item.title)}"' for item in items])


_NUMBERED = re.compile(r"^(?:task|step|iteration) \d+(?:\.\d+)*(?:[.:]| -) +", re.IGNORECASE)


def plain_title(plan: Plan | None, key: str) -> str:
    """An item's title without its id or number, which mean nothing outside the plan."""
    item = next((item for item in plan.items if item.key == key), None) if plan else None
    if item is None:
        return ""
    return _NUMBERED.sub("", without_id(headline(item.title, 300), item.id)) or item.title


def without_id(title: str, item_id: str) -> str:
    """An item with no id has its place as one, and its title may just begin with that number."""
    bare = "" if item_id.isdigit() else "|[:)]| "
    own_id = rf"^[*_]*{re.escape(item_id)}[*_]*(?:[.:)] +| - {bare})"
    return re.sub(own_id, "", title) if item_id else title
