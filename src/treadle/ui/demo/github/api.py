"""The routes that CI repair reads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from treadle.ui.demo.github.actions import Actions, Job, Run
from treadle.ui.demo.github.shapes import Shapes
from treadle.ui.demo.github.web import (
    MAX_PAGE_SIZE,
    Json,
    Refusal,
    Reply,
    Request,
    conditional,
    match,
    page,
    serving,
)

REPO = "/repos/{owner}/{repo}"
Routes = dict[tuple[str, str], Callable[..., Reply]]


class Api:
    name = "acme/shop"
    token = "ghp_" + "pretend0" * 5
    prefix = ""
    page_size = MAX_PAGE_SIZE

    def __init__(self, actions: Actions) -> None:
        self.actions = actions
        self.statuses: dict[str, dict[str, Json]] = {}
        """By commit, then by context."""

    @contextmanager
    def open(self) -> Iterator[Self]:
        with (
            serving(self.answer) as self.origin,
            serving(self.download) as self.store,
            self.actions.working(),
        ):
            yield self

    @property
    def url(self) -> str:
        return self.origin + self.prefix

    @property
    def shapes(self) -> Shapes:
        return Shapes(self.url, self.name)

    @property
    def environment(self) -> dict[str, str]:
        return {"GITHUB_API_URL": self.url, "GH_TOKEN": self.token}

    def routes(self) -> Routes:
        return {
            ("GET", REPO): self.get_repository,
            ("GET", REPO + "/git/ref/{ref}"): self.get_ref,
            ("GET", REPO + "/commits/{ref}/status"): self.get_status,
            ("GET", REPO + "/commits/{ref}/check-runs"): self.get_check_runs,
            ("GET", REPO + "/check-runs/{check_run_id}"): self.get_check_run,
            ("GET", REPO + "/check-runs/{check_run_id}/annotations"): self.get_annotations,
            ("GET", REPO + "/actions/runs"): self.get_runs,
            ("GET", REPO + "/actions/runs/{run_id}"): self.get_run,
            ("GET", REPO + "/actions/runs/{run_id}/jobs"): self.get_jobs,
            ("GET", REPO + "/actions/jobs/{job_id}"): self.get_job,
            ("GET", REPO + "/actions/jobs/{job_id}/logs"): self.get_log,
        }

    def answer(self, request: Request) -> Reply | None:
        with self.actions.lock:
            self.actions.notice_pushes()
            try:
                return conditional(request, self.dispatch(request))
            except Refusal as refusal:
                return refusal.reply

    def dispatch(self, request: Request) -> Reply:
        for (method, route), handler in self.routes().items():
            found = match(self.prefix + route, request.path)
            if method == request.method and found is not None:
                request.route = route
                self.admit(request)
                if "repo" in found:
                    name = f"{found.pop('owner')}/{found.pop('repo')}"
                    if name.lower() != self.name.lower():
                        break
                return handler(request, *found.values())
        raise Refusal

    def admit(self, request: Request) -> None:
        if request.token != self.token:
            raise Refusal(401, "Bad credentials")

    def get_repository(self, _: Request) -> Reply:
        return Reply(self.shapes.repository())

    def get_ref(self, _: Request, ref: str) -> Reply:
        branch = ref.removeprefix("heads/")
        if branch == ref or not (sha := self.actions.tip(branch)):
            raise Refusal
        return Reply(self.shapes.ref(branch, sha))

    def get_status(self, request: Request, sha: str) -> Reply:
        statuses = list(self.statuses.get(sha, {}).values())
        reply = self.page(request, statuses, "statuses")
        reply.body |= self.shapes.combined_status(sha, statuses)
        return reply

    def get_check_runs(self, request: Request, sha: str) -> Reply:
        return self.page(request, self.check_runs(request, sha), "check_runs")

    def check_runs(self, request: Request, sha: str) -> list[Json]:
        runs = [run for run in reversed(self.actions.runs) if run.sha == sha]
        return [self.shapes.check_run(run, job) for run in runs for job in chosen(request, run)]

    def get_check_run(self, _: Request, number: str) -> Reply:
        return Reply(self.shapes.check_run(*self.find_job(number)))

    def get_annotations(self, request: Request, number: str) -> Reply:
        _, job = self.find_job(number)
        return self.page(request, [self.shapes.annotation(text) for text in job.annotations])

    def get_runs(self, request: Request) -> Reply:
        asked = request.query.get
        runs = [
            self.shapes.run(run)
            for run in reversed(self.actions.runs)
            if asked("head_sha", run.sha) == run.sha and asked("branch", run.branch) == run.branch
        ]
        return self.page(request, runs, "workflow_runs")

    def get_run(self, _: Request, number: str) -> Reply:
        return Reply(self.shapes.run(self.find_run(number)))

    def get_jobs(self, request: Request, number: str) -> Reply:
        run = self.find_run(number)
        jobs = [self.shapes.job(run, job) for job in chosen(request, run)]
        return self.page(request, jobs, "jobs")

    def get_job(self, _: Request, number: str) -> Reply:
        return Reply(self.shapes.job(*self.find_job(number)))

    def get_log(self, _: Request, number: str) -> Reply:
        _run, job = self.find_job(number)
        if job.log is None:
            raise Refusal
        return Reply(status=302, headers={"Location": f"{self.store}/{job.id}?sig=signed-secret"})

    def download(self, request: Request) -> Reply:
        """The log store is another origin, and refuses a request that brings a token."""
        if request.token:
            return Reply(b"<Error><Code>AuthenticationFailed</Code></Error>", 403)
        try:
            return Reply(self.find_job(request.path[1:])[1].log or b"")
        except Refusal:
            return Reply(b"<Error><Code>BlobNotFound</Code></Error>", 404)

    def page(self, request: Request, items: list[Json], key: str = "") -> Reply:
        return page(request, items, key, self.page_size)

    def find_run(self, number: str) -> Run:
        for run in self.actions.runs:
            if str(run.id) == number:
                return run
        raise Refusal

    def find_job(self, number: str) -> tuple[Run, Job]:
        for run in self.actions.runs:
            for job in run.jobs:
                if str(job.id) == number:
                    return run, job
        raise Refusal


def chosen(request: Request, run: Run) -> list[Job]:
    return run.jobs if request.query.get("filter") == "all" else run.jobs_of(run.attempt)
