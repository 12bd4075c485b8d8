"""The routes that CI repair reads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from treadle.ui.demo.github.actions import Actions, FakeJob, FakeRun
from treadle.ui.demo.github.shapes import Shapes
from treadle.ui.demo.github.web import (
    MAX_PAGE_SIZE,
    HttpRefusal,
    HttpReply,
    HttpRequest,
    Json,
    conditional,
    match,
    page,
    serving,
)

REPO = "/repos/{owner}/{repo}"
Routes = dict[tuple[str, str], Callable[..., HttpReply]]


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

    def answer(self, request: HttpRequest) -> HttpReply | None:
        with self.actions.lock:
            self.actions.notice_pushes()
            try:
                return conditional(request, self.dispatch(request))
            except HttpRefusal as refusal:
                return refusal.reply

    def dispatch(self, request: HttpRequest) -> HttpReply:
        for (method, route), handler in self.routes().items():
            found = match(self.prefix + route, request.path)
            if method == request.method and found is not None:
                request.route = route
                self.admit(request)
                if "repo" in found:
                    name = f"{found.pop('owner')}/{found.pop('repo')}"
                    if not self.serves(name):
                        break
                return handler(request, *found.values())
        raise HttpRefusal

    def serves(self, name: str) -> bool:
        return name.lower() == self.name.lower()

    def admit(self, request: HttpRequest) -> None:
        if request.token != self.token:
            raise HttpRefusal(401, "Bad credentials")

    def get_repository(self, _: HttpRequest) -> HttpReply:
        return HttpReply(self.shapes.repository())

    def get_ref(self, _: HttpRequest, ref: str) -> HttpReply:
        branch = ref.removeprefix("heads/")
        if branch == ref or not (sha := self.actions.tip(branch)):
            raise HttpRefusal
        return HttpReply(self.shapes.ref(branch, sha))

    def get_status(self, request: HttpRequest, sha: str) -> HttpReply:
        statuses = list(self.statuses.get(sha, {}).values())
        reply = self.page(request, statuses, "statuses")
        reply.body |= self.shapes.combined_status(sha, statuses)
        return reply

    def get_check_runs(self, request: HttpRequest, sha: str) -> HttpReply:
        return self.page(request, self.check_runs(request, sha), "check_runs")

    def check_runs(self, request: HttpRequest, sha: str) -> list[Json]:
        runs = [run for run in self.runs_at(request) if run.sha == sha]
        return [self.shapes.check_run(run, job) for run in runs for job in chosen(request, run)]

    def get_check_run(self, _: HttpRequest, number: str) -> HttpReply:
        return HttpReply(self.shapes.check_run(*self.find_job(number)))

    def get_annotations(self, request: HttpRequest, number: str) -> HttpReply:
        _, job = self.find_job(number)
        return self.page(request, [self.shapes.annotation(text) for text in job.annotations])

    def runs_at(self, _: HttpRequest) -> list[FakeRun]:
        """Newest first."""
        return self.actions.runs[::-1]

    def get_runs(self, request: HttpRequest) -> HttpReply:
        asked = request.query.get
        runs = [
            self.shapes.run(run)
            for run in self.runs_at(request)
            if asked("head_sha", run.sha) == run.sha and asked("branch", run.branch) == run.branch
        ]
        return self.page(request, runs, "workflow_runs")

    def get_run(self, _: HttpRequest, number: str) -> HttpReply:
        return HttpReply(self.shapes.run(self.find_run(number)))

    def get_jobs(self, request: HttpRequest, number: str) -> HttpReply:
        run = self.find_run(number)
        jobs = [self.shapes.job(run, job) for job in chosen(request, run)]
        return self.page(request, jobs, "jobs")

    def get_job(self, _: HttpRequest, number: str) -> HttpReply:
        return HttpReply(self.shapes.job(*self.find_job(number)))

    def get_log(self, _: HttpRequest, number: str) -> HttpReply:
        _run, job = self.find_job(number)
        if job.log is None:
            raise HttpRefusal
        return HttpReply(
            status=302, headers={"Location": f"{self.store}/{job.id}?sig=signed-secret"}
        )

    def download(self, request: HttpRequest) -> HttpReply:
        """The log store is another origin, and refuses a request that brings a token."""
        if request.token:
            return HttpReply(b"<Error><Code>AuthenticationFailed</Code></Error>", 403)
        try:
            return HttpReply(self.find_job(request.path[1:])[1].log or b"")
        except HttpRefusal:
            return HttpReply(b"<Error><Code>BlobNotFound</Code></Error>", 404)

    def page(self, request: HttpRequest, items: list[Json], key: str = "") -> HttpReply:
        return page(request, items, key, self.page_size)

    def find_run(self, number: str) -> FakeRun:
        for run in self.actions.runs:
            if str(run.id) == number:
                return run
        raise HttpRefusal

    def find_job(self, number: str) -> tuple[FakeRun, FakeJob]:
        for run in self.actions.runs:
            for job in run.jobs:
                if str(job.id) == number:
                    return run, job
        raise HttpRefusal


def chosen(request: HttpRequest, run: FakeRun) -> list[FakeJob]:
    return run.jobs if request.query.get("filter") == "all" else run.jobs_of(run.attempt)
