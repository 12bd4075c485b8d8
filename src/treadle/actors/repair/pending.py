"""What ought to be happening for a repair."""

import shlex
from collections.abc import Iterator

from treadle.actors import errands
from treadle.actors.base import Effect, Tell
from treadle.actors.ci import CiCheck, Observe
from treadle.actors.errands import Trigger
from treadle.actors.repair.state import Repair, Stage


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


class Shelve(Step, frozen=True):
    """Keep the work under a private ref, or answer `Pushed` if a push beat the decision."""

    commit: str | None


def pending(repair: Repair | None) -> list[Effect]:
    if repair is None:
        return []
    trigger = repair.trigger
    # While it confirms, it goes on wanting the workspace that it was lent.
    step = repair.step - (repair.stage is Stage.CONFIRMING)
    wanted = errands.Wanted(trigger.number, step, want(repair))
    return [
        Tell(f"repair-{trigger.number}/{step}", f"track/{trigger.track}", wanted),
        *doing(repair),
    ]


def want(repair: Repair) -> errands.Want:
    fix, decision = repair.fix, repair.decision
    if repair.obstacle:
        return errands.Person("obstacle", repair.obstacle.reason)
    match repair.stage:
        case Stage.QUEUED | Stage.CONFIRMING:
            return errands.Workspace()
        case Stage.WORKING:
            return errands.Work(repair.evidence, interrupt=decision is not None)
        case Stage.REVIEW if fix:
            mandate, doubts = repair.trigger.mandate, "; ".join(fix.doubts)
            branch = mandate.branch
            summary = f"The fix {fix.commit[:8]} waits to be pushed to {branch}: {doubts}."
            if mandate.hands_off:
                words = shlex.join([mandate.remote, f"{fix.commit[:12]}:{branch}"])
                summary += f" That is the default branch, so push it yourself: git push {words}"
            return errands.Person("review", summary, fix.diff)
        case Stage.OVER if decision:
            kept = f" Its work is kept in {repair.ref}." if repair.ref else ""
            commit = fix.commit if fix and repair.pushed else None
            return errands.End(decision.result, decision.summary + kept, repair.charged, commit)
    return errands.Nothing()


def doing(repair: Repair) -> Iterator[Effect]:
    trigger, commit = repair.trigger, repair.fix.commit if repair.fix else None
    key = f"{repair.stage}-{repair.step}"
    # A push is not interrupted by the sight of itself.
    if not repair.decision and (repair.obstacle or repair.stage is not Stage.PUSHING):
        yield Observe(f"observe-{repair.step}", trigger.mandate)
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
            yield Shelve(key, trigger, commit)
