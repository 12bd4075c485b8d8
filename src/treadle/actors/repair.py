"""A repair is one attempt to turn a red commit green. Its last verdict comes from GitHub."""

import shlex
from collections.abc import Iterator
from enum import StrEnum, auto
from typing import assert_never

from msgspec.structs import replace

from treadle.actors import repair_protocol
from treadle.actors.ci import CONFLICTS, CiCheck, CiObserved, CiStatus, Observe
from treadle.actors.repair_protocol import Answered, CallOff, Result, Trigger, Worked
from treadle.engine.actor import Actor, Effect, EffectResult, Faulted, Instant, Tagged, Tell, Value
from treadle.errors import Refusal
from treadle.text.shorten import listed

# A repair's events. Their names and fields are a storage format.


class RepairTriggered(Tagged, frozen=True):
    trigger: Trigger


class RerunRequested(Tagged, frozen=True):
    pass


class RerunStarted(Tagged, frozen=True):
    """The failed jobs are running again: because we asked, or because somebody else did."""

    ours: bool


class FailureConfirmed(Tagged, frozen=True):
    failures: tuple[CiCheck, ...]


class EvidenceGathered(Tagged, frozen=True):
    evidence: str


class WorkspaceLent(Tagged, frozen=True):
    pass


class DispatchConfirmed(Tagged, frozen=True):
    pass


class DispatchDeferred(Tagged, frozen=True):
    pass


class ObstacleMet(Tagged, frozen=True):
    reason: str
    access: bool = False
    """GitHub cannot be asked. The obstacle is gone as soon as it can."""


class ObstacleCleared(Tagged, frozen=True):
    by: str


class WorkFinished(Tagged, frozen=True):
    work: Worked


class FixReady(Tagged, frozen=True):
    commit: str
    diff: str
    doubts: tuple[str, ...] = ()
    """Why a person must see it before it is pushed."""


class PushApproved(Tagged, frozen=True):
    by: str


class FixPushed(Tagged, frozen=True):
    pass


class RepairDecided(Tagged, frozen=True):
    """It ends once the agent is gone, and any work that was not pushed is under a private ref."""

    result: Result
    summary: str
    checks: tuple[CiCheck, ...] = ()
    """What CI says of the repaired commit."""


class FixSetAside(Tagged, frozen=True):
    ref: str | None
    """None if there was no work to keep."""


Progress = (
    RerunRequested
    | RerunStarted
    | FailureConfirmed
    | EvidenceGathered
    | WorkspaceLent
    | DispatchConfirmed
    | DispatchDeferred
    | ObstacleMet
    | ObstacleCleared
    | WorkFinished
    | FixReady
    | PushApproved
    | FixPushed
    | FixSetAside
)
Event = RepairTriggered | Progress | RepairDecided


# A repair's state.


class Stage(StrEnum):
    RERUNNING = auto()
    AWAITING_RERUN = auto()  # Until a re-run has finished.
    GATHERING = auto()
    QUEUED = auto()
    CONFIRMING = auto()
    WORKING = auto()
    VETTING = auto()
    REVIEW = auto()
    PUSHING = auto()
    AWAITING = auto()
    CLOSING = auto()
    OVER = auto()


class Repair(Value, frozen=True):
    trigger: Trigger
    failures: tuple[CiCheck, ...]
    stage: Stage = Stage.GATHERING
    step: int = 0
    """Rises with each event, so that no request or effect is ever taken for an earlier one."""
    reran: bool = False
    evidence: str = ""
    obstacle: ObstacleMet | None = None
    work: Worked | None = None
    fix: FixReady | None = None
    pushed: bool = False
    decision: RepairDecided | None = None
    ref: str | None = None

    @property
    def charged(self) -> bool:
        return self.work is not None and self.work.prompted


# How each event changes a repair.


def evolve(repair: Repair | None, event: Event) -> Repair:
    if isinstance(event, RepairTriggered):
        return Repair(event.trigger, event.trigger.failures)
    assert repair is not None
    repair = replace(repair, step=repair.step + 1)
    return decided(repair, event) if isinstance(event, RepairDecided) else advanced(repair, event)


