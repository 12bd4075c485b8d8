"""The addresses that the server answers to. They are parsed and compared, never searched."""

from typing import NamedTuple
from urllib.parse import urlsplit

PORTS = {"http": 80, "https": 443}
LOOPBACK = "127.0.0.1"


class Origin(NamedTuple):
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
