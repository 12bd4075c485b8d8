"""What GitHub says of a branch, what makes it green or red, and the terms of its repair."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from treadle.engine.actor import Idle, Instant, Value

CiState = Literal["passed", "failed", "pending", "skipped", "unrepairable"]
Colour = Literal["none", "pending", "red", "green"]
Mergeability = Literal["clean", "unknown", "conflicted"]

CONFLICTS = "conflicts with the base of its pull request. Merge that in, and push"
FAILING = ("failed", "unrepairable")
CANCELLED, TIMED_OUT, UNREPORTED = "cancelled", "timed out", "required, and not reported yet"


class RepairPolicy(Value, frozen=True):
    github: str
    """OWNER/REPO."""
    remote: str
    branch: str
    attempts: int
    until: Instant
    push: bool
    poll_interval: float
    rerun_flaky: bool = False
    hands_off: bool = False
    """It is the default branch and its flag was not given, so not even an approval pushes."""
    ignored_checks: tuple[str, ...] = ()
    """Globs for the checks that do not count."""


class CiCheck(Value, frozen=True):
    """A job, another app's check run or a legacy status, on one commit."""

    name: str
    """The same for this check on every commit, and unlike any other's."""
    state: CiState
    """Unrepairable: it never ran, was cancelled or needs approval, so no edit would help."""
    detail: str = ""
    url: str = ""
    check_run: int | None = None
    run: int | None = None
    run_attempt: int = 1
    upstream: str = ""
    """OWNER/REPO, if the branch is a fork's and this ran where its pull request is."""
    merged_with: str = ""
    """The base branch, if this tested the commit's merge with it."""

    @property
    def base(self) -> str:
        """`merged_with`, in words."""
        return self.merged_with and self.merged_with + f" of {self.upstream}" * bool(self.upstream)


class CiStatus(Value, frozen=True):
    """The branch's tip and the checks that count, at one moment."""

    tip: str | None = None
    """None once the branch is deleted."""
    checks: tuple[CiCheck, ...] = ()
    running: bool = False
    """A workflow run is still running, so more checks may come."""
    trouble: str = ""
    """Why GitHub cannot be asked, if waiting will not help. Nothing else is known then."""
    waived: tuple[str, ...] = ()
    """The names of the checks that do not count."""
    required: bool = False
    """Whether GitHub's rules chose the checks that count."""
    upstream: str = ""
    mergeability: Mergeability = "clean"
    """Of its pull request, if it has one. No `pull_request` workflow runs while that conflicts."""

    @property
    def conflicted(self) -> bool:
        return self.mergeability == "conflicted"

    @property
    def failures(self) -> tuple[CiCheck, ...]:
        return tuple(check for check in self.checks if check.state in FAILING)

    @property
    def red(self) -> bool:
        return bool(self.failures) and not self.running

    @property
    def fixable(self) -> bool:
        return any(check.state == "failed" for check in self.checks)

    @property
    def colour(self) -> Colour:
        if self.red:
            return "red"
        if not self.clears(()):
            return "pending"
        # A skipped check satisfies a rule. Without a rule, it shows nothing.
        passed = self.required or any(check.state == "passed" for check in self.checks)
        return "green" if passed else "none"

    def clears(self, failures: tuple[CiCheck, ...]) -> bool:
        """No checks yet is not green, and a check that is skipped now has not been fixed."""
        if self.mergeability != "clean":
            return False
        passed = {check.name for check in self.checks if check.state == "passed"}
        passed.update(self.waived)
        # A workflow that failed with no job stands under its own name, which its jobs' begin with.
        passed |= {name.partition(" / ")[0] for name in passed}
        settled = not self.running and all(c.state in ("passed", "skipped") for c in self.checks)
        # Once a fork's branch has a pull request, other checks take the place of its own.
        return settled and all(
            failure.name in passed if failure.upstream == self.upstream else self.colour == "green"
            for failure in failures
        )


class Observe(Idle, frozen=True):
    """Report a `CiObserved` at first and whenever the branch looks different, until cancelled."""

    policy: RepairPolicy


