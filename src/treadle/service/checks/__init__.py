"""Running one check. Each kind in `treadle.checks.kinds` has a file here, with a `run`."""

from importlib import import_module

import trio

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck
from treadle.service.checks.trial import Finding, Trial
from treadle.service.effects.site import Site
from treadle.text.fingerprints import fingerprint
from treadle.workspace.snapshots import Workspace
from treadle.workspace.timeline import Author


async def run_check(site: Site, workspace: Workspace, effect: RunCheck) -> Checked:
    source = effect.check.source
    kind = import_module(f"{__name__}.{source.kind}")
    trial = Trial(site, workspace, effect)
    author: Author = "judge" if source.kind == "judge" else "check"
    await trio.to_thread.run_sync(lambda: workspace.ledger.timeline.hand_to(author))
    found: Finding = await kind.run(trial, source)
    timeline = workspace.ledger.timeline
    timeline.hand_to(timeline.resting, trial.job.last_active() if author == "check" else None)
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
    )
    return Checked(effect.key, result, found.cut, found.reset)
