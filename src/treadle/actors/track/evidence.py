"""What the checks have shown of a track's work, test by test."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from treadle.actors.checks import CANNOT_START, CheckResult
from treadle.actors.claims import Claim
from treadle.actors.counting import NONE, Comparison, Differences, Names, Tally
from treadle.actors.track.limits import MAX_FLAKY, MAX_FLAKY_ATTEMPTS
from treadle.actors.track.state import Checking, Track
from treadle.actors.track.values import GUARDS, Purpose
from treadle.engine.actor import Value
from treadle.text.shorten import counted

NO_TESTS = re.compile(r"\bno tests? (ran|found|files found)", re.IGNORECASE)


def result_of(name: str, results: Iterable[CheckResult]) -> CheckResult | None:
    return next((result for result in results if result.name == name), None)


def latest_failures(track: Track) -> list[CheckResult]:
    """Of the latest round of checks, and of its review."""
    found = (*track.run.latest_results, track.iteration.findings.review)
    return [result for result in found if result and not result.passed]


def failed_at_start(track: Track, name: str) -> bool:
    first = result_of(name, track.work.first_results)
    return first is not None and not first.passed


# One check.


def comparison(track: Track, checking: Checking, name: str) -> Comparison | None:
    """With which earlier runs a check's tests are to be compared, if they are to be counted."""

    def list_in(results: Iterable[CheckResult]) -> str | None:
        result = result_of(name, results) or replaced_check(track, results)
        return result.tests.list_id if result and result.tests else None

    work = track.work
    if checking.setting_up or checking.purpose in (Purpose.RECOVERY, Purpose.WORKSPACE_RECHECK):
        return None
    if checking.purpose is Purpose.BASELINE:
        return Comparison()
    start, claimed = list_in(work.first_results), list_in(track.run.latest_results)
    merged = (
        (work.start_tree, work.merged_start_tree)
        if work.start_tree and work.merged_start_tree
        else None
    )
    match checking.purpose:
        case Purpose.CLAIM:
            return Comparison(None, start, list_in(work.accepted_results), merged=merged)
        case Purpose.GUARD:
            return Comparison("old_tests", start, claimed=claimed)
        case Purpose.RECENT_GUARD:
            return Comparison("old_tests", list_in(work.accepted_results), claimed=claimed)
        case Purpose.OLD_CODE if checking.new_tests:
            return Comparison("old_code", start, claimed=claimed, only=checking.new_tests.paths)
    return None


def replaced_check(track: Track, results: Iterable[CheckResult]) -> CheckResult | None:
    """A counted check that a person has taken away. One that they added may run its tests."""
    names = {check.name for check in track.settings.checks}
    return next((one for one in results if one.tests and one.name not in names), None)


def lists_to_keep(track: Track) -> frozenset[str]:
    """Those that later claims will be compared with. An item begins afresh if it is moved."""
    results = *track.work.first_results, *track.work.accepted_results, *track.run.latest_results
    return frozenset(() if track.item else (tests.list_id for tests in tallies_of(results)))


def as_far_as_known(found: Differences, tests: Tally, then: CheckResult | None) -> Differences:
    """Another check may run fewer tests. Without the earlier list, only the totals tell."""
    if then is None:
        red_gone = Names.of(set(found.red_gone.names) & set(found.skipped.names))
        return replace(found, missing=NONE, allowed_missing=NONE, added=NONE, red_gone=red_gone)
    if not (tests.uncompared and then.tests):
        return found
    skipped = found.skipped | Names(max(0, tests.skipped - then.tests.skipped))
    missing = Names(max(0, then.tests.ran - tests.ran - skipped.count))
    return replace(
        found,
        broken=found.broken | Names(max(0, tests.failed - then.tests.failed)),
        missing=found.missing | missing,
        skipped=skipped,
        red_gone=found.red_gone | (missing + skipped if then.tests.failed else NONE),
    )


