"""Running one check. Each kind has a file here, and a line in `KINDS`."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from treadle.actors.checks import CheckResult, Command, Judge, Reports
from treadle.actors.track.messages import Checked
from treadle.actors.track.pending import RunCheck
from treadle.actors.track.settings import Assignment
from treadle.service.checks.command import run_command
from treadle.service.checks.judge import ask_judge
from treadle.service.checks.reports import read_reports
from treadle.service.checks.trial import Finding, Trial
from treadle.service.effects.site import Site
from treadle.text.fingerprints import fingerprint

KINDS: Mapping[type, Callable[[Trial, Any], Awaitable[Finding]]] = {
    Command: run_command,
    Reports: read_reports,
    Judge: ask_judge,
}


async def run_check(site: Site, assignment: Assignment, effect: RunCheck) -> Checked:
    source = effect.check.source
    found = await KINDS[type(source)](Trial(site, assignment, effect), source)
    result = CheckResult(
        name=effect.check.name,
        passed=found.passed,
        summary=found.summary,
        output=found.output,
        fingerprint=fingerprint(found.gist or found.output),
        seconds=found.seconds,
        attempt=effect.attempt,
        tokens=found.tokens,
    )
    return Checked(effect.key, result, found.cut, found.reset)
