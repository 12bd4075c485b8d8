"""How each event changes a repair."""

from typing import assert_never

from msgspec.structs import replace

from treadle.actors.repair import events as e
from treadle.actors.repair.state import Repair, Stage


def evolve(repair: Repair | None, event: e.Event) -> Repair:
    if isinstance(event, e.RepairTriggered):
        return Repair(event.trigger, event.trigger.failures)
    assert repair is not None
    repair = replace(repair, step=repair.step + 1)
    return decided(repair, event) if isinstance(event, e.RepairDecided) else advanced(repair, event)


def advanced(repair: Repair, event: e.Progress) -> Repair:
    match event:
        case e.RerunRequested():
            return replace(repair, stage=Stage.RERUNNING)
        case e.RerunStarted(ours):
            return replace(repair, stage=Stage.BIDING, reran=ours)
        case e.FailureConfirmed(failures):
            return replace(
                repair, stage=Stage.PUSHING if repair.fix else Stage.GATHERING, failures=failures
            )
        case e.EvidenceGathered(evidence):
            return replace(repair, stage=Stage.QUEUED, evidence=evidence)
        case e.WorkspaceLent():
            return replace(repair, stage=Stage.CONFIRMING)
        case e.DispatchConfirmed():
            return replace(repair, stage=Stage.WORKING)
        case e.DispatchDeferred():
            return replace(repair, stage=Stage.CLOSING if repair.decision else Stage.QUEUED)
        case e.ObstacleMet():
            stage = Stage.QUEUED if repair.stage is Stage.CONFIRMING else repair.stage
            return replace(repair, stage=stage, obstacle=event)
        case e.ObstacleCleared():
            return replace(repair, obstacle=None)
        case e.WorkFinished(work):
            stage = Stage.CLOSING if repair.decision else Stage.VETTING
            return replace(repair, stage=stage, work=work)
        case e.FixReady():
            return replace(repair, stage=Stage.REVIEW if event.doubts else Stage.PUSHING, fix=event)
        case e.PushApproved():
            return replace(repair, stage=Stage.PUSHING)
        case e.FixPushed():
            stage = Stage.OVER if repair.decision else Stage.AWAITING
            return replace(repair, stage=stage, pushed=True, obstacle=None)
        case e.FixSetAside(ref):
            return replace(repair, stage=Stage.OVER, ref=ref)
        case _:
            assert_never(event)


def decided(repair: Repair, decision: e.RepairDecided) -> Repair:
    unsaved = repair.charged and not repair.pushed
    stage = (
        Stage.WORKING if repair.stage is Stage.WORKING else Stage.CLOSING if unsaved else Stage.OVER
    )
    return replace(repair, stage=stage, decision=decision, obstacle=None)