def advanced(repair: Repair, event: Progress) -> Repair:
    match event:
        case RerunRequested():
            return replace(repair, stage=Stage.RERUNNING)
        case RerunStarted(ours):
            return replace(repair, stage=Stage.AWAITING_RERUN, reran=ours)
        case FailureConfirmed(failures):
            return replace(
                repair, stage=Stage.PUSHING if repair.fix else Stage.GATHERING, failures=failures
            )
        case EvidenceGathered(evidence):
            return replace(repair, stage=Stage.QUEUED, evidence=evidence)
        case WorkspaceLent():
            return replace(repair, stage=Stage.CONFIRMING)
        case DispatchConfirmed():
            return replace(repair, stage=Stage.WORKING)
        case DispatchDeferred():
            return replace(repair, stage=Stage.CLOSING if repair.decision else Stage.QUEUED)
        case ObstacleMet():
            stage = Stage.QUEUED if repair.stage is Stage.CONFIRMING else repair.stage
            return replace(repair, stage=stage, obstacle=event)
        case ObstacleCleared():
            return replace(repair, obstacle=None)
        case WorkFinished(work):
            stage = Stage.CLOSING if repair.decision else Stage.VETTING
            return replace(repair, stage=stage, work=work)
        case FixReady():
            return replace(repair, stage=Stage.REVIEW if event.doubts else Stage.PUSHING, fix=event)
        case PushApproved():
            return replace(repair, stage=Stage.PUSHING)
        case FixPushed():
            stage = Stage.OVER if repair.decision else Stage.AWAITING
            return replace(repair, stage=stage, pushed=True, obstacle=None)
        case FixSetAside(ref):
            return replace(repair, stage=Stage.OVER, ref=ref)
        case _:
            assert_never(event)


def decided(repair: Repair, decision: RepairDecided) -> Repair:
    unsaved = repair.charged and not repair.pushed
    stage = (
        Stage.WORKING if repair.stage is Stage.WORKING else Stage.CLOSING if unsaved else Stage.OVER
    )
    return replace(repair, stage=stage, decision=decision, obstacle=None)


# What a repair hears from its effects. Its track's messages are in `actors.repair_protocol`.


class Reran(EffectResult, frozen=True):
    begun: bool
    """False if these failures cannot be run again."""


class Gathered(EffectResult, frozen=True):
    evidence: str


class Confirmed(EffectResult, frozen=True):
    """How things stood just now. Unless the failure stood with no obstacle, nothing was done."""

    ci_status: CiStatus
    obstacle: str = ""


class Vetted(EffectResult, frozen=True):
    commit: str
    diff: str
    workflows: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    """The tests and test configuration that were changed, and likewise the workflow files."""
    unwatched: tuple[str, ...] = ()
    """Changed tests that no local check runs."""


class Pushed(EffectResult, frozen=True):
    pass


class FixSaved(EffectResult, frozen=True):
    ref: str | None


Message = Trigger | Answered | CallOff | CiObserved | EffectResult | Faulted


# A repair's decisions.


def decide(repair: Repair | None, message: Message, now: Instant) -> list[Event]:
    if isinstance(message, repair_protocol.Trigger):
        return [] if repair else begin(message)
    if repair is None:
        return []
    match message:
        case repair_protocol.CallOff(result, summary):
            return [] if repair.decision else [RepairDecided(result, summary)]
        case repair_protocol.Answered(step, answer):
            return on_answer(repair, answer) if step == repair.step else []
        case _ if all(effect.key != message.key for effect in pending(repair)):
            return []
        case CiObserved(_, ci_status):
            return on_ci_status(repair, ci_status)
        case Faulted(_, error) if repair.stage is Stage.CLOSING:
            return [FixSetAside(None)]  # The work stays where it is, in the workspace.
        case Faulted(_, error) if repair.obstacle or repair.stage in (Stage.WORKING, Stage.OVER):
            raise Refusal(error)  # It becomes the track's fault.
        case Faulted(_, error):
            return [ObstacleMet(error)]
        case _:
            return take_result(repair, message)


def begin(trigger: repair_protocol.Trigger) -> list[Event]:
    first = end_if_unrepairable(trigger.failures) or (
        [RerunRequested()] if trigger.policy.rerun_flaky else []
    )
    return [RepairTriggered(trigger), *first]


def end_if_unrepairable(failures: tuple[CiCheck, ...]) -> list[Event]:
    if any(failure.state == "failed" for failure in failures):
        return []
    causes = listed([f"{failure.name} ({failure.detail})" for failure in failures])
    return [RepairDecided(Result.UNREPAIRABLE, f"No edit can fix this: {causes}.")]


