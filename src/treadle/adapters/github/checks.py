"""What CI says of a branch. Actions is read through its runs, which every kind of token can see."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from pathlib import PurePosixPath
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from treadle.actors.ci import (
    CANCELLED,
    FAILING,
    TIMED_OUT,
    CiCheck,
    CiReport,
    CiState,
    CiStatus,
    ReportedCheck,
    ReportedRun,
    assess,
)
from treadle.adapters.github import GitHubError, RequestRefused
from treadle.adapters.github.client import RETRY_SECONDS
from treadle.adapters.github.repositories import GitHubRepository, Named
from treadle.adapters.github.requirements import (
    Destination,
    PullEnds,
    destination_of,
    mergeability_of,
    requirements_of,
)
from treadle.engine.failures import retry
from treadle.text.redaction import Redactor
from treadle.text.shorten import headline

# The parts of GitHub's replies about CI that Treadle reads.


class CiResult(Struct, kw_only=True):
    status: str | None = None
    conclusion: str | None = None


class WorkflowRun(CiResult):
    id: int
    path: str = ""
    name: str | None = None
    event: str = "push"
    head_branch: str | None = None
    run_attempt: int = 1
    html_url: str = ""
    head_repository: Named | None = None
    pull_requests: list[PullEnds] | None = None


class JobStep(CiResult):
    name: str
    started_at: datetime | None = None
    completed_at: datetime | None = None


class WorkflowJob(CiResult):
    id: int
    name: str
    html_url: str | None = None
    steps: list[JobStep] | None = None
    """Empty if the job never began. None if the server does not say."""


class CheckApp(Struct):
    slug: str = "app"
    id: int | None = None


class CheckRunOutput(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class GitHubCheckRun(CiResult):
    id: int
    name: str
    app: CheckApp | None = None
    html_url: str | None = None
    output: CheckRunOutput = field(default_factory=CheckRunOutput)


class CommitStatus(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Annotation(Struct):
    path: str = ""
    start_line: int | None = None
    annotation_level: str | None = None
    message: str | None = None


# Reading them.


T = TypeVar("T")

_PULL_REQUEST = "pull_request"
# Other runs, such as a schedule's or a `workflow_run`, bear the tip's SHA without being about it.
_EVENTS = {"push", _PULL_REQUEST, "pull_request_target", "workflow_dispatch"}
_CONCLUSIONS: dict[str | None, tuple[CiState, str]] = {
    "success": ("passed", ""),
    "neutral": ("skipped", ""),
    "skipped": ("skipped", ""),
    "failure": ("failed", ""),
    "timed_out": ("failed", TIMED_OUT),
    "cancelled": ("unrepairable", CANCELLED),
    "action_required": ("unrepairable", "needs approval"),
    "startup_failure": ("unrepairable", "never ran"),
}
_STATUSES: dict[str, CiState] = {"success": "passed", "failure": "failed", "error": "failed"}
ACTIONS = "github-actions"  # Its check runs are its jobs, and so have logs.
_TIMED_OUT = "exceeded the maximum execution time"
MAX_DETAIL = 200  # Characters of a check's name or of its detail: each is shown on one line.


async def read_ci(
    repository: GitHubRepository, branch: str, *, ignored: Sequence[str] = ()
) -> CiStatus:
    return assess(await read_report(repository, branch), ignored)


async def read_report(repository: GitHubRepository, branch: str, *, push: bool = False) -> CiReport:
    """With `push`, a credential that can only read is an error."""
    if push and (refusal := await repository.push_refusal()):
        raise GitHubError(refusal)
    tip = await repository.tip(branch)
    if tip is None:
        return CiReport()
    destination = await destination_of(repository, branch)
    place, commit = destination.repository, f"/commits/{tip}"
    # First, since a workflow begins only once GitHub has made its test merge.
    mergeability = await mergeability_of(place, destination.pull, tip)
    upstream = place.name if place != repository else ""
    every = await _visible(place, "/actions/runs", WorkflowRun, "workflow_runs", head_sha=tip)
    ours = sorted((run for run in every if _is_of(run, branch, destination)), key=lambda r: r.id)
    # A token that may not list pull requests still sees them named in the runs.
    named = (pull for run in ours for pull in run.pull_requests or () if run.event == _PULL_REQUEST)
    base = destination.base or next((p.base.ref for p in named if p.head.ref == branch), None)
    requirements = await requirements_of(place, base or branch)
    check_runs = await _visible(place, f"{commit}/check-runs", GitHubCheckRun, "check_runs")
    actions = next((run.app.id for run in check_runs if run.app and _app(run) == ACTIONS), None)
    runs = [await _read_run(place, run, actions, upstream, base) for run in _telling(ours)]
    jobs = {job.check.check_run for run in runs for job in run.jobs}
    rest = [run for run in check_runs if run.id not in jobs]
    strays = [run for run in rest if every and _app(run) == ACTIONS]
    statuses = await _visible(place, f"{commit}/status", CommitStatus, "statuses")
    others = [
        *_of_apps((run for run in rest if run not in strays), upstream),
        *(_of_status(status, upstream) for status in statuses),
    ]
    return CiReport(
        tip,
        tuple(runs),
        tuple(others),
        tuple(_of_apps(strays, upstream)),
        requirements,
        has_pull=base is not None,
        upstream=upstream,
        mergeability=mergeability,
    )


def _is_of(run: WorkflowRun, branch: str, destination: Destination) -> bool:
    """Another branch can be at the same commit, and another fork's can have the same name too."""
    head = (run.head_repository or Named()).full_name or destination.head
    return run.event in _EVENTS and run.head_branch in (branch, None) and head == destination.head


