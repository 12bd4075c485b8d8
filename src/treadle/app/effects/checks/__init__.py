"""Running one check. Each of `checks.declarations.KINDS` has a file here, with a `run`."""

from importlib import import_module

import trio
from msgspec.structs import replace

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck
from treadle.adapters.git.ledger import Author
from treadle.adapters.git.snapshots import Workspace
from treadle.app.effects.checks.check_run import CheckRun, Finding
from treadle.app.effects.checks.counting import TestCounter
from treadle.app.effects.context import EffectContext
from treadle.text.failures import COLLISION
from treadle.text.fingerprints import fingerprint


async def run_check(context: EffectContext, workspace: Workspace, effect: RunCheck) -> Checked:
    source = effect.check.source
    kind = import_module(f"{__name__}.{source.kind}")
    check_run = CheckRun(context, workspace, effect)
    author: Author = "judge" if effect.check.is_judge else "check"
    await trio.to_thread.run_sync(lambda: workspace.ledger.timeline.hand_to(author))
    found: Finding = await kind.run(check_run, source)
    timeline = workspace.ledger.timeline
    timeline.hand_to(
        timeline.between_checks, check_run.job.last_active() if author == "check" else None
    )
    result = CheckResult(
        name=effect.check.name,
        passed=found.passed,
        summary=found.summary,
        output=found.output,
        fingerprint=fingerprint(found.gist or found.output),
        seconds=found.seconds,
        attempt=effect.attempt,
        tokens=found.tokens,
        cost=found.cost,
        tests=found.tests,
        collided=bool(effect.check.command and not found.passed and COLLISION.search(found.output)),
        alone=effect.alone,
    )
    return Checked(effect.key, result, found.cut, found.reset)


def reuse_result(context: EffectContext, workspace: Workspace, effect: RunCheck) -> Checked:
    """This blocks."""
    known, wanted = effect.known, effect.compare_tests_with
    assert known
    counter = wanted and TestCounter(CheckRun(context, workspace, effect), "", wanted)
    tests = counter.recount(known.tests) if counter and known.tests else None
    return Checked(effect.key, replace(known, tests=tests, retry=False, reused=True))