def apply_test_outcomes(track: Track, checking: Checking, result: CheckResult) -> CheckResult:
    """A counted result as it is recorded. An exit code of 0 does not excuse a failing test."""
    tests, earlier = result.tests, result_of(result.name, checking.results)
    if tests is None or checking.purpose not in (Purpose.CLAIM, *GUARDS):
        return result
    first = result_of(result.name, track.work.first_results)
    accepted = result_of(result.name, track.work.accepted_results)
    if first is None and not tests.ran + tests.skipped:
        return replace(result, tests=None)
    if checking.purpose is Purpose.CLAIM:
        tests = replace(
            tests,
            since_start=as_far_as_known(tests.since_start, tests, first),
            since_accepted=as_far_as_known(tests.since_accepted, tests, accepted),
        )
        result = replace(result, tests=tests)
    failing = newly_failing(result)
    failing_earlier = newly_failing(earlier) if earlier else NONE
    if earlier and earlier.tests and result.attempt > 1 and not earlier.is_due_alone:
        recovered = Names.of(set(failing_earlier.names) - set(failing.names))
        result = replace(result, tests=replace(tests, flaky=earlier.tests.flaky + recovered))
    tolerated = first and first.passed and first.tests and first.tests.failed
    if result.passed and tests.failed and (failing or not tolerated):
        summary = f"{result.summary}, but {counted(tests.failed, 'test')} failed"
        result = replace(result, passed=False, summary=summary)
    touched = (
        checking.changed_files.paths
        if checking.changed_files
        else track.iteration.findings.edited_tests
    )
    may_be_flaky = (
        0 < failing.count <= MAX_FLAKY
        and set(failing.names).isdisjoint(failing_earlier.names)
        and not any(path.rpartition("/")[2] in name for path in touched for name in failing.names)
    )
    return replace(result, retry=may_be_flaky and result.tries < MAX_FLAKY_ATTEMPTS)


def newly_failing(result: CheckResult) -> Names:
    return result.tests.since_accepted.broken + result.tests.fail_here if result.tests else NONE


def fails_worse(result: CheckResult) -> bool:
    """Whether a check that failed before fails worse now."""
    tests = result.tests
    return bool(tests and (newly_failing(result) or (tests.since_accepted.gone and not tests.ran)))


# One claim.


def differences(track: Track, *, since_start: bool) -> Differences:
    """Over all the checks of the latest round, with the tests that the guard found left out."""
    tallies, findings = tallies_of(track.run.latest_results), track.iteration.findings
    reruns = tallies_of(findings.with_old_tests if since_start else findings.with_accepted_tests)
    found = total([tests.since_start if since_start else tests.since_accepted for tests in tallies])
    if not reruns:
        return found
    more = total([tests.since_start for tests in reruns])
    return replace(
        found, missing=found.missing | more.missing, skipped=found.skipped | more.skipped
    )


def is_uncompared(track: Track) -> bool:
    return any(tests.uncompared for tests in tallies_of(track.run.latest_results))


def tallies_of(results: Iterable[CheckResult]) -> list[Tally]:
    return [result.tests for result in results if result.tests]


def total(found: list[Differences]) -> Differences:
    if len(found) < 2:  # The usual case, and a list of tracks asks for each of them.
        return found[0] if found else Differences()
    kinds = Differences.__struct_fields__
    return Differences(*(sum((getattr(one, kind) for one in found), NONE) for kind in kinds))


class ChangesToTests(Value, frozen=True):
    """What a claim depends on. A check whose tests are not counted stands for them, by its name."""

    not_run: Names
    fail_as_written: Names
    red: Names
    """Those of both that were failing. They are the specification, which no review can change."""

    @property
    def all(self) -> Names:
        return self.not_run + self.fail_as_written


def changes_to_tests(track: Track) -> ChangesToTests:
    """A claim answers for its own iteration, and a COMPLETE for all since the start as well."""
    recent, (green, red) = differences(track, since_start=False), fail_as_written(track)
    whole = recent if track.iteration.claim is Claim.NEXT else differences(track, since_start=True)
    red_gone = whole.red_gone | recent.red_gone
    return ChangesToTests(whole.gone | recent.gone, green + red, red_gone + red)


