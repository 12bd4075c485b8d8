"""Routes each message to its decision, then takes the steps that follow from it."""

from functools import reduce
from typing import assert_never

from treadle.actors.ci import CiObserved
from treadle.actors.inbox import Settle
from treadle.actors.landing_protocol import LandingOver
from treadle.actors.outbox import Notified, with_notifications
from treadle.actors.plans import PlanSnapshot
from treadle.actors.repair_protocol import RepairRequested
from treadle.actors.track import (
    commands,
    inbox,
    item_track,
    notifications,
    plan_edits,
    pull_request,
    repairs,
    replies,
    rounds,
    verdicts,
    workspace_move,
)
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.event_builders import end_wait
from treadle.actors.track.evolve import evolve
from treadle.actors.track.pending import last_tree_key, pending, plan_key, remote_task_key
from treadle.actors.track.proceed import proceed
from treadle.actors.track.state import Track
from treadle.actors.turns import BackgroundResult, Closed, PermissionWanted, TurnOver, Used
from treadle.engine.actor import EffectResult, Elapsed, Faulted, Instant, Told
from treadle.errors import Refusal


def decide(track: Track, message: m.Message, now: Instant) -> list[e.Event]:
    events: list[e.Event] = []
    step = handle_message(track, message, now)
    while step:
        for event in step:
            track, recorded = apply_and_notify(track, event)
            events += recorded
        step = proceed(track, now)
    return events


def apply_and_notify(track: Track, event: e.Event) -> tuple[Track, list[e.Event]]:
    if not notifications.in_use(track):
        return evolve(track, event), [event]
    return with_notifications(track, event, evolve, notifications.queue, lambda now: now.inbox.ids)


def handle_message(track: Track, message: m.Message, now: Instant) -> list[e.Event]:
    if isinstance(message, m.Command):
        return handle_command(track, message, now)
    if isinstance(message, Notified | Faulted) and track.outbox.awaits(message.key):
        return [track.outbox.record(message, now)]
    if isinstance(message, EffectResult | CiObserved | Elapsed | Faulted):
        return handle_result(track, message, now) if is_pending(track, message.key) else []
    match message:
        case Notified() | Told():
            return []
        case m.Steer():
            return commands.steer(track, message, now)
        case LandingOver():
            return item_track.finish_landing(track, message)
        case RepairRequested():
            return repairs.on_request(track, message)
        case Used():
            return replies.count_usage(track, message)
        case PermissionWanted():
            return replies.ask_permission(track, message, now)
        case BackgroundResult():
            return replies.wake(track, message, now)
        case TurnOver():
            return replies.end_turn(track, message, now)
        case Closed(step_id):
            return [e.AgentGone()] if track.awaits_close(step_id) else []
        case _:
            assert_never(message)


def handle_command(track: Track, command: m.Command, now: Instant) -> list[e.Event]:  # noqa: C901
    if track.removed and not isinstance(command, m.Remove | m.Relocate | m.RequestHalt):
        raise Refusal(f"{track.name} was removed. Only its log is left: treadle log {track.name}")
    match command:
        case m.Start():
            return commands.start(track, command)
        case m.Resume():
            return commands.resume(track, command, now)
        case m.Change():
            return commands.change(track, command.changes, command.by)
        case m.Restart():
            return commands.restart(track, command)
        case m.RequestHalt():
            return [*commands.halt(track, command), *repairs.halt(track, command)]
        case m.Move():
            return workspace_move.move(track, command, now)
        case m.Relocate(assignment):
            return workspace_move.relocate(track, assignment)
        case m.RequestRemoteTask(remote_task):
            return [e.RemoteTaskRequested(remote_task)]
        case m.Say():
            return commands.say(track, command, now)
        case m.Skip():
            return plan_edits.skip(track, command)
        case m.Attach(by):
            return commands.attach(track, by)
        case m.Withdraw():
            return commands.withdraw(track, command)
        case m.Merge():
            return commands.merge(track, command)
        case m.RequestPull():
            return pull_request.request(track, command)
        case m.Remove(by):
            return commands.remove(track, by)
        case m.EnableRepair():
            return commands.enable_repair(track, command)
        case m.CancelRepair():
            return repairs.cancel(track, command.by)
        case Settle():
            return inbox.settle(track, command, now)
        case _:
            assert_never(command)


def handle_result(
    track: Track, result: EffectResult | CiObserved | Elapsed | Faulted, now: Instant
) -> list[e.Event]:
    match result:
        case CiObserved(_, ci_status):
            return repairs.on_ci_status(track, ci_status)
        case Elapsed(key):
            return repairs.expire() if key.startswith(repairs.KEY) else end_wait(track, now)
        case m.RemoteTaskDone():
            return workspace_move.finish_remote_task(result)
        case m.PullOpened():
            return pull_request.record(track, result)
        case Faulted(key, error) if key == remote_task_key(track):
            is_pull = track.remote.task == "pull_request"
            return (pull_request.fail if is_pull else workspace_move.fail_remote_task)(track, error)
        case Faulted(key, error) if key == plan_key(track):
            return plan_edits.record_reading(track, PlanSnapshot(error=error))
        case Faulted() | m.WorktreeGone() if result.key == last_tree_key(track):
            return [e.LastTreeRecorded()]
        case Faulted():
            return inbox.report_fault(track, result)
        case m.Prepared():
            return inbox.report_preparation(track, result)
        case m.PlanRead(_, reading):
            return plan_edits.record_reading(track, reading)
        case m.Snapshot(plan=PlanSnapshot() as reading):
            adopted = plan_edits.adopt_if_misread(track, reading)
            return adopted + rounds.record(reduce(evolve, adopted, track), result)
        case m.WorktreeGone():
            return verdicts.lose_worktree(track)
        case m.WorkSaved():
            return verdicts.record_save(track, result)
        case m.EditsSetAside():
            return inbox.report_blocked(track, result)
    return record_plain_result(result) or rounds.record(track, result)


def record_plain_result(result: EffectResult) -> list[e.Event]:
    """For the results that call for no decision."""
    match result:
        case m.SlotFree():
            return [e.SlotGranted()]
        case m.Merged(_, onto, conflicts):
            return [e.MergeApplied(onto, conflicts)]
        case m.LastTree(_, tree):
            return [e.LastTreeRecorded(tree)]
        case m.TornDown(_, ran):
            return [e.TeardownFinished(ran)]
        case m.ItemsBase(_, commit):
            return [e.ItemsBaseRecorded(commit)]
        case m.Reported(_, number, report):
            return [e.ItemReported(number, report)]
        case m.ItemsCleared(_, kept):
            return [e.ItemsClosed(kept)]
    return []


def is_pending(track: Track, key: str) -> bool:
    return any(effect.key == key for effect in pending(track))
