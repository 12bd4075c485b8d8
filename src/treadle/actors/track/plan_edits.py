"""A person's changes to a plan: skipping an item, and editing the file while the track rests.

The file is read when the agent's processes have gone, and again before the next turn or check. What
differs between the two is a person's doing, and is adopted. Any other edit stays the agent's.
"""

from collections.abc import Iterable, Iterator, Mapping
from hashlib import blake2b

from msgspec.structs import replace

from treadle.actors.inbox import Action, ItemKind
from treadle.actors.plans import Plan, PlanDifferences, PlanItem, PlanProgress, PlanSnapshot
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track import plan_rules
from treadle.actors.track.event_builders import ask
from treadle.actors.track.inbox import KINDS
from treadle.actors.track.plan_rules import items_and_ticks
from treadle.actors.track.state import ReadingPlan, Track
from treadle.errors import Refusal
from treadle.text.shorten import counted, headline, listed

# Skipping an item.


def skip(track: Track, command: m.Skip) -> list[e.Event]:
    plan, progress = track.plan, track.accepted_progress
    if not plan or not progress:
        raise Refusal(f"{track.name} has no plan, so it has no item to skip.")
    item = find_item(plan, progress, command.item)
    if item.key in plan.skipped:
        return []
    if item in plan_rules.done_items(plan, progress):
        raise Refusal(f'"{headline(item.title)}" is done already.')
    in_hand = is_in_hand(track, item)
    skipped = e.PlanItemSkipped(item.key, item.title, in_hand, command.by)
    return [skipped, *(withdraw_question(track, command.by) if in_hand else [])]


def find_item(plan: Plan, progress: PlanProgress, typed: str) -> PlanItem:
    """By its id, its title, or else a part of its title. A bare number is only ever an id."""
    items, wanted = plan.items + progress.added, " ".join(typed.split()).casefold()
    in_words = bool(wanted.strip("0123456789."))
    found = (
        [item for item in items if item.name.casefold() == wanted]
        or [item for item in items if item.title.casefold() == wanted]
        or [item for item in items if in_words and wanted in item.title.casefold()]
    )
    if len(found) == 1:
        return found[0]
    choices = found or plan_rules.open_items(plan, progress)
    names = listed([f"{item.name} ({headline(item.title, 40)})" for item in choices])
    fault = f"{len(found)} items match" if found else f"no item of {plan.path} matches"
    raise Refusal(
        f'{fault} "{headline(typed)}".' + f" Give one of these ids: {names}" * bool(names)
    )


def is_in_hand(track: Track, item: PlanItem) -> bool:
    assert track.plan
    begun = track.iteration.open and not track.plan.bundle and not track.run.drafting
    return begun and item == plan_rules.assigned_item(track)


def withdraw_question(track: Track, by: str) -> list[e.Event]:
    item = track.inbox.question
    about_work = item and (KINDS[item.kind].holds_claim or KINDS[item.kind].answered_by_say)
    return [e.ItemSettled(item.id, Action.DISMISS, by)] if item and about_work else []


# Edits of the file.


def record_reading(track: Track, now: PlanSnapshot) -> list[e.Event]:
    plan, progress, then = track.plan, track.accepted_progress, track.plan_as_agent_left_it
    assert plan
    assert progress
    found = differences(plan, progress, now)
    if not isinstance(track.phase, ReadingPlan):
        return [e.PlanNoted(found)]
    assert then
    if now.error and then.readable:
        summary = f"The plan was edited, and cannot be read: {headline(now.error, 300)}"
        return [e.PlanReread(readable=False), ask(track, ItemKind.PLAN_FILE, summary, now.error)]
    if now.error or not then.readable or found == then:
        return [e.PlanReread()]
    return [*adopt(track, then, found, now), e.PlanReread()]


def agreed_items(plan: Plan, progress: PlanProgress) -> dict[str, PlanItem]:
    ticked = items_and_ticks(plan, progress)
    return {item.key: replace(item, done=tick == "1") for item, tick in ticked}


