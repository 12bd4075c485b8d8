"""Running one check. Each kind in `treadle.checks.kinds` has a file here, with a `run`."""

from importlib import import_module

from treadle.actors.checks import CheckResult
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.settings import Assignment
from treadle.service.checks.trial import Finding, Trial
from treadle.service.effects.site import Site
from treadle.text.fingerprints import fingerprint


async def run_check(site: Site, assignment: Assignment, effect: RunCheck) -> Checked:
    source = effect.check.source
    kind = import_module(f"{__name__}.{source.kind}")
    found: Finding = await kind.run(Trial(site, assignment, effect), source)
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
