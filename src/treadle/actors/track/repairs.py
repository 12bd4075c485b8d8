"""A track's part in CI repair: it keeps the count, opens each attempt, and serves its requests."""

from collections.abc import Iterator

from msgspec.structs import replace

from treadle.actors import repair_protocol
from treadle.actors.agent import Containment
from treadle.actors.ci import CONFLICTS, CiStatus, Observe
from treadle.actors.inbox import Action, ItemKind, Settlement
from treadle.actors.repair_protocol import Result
from treadle.actors.track import events as e
from treadle.actors.track import messages as m
from treadle.actors.track import prompts, wording
from treadle.actors.track.event_builders import add_notice, queue_prompt
from treadle.actors.track.state import Attempt, Track
from treadle.actors.track.values import Halt, Outcome
from treadle.engine.actor import Effect, Instant, Supervise, Tell, Timer
from treadle.errors import Refusal

KEY = "repairs"  # What the key of each effect here begins with.

# After these, the branch is still red and nothing more will be done for that commit.
GIVEN_UP = (Result.UNREPAIRABLE, Result.FAILED)
KINDS = {"review": ItemKind.REVIEW, "obstacle": ItemKind.OBSTACLE}


def cancel(track: Track, by: str) -> list[e.Event]:
    cancelled = e.RepairDisabled(Result.CANCELLED, f"Repair was cancelled by {by}.")
    return [cancelled] if track.repairs.enabled else []


def approve_push(track: Track, chosen: Settlement) -> list[e.Event]:
    if (policy := track.repairs.policy) and policy.hands_off:
        raise Refusal(f"repair was enabled without --push-default-branch. {chosen.item.summary}")
    return tell_repair(track, chosen)


def tell_repair(track: Track, chosen: Settlement) -> list[e.Event]:
    return [e.RepairAnswered(repair_protocol.Decided(chosen.action is Action.APPROVE, chosen.by))]


def halt(track: Track, command: m.RequestHalt) -> list[e.Event]:
    """Cancel repair on a stop: whoever stops a track does not expect it to wake."""
    return [] if command.halt is Halt.PAUSE else cancel(track, "a request to stop")


def expire() -> list[e.Event]:
    return [e.RepairDisabled(Result.EXPIRED, "The deadline for repair has passed.")]


def on_ci_status(track: Track, ci_status: CiStatus) -> list[e.Event]:
    """However often a red commit is seen, it gets one attempt."""
    repairs, policy = track.repairs, track.repairs.policy
    assert policy is not None
    told = any(item.kind is ItemKind.ACCESS for item in track.inbox.notices)
    if ci_status.trouble:
        return [] if told else [add_notice(track, ItemKind.ACCESS, ci_status.trouble, "")]
    still_hopeless = ci_status.tip == repairs.unfixable_sha and not ci_status.fixable
    known = ci_status.tip in repairs.seen or still_hopeless
    conflict_told = ci_status.tip == repairs.conflicted_sha
    outdated = told or not (known or conflict_told) or ci_status.clears(())
    if outdated and (withdrawn := withdraw_notices(track, "a change on GitHub")):
        return withdrawn
    if ci_status.tip and ci_status.conflicted and not (conflict_told or ci_status.failures):
        return [e.ConflictSeen(ci_status.tip), report(track, f"{policy.branch} {CONFLICTS}.")]
    if not ci_status.red or ci_status.tip is None or known:
        return []
    if repairs.used >= policy.attempts:
        summary = (
            f"{policy.branch} is still red after {repairs.used} of {policy.attempts} attempts."
        )
        return [e.RepairDisabled(Result.STILL_RED, summary), report(track, summary)]
    return [e.AttemptOpened(repairs.number + 1, ci_status.tip, ci_status.failures)]


def report(track: Track, summary: str) -> e.Event:
    return add_notice(track, ItemKind.REPAIR, summary, "\n".join(track.repairs.history))


def withdraw_notices(track: Track, by: str) -> list[e.Event]:
    ours = (item for item in track.inbox.notices if item.kind in (ItemKind.ACCESS, ItemKind.REPAIR))
    return [e.ItemSettled(item.id, Action.DISMISS, by) for item in ours]


