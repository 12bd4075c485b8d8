"""Who is signed in, and the addresses that the server answers to.

Sign-ins are all in memory, so ending the server signs everybody out.
"""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

from treadle.ui.rate import Rate
from treadle.ui.web import limits

Clock = Callable[[], float]


PORTS = {"http": 80, "https": 443}
LOOPBACK = "127.0.0.1"


def digest(secret: str) -> bytes:
    """Secrets are compared by digest, so the time that takes tells nothing of them."""
    return sha256(secret.encode(errors="replace")).digest()


@dataclass
class Visit:
    """One browser, from sign-in until its cookie expires."""

    expires: float
    csrf: str = field(default_factory=secrets.token_urlsafe)
    reads: Rate = field(default_factory=lambda: Rate(limits.READS_PER_MINUTE))
    actions: Rate = field(default_factory=lambda: Rate(limits.ACTIONS_PER_MINUTE))
    streams: int = 0


class SignIns:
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


class Origin(NamedTuple):
    """Addresses are parsed and compared, never searched."""

    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> "Origin | None":
        """None unless it is a scheme, a host and perhaps a port, with nothing more."""
        try:
            parts = urlsplit(url)
            port, host = parts.port, (parts.hostname or "").encode("idna").decode()
        except ValueError:
            return None
        more = "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment
        if parts.scheme not in PORTS or not host or more or " " in host or not host.isprintable():
            return None
        return cls(parts.scheme, host, port or PORTS[parts.scheme])

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{host}{port}"


class Origins(NamedTuple):
    port: int
    public: Origin | None = None

    @property
    def local(self) -> Origin:
        return Origin("http", LOOPBACK, self.port)

    @property
    def all(self) -> list[Origin]:
        names = [self.local, self.local._replace(host="localhost")]
        return [self.public, *names] if self.public else names

    def of_host(self, host: str) -> Origin | None:
        return next(
            (one for one in self.all if Origin.parse(f"{one.scheme}://{host}") == one), None
        )
