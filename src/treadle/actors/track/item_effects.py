"""What ought to be happening for a plan's parallel items: in the whole, and as an item lands.

OpenItems    ItemsBase     ItemsBaseRecorded
AwaitReport  Reported      ItemReported
CloseItems   ItemsCleared  ItemsClosed
"""

from msgspec.structs import replace

from treadle.actors.commit_messages import CommitText, message
from treadle.actors.landing_protocol import (
    CheckedTree,
    ItemWork,
    LeaveQueue,
    Promote,
    PromotionRequested,
    queue_stream,
)
from treadle.actors.settings import ITEM_MARK, Assignment, Settings, parent_of
from treadle.actors.track import memory, plan_rules, prompts
from treadle.actors.track import messages as m
from treadle.actors.track.item_protocol import ItemBrief, ItemReport, Worker
from treadle.actors.track.state import ItemInHand, RunningItems, Track
from treadle.actors.track.values import Halt
from treadle.engine.actor import Effect, Idle, Supervise, Tell, TellAll


class OpenItems(Effect, frozen=True):
    """Commit what the worktree holds, such as a person's edit of the plan, for items to use."""


class AwaitReport(Idle, frozen=True):
    """Wait until the report of this item's track is another."""

    number: int
    stream: str
    seen: ItemReport


class CloseItems(Effect, frozen=True):
    """Remove the queue's checkouts, and each of these worktrees that has no unsaved file."""

    workers: tuple[Worker, ...]
    settings: Settings


def whole_effects(track: Track, phase: RunningItems) -> list[Effect]:
    if phase.step == "opening":
        return [OpenItems(f"items-{track.step_id}/open")]
    if phase.step == "closing":
        workers = track.parallel.idle_workers
        return [CloseItems(f"items-{track.step_id}/close", workers, track.settings)]
    queue = queue_stream(track.name)
    effects: list[Effect] = [Supervise(queue, queue)]
    for one in track.parallel.items:
        key, stream = f"item-{one.number}", f"track/{track.name}{ITEM_MARK}{one.number}"
        effects.append(Supervise(stream, stream))
        effects.append(
            AwaitReport(f"{key}/report-{one.reports + 1}", one.number, stream, one.report)
        )
        if not one.report.version:
            effects.append(Tell(f"{key}/start", stream, start_of(track, one)))
        elif not one.is_current:
            effects.append(Tell(f"{key}/steer-{one.controls.version}", stream, steer(track, one)))
    return effects


def start_of(track: Track, one: ItemInHand) -> m.Start:
    plan, baseline = plan_rules.with_added_items(track), track.run.baseline
    assert plan
    item = next(item for item in plan.items if item.key == one.key)
    start = (
        CheckedTree(baseline.tree, track.parallel.checks, baseline.results) if baseline else None
    )
    brief = ItemBrief(
        replace(plan, items=(item,), gates=(), skipped=()),
        one.iteration,
        memory.recall(track),
        tuple(prompts.notes_for_item(track, item)),
        start or CheckedTree(""),
        one.controls,
        one.previous,
    )
    return m.Start(assignment_of(track.assignment, one), settings_of(track, one), item=brief)


def assignment_of(whole: Assignment, one: ItemInHand) -> Assignment:
    assert whole.worktree
    return Assignment(
        name=one.worker.track,
        id=f"{whole.id}{ITEM_MARK}{one.number}",
        task=whole.task,
        workspace=one.worker.workspace,
        subfolder=whole.subfolder,
        branch=one.worker.branch,
        worktree=replace(whole.worktree, base=one.worker.base, base_branch=whole.branch),
        machine=whole.machine,
        commit_style=whole.commit_style,
    )


def settings_of(track: Track, one: ItemInHand) -> Settings:
    """The whole keeps the other limits, and does the notifying."""
    return replace(
        track.settings,
        parallel=None,
        detach=False,
        plan_first=False,
        max_time=track.settings.max_time - one.began,
        max_tokens=None,
        max_cost=None,
        notify_command=None,
        notify_webhook=None,
        notify_desktop=False,
    )


def steer(track: Track, one: ItemInHand) -> m.Steer:
    """Only the settings that a person has changed, since its agent or model may be its own."""
    settings = settings_of(track, one)
    keys = sorted({"max_time", *one.changed_settings})
    changes = tuple((key, getattr(settings, key)) for key in keys)
    return m.Steer(one.controls, changes)


def landing_effect(track: Track) -> Effect:
    assert track.item
    key, queue = f"{track.name}/land-{track.step_id}", queue_stream(parent_of(track.name))
    join = Tell(key, queue, Promote(request_of(track)))
    if track.run.halt is not Halt.STOP_NOW and not track.item.controls.dropped:
        return join
    return TellAll(f"{key}/leave", (join, Tell(f"{key}/leave", queue, LeaveQueue(track.name))))


def request_of(track: Track) -> PromotionRequested:
    item, worktree, results = track.item, track.assignment.worktree, track.run.latest_results
    assert item
    assert worktree
    assert worktree.base_branch
    findings, [plan_item] = track.iteration.findings, item.brief.plan.items
    title = plan_rules.plain_title(item.brief.plan, plan_item.key)
    agent = track.author
    work = ItemWork(
        track.name,
        track.step_id,
        item.brief.plan,
        message(track.assignment.commit_style, title, item.commit_text or CommitText(), agent),
        track.item_base,
        track.work.first_results,
        results,
        results_stand=item.checks == track.settings.checks and not findings.undelivered,
        pristine=findings.pristine,
    )
    into, turns = worktree.base_branch, track.run.spent.turns
    return PromotionRequested("", track.work.tree, into, track.settings, (), turns, item=work)
