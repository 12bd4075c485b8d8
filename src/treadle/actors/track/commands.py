"""How a track answers a person's commands."""

from collections.abc import Mapping

from msgspec.structs import replace

from treadle.actors.inbox import Action, ItemKind
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track.state import UNSTARTED, Ended, Paused, Track, Waiting
from treadle.actors.track.steps import end_wait
from treadle.actors.track.values import Halt, Outcome
from treadle.engine.actor import Instant
from treadle.errors import Refusal

# A conversation cannot move to another program, and it keeps its model and its briefing.
SESSION_SETTINGS = {
    "agent",
    "agent_command",
    "model",
    "effort",
    "plan_first",
    "permissions",
    "block_tools",
    "pass_env",
    "sandbox",
    "sandbox_command",
    "sandbox_write",
}

RESTS_ON = {
    ItemKind.FEEDBACK: {"checks", "interaction"},
    ItemKind.GUARD: {"checks", "guard", "allow_test_changes"},
    ItemKind.PLAN: {"plan_first"},
    ItemKind.DENIED: {"agent", "agent_command", "permissions", "block_tools"},
}


def start(track: Track, command: m.Start) -> list[e.Event]:
    if track is not UNSTARTED:
        raise Refusal(f'a track named "{track.name}" exists already.')
    started = e.TrackStarted(
        command.assignment, command.settings, command.plan, command.handover, command.by
    )
    if command.policy:
        return [started, e.TrackStoodBy(), e.RepairEnabled(command.policy, command.by)]
    return [started]


def resume(track: Track, command: m.Resume, now: Instant) -> list[e.Event]:
    complete = track.conclusion and track.conclusion.outcome is Outcome.COMPLETE
    if complete and not command.force and not track.spoken_to:
        raise Refusal(f"{track.name} is complete. To go on anyway, add --force.")
    events = change(track, command.changes, command.by)
    if track.question and track.question.kind in (
        ItemKind.FAULT,
        ItemKind.SETUP,
        ItemKind.USAGE_LIMIT,
    ):
        events.append(e.ItemSettled(track.question.id, Action.APPROVE, command.by or "resume"))
    if track.question and track.question.kind is ItemKind.CHECK:
        events.append(e.ItemSettled(track.question.id, Action.APPROVE, command.by or "resume"))
        events.append(e.BaselineDropped())
    if isinstance(track.phase, Waiting) and track.phase.reason != "background":
        events += end_wait(track, now)
    if track.halt or isinstance(track.phase, Paused | Ended):
        events.append(e.TrackResumed(command.by))
    return events


def restart(track: Track, command: m.Restart) -> list[e.Event]:
    if not isinstance(track.phase, Ended):
        raise Refusal(f"{track.name} has not ended. First: treadle stop {track.name} --now")
    require_no_attempt(track)
    return [*change(track, command.changes, command.by), e.TrackRestarted(command.by)]


def require_no_attempt(track: Track) -> None:
    if track.repairs.attempt:
        raise Refusal(
            f"{track.name} has a repair under way. First: treadle repair cancel {track.name}"
        )


def change(track: Track, changes: Mapping[str, object], by: str = "") -> list[e.Event]:
    old = track.settings
    changed = tuple(key for key, value in changes.items() if getattr(old, key) != value)
    if not changed:
        return []
    if "detach" in changed and old.detach and track.assignment.anywhere:
        raise Refusal(f"{track.name} was started with --anywhere, so only a daemon can host it.")
    if "detach" in changed and old.detach and track.repairs.active:
        raise Refusal(f"repair needs the daemon. First: treadle repair cancel {track.name}")
    events: list[e.Event] = [e.SettingsChanged(replace(old, **changes), changed, by)]
    if SESSION_SETTINGS.intersection(changed) and not track.session.retired:
        events.append(e.SessionRetired())
    return events + reconsider(track, changed) + (reopen(track) if "checks" in changed else [])


def reconsider(track: Track, changed: tuple[str, ...]) -> list[e.Event]:
    """An open question is dropped, and perhaps put again, when what it rested on has changed."""
    item = track.question
    if item is None or not RESTS_ON.get(item.kind, set()).intersection(changed):
        return []
    events: list[e.Event] = [e.ItemSettled(item.id, Action.DISMISS, "a change of settings")]
    if item.kind is ItemKind.DENIED:
        events.append(e.DenialsSettled(granted=False))
    return events


def reopen(track: Track) -> list[e.Event]:
    """A correction that has not gone yet speaks of the old checks, so its claim is judged again."""
    stale = [e.PromptWithdrawn(one.id) for one in track.queue if one.kind == "correction"]
    return [*stale, e.ClaimReopened()] if stale and track.rejected else []


def halt(track: Track, command: m.RequestHalt) -> list[e.Event]:
    """A request can be made stronger, never milder."""
    if command.halt is Halt.PAUSE and isinstance(track.phase, Ended):
        raise Refusal(f"{track.name} has ended. To go on: treadle resume {track.name}")
    asked = Halt.PAUSE if isinstance(track.phase, Paused) else track.halt
    order = [None, *Halt]
    if isinstance(track.phase, Ended) or order.index(command.halt) <= order.index(asked):
        return []
    return [e.HaltRequested(command.halt, command.conclusion, command.by)]