def on_ci_status(repair: Repair, ci_status: CiStatus) -> list[Event]:
    if ci_status.trouble:
        # A working agent needs nothing of GitHub, and access is confirmed again before a push.
        busy = repair.obstacle or repair.stage in (Stage.WORKING, Stage.VETTING, Stage.REVIEW)
        return [] if busy else [ObstacleMet(ci_status.trouble, access=True)]
    if repair.obstacle and repair.obstacle.access:
        return [ObstacleCleared("GitHub")]
    if repair.fix and ci_status.tip == repair.fix.commit:
        return judge(repair, ci_status) if repair.pushed else [FixPushed()]
    if ci_status.tip != repair.trigger.sha:
        moved = f"moved on to {ci_status.tip[:8]}" if ci_status.tip else "been deleted"
        return [RepairDecided(Result.SUPERSEDED, f"The branch has {moved}.")]
    if repair.pushed:  # GitHub has yet to show the push.
        return []
    if ci_status.clears(repair.failures):
        if any(check.name == one.name for check in ci_status.checks for one in repair.failures):
            return [RepairDecided(Result.SUPERSEDED, "The checks passed when they were run again.")]
        return [RepairDecided(Result.SUPERSEDED, "The checks that count have passed.")]
    if repair.stage is Stage.AWAITING_RERUN and ci_status.red and ran_again(repair, ci_status):
        return [FailureConfirmed(ci_status.failures), *end_if_unrepairable(ci_status.failures)]
    return []


def ran_again(repair: Repair, ci_status: CiStatus) -> bool:
    """Just after we ask for a re-run, GitHub may still show the attempt that failed."""
    before = {failure.run: failure.run_attempt for failure in repair.failures}
    again = (
        check.run_attempt > before[check.run] for check in ci_status.checks if check.run in before
    )
    return not repair.reran or any(again)


def judge(repair: Repair, ci_status: CiStatus) -> list[Event]:
    """What CI says of the repaired commit."""
    assert ci_status.tip is not None
    commit = ci_status.tip[:8]
    if ci_status.red:
        failing = listed([failure.name for failure in ci_status.failures])
        return [RepairDecided(Result.STILL_RED, f"{commit} fails {failing}.", ci_status.checks)]
    if ci_status.clears(repair.failures):
        return [RepairDecided(Result.GREEN, f"{commit} passes its checks.", ci_status.checks)]
    if ci_status.conflicted and not ci_status.running:
        return [RepairDecided(Result.FAILED, f"{commit} {CONFLICTS}.", ci_status.checks)]
    return []


def on_answer(repair: Repair, answer: repair_protocol.Answer) -> list[Event]:
    match answer:
        case repair_protocol.WorkspaceGranted():
            return [WorkspaceLent()]
        case repair_protocol.Busy():
            return [DispatchDeferred()]
        case repair_protocol.Worked() if answer.complete or repair.decision:
            return [WorkFinished(answer)]
        case repair_protocol.Worked():
            failed = f"The agent gave no fix that passed: {answer.reason}."
            return [WorkFinished(answer), RepairDecided(Result.FAILED, failed)]
        case repair_protocol.Decided(approved=False, by=by):
            return [RepairDecided(Result.REJECTED, f"{by} rejected it.")]
        case repair_protocol.Decided(by=by):
            return [ObstacleCleared(by) if repair.obstacle else PushApproved(by)]


def take_result(repair: Repair, result: EffectResult) -> list[Event]:
    match result:
        case Reran(begun=begun):
            return [RerunStarted(ours=True) if begun else FailureConfirmed(repair.failures)]
        case Gathered(evidence=evidence):
            return [EvidenceGathered(evidence)]
        case Confirmed(ci_status=ci_status, obstacle=obstacle):
            if events := on_ci_status(repair, ci_status):
                return events
            if not ci_status.red:
                return [RerunStarted(ours=False)]
            return [ObstacleMet(obstacle) if obstacle else DispatchConfirmed()]
        case Vetted() if not result.diff:
            return [RepairDecided(Result.FAILED, "The agent changed nothing.")]
        case Vetted():
            return [FixReady(result.commit, result.diff, tuple(doubts(repair, result)))]
        case Pushed():
            return [FixPushed()]
        case FixSaved(ref=ref):
            return [FixSetAside(ref)]
    raise TypeError(result)


