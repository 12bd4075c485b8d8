"""The parts of GitHub's replies about CI that Treadle reads."""

from msgspec import Struct, field


class Progress(Struct, kw_only=True):
    status: str | None = None
    conclusion: str | None = None


class Run(Progress):
    id: int
    workflow_id: int | None = None
    path: str = ""
    name: str | None = None
    event: str = "push"
    head_branch: str | None = None
    run_attempt: int = 1
    html_url: str = ""


class Step(Progress):
    name: str


class Job(Progress):
    id: int
    name: str
    html_url: str | None = None
    steps: list[Step] | None = None
    """Empty if the job never began. None if the server does not say."""


class Maker(Struct):
    slug: str = "app"


class Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class CheckRun(Progress):
    id: int
    name: str
    app: Maker | None = None
    html_url: str | None = None
    output: Output = field(default_factory=Output)


class Status(Struct):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class Annotation(Struct):
    path: str = ""
    start_line: int | None = None
    annotation_level: str | None = None
    message: str | None = None