class CiObserved(Value, frozen=True):
    key: str
    ci_status: CiStatus


# All that GitHub reports of a commit. None of it is stored.


class ReportedCheck(Value, frozen=True):
    check: CiCheck
    context: str
    """Its own name, by which a rule requires it."""
    app: int | None = None
    """None if GitHub does not say who reported it."""
    workflow: str = ""
    shown_as: tuple[str, ...] = ()
    """Its names on GitHub's pages."""


class ReportedRun(Value, frozen=True):
    itself: ReportedCheck
    """The run's own conclusion. Its jobs' names begin with its name."""
    jobs: tuple[ReportedCheck, ...] = ()

    @property
    def state(self) -> CiState:
        return self.itself.check.state

    @property
    def cancelled(self) -> bool:
        """GitHub also cancels a job that takes too long, and that is a failure."""
        timed_out = any(job.check.detail == TIMED_OUT for job in self.jobs)
        return self.itself.check.detail == CANCELLED and not timed_out

    @property
    def checks(self) -> tuple[ReportedCheck, ...]:
        """Its jobs, and the run itself if it failed though none of them did."""
        explained = any(job.check.state in FAILING for job in self.jobs)
        return self.jobs + (self.itself,) * (self.state in FAILING and not explained)

    def tolerates(self, job: ReportedCheck) -> bool:
        """A job with `continue-on-error` fails, and its run succeeds."""
        return self.state == "passed" and job.check.state in FAILING


class Requirement(Value, frozen=True):
    """A check that branch protection or a ruleset asks for."""

    name: str
    app: int | None = None
    """The only app that may report it."""
    workflow: bool = False
    """It names a workflow's file, and not a check."""

    def met_by(self, one: ReportedCheck) -> bool:
        if self.workflow:
            return one.workflow == self.name
        return one.context == self.name and (None in (self.app, one.app) or self.app == one.app)


class CiReport(Value, frozen=True):
    tip: str | None = None
    runs: tuple[ReportedRun, ...] = ()
    """The branch's own, oldest first."""
    others: tuple[ReportedCheck, ...] = ()
    """Other apps' check runs, and statuses."""
    strays: tuple[ReportedCheck, ...] = ()
    """Check runs of Actions that are no job of `runs`. They can still meet a requirement."""
    requirements: tuple[Requirement, ...] = ()
    has_pull: bool = False
    upstream: str = ""
    trouble: str = ""
    mergeability: Mergeability = "clean"


# Which of it counts.


def assess(report: CiReport, ignored: Sequence[str] = ()) -> CiStatus:
    """Required checks decide where there are any, and otherwise all do, but for `ignored` globs."""
    runs, inherited = without_twins(report.runs, report.requirements)
    reported = [*(one for run in runs for one in run.checks), *report.others]
    runs = [run for run in runs if not is_ignored(run.itself, ignored)]
    rules = [
        rule
        for rule in report.requirements
        if not matches([rule.name], ignored)
        and not any(rule.met_by(one) and is_ignored(one, ignored) for one in reported)
    ]
    missing = [rule for rule in rules if not any(map(rule.met_by, reported))]
    # A check that only a pull request starts will never come to a branch that has none.
    required = bool(rules) and (report.has_pull or missing != rules)
    if required:
        counted = [one for run in runs for one in required_of(run, rules, missing)]
        counted += [one for one in report.others if is_required(one, rules)]
        if report.has_pull:
            counted += [stand_in(rule, report.strays) for rule in missing]
        awaited = [run for run in runs if missing or may_change(run, runs, rules)]
    else:
        counted = [one for run in runs for one in run.checks if not run.tolerates(one)]
        counted, awaited = [*counted, *report.others], runs
    checks = {one.check: None for one in counted if not is_ignored(one, ignored)}
    waived = {*inherited, *(one.check.name for one in reported if one.check not in checks)}
    return CiStatus(
        report.tip,
        tuple(sorted(checks, key=lambda check: check.name)),
        any(is_running(run, ignored) for run in awaited),
        report.trouble,
        tuple(sorted(waived)),
        required,
        report.upstream,
        report.mergeability,
    )


