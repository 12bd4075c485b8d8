"""What a track is asked to do, and under which rules. Both are recorded when it starts."""

from typing import Literal

from treadle.actors.base import Value


class Assignment(Value, frozen=True):
    name: str
    id: str
    """The name with a random suffix, for what must be unique beyond this log."""
    task: str
    workspace: str
    task_file: str | None = None
    subfolder: str = ""
    branch: str | None = None

    @property
    def folder(self) -> str:
        """Where the agent and the checks run."""
        return f"{self.workspace}/{self.subfolder}" if self.subfolder else self.workspace


class Check(Value, frozen=True):
    name: str
    command: str


class Settings(Value, frozen=True, omit_defaults=False):
    """Stored whole, so that a later release's defaults do not change a running track."""

    agent: str = "command"
    agent_command: str | None = None
    model: str | None = None
    effort: str | None = None
    loop: Literal["ralph", "converge"] = "ralph"
    checks: tuple[Check, ...] = ()
    check_retries: int = 0
    check_timeout: float = 30 * 60
    max_iterations: int = 100
    max_turns: int = 300
    max_tokens: int | None = None
    max_time: float = 12 * 3600
    retry_delay: float = 30
    wait_timeout: float = 30 * 60
    auto_commit: bool = False