def on_request(track: Track, asked: repair_protocol.RepairRequested) -> list[e.Event]:
    attempt, request = track.repairs.attempt, asked.request
    if attempt is None or asked.number != attempt.number or asked.step <= attempt.step:
        return []
    stale = (item for item in track.inbox.notices if item.kind in KINDS.values())
    events: list[e.Event] = [e.ItemSettled(item.id, Action.DISMISS, "the repair") for item in stale]
    if not isinstance(request, repair_protocol.End):
        return [*events, e.RepairAsked(asked.step, request)]
    events.append(e.AttemptClosed(request.result, request.summary, request.charged, request.commit))
    if request.result in (*GIVEN_UP, Result.EXPIRED):
        summary = f"{attempt.sha[:8]} was not repaired. {request.summary}"
        if request.result is Result.EXPIRED and request.commit:
            summary = (
                f"The fix {request.commit[:8]} was pushed, but the deadline passed before CI was "
                "green. If a check never finishes, enable repair with --ignore-check NAME."
            )
        events.append(report(track, summary))
    return events


def serve_request(track: Track, now: Instant) -> list[e.Event]:
    """Take the next step towards answering the attempt's request, if one can be taken now."""
    attempt, inactive, repairing = track.repairs.attempt, track.inactive, track.run.repairing
    if attempt is None or attempt.answer:
        return []
    if (policy := track.repairs.policy) and track.repairs.enabled and now >= policy.until:
        return expire()  # After a time without a host, the timer may not be the first to speak.
    match attempt.request:
        case repair_protocol.UseWorkspace() if inactive:
            return [e.RepairAnswered(repair_protocol.WorkspaceGranted())]
        case repair_protocol.Person(kind, summary, evidence) if not any(
            item.kind is KINDS[kind] for item in track.inbox.notices
        ):
            if kind == "review" and (report := wording.report(track)):
                evidence = f"{report}\n\nThe fix:\n{evidence}"
            return [add_notice(track, KINDS[kind], summary, evidence)]
        case repair_protocol.Work(_, interrupt) if repairing and inactive:
            # Until it has been told to cancel, the repair would take the stop for a failure.
            informed = interrupt or track.repairs.enabled
            return [e.RepairAnswered(worked(track, attempt))] if informed else []
        case repair_protocol.Work(_, interrupt) if repairing and (
            interrupt or track.repairs.disabled
        ):
            return [] if track.run.halt is Halt.STOP_NOW else [e.HaltRequested(Halt.STOP_NOW)]
        case repair_protocol.Work(evidence, interrupt=False) if inactive:
            begin: list[e.Event] = [
                e.RepairRunStarted(evidence),
                queue_prompt(track, "repair", prompts.REPAIR_NOW),
            ]
            return begin if track.repairs.enabled else []
        case repair_protocol.Work() if not repairing:
            return [e.RepairAnswered(repair_protocol.Busy())]
    return []


def worked(track: Track, attempt: Attempt) -> repair_protocol.Worked:
    conclusion = track.conclusion
    assert conclusion is not None
    return repair_protocol.Worked(
        prompted=track.run.turn_number > 0,
        complete=conclusion.outcome is Outcome.COMPLETE,
        reason=conclusion.reason,
        tree=track.work.tree,
        reproduced=attempt.reproduced and conclusion.verified,
    )


def containment(track: Track) -> Containment:
    """An agent that reads CI's text gets no token, whatever its own task was given."""
    usual, policy = track.settings.containment, track.repairs.policy
    return (
        replace(usual, pass_env=(), no_push=policy.remote)
        if track.run.repairing and policy
        else usual
    )


def effects(track: Track) -> Iterator[Effect]:
    repairs, policy, attempt = track.repairs, track.repairs.policy, track.repairs.attempt
    if policy is None:
        return
    if repairs.enabled:
        yield Timer(f"{KEY}/deadline-{repairs.times_enabled}", policy.until, wall_clock=True)
    if attempt is None:
        if repairs.enabled:
            # A new key has the branch reported again, for whatever the last report left undone.
            inbox = track.inbox
            step = (
                f"{repairs.times_enabled}-{repairs.number}-{inbox.item_count}-{len(inbox.notices)}"
            )
            yield Observe(f"{KEY}/observe-{step}", policy)
        return
    stream = f"repair/{track.name}/{attempt.number}"
    trigger = repair_protocol.Trigger(
        track.name, attempt.number, policy, attempt.sha, attempt.failures
    )
    yield Supervise(f"{KEY}/{stream}", stream)
    if attempt.step < 0:
        yield Tell(f"{KEY}/trigger", stream, trigger)
    elif repairs.disabled:
        yield Tell(f"{KEY}/call-off", stream, repair_protocol.CallOff(*repairs.disabled))
    if attempt.answer:
        yield Tell(
            f"{KEY}/answer-{attempt.step}",
            stream,
            repair_protocol.Answered(attempt.step, attempt.answer),
        )
