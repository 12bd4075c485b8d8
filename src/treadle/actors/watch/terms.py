"""What a watch is asked to do, and within which bounds. They are recorded when it starts."""

from treadle.actors.settings import Settings
from treadle.engine.actor import Value


class Role(Value, frozen=True):
    name: str
    settings: Settings
    keywords: tuple[str, ...] = ()
    app: str | None = None
    """A name for its GitHub App, whose id and key are in the watch's environment."""
    leads: bool = False
    """It takes an issue that no label or keyword gives to another."""


class Terms(Value, frozen=True, omit_defaults=False):
    github: str
    """OWNER/REPO."""
    repository: str
    """The work tree in which the command was typed."""
    remote: str
    base_branch: str
    settings: Settings
    """For an issue that no role takes."""
    roles: tuple[Role, ...] = ()
    label: str = "treadle"
    push: bool = False
    can_sandbox: bool = False
    max_concurrent: int = 2
    max_tries: int = 2
    max_rounds: int = 5
    repair_attempts: int = 3
    repair_deadline: float = 6 * 3600
    poll_interval: float = 30
    zone: str = "UTC"
    quiet_hours: tuple[int, int] | None = None
    """From and until, in minutes after midnight."""
    daily_tracks: int = 20
    daily_tokens: int | None = None

    @property
    def name(self) -> str:
        """The watch's. GitHub ignores the case of a repository's name."""
        return self.github.lower()