def _telling(runs: Sequence[WorkflowRun]) -> list[WorkflowRun]:
    """To spare requests, only the newest of those that differ in nothing but age."""
    newest = {(_workflow(run), run.event, run.conclusion): run.id for run in runs}
    return [run for run in runs if run.id in newest.values()]


def where_it_ran(repository: GitHubRepository, check: CiCheck) -> GitHubRepository:
    return repository._replace(name=check.upstream or repository.name)


async def rerun(repository: GitHubRepository, failures: Iterable[CiCheck]) -> bool:
    """Have the failed jobs run again, unless that has begun. False if none can be."""
    runs = {
        f.run: partial(_rerun, where_it_ran(repository, f), f.run, f.run_attempt)
        for f in failures
        if f.run and f.state == "failed"
    }
    begun = [await retry(ask, RETRY_SECONDS) for ask in runs.values()]
    return any(begun)


async def _rerun(repository: GitHubRepository, number: int, attempt: int) -> bool:
    path = f"{repository.path}/actions/runs/{number}"
    run = await repository.client.get(path, WorkflowRun)
    if run.run_attempt == attempt and run.status == "completed":
        try:
            await repository.client.write("POST", f"{path}/rerun-failed-jobs", object)
        except RequestRefused as refusal:
            # The run that we read can lag. Otherwise it is too old, or this is forbidden.
            return "already running" in str(refusal)
    return True


async def annotations(repository: GitHubRepository, check_run: int) -> list[Annotation]:
    return await _visible(repository, f"/check-runs/{check_run}/annotations", Annotation)


async def _visible(
    repository: GitHubRepository, path: str, shape: type[T], key: str = "", **query: str
) -> list[T]:
    """Empty if this server has no such list, or this kind of token can never see it."""
    try:
        return await repository.client.every(repository.path + path, shape, key, **query)
    except RequestRefused as refusal:
        if refusal.status == 404:
            await repository.facts()  # Lost access looks the same.
        elif not (refusal.fine_grained and shape in (GitHubCheckRun, Annotation)):
            raise
        return []


def _workflow(run: WorkflowRun) -> str:
    """A run's own name can differ from one commit to the next, and need not be unique."""
    return PurePosixPath(run.path.partition("@")[0]).name or run.name or "workflow"


def _app(run: GitHubCheckRun) -> str:
    return (run.app or CheckApp()).slug


async def _read_run(
    repository: GitHubRepository, run: WorkflowRun, app: int | None, upstream: str, base: str | None
) -> ReportedRun:
    workflow = _workflow(run)
    title, label = run.name or workflow, workflow + f" ({run.event})" * (run.event != "push")
    merged_with = (base or "") if run.event == _PULL_REQUEST else ""
    check = partial(
        CiCheck, run=run.id, run_attempt=run.run_attempt, upstream=upstream, merged_with=merged_with
    )
    path = f"{repository.path}/actions/runs/{run.id}/jobs"
    jobs = []
    for job in await repository.client.every(path, WorkflowJob, "jobs", filter="latest"):
        state, detail = await _job_state(repository, job)
        found = check(f"{label} / {job.name}", state, detail, job.html_url or "", job.id)
        shown = title, f"{title} / {job.name}", f"{title} / {job.name} ({run.event})"
        jobs.append(ReportedCheck(_clean(found), job.name, app, workflow, shown))
    state, detail = _state(run)
    if state in FAILING:  # This is shown only if no job failed, and then there is nothing to fix.
        state, detail = "unrepairable", detail or "never ran"
    itself = _clean(check(label, state, detail, run.html_url))
    return ReportedRun(ReportedCheck(itself, "", app, workflow, (title,)), tuple(jobs))


async def _job_state(repository: GitHubRepository, job: WorkflowJob) -> tuple[CiState, str]:
    state, detail = _state(job)
    unstarted = state == "failed" and job.steps == []
    if unstarted or job.conclusion == "cancelled":
        notes = await annotations(repository, job.id)
        said = [note.message or "" for note in notes if note.annotation_level == "failure"]
        if unstarted:
            return "unrepairable", ": ".join(["never ran", *said[:1]])
        if any(_TIMED_OUT in message for message in said):
            return "failed", TIMED_OUT
    return state, detail


def _of_apps(runs: Iterable[GitHubCheckRun], upstream: str) -> Iterable[ReportedCheck]:
    latest = {f"{_app(run)} / {run.name}": run for run in sorted(runs, key=lambda run: run.id)}
    for name, run in latest.items():
        check = CiCheck(name, *_state(run), run.html_url or "", run.id, upstream=upstream)
        yield ReportedCheck(_clean(check), run.name, run.app.id if run.app else None)


def _of_status(status: CommitStatus, upstream: str) -> ReportedCheck:
    state = _STATUSES.get(status.state, "pending")
    detail = status.description if state == "failed" else ""
    check = CiCheck(status.context, state, detail or "", status.target_url or "", upstream=upstream)
    return ReportedCheck(_clean(check), status.context)


def _state(result: CiResult) -> tuple[CiState, str]:
    if result.status in ("waiting", "action_required"):
        return _CONCLUSIONS["action_required"]
    if result.status != "completed":
        return "pending", ""
    return _CONCLUSIONS.get(result.conclusion, ("unrepairable", str(result.conclusion)))


def _clean(check: CiCheck) -> CiCheck:
    redact = Redactor()
    name, detail = (headline(redact(text), MAX_DETAIL) for text in (check.name, check.detail))
    url = redact(check.url) if check.url.startswith(("https://", "http://")) else ""
    return replace(check, name=name, detail=detail, url=url)