def without_twins(
    every: Sequence[ReportedRun], rules: Sequence[Requirement]
) -> tuple[list[ReportedRun], list[str]]:
    """The newest run of each workflow and event, less any that was cancelled for a twin.

    With them come the names of a dropped run's checks that have passed in its twin.
    """
    kept: dict[str, ReportedRun] = {}
    inherited: list[str] = []
    for run in every:
        name = run.itself.check.name
        twins = [
            twin
            for twin in every
            if twin.itself.workflow == run.itself.workflow
            and not twin.cancelled
            and twin.state != "skipped"
        ]
        if run.cancelled and twins and makes_up_for(twins, run, rules):
            passed = [job for job in twins[-1].jobs if job.check.state == "passed"]
            inherited += [name, *(f"{name} / {job.context}" for job in passed)]
        elif run.state != "skipped" or name not in kept:  # As when a label starts it again.
            kept[name] = run
    standing = {one.check.name for run in kept.values() for one in (run.itself, *run.jobs)}
    return list(kept.values()), [name for name in inherited if name not in standing]


def makes_up_for(
    twins: Sequence[ReportedRun], run: ReportedRun, rules: Sequence[Requirement]
) -> bool:
    """A required job may run only for a pull request, and then a push's run does not test it."""
    if any(twin.state != "passed" for twin in twins):  # They decide for now.
        return True
    ran = {job.context for twin in twins for job in twin.jobs if job.check.state != "skipped"}
    cut = (job for job in run.jobs if job.check.detail == CANCELLED and job.context not in ran)
    return not any(is_required(job, rules) for job in cut)


def is_required(one: ReportedCheck, rules: Sequence[Requirement]) -> bool:
    return any(rule.met_by(one) for rule in rules)


def required_of(
    run: ReportedRun, rules: Sequence[Requirement], missing: Sequence[Requirement]
) -> Iterator[ReportedCheck]:
    """A run's required checks, and the failures that may have kept one from passing."""
    by_name = [rule for rule in rules if not rule.workflow]
    ours = [one for one in run.checks if is_required(one, by_name if run.tolerates(one) else rules)]
    yield from ours
    # A skipped matrix, or call of a workflow, reports under the beginning of its jobs' names.
    skipped = [job.context.partition("${{")[0] for job in run.jobs if job.check.state == "skipped"]
    withheld = any(not run.jobs or rule.name.startswith(tuple(skipped)) for rule in missing)
    if run.state in FAILING and (withheld or any(one.check.state != "passed" for one in ours)):
        yield from (one for one in run.checks if one.check.state in FAILING)


def stand_in(rule: Requirement, strays: Sequence[ReportedCheck]) -> ReportedCheck:
    expected = ReportedCheck(CiCheck(rule.name, "pending", UNREPORTED), rule.name)
    return next(filter(rule.met_by, strays), expected)


def may_change(run: ReportedRun, runs: Sequence[ReportedRun], rules: Sequence[Requirement]) -> bool:
    """Whether a required job has yet to pass in it. Its twin shows which jobs are to come."""
    workflow = run.itself.workflow
    jobs = (job for twin in runs if twin.itself.workflow == workflow for job in twin.jobs)
    passed = {job.context for job in run.jobs if job.check.state == "passed"}
    return is_required(run.itself, rules) or any(
        is_required(job, rules) and job.context not in passed for job in jobs
    )


def is_running(run: ReportedRun, ignored: Sequence[str]) -> bool:
    """A run that is left with only ignored jobs is as good as over."""
    left = [job for job in run.jobs if job.check.state == "pending"]
    return run.state == "pending" and not (left and all(is_ignored(job, ignored) for job in left))


def is_ignored(one: ReportedCheck, globs: Sequence[str]) -> bool:
    return matches([one.check.name, one.context, one.workflow, *one.shown_as], globs)


def matches(names: Sequence[str], globs: Sequence[str]) -> bool:
    """In any letter case. A name with brackets in it also matches itself."""
    pairs = ((name.casefold(), glob.casefold()) for name in names if name for glob in globs)
    return any(name == glob or fnmatchcase(name, glob) for name, glob in pairs)