def doubts(repair: Repair, fix: Vetted) -> Iterator[str]:
    """Why a fix may not be pushed without a person."""
    assert repair.work is not None
    if not repair.trigger.policy.push:
        yield "Treadle has no authority to push"
    if fix.workflows:
        yield f"it edits {listed(fix.workflows)}"
    if tests := fix.unwatched + (() if repair.work.reproduced else fix.tests):
        yield f"no local check can vouch for its edits to {listed(tests)}"


# What ought to be happening for a repair.


class Step(Effect, frozen=True):
    trigger: Trigger


class Rerun(Step, frozen=True):
    """Have GitHub run the failed jobs again, unless it has begun to."""


class Gather(Step, frozen=True):
    failures: tuple[CiCheck, ...]


class Confirm(Step, frozen=True):
    """Look at GitHub afresh and, if the failure stands, bring the workspace to the red commit."""


class Vet(Step, frozen=True):
    """Make the accepted tree one commit on top of the red one, and find what that changes."""

    tree: str


class Push(Step, frozen=True):
    """Answer `Pushed` if the commit is on the branch. Otherwise confirm, then fast-forward it."""

    commit: str


class SaveFix(Step, frozen=True):
    """Keep the work under a private ref, or answer `Pushed` if a push beat the decision."""

    commit: str | None


def pending(repair: Repair | None) -> list[Effect]:
    if repair is None:
        return []
    trigger = repair.trigger
    # While it confirms, it goes on wanting the workspace that it was lent.
    step = repair.step - (repair.stage is Stage.CONFIRMING)
    wanted = repair_protocol.RepairRequested(trigger.number, step, request_to_track(repair))
    return [
        Tell(f"repair-{trigger.number}/{step}", f"track/{trigger.track}", wanted),
        *stage_effects(repair),
    ]


def request_to_track(repair: Repair) -> repair_protocol.RepairRequest:
    fix, decision = repair.fix, repair.decision
    if repair.obstacle:
        return repair_protocol.Person("obstacle", repair.obstacle.reason)
    match repair.stage:
        case Stage.QUEUED | Stage.CONFIRMING:
            return repair_protocol.UseWorkspace()
        case Stage.WORKING:
            return repair_protocol.Work(repair.evidence, interrupt=decision is not None)
        case Stage.REVIEW if fix:
            policy, doubts = repair.trigger.policy, "; ".join(fix.doubts)
            branch = policy.branch
            summary = f"The fix {fix.commit[:8]} waits to be pushed to {branch}: {doubts}."
            if policy.hands_off:
                words = shlex.join([policy.remote, f"{fix.commit[:12]}:{branch}"])
                summary += f" That is the default branch, so push it yourself: git push {words}"
            return repair_protocol.Person("review", summary, fix.diff)
        case Stage.OVER if decision:
            kept = f" Its work is kept in {repair.ref}." if repair.ref else ""
            commit = fix.commit if fix and repair.pushed else None
            return repair_protocol.End(
                decision.result, decision.summary + kept, repair.charged, commit
            )
    return repair_protocol.Nothing()


def stage_effects(repair: Repair) -> Iterator[Effect]:
    trigger, commit = repair.trigger, repair.fix.commit if repair.fix else None
    key = f"{repair.stage}-{repair.step}"
    # A push is not interrupted by the sight of itself.
    if not repair.decision and (repair.obstacle or repair.stage is not Stage.PUSHING):
        yield Observe(f"observe-{repair.step}", trigger.policy)
    if repair.obstacle:
        return
    match repair.stage:
        case Stage.RERUNNING:
            yield Rerun(key, trigger)
        case Stage.GATHERING:
            yield Gather(key, trigger, repair.failures)
        case Stage.CONFIRMING:
            yield Confirm(key, trigger)
        case Stage.VETTING if repair.work:
            yield Vet(key, trigger, repair.work.tree)
        case Stage.PUSHING if commit:
            yield Push(key, trigger, commit)
        case Stage.CLOSING:
            yield SaveFix(key, trigger, commit)


REPAIR: Actor[Repair | None] = Actor("repair", Event, None, decide, evolve, pending)
