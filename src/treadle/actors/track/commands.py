"""How a track answers a person's commands."""

from collections.abc import Mapping, Sequence
from functools import reduce

from msgspec.structs import replace

from treadle.actors.inbox import Action, ItemKind, Settle
from treadle.actors.track import events as e
from treadle.actors.track import inbox, merges, plan_edits, repairs
from treadle.actors.track import messages as m
from treadle.actors.track.event_builders import end_wait, queue_prompt
from treadle.actors.track.evolve import evolve
from treadle.actors.track.limits import MAX_QUEUED, MAX_SAID, MAX_STANDING
from treadle.actors.track.proceed import all_blocked, limit_met
from treadle.actors.track.state import UNSTARTED, Paused, Track, Waiting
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


def start(track: Track, command: m.Start) -> list[e.Event]:
    if track is not UNSTARTED:
        raise Refusal(f'a track named "{track.name}" exists already.')
    started = e.TrackStarted(
        command.assignment,
        command.settings,
        command.plan,
        command.handover,
        command.by,
        command.item,
    )
    if command.policy:
        return [started, e.TrackStoodBy(), e.RepairEnabled(command.policy, command.by)]
    return [started]


def resume(track: Track, command: m.Resume, now: Instant) -> list[e.Event]:
    complete = track.conclusion and track.conclusion.outcome is Outcome.COMPLETE
    if complete and not command.force and not track.has_requests:
        raise Refusal(f"{track.name} is complete. To continue anyway, add --force.")
    events = change(track, command.changes, command.by)
    if (item := track.inbox.question) and inbox.KINDS[item.kind].approved_by_resume:
        events += inbox.settle(track, Settle(item.id, Action.APPROVE, command.by or "resume"), now)
    if isinstance(track.phase, Waiting) and track.phase.reason != "background":
        events += end_wait(track, now)
    waits_on_items = track.needs_person and track.plan_as_agent_left_it and all_blocked(track)
    halted = track.run.halt or track.inactive or isinstance(track.phase, Paused)
    if halted or waits_on_items or track.parallel.items:
        events.append(e.TrackResumed(command.by))
    return events


def restart(track: Track, command: m.Restart) -> list[e.Event]:
    if not track.inactive:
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
    if "detach" in changed and old.detach and track.repairs.enabled_or_closing:
        raise Refusal(f"repair needs the daemon. First: treadle repair cancel {track.name}")
    events: list[e.Event] = [e.SettingsChanged(replace(old, **changes), changed, by)]
    if SESSION_SETTINGS.intersection(changed) and not track.session.discarded:
        events.append(e.SessionDiscarded())
    if "plan_first" in changed and track.run.drafting:
        events += drop_prompts_about_approach(track)
    return events + reconsider(track, changed) + (reopen(track) if "checks" in changed else [])


def drop_prompts_about_approach(track: Track) -> list[e.Event]:
    """But for a person's own, and one that an open question is about."""
    asked = {item.subject for item in (track.inbox.question, track.inbox.displaced) if item}
    stale = (one for one in track.queue if not one.said_by and one.id not in asked)
    return [e.PromptWithdrawn(one.id) for one in stale]


def reconsider(track: Track, changed: tuple[str, ...]) -> list[e.Event]:
    """An open question is dropped, and perhaps put again, when what it rested on has changed."""
    item = track.inbox.question
    if item is None or set(changed).isdisjoint(inbox.KINDS[item.kind].depends_on):
        return []
    events: list[e.Event] = [e.ItemSettled(item.id, Action.DISMISS, "a change of settings")]
    if item.kind is ItemKind.DENIED:
        events.append(e.DenialsSettled(granted=False))
    return events


def reopen(track: Track) -> list[e.Event]:
    """A correction that has not gone yet speaks of the old checks, so its claim is judged again."""
    stale = [e.PromptWithdrawn(one.id) for one in track.queue if one.kind == "correction"]
    return [*stale, e.ClaimReopened()] if stale and track.iteration.rejected else []


def halt(track: Track, command: m.RequestHalt) -> list[e.Event]:
    """A request can be made stronger, never milder."""
    if command.halt is Halt.PAUSE and track.inactive:
        raise Refusal(f"{track.name} has ended. To continue: treadle resume {track.name}")
    asked = Halt.PAUSE if isinstance(track.phase, Paused) else track.run.halt
    order = [None, *Halt]
    if track.inactive or order.index(command.halt) <= order.index(asked):
        return []
    return [e.HaltRequested(command.halt, command.conclusion, command.by)]


def attach(track: Track, by: str) -> list[e.Event]:
    require_no_attempt(track)
    if not (track.inactive or (track.resting and not track.must_read_plan)):
        raise Refusal(f"{track.name} is at work. First: treadle pause {track.name}")
    return [e.PersonAttached(by)]


