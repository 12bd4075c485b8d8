"""How asking GitHub fails."""

from treadle.errors import TreadleError


class GitHubError(TreadleError):
    """Waiting will not help."""


class Unavailable(GitHubError):
    """It may pass. If the request was a write, that may have happened all the same."""


class Refused(GitHubError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
