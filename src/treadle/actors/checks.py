"""The kinds of check, and what running one gives."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from treadle.actors.counting import Tally
from treadle.engine.actor import Tagged, Value


class Command(Tagged, frozen=True):
    """Passes on exit 0."""

    kind: ClassVar[str] = "command"
    command: str


Format = Literal["junit-xml", "sarif"]


class Reports(Tagged, frozen=True):
    """Passes on what its report files say, if they are fresh. A command may write them."""

    kind: ClassVar[str] = "files"
    files: tuple[str, ...]
    command: str | None = None
    format: Format | None = None
    """What the files must be, if that was declared."""


class JudgePrompt(Tagged, frozen=True, tag="Query"):
    """A question for an agent, whose verdict is the result. `kind` is judge or review."""

    kind: str
    text: str
    agent: str | None = None
    """For a judge, AGENT[@MODEL] or command:CMD. By default, the track's own agent."""


class Hook(Tagged, frozen=True):
    """Passes if git's hook of this name would let the work be committed."""

    kind: ClassVar[str] = "hook"
    name: str

    @property
    def as_command(self) -> str:
        """One that names the files in which a repository may keep the hook, for the guard."""
        scripts = (f"sh {folder}/{self.name}" for folder in (".husky", ".githooks", "hooks"))
        return "; ".join([*scripts, "pre-commit run", "lefthook run", "lint-staged"])


Source = Command | Reports | Hook | JudgePrompt


Role = Literal["regular", "final", "recovery"]


class Check(Value, frozen=True):
    name: str
    source: Source
    role: Role = "regular"
    exclusive: bool = False
    """Of all the checks on a machine that are so marked, one runs at a time."""

    @property
    def is_judge(self) -> bool:
        return isinstance(self.source, JudgePrompt)

    @property
    def command(self) -> str | None:
        return self.source.command if isinstance(self.source, Command | Reports) else None


NO_REPORT, STALE_REPORT = "no report", "stale report"
CANNOT_START = ("exit 126", "exit 127")  # As the shell says of a program that it cannot run.


JudgeVerdict = Literal["PASS", "FAIL"]
_VERDICTS: dict[str, JudgeVerdict] = {"verdict PASS": "PASS", "verdict FAIL": "FAIL"}


class CheckResult(Value, frozen=True):
    name: str
    passed: bool
    summary: str
    """How it ended, such as "exit 1"."""
    output: str = ""
    fingerprint: str = ""
    seconds: float = 0
    attempt: int = 1
    tokens: int = 0
    cost: float = 0
    failed_before: bool = False
    """On this very work, at an earlier claim."""
    tests: Tally | None = None
    """None if they were not counted."""
    retry: bool = False
    """It may have failed by chance, so it gets an attempt beyond `check_retries`."""
    reused: bool = False
    """The check was not run now, since it had been on this very tree."""
    collided: bool = False
    """It failed as if another program had its port or its database."""
    alone: bool = False
    """An earlier attempt collided, so no other check ran beside this one."""

    @property
    def is_due_alone(self) -> bool:
        return self.collided and not self.alone

    @property
    def tries(self) -> int:
        """Its attempts, but for the one that a neighbour may have spoilt."""
        return self.attempt - self.alone

    @property
    def flaky(self) -> bool:
        return self.passed and (self.tries > 1 or self.failed_before)

    @property
    def verdict(self) -> JudgeVerdict | None:
        """None for a command, and for a judge that gave none."""
        return _VERDICTS.get(self.summary)


def report_globs(checks: Iterable[Check]) -> list[str]:
    sources = (check.source for check in checks)
    return [glob for source in sources if isinstance(source, Reports) for glob in source.files]
