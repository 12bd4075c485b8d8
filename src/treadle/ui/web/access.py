"""Who is signed in. It is all in memory, so ending the server signs everybody out."""

import secrets
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256

from treadle.ui.web import limits

Clock = Callable[[], float]


def digest(secret: str) -> bytes:
    """Secrets are compared by digest, so the time that takes tells nothing of them."""
    return sha256(secret.encode(errors="replace")).digest()


class Rate:
    def __init__(self, per_minute: int) -> None:
        self._times: deque[float] = deque(maxlen=per_minute)

    def allows(self) -> bool:
        now = time.monotonic()
        if len(self._times) == self._times.maxlen and now - self._times[0] < 60:
            return False
        self._times.append(now)
        return True


@dataclass
class Visit:
    """One browser, from sign-in until its cookie expires."""

    expires: float
    csrf: str = field(default_factory=secrets.token_urlsafe)
    reads: Rate = field(default_factory=lambda: Rate(limits.READS_PER_MINUTE))
    actions: Rate = field(default_factory=lambda: Rate(limits.ACTIONS_PER_MINUTE))
    streams: int = 0


class Access:
    def __init__(self, clock: Clock = time.time) -> None:
        self.root = f"/s/{secrets.token_hex(16)}"
        """The secret path under which the pages are, and to which the cookie is confined.

        A browser sends a cookie to every port of its host, so also to a server that an agent
        wrote. That server cannot ask for a path that it does not know.
        """
        self._clock = clock  # The wall's: a cookie must expire while a laptop sleeps, too.
        self._link: tuple[bytes, float] | None = None
        self._visits: dict[bytes, Visit] = {}

    def new_link(self) -> str:
        """A token that signs one browser in. It voids the one before."""
        token = secrets.token_urlsafe(24)
        self._link = digest(token), self._clock() + limits.LINK_SECONDS
        return token

    def sign_in(self, token: str) -> str | None:
        """Use a link up, for a cookie."""
        if not self._link or self._link[0] != digest(token) or self._clock() >= self._link[1]:
            return None
        self._link, cookie = None, secrets.token_urlsafe()
        if len(self._visits) == limits.MAX_VISITS:
            del self._visits[next(iter(self._visits))]
        self._visits[digest(cookie)] = Visit(self._clock() + limits.VISIT_SECONDS)
        return cookie

    def is_under_root(self, path: str) -> bool:
        return digest(path[: len(self.root) + 1]) == digest(f"{self.root}/")

    def sign_out(self, cookie: str) -> None:
        self._visits.pop(digest(cookie), None)

    def visit(self, cookie: str) -> Visit | None:
        visit = self._visits.get(digest(cookie))
        return visit if visit and self._clock() < visit.expires else None