def differences(plan: Plan, progress: PlanProgress, now: PlanSnapshot) -> PlanDifferences:
    if now.error:
        return PlanDifferences(readable=False)
    agreed, found = agreed_items(plan, progress), {item.key: item for item in now.items}
    wording = {key: wording_of(found.get(key)) for key in agreed | found}
    return PlanDifferences(
        wording={key: one for key, one in wording.items() if one != wording_of(agreed.get(key))},
        ticks=tuple(key for key in agreed if key in found and found[key].done != agreed[key].done),
        order=digest(*found),
        rules=digest(now.rules),
    )


def wording_of(item: PlanItem | None) -> str:
    return digest(item.text, item.needs, item.priority, item.optional) if item else ""


def digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def adopt(
    track: Track, then: PlanDifferences, found: PlanDifferences, now: PlanSnapshot
) -> list[e.Event]:
    """An item that only the agent has changed, added or removed stays as it was agreed."""
    plan, progress = track.plan, track.accepted_progress
    assert plan
    assert progress
    edited = {key for key, one in found.wording.items() if then.wording.get(key) != one}
    ticked = set(found.ticks) - set(then.ticks)
    agreed, in_file = agreed_items(plan, progress), {item.key: item for item in now.items}
    items = {}
    for key in in_order(in_file, agreed):
        item, old = (in_file if key in edited else agreed).get(key), agreed.get(key)
        if item:
            done = old.done != (key in ticked) if old else item.done
            stage = in_file.get(key, item).stage  # A new heading renumbers all that follow it.
            items[key] = replace(item, id=old.id if old else item.id, done=done, stage=stage)
    rules = plan.rules if found.rules == then.rules else now.rules
    return adoption(track, replace(plan, rules=rules), items, "A person edited the plan")


def in_order(in_file: Iterable[str], agreed: Iterable[str]) -> list[str]:
    """The file's order. An item that it lacks goes after the one that it followed."""
    followers: dict[str, list[str]] = {key: [] for key in ("", *in_file)}
    last = ""
    for key in agreed:
        if key in followers:
            last = key
        else:
            followers[last].append(key)
    return [key for first, rest in followers.items() for key in (first, *rest) if key]


def adopt_if_misread(track: Track, now: PlanSnapshot) -> list[e.Event]:
    """An earlier release may have seen other items in this file than today's reader does."""
    plan, progress = track.plan, track.accepted_progress
    if not plan or not progress or plan.bundle or plan.reader == now.reader or now.error:
        return []
    agreed = agreed_items(plan, progress)
    items = {item.key: replace(item, done=agreed.get(item.key, item).done) for item in now.items}
    if not (items.keys() - agreed.keys() and agreed.keys() - items.keys()):
        return []
    reread = replace(plan, reader=now.reader, rules=now.rules)
    return adoption(track, reread, items, "A newer Treadle read the plan again")


def adoption(track: Track, plan: Plan, items: Mapping[str, PlanItem], why: str) -> list[e.Event]:
    assert track.plan
    assert track.accepted_progress
    agreed = agreed_items(track.plan, track.accepted_progress)
    changes = list(describe(agreed, items))
    changes += ["changed its ground rules"] * (plan.rules != track.plan.rules)
    if not changes:
        return []
    kept = [item for item in items.values() if item.key in agreed]
    new = plan_rules.with_free_ids([one for one in items.values() if one.key not in agreed], kept)
    adopted = tuple({**items, **{item.key: item for item in new}}.values())
    current = plan_rules.assigned_item(track)
    gone = bool(current and is_in_hand(track, current) and current.key not in items and not new)
    plan = replace(plan, items=adopted)
    return [e.PlanAdopted(plan, f"{why}: {'; '.join(changes)}.", drops_item=gone)]


def describe(old: Mapping[str, PlanItem], new: Mapping[str, PlanItem]) -> Iterator[str]:
    both = [(old[key], item) for key, item in new.items() if key in old]
    for verb, items in {
        "removed": [item for key, item in old.items() if key not in new],
        "added": [item for key, item in new.items() if key not in old],
        "changed": [now for then, now in both if wording_of(then) != wording_of(now)],
        "ticked": [now for then, now in both if now.done and not then.done],
        "unticked": [now for then, now in both if then.done and not now.done],
    }.items():
        if items:
            yield f"{verb} {plan_rules.named(items)}"
    if [now.key for _, now in both] != [key for key in old if key in new]:
        yield f"reordered {counted(len(both), 'item')}"