def remove(track: Track, by: str) -> list[e.Event]:
    if not track.ended_for_good or track.remote.task:
        raise Refusal(f"{track.name} has not ended. First: treadle stop {track.name} --now")
    return [] if track.removed else [e.TrackRemoved(by)]


def enable_repair(track: Track, command: m.EnableRepair) -> list[e.Event]:
    require_no_attempt(track)
    changes = change(track, command.changes, command.by)
    return [
        *changes,
        *repairs.withdraw_notices(track, "new terms"),
        e.RepairEnabled(command.policy, command.by),
    ]


def merge(track: Track, command: m.Merge) -> list[e.Event]:
    require_no_attempt(track)
    wake = [e.TrackResumed(command.by)] if wakes_on_prompt(track) else []
    return [*merges.request(track, command), *repairs.withdraw_notices(track, "a merge"), *wake]


def steer(track: Track, command: m.Steer, now: Instant) -> list[e.Event]:
    """An item's track takes each difference in its controls as it would a person's command."""
    assert track.item
    old, new = track.item.controls, command.controls
    if new.version <= old.version or track.item.end:
        return []
    events: list[e.Event] = []

    def take(step: Sequence[e.Event]) -> None:
        nonlocal track
        track = reduce(evolve, step, track)
        events.extend(step)

    take([e.ControlsReceived(new)])
    take(change(track, dict(command.changes)))
    take([e.PromptQueued(words) for words in new.words[len(old.words) :]])
    for answer in new.answers[len(old.answers) :]:
        take(inbox.settle(track, answer, now))
    if new.dropped:
        take(plan_edits.withdraw_question(track, "a change in the plan"))
    if new.halt and not track.inactive:
        take(halt(track, m.RequestHalt(new.halt)))
    elif not new.halt and (old.halt or new.resumes > old.resumes):
        take(resume(track, m.Resume(), now))
    return events


# A person's own prompts join the same queue as Treadle's, ahead of them.


def say(track: Track, command: m.Say, now: Instant) -> list[e.Event]:
    if len(command.text) > MAX_SAID:
        raise Refusal(
            f"a prompt may have {MAX_SAID:,} characters, and this has {len(command.text):,}. "
            "Put the text in a file, and tell the agent to read that."
        )
    if len(track.user_prompts) >= MAX_QUEUED:
        raise Refusal(
            f"{track.name} has {MAX_QUEUED} prompts waiting. "
            f"To see or withdraw them: treadle queue {track.name}"
        )
    standing = sum(len(prompt.text) for prompt in track.standing_prompts) + len(command.text)
    if command.always and standing > MAX_STANDING:
        raise Refusal(
            f"what is said with --always may have {MAX_STANDING:,} characters in all, and this "
            f"would make {standing:,}. To see or withdraw the rest: treadle queue {track.name}"
        )
    item = None if command.always or command.reviewed_tree else track.inbox.question
    if item and inbox.KINDS[item.kind].answered_by_say:
        if not command.may_answer:
            raise Refusal(
                f"these words would answer {item.id}, and only a person may. "
                f'Ask the person to type: treadle answer {item.id} "TEXT"'
            )
        answer = Settle(item.id, Action.ANSWER, command.by, command.text)
        return [
            queue_prompt(track, "person", event.prompt.text, said_by=command.by)
            if isinstance(event, e.PromptQueued)
            else event
            for event in inbox.settle(track, answer, now)
        ]
    queued = queue_prompt(track, "person", command.text, said_by=command.by, always=command.always)
    queued = e.PromptQueued(replace(queued.prompt, reviewed_tree=command.reviewed_tree))
    if command.may_wake and wakes_on_prompt(track):
        handing_over = change(track, {"detach": True}, command.by) if command.detach else []
        return [queued, *handing_over, e.TrackResumed(command.by)]
    if isinstance(track.phase, Waiting) and track.phase.reason == "retry":
        return [queued, *end_wait(track, now)]
    return [queued]


def wakes_on_prompt(track: Track) -> bool:
    """At a limit no turn could follow, and waking would only cost the track its outcome."""
    return track.inactive and not limit_met(track)


def withdraw(track: Track, command: m.Withdraw) -> list[e.Event]:
    if all(prompt.id != command.prompt for prompt in track.queue + track.standing_prompts):
        raise Refusal(
            f"{command.prompt} is not waiting: it has been sent or withdrawn, or never was. "
            f"To see those that are: treadle queue {track.name}"
        )
    if (
        track.inbox.fault
        and track.inbox.displaced
        and track.inbox.displaced.subject == command.prompt
    ):
        raise Refusal(f"first settle the fault {track.inbox.fault.id}. To see it: treadle inbox")
    events: list[e.Event] = [e.PromptWithdrawn(command.prompt, command.by)]
    if track.inbox.question and track.inbox.question.subject == command.prompt:
        events.append(e.ItemSettled(track.inbox.question.id, Action.DISMISS, command.by))
    return events
