"""The parts of GitHub's replies about CI that Treadle reads."""

from msgspec import Struct, field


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


class Job(CiResult):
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
