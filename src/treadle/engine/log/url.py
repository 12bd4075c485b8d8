"""A PostgreSQL log's address, and how long it is tried."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from treadle.engine.log.store import LogError

SCHEMES = ("postgresql", "postgres")
DEFAULT_PORT = "5432"

COMMAND_RECONNECT_SECONDS = 3.0
"""Seconds that a command tries to reach a database. Someone is waiting for its answer."""

HOST_RECONNECT_SECONDS = 3600.0
"""Seconds that a host tries. It outlasts a restart or a failover, and agents work on meanwhile."""


@dataclass(frozen=True)
class Url:
    """A PostgreSQL URL. It prints without its user and password."""

    secret: str = field(repr=False)
    host: str
    port: str
    database: str
    passwords: tuple[str, ...] = field(repr=False)

    @classmethod
    def parse(cls, text: str, source: str) -> "Url":
        """A mistyped URL may have its password anywhere, so no error quotes any of it."""
        wrong = LogError(
            f"{source} is not a URL like postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
            "Name the host and the database, and write any @ / ? # % in the password "
            "as %40 %2F %3F %23 %25."
        )
        try:
            parts = urlsplit(text := text.strip())
            port = parts.port
        except ValueError:
            raise wrong from None
        query = dict(parse_qsl(parts.query.replace("+", "%2B")))
        host = query.get("host") or unquote(parts.hostname or "")
        database = query.get("dbname") or unquote(parts.path[1:])
        stray = "#" in text or text.count("@") > min(1, parts.netloc.count("@"))
        if parts.scheme not in SCHEMES or stray or not (host and database and text.isprintable()):
            raise wrong
        typed = parts.password or ""
        passwords = (typed, unquote(typed), query.get("password"), query.get("sslpassword"))
        return cls(
            parts.scheme + text[len(parts.scheme) :],
            host,
            query.get("port") or str(port or DEFAULT_PORT),
            database,
            tuple(filter(None, passwords)),
        )

    def __str__(self) -> str:
        return f"postgresql://{self.host}:{self.port}/{self.database}"


Location = Path | Url
