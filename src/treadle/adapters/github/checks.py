"""What CI says of a branch. Actions is read through its runs, which every kind of token can see."""

from collections.abc import Iterable
from functools import partial
from pathlib import PurePosixPath
from typing import Literal, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from treadle.actors.ci import CiCheck, CiStatus
from treadle.adapters.github import GitHubError, RequestRefused
from treadle.adapters.github.client import RETRY_SECONDS
from treadle.adapters.github.repositories import GitHubRepository
from treadle.engine.failures import retry
from treadle.text.excerpts import headline
from treadle.text.redaction import Redactor

# The parts of GitHub's replies about CI that Treadle reads.


class CiResult(Struct, kw_only=True):
    status: str | None = None
    conclusion: str | None = None


class WorkflowRun(CiResult):
    id: int
    workflow_id: int | None = None
    path: str = ""
    name: str | None = None
    event: str = "push"
    head_branch: str | None = None
    run_attempt: int = 1
    html_url: str = ""


class JobStep(CiResult):
    name: str


class WorkflowJob(CiResult):
    id: int
    name: str
    html_url: str | None = None
    steps: list[JobStep] | None = None
    """Empty if the job never began. None if the server does not say."""


class CheckApp(Struct):
    slug: str = "app"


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


State = Literal["passed", "failed", "pending", "skipped", "unrepairable"]
T = TypeVar("T")

# Other runs, such as a schedule's or an issue's, bear the tip's SHA without being about it.
_EVENTS = {"push", "pull_request", "pull_request_target", "workflow_dispatch", "workflow_run"}
_CONCLUSIONS: dict[str | None, tuple[State, str]] = {
    "success": ("passed", ""),
    "neutral": ("skipped", ""),
    "skipped": ("skipped", ""),
    "failure": ("failed", ""),
    "timed_out": ("failed", "timed out"),
    "cancelled": ("unrepairable", "cancelled"),
    "action_required": ("unrepairable", "needs approval"),
    "startup_failure": ("unrepairable", "never ran"),
}
_STATUSES: dict[str, State] = {"success": "passed", "failure": "failed", "error": "failed"}
ACTIONS = "github-actions"  # Its check runs are its jobs, and so have logs.
_TIMED_OUT = "exceeded the maximum execution time"
MAX_DETAIL = 200  # Characters of a check's name or of its detail: each is shown on one line.


async def read_ci(repository: GitHubRepository, branch: str, *, push: bool = False) -> CiStatus:
    """With `push`, a credential that can only read is an error."""
    client = repository.client
    if push and not (await repository.facts()).push:
        raise GitHubError(
            f"the credential from {client.credential.source} may not push to {repository.name}. "
            "Give it write access."
        )
    tip = await repository.tip(branch)
    if tip is None:
        return CiStatus()
    every = await _visible(repository, "/actions/runs", WorkflowRun, "workflow_runs", head_sha=tip)
    runs = {
        (run.workflow_id or _workflow(run), run.event): run
        for run in sorted(every, key=lambda run: run.id)
        if run.event in _EVENTS and run.head_branch in (branch, None)
    }.values()
    checks = [check for run in runs for check in await _jobs(repository, run)]
    jobs = {check.check_run for check in checks}
    others = await _visible(repository, f"/commits/{tip}/check-runs", GitHubCheckRun, "check_runs")
    checks += _of_apps(
        run for run in others if run.id not in jobs and not (every and _app(run) == ACTIONS)
    )
    for status in await _visible(repository, f"/commits/{tip}/status", CommitStatus, "statuses"):
        state = _STATUSES.get(status.state, "pending")
        detail = status.description if state == "failed" else ""
        checks.append(CiCheck(status.context, state, detail or "", status.target_url or ""))
    running = any(_state(run)[0] == "pending" for run in runs)
    return CiStatus(tip, tuple(sorted(map(_clean, checks), key=lambda c: c.name)), running)


async def rerun(repository: GitHubRepository, failures: Iterable[CiCheck]) -> bool:
    """Have the failed jobs run again, unless that has begun. False if none can be."""
    attempts = {f.run: f.run_attempt for f in failures if f.run and f.state == "failed"}
    begun = [
        await retry(partial(_rerun, repository, *run), RETRY_SECONDS) for run in attempts.items()
    ]
    return any(begun)


async def _rerun(repository: GitHubRepository, number: int, attempt: int) -> bool:
    path = f"{repository.path}/actions/runs/{number}"
    run = await repository.client.get(path, WorkflowRun)
    if run.run_attempt == attempt and run.status == "completed":
        try:
            await repository.client.write("POST", f"{path}/rerun-failed-jobs", object)
        except (
            RequestRefused
        ) as refusal:  # The run that we read can lag. Else: too old, or forbidden.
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


async def _jobs(repository: GitHubRepository, run: WorkflowRun) -> list[CiCheck]:
    workflow = _workflow(run) + f" ({run.event})" * (run.event != "push")
    path = f"{repository.path}/actions/runs/{run.id}/jobs"
    checks = []
    for job in await repository.client.every(path, WorkflowJob, "jobs", filter="latest"):
        state, detail = await _job_state(repository, job)
        name, url = f"{workflow} / {job.name}", job.html_url or ""
        checks.append(CiCheck(name, state, detail, url, job.id, run.id, run.run_attempt))
    state, detail = _state(run)
    explained = any(check.state in ("failed", "unrepairable") for check in checks)
    if state in ("failed", "unrepairable") and not explained:
        why = detail or "never ran"
        checks.append(
            CiCheck(workflow, "unrepairable", why, run.html_url, None, run.id, run.run_attempt)
        )
    return checks


async def _job_state(repository: GitHubRepository, job: WorkflowJob) -> tuple[State, str]:
    state, detail = _state(job)
    unstarted = state == "failed" and job.steps == []
    if unstarted or job.conclusion == "cancelled":
        notes = await annotations(repository, job.id)
        said = [note.message or "" for note in notes if note.annotation_level == "failure"]
        if unstarted:
            return "unrepairable", ": ".join(["never ran", *said[:1]])
        if any(_TIMED_OUT in message for message in said):
            return "failed", "timed out"
    return state, detail


def _of_apps(runs: Iterable[GitHubCheckRun]) -> Iterable[CiCheck]:
    latest = {f"{_app(run)} / {run.name}": run for run in sorted(runs, key=lambda run: run.id)}
    for name, run in latest.items():
        yield CiCheck(name, *_state(run), run.html_url or "", run.id)


def _state(result: CiResult) -> tuple[State, str]:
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
