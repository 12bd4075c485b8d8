"""Asking GitHub. Whoever asks gives an environment, which alone decides where and as whom."""

from treadle.errors import TransientError, TreadleError


class GitHubError(TreadleError):
    """Waiting will not help."""


class Unavailable(GitHubError, TransientError):
    """The next try may work. If the request was a write, it may have happened all the same."""


class RequestRefused(GitHubError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def fine_grained(self) -> bool:
        """Such a personal token lacks a permission. It can never be given the one for Checks."""
        return self.status == 403 and "by personal access token" in str(self)