def fail_as_written(track: Track) -> tuple[Names, Names]:
    """What passes now and not with the old tests: of what used to pass, and of what did not."""
    findings, work = track.iteration.findings, track.work
    green = red = NONE
    for results, earlier in (
        (findings.with_old_tests, work.first_results),
        (findings.with_accepted_tests, work.accepted_results),
    ):
        for result in results:
            if result.tests:
                green, red = green + result.tests.fail_here, red + result.tests.red_fail_here
            if fails_as_a_whole(result, result_of(result.name, track.run.latest_results)):
                then, check = result_of(result.name, earlier), Names.of([f"`{result.name}`"])
                green, red = (green + check, red) if then and then.passed else (green, red + check)
    return green, red


def fails_as_a_whole(rerun: CheckResult, claimed: CheckResult | None) -> bool:
    """Whether a check that passed fails when it is run again, and no test accounts for that."""
    if rerun.passed or claimed is None or not claimed.passed:
        return False
    tests, failed_before = rerun.tests, claimed.tests.failed if claimed.tests else 0
    return not (tests and (tests.failed > failed_before or tests.fail_here or tests.red_fail_here))


# The whole work.


class Evidence(Value, frozen=True):
    """As of the latest round of checks."""

    counted: bool
    """Whether any check's tests were. If not, only exit codes are known."""
    passed: int
    failed: int
    fixed: Names
    added: Names
    changed: Names
    """They do not pass as they were written at the start."""
    removed: Names
    skipped: Names
    flaky: Names
    fail_without_change: Names
    """New or changed tests that fail on the old code."""
    checks_fail_without_change: tuple[str, ...]
    """The checks that pass, and failed at the start or fail with the new tests on the old code."""
    reviewed: bool

    @property
    def demonstrates(self) -> bool:
        return bool(self.fixed or self.fail_without_change or self.checks_fail_without_change)


def evidence_of(track: Track) -> Evidence:
    latest, findings = track.run.latest_results, track.iteration.findings
    tallies = tallies_of(latest)
    since, (green, red) = differences(track, since_start=True), fail_as_written(track)
    recent = differences(track, since_start=False)
    on_old_code = [tests.fail_here for tests in tallies_of(findings.on_old_code)]
    failed = {result.name for result in track.work.first_results if shows_a_fault(result)}
    failed |= {result.name for result in findings.on_old_code if fails_without_change(result)}
    commands = {check.name for check in track.settings.checks if not check.is_judge}
    return Evidence(
        counted=bool(tallies),
        passed=sum(tests.passed for tests in tallies),
        failed=sum(tests.failed for tests in tallies),
        fixed=without(since.fixed, red),
        added=since.added,
        changed=green + red,
        removed=(since.missing | recent.missing) + since.allowed_missing,
        skipped=(since.skipped | recent.skipped) + since.allowed_skipped,
        flaky=sum((tests.flaky for tests in tallies), NONE),
        fail_without_change=sum(on_old_code, NONE),
        checks_fail_without_change=tuple(
            result.name
            for result in latest
            if result.passed and result.name in commands
            if result.name in failed
        ),
        reviewed=bool(findings.review and findings.review.passed),
    )


def shows_a_fault(result: CheckResult) -> bool:
    """A check that cannot start, runs out of time or finds no test shows nothing of the code."""
    ran = result.summary not in CANNOT_START and not result.summary.startswith("timed out")
    return ran and not result.passed and not NO_TESTS.search(result.output)


def fails_without_change(result: CheckResult) -> bool:
    """Of a check on the old code. If its tests ran there, they say so themselves."""
    exited = result.summary.startswith("exit ")
    return exited and shows_a_fault(result) and not (result.tests and result.tests.ran)


def without(some: Names, others: Names) -> Names:
    kept = tuple(name for name in some.names if name not in others.names)
    return Names(some.count - len(some.names) + len(kept), kept)
