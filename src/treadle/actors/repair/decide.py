"""A repair's decisions."""

from collections.abc import Iterator

from treadle.actors import errands
from treadle.actors.base import Faulted, Instant
from treadle.actors.ci import CiCheck, Sighted, Sighting
from treadle.actors.errands import Result
from treadle.actors.repair import events as e
from treadle.actors.repair import messages as m
from treadle.actors.repair.pending import pending
from treadle.actors.repair.state import Repair, Stage
from treadle.errors import Refusal
from treadle.text.excerpts import listed


def decide(repair: Repair | None, message: m.Message, now: Instant) -> list[e.Event]:
    if isinstance(message, errands.Trigger):
        return [] if repair else begin(message)
    if repair is None:
        return []
    match message:
        case errands.CallOff(result, summary):
            return [] if repair.decision else [e.RepairDecided(result, summary)]
        case errands.Answered(step, answer):
            return hear(repair, answer) if step == repair.step else []
        case _ if all(effect.key != message.key for effect in pending(repair)):
            return []
        case Sighted(_, sighting):
            return see(repair, sighting)
        case Faulted(_, error) if repair.stage is Stage.CLOSING:
            return [e.FixSetAside(None)]  # The work stays where it is, in the workspace.
        case Faulted(_, error) if repair.obstacle or repair.stage in (Stage.WORKING, Stage.OVER):
            raise Refusal(error)  # It becomes the track's fault.
        case Faulted(_, error):
            return [e.ObstacleMet(error)]
        case _:
            return take_result(repair, message)


def begin(trigger: errands.Trigger) -> list[e.Event]:
    first = hopeless(trigger.failures) or (
        [e.RerunRequested()] if trigger.mandate.rerun_flaky else []
    )
    return [e.RepairTriggered(trigger), *first]


def hopeless(failures: tuple[CiCheck, ...]) -> list[e.Event]:
    if any(failure.state == "failed" for failure in failures):
        return []
    causes = listed([f"{failure.name} ({failure.detail})" for failure in failures])
    return [e.RepairDecided(Result.UNREPAIRABLE, f"No edit can mend this: {causes}.")]


def see(repair: Repair, sighting: Sighting) -> list[e.Event]:
    if sighting.trouble:
        # An agent at work needs nothing of GitHub, and access is confirmed again before a push.
        busy = repair.obstacle or repair.stage in (Stage.WORKING, Stage.VETTING, Stage.REVIEW)
        return [] if busy else [e.ObstacleMet(sighting.trouble, access=True)]
    if repair.obstacle and repair.obstacle.access:
        return [e.ObstacleCleared("GitHub")]
    if repair.fix and sighting.tip == repair.fix.commit:
        return judge(repair, sighting) if repair.pushed else [e.FixPushed()]
    if sighting.tip != repair.trigger.sha:
        moved = f"moved on to {sighting.tip[:8]}" if sighting.tip else "been deleted"
        return [e.RepairDecided(Result.SUPERSEDED, f"The branch has {moved}.")]
    if repair.pushed:  # GitHub has yet to show the push.
        return []
    if sighting.clears(repair.failures):
        return [e.RepairDecided(Result.SUPERSEDED, "The checks passed when they were run again.")]
    if repair.stage is Stage.BIDING and sighting.red and ran_again(repair, sighting):
        return [e.FailureConfirmed(sighting.failures), *hopeless(sighting.failures)]
    return []


def ran_again(repair: Repair, sighting: Sighting) -> bool:
    """Just after we ask for a re-run, GitHub may still show the attempt that failed."""
    before = {failure.run: failure.run_attempt for failure in repair.failures}
    again = (
        check.run_attempt > before[check.run] for check in sighting.checks if check.run in before
    )
    return not repair.reran or any(again)


def judge(repair: Repair, sighting: Sighting) -> list[e.Event]:
    """GitHub's word on the repaired commit."""
    assert sighting.tip is not None
    commit = sighting.tip[:8]
    if sighting.red:
        failing = listed([failure.name for failure in sighting.failures])
        return [e.RepairDecided(Result.STILL_RED, f"{commit} fails {failing}.", sighting.checks)]
    if sighting.clears(repair.failures):
        return [e.RepairDecided(Result.GREEN, f"{commit} passes its checks.", sighting.checks)]
    return []


def hear(repair: Repair, answer: errands.Answer) -> list[e.Event]:
    match answer:
        case errands.Lent():
            return [e.WorkspaceLent()]
        case errands.Busy():
            return [e.DispatchDeferred()]
        case errands.Worked() if answer.complete or repair.decision:
            return [e.WorkFinished(answer)]
        case errands.Worked():
            failed = f"The agent gave no fix that passed: {answer.reason}."
            return [e.WorkFinished(answer), e.RepairDecided(Result.FAILED, failed)]
        case errands.Decided(approved=False, by=by):
            return [e.RepairDecided(Result.REJECTED, f"{by} rejected it.")]
        case errands.Decided(by=by):
            return [e.ObstacleCleared(by) if repair.obstacle else e.PushApproved(by)]


def take_result(repair: Repair, result: m.Result) -> list[e.Event]:
    match result:
        case m.Reran(begun=begun):
            return [e.RerunStarted(ours=True) if begun else e.FailureConfirmed(repair.failures)]
        case m.Gathered(evidence=evidence):
            return [e.EvidenceGathered(evidence)]
        case m.Confirmed(sighting=sighting, obstacle=obstacle):
            if events := see(repair, sighting):
                return events
            if not sighting.red:
                return [e.RerunStarted(ours=False)]
            return [e.ObstacleMet(obstacle) if obstacle else e.DispatchConfirmed()]
        case m.Vetted() if not result.diff:
            return [e.RepairDecided(Result.FAILED, "The agent changed nothing.")]
        case m.Vetted():
            return [e.FixReady(result.commit, result.diff, tuple(doubts(repair, result)))]
        case m.Pushed():
            return [e.FixPushed()]
        case m.Shelved(ref=ref):
            return [e.FixSetAside(ref)]
    raise TypeError(result)


def doubts(repair: Repair, fix: m.Vetted) -> Iterator[str]:
    """Why a fix may not be pushed without a person."""
    assert repair.work is not None
    if not repair.trigger.mandate.push:
        yield "Treadle has no authority to push"
    if fix.workflows:
        yield f"it edits {listed(fix.workflows)}"
    if tests := fix.unwatched + (() if repair.work.reproduced else fix.tests):
        yield f"no local check can vouch for its edits to {listed(tests)}"
