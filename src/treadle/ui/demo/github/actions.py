"""A bare repository, and the workflow that really runs on each commit pushed to it."""

import itertools
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from treadle.adapters.git.git import Git
from treadle.ui.demo.github.web import POLL_SECONDS

JOB_SECONDS = 60  # A command that hangs must not hang the demo.
PASSING = ("success", "neutral", "skipped")
RECORD_PUSHES = '#!/bin/sh\nwhile read -r old new ref; do echo "$new $ref"; done >>pushes\n'


def now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


class FakePush(NamedTuple):
    sha: str
    branch: str


@dataclass
class FakeJob:
    """Also a check run, with the same id. One without a conclusion runs its command to get one."""

    name: str = "test"
    conclusion: str | None = None
    command: str = ""
    log: bytes | None = None
    annotations: tuple[str, ...] = ()
    output: tuple[str, ...] = ()
    id: int = 0
    attempt: int = 1
    continue_on_error: bool = False
    started: str = field(default_factory=now)


@dataclass
class FakeRun:
    """Also a check suite, with the same id."""

    id: int
    sha: str
    branch: str
    workflow: str = "CI"
    event: str = "push"
    attempt: int = 1
    conclusion: str | None = None
    jobs: list[FakeJob] = field(default_factory=list)
    """Of every attempt."""
    started: str = field(default_factory=now)
    repository: str = ""
    """Where it runs, if that is upstream."""
    head_repository: str = ""
    """Whose branch it tests, if that is another fork's."""
    base: str = ""
    """Of the pull request that it lists. A fork's run lists none."""

    def jobs_of(self, attempt: int) -> list[FakeJob]:
        return [job for job in self.jobs if job.attempt == attempt]


class Actions:
    def __init__(self, folder: Path, environment: Mapping[str, str], command: str) -> None:
        self.folder, self.command = folder, command
        self.runs: list[FakeRun] = []
        self.pushes: list[FakePush] = []
        self.ids = itertools.count(1001)
        self.lock = threading.RLock()
        (folder / "hooks").mkdir(parents=True)
        self.git = Git(folder, environment)
        self.git.run("init", "--bare", "--template=", "--initial-branch=main")
        (folder / "pushes").touch()
        (folder / "hooks/post-receive").write_text(RECORD_PUSHES)
        (folder / "hooks/post-receive").chmod(0o700)

    def tip(self, branch: str) -> str | None:
        found = self.git.run("rev-parse", "-q", "--verify", f"refs/heads/{branch}", allow=(0, 1))
        return found.stdout.decode().strip() or None

    @contextmanager
    def working(self) -> Iterator[None]:
        def work() -> None:
            while not closing.wait(POLL_SECONDS):
                self.notice_pushes()
                if run := self.next_run():
                    self.finish(run)

        closing, runner = threading.Event(), threading.Thread(target=work, daemon=True)
        runner.start()
        try:
            yield
        finally:
            closing.set()
            runner.join()

    def notice_pushes(self) -> None:
        with self.lock:
            lines = (self.folder / "pushes").read_text().split("\n")[:-1]
            for sha, ref in map(str.split, lines[len(self.pushes) :]):
                self.pushes.append(push := FakePush(sha, ref.removeprefix("refs/heads/")))
                if ref != push.branch and sha.strip("0"):  # Neither a tag nor a deletion.
                    self.trigger(push)

    def trigger(self, push: FakePush) -> None:
        self.runs.append(FakeRun(next(self.ids), *push))

    def next_run(self) -> FakeRun | None:
        return next((run for run in self.runs if not run.conclusion), None)

    def plan(self, run: FakeRun) -> list[FakeJob]:
        return [FakeJob(command=self.command)]

    def finish(self, run: FakeRun) -> None:
        jobs = [job if job.conclusion else self.execute(job, run.sha) for job in self.plan(run)]
        with self.lock:
            run.jobs += [replace(job, id=next(self.ids), attempt=run.attempt) for job in jobs]
            run.conclusion = conclusion_of(jobs)

    def execute(self, job: FakeJob, sha: str) -> FakeJob:
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            checkout = Path(scratch, "checkout")
            checkout.mkdir()
            unpack = (f"--work-tree={checkout}", "read-tree", "--reset", "-u", sha)
            self.git.run(*unpack, index=Path(scratch, "index"))
            try:
                done = subprocess.run(
                    ["sh", "-ec", job.command],
                    cwd=checkout,
                    env=self.git.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    timeout=JOB_SECONDS,
                )
            except subprocess.TimeoutExpired:
                return replace(job, conclusion="timed_out")
        return ended(job, done.stdout, done.returncode)


def ended(job: FakeJob, output: bytes, code: int) -> FakeJob:
    """The job, with the log and annotations that the runner makes of its command's end."""
    printed = tuple(output.decode(errors="replace").splitlines())
    errors = (f"Process completed with exit code {code}.",) if code else ()
    lines = [f"##[group]Run {job.command}", "shell: /usr/bin/sh -e {0}", "##[endgroup]"]
    lines += [*printed, *(f"##[error]{error}" for error in errors), "Post job cleanup."]
    stamp = now().replace("Z", ".0000000Z")
    log = "".join(f"{stamp} {line}\n" for line in lines).encode("utf-8-sig")
    conclusion = "failure" if code else "success"
    return replace(job, conclusion=conclusion, output=printed, log=log, annotations=errors)


def conclusion_of(jobs: list[FakeJob]) -> str:
    seen = {"success" if job.continue_on_error else job.conclusion for job in jobs}
    order = ("failure", "timed_out", "action_required", "cancelled", "stale", *PASSING)
    return next((conclusion for conclusion in order if conclusion in seen), "startup_failure")
