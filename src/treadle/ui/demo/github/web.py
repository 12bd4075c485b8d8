"""Serving HTTP in GitHub's manner: routes, refusals, pages and ETags."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

Json = dict[str, Any]

PAGE_SIZE, MAX_PAGE_SIZE = 30, 100  # GitHub's own.
POLL_SECONDS = 0.02


@dataclass
class HttpRequest:
    method: str
    origin: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    """By their names in lower case."""
    body: bytes
    route: str = ""
    """The path as GitHub's description writes it, once it has been matched."""

    @property
    def token(self) -> str:
        return self.headers.get("authorization", "").partition(" ")[2]

    def json(self) -> Any:
        return json.loads(self.body or b"{}")


@dataclass
class HttpReply:
    body: Any = b""
    """Bytes are sent as they are, and anything else as JSON."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class HttpRefusal(Exception):
    def __init__(self, status: int = 404, message: str = "Not Found", **more: Any) -> None:
        self.reply = HttpReply({"message": message, "status": str(status), **more}, status)


def match(route: str, path: str) -> dict[str, Any] | None:
    """The parameters of a route that fits. Only those that name a branch may hold a slash."""
    shapes = {"branch": ".+", "ref": ".+"}
    pattern = re.sub(r"{(\w+)}", lambda m: f"(?P<{m[1]}>{shapes.get(m[1], '[^/]+')})", route)
    found = re.fullmatch(pattern, path)
    return {name: unquote(value) for name, value in found.groupdict().items()} if found else None


def page(
    request: HttpRequest, items: Sequence[Json], key: str = "", most: int = MAX_PAGE_SIZE
) -> HttpReply:
    """One page of a list, bare or under a key."""
    size = min(int(request.query.get("per_page", PAGE_SIZE)), most)
    number, last = int(request.query.get("page", 1)), -(-len(items) // size)
    shown = items[(number - 1) * size : number * size]
    near = {"prev": number - 1} if number > 1 else {}
    near |= {"next": number + 1, "last": last} if number < last else {}
    links = ", ".join(
        f'<{request.origin}{request.path}?{urlencode({**request.query, "page": n})}>; rel="{rel}"'
        for rel, n in near.items()
    )
    body = {"total_count": len(items), key: shown} if key else shown
    return HttpReply(body, headers={"Link": links} if links else {})


def conditional(request: HttpRequest, reply: HttpReply) -> HttpReply:
    if request.method != "GET" or reply.status != 200:
        return reply
    tag = f'W/"{hashlib.sha256(json.dumps(reply.body).encode()).hexdigest()}"'
    if request.headers.get("if-none-match") == tag:
        return HttpReply(status=304, headers={"ETag": tag})
    return HttpReply(reply.body, headers=reply.headers | {"ETag": tag})


@contextmanager
def serving(answer: Callable[[HttpRequest], HttpReply | None]) -> Iterator[str]:
    """Give the origin of a new server on loopback. An answer of None drops the connection."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self) -> None:
            url = urlsplit(self.path)
            headers = {name.lower(): value for name, value in self.headers.items()}
            sent = self.rfile.read(int(headers.get("content-length", 0)))
            query = dict(parse_qsl(url.query))
            if reply := answer(HttpRequest(self.command, origin, url.path, query, headers, sent)):
                with suppress(ConnectionError):  # The client may have been killed.
                    self.send(reply)

        def send(self, reply: HttpReply) -> None:
            raw = isinstance(reply.body, bytes)
            body = reply.body if raw else json.dumps(reply.body).encode()
            kind = "text/plain" if raw else "application/json; charset=utf-8"
            self.send_response(reply.status)
            headers = {"Content-Type": kind, "Content-Length": str(len(body))} | reply.headers
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        try:
            yield origin
        finally:
            server.shutdown()
