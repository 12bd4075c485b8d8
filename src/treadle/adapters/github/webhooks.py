"""Receiving GitHub's webhooks. A delivery is only a hint to poll, so a repeat does no harm."""

import hmac
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qs

import msgspec

MAX_BYTES = 2 << 20  # An event about CI has some tens of thousands.
MAX_CONNECTIONS = 16  # Each may hold a whole body before its signature is known.
TIMEOUT_SECONDS = 10  # GitHub itself waits no longer.

RequestPoll = Callable[[str | None], bool]
"""Asks for a poll of OWNER/REPO, or of every repository. False if nobody heard."""


class _PayloadRepository(msgspec.Struct):
    full_name: str


class _Payload(msgspec.Struct):
    repository: _PayloadRepository | None = None


def repository_in(body: bytes) -> str | None:
    """The OWNER/REPO that a delivery is about. Raises ValueError."""
    if body.startswith(b"payload="):  # GitHub's default is to send a form.
        body = parse_qs(body.decode(), keep_blank_values=True)["payload"][0].encode()
    try:
        repository = msgspec.json.decode(body, type=_Payload).repository
    except RecursionError as error:
        raise ValueError("it is nested too deeply") from error
    return repository.full_name if repository else None


class Receiver(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, port: int, secret: bytes, prompt: RequestPoll) -> None:
        self.secret, self.prompt = secret, prompt
        self._room = threading.Semaphore(MAX_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Delivery)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._room.acquire()
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # The sender has gone.
                super().finish_request(request, client_address)
        finally:
            self._room.release()


class _Delivery(BaseHTTPRequestHandler):
    server: Receiver
    timeout = TIMEOUT_SECONDS

    def do_POST(self) -> None:
        self.send_response(self._receive())
        self.send_header("Content-Length", "0")
        self.end_headers()

    def _receive(self) -> HTTPStatus:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal():
            return HTTPStatus.LENGTH_REQUIRED
        if float(length) > MAX_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        body = self.rfile.read(int(float(length)))
        expected = f"sha256={hmac.new(self.server.secret, body, 'sha256').hexdigest()}"
        given = self.headers.get("X-Hub-Signature-256", "")
        if not hmac.compare_digest(given.encode(), expected.encode()):
            return HTTPStatus.UNAUTHORIZED
        try:
            repository = repository_in(body)
        except ValueError:
            return HTTPStatus.BAD_REQUEST
        heard = self.server.prompt(repository)
        return HTTPStatus.ACCEPTED if heard else HTTPStatus.SERVICE_UNAVAILABLE
