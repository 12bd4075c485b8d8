"""Holding an agent to its plan: which item is next, and whether a claim keeps the contract."""

from collections.abc import Container, Iterable, Iterator, Sequence

from treadle.actors.claims import Claim
from treadle.actors.plans import (
    BundleState,
    BundleTerms,
    Plan,
    PlanItem,
    PlanProgress,
    PlanSnapshot,
)
from treadle.text.excerpts import headline, listed


def initial_progress(plan: Plan) -> PlanProgress:
    return PlanProgress(ticks_of(plan.items))


def ticks_of(items: Iterable[PlanItem]) -> str:
    return "".join("1" if item.done else "0" for item in items)


def open_items(plan: Plan, progress: PlanProgress) -> list[PlanItem]:
    ticked = zip(plan.items + progress.added, progress.ticks, strict=True)
    return [item for item, tick in ticked if tick == "0"]


def next_item(plan: Plan, progress: PlanProgress, blocked: Container[str] = ()) -> PlanItem | None:
    remaining = open_items(plan, progress)
    waiting = {item.key for item in remaining}
    ready = (
        item for item in remaining if waiting.isdisjoint(item.needs) and item.key not in blocked
    )
    return min(ready, key=lambda item: item.priority, default=None)


def item_at_issue(
    plan: Plan, progress: PlanProgress, blocked: Container[str], reply: str
) -> PlanItem | None:
    """The item that was assigned or, as a bundle's agent picks its own, the one that it names."""
    named = (item for item in open_items(plan, progress) if plan.bundle and item.title in reply)
    return next(named, None) or next_item(plan, progress, blocked)


def progress_after(plan: Plan, before: PlanProgress, reading: PlanSnapshot) -> PlanProgress:
    """An item that is missing counts as not done."""
    if reading.error:
        return before
    found = {item.key: item for item in reading.items}
    known = [found.pop(item.key, None) for item in plan.items + before.added]
    added = () if plan.bundle else tuple(found.values())
    ticks = "".join("1" if item and item.done else "0" for item in (*known, *added))
    return PlanProgress(ticks, before.added + added, reading.bundle_state)


def newly_done(plan: Plan, before: PlanProgress, after: PlanProgress) -> list[PlanItem]:
    old = before.ticks.ljust(len(after.ticks), "0")
    changes = zip(plan.items + after.added, old, after.ticks, strict=True)
    return [item for item, was, now in changes if (was, now) == ("0", "1")]


def effective_claim(claim: Claim, plan: Plan, before: PlanProgress, after: PlanProgress) -> Claim:
    """Some prompts use COMPLETE for one item, and NEXT means nothing once none is left."""
    remaining = "0" in after.ticks
    if claim is Claim.COMPLETE and remaining and not plan.bundle:
        return Claim.NEXT if newly_done(plan, before, after) else claim
    return Claim.COMPLETE if not remaining and "0" not in before.ticks else claim


def violations(
    claim: Claim, plan: Plan, before: PlanProgress, reading: PlanSnapshot, *, edited: bool
) -> Iterator[str]:
    """What is wrong with a claim, most basic first. `edited` says that the tree has moved."""
    if reading.error:
        yield f"the plan can no longer be read: {reading.error}"
        return
    yield from forbidden_edits(plan, before, reading.items)
    after = progress_after(plan, before, reading)
    ticked, remaining = newly_done(plan, before, after), open_items(plan, after)
    waiting = {item.key for item in remaining}
    if claim is Claim.COMPLETE and remaining:
        yield f"these items of {plan.path} are not done: {named(remaining)}"
    if claim is Claim.NEXT and not ticked:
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
    agreed = plan.items + before.added
    if missing := [item for item in agreed if item.key not in found]:
        yield f"these items are missing from {plan.path}, or were reworded: {named(missing)}"
    if changed := [item for item in agreed if not is_unchanged(found.get(item.key, item), item)]:
        yield f"these items of {plan.path} were reworded: {named(changed)}"
    if plan.bundle and [item.key for item in items] != [item.key for item in agreed]:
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
