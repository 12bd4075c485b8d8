"""A model provider that plays a script. The fixture starts it in a new network namespace."""

import contextlib
import fcntl
import json
import socket
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tests.rig.replies import APIS, GOOGLE, Api, Reply, build_reply
from tests.rig.requests import Json, describe, from_google, offered_tools
from tests.rig.script import Script

SIDE_STEP: Json = {"say": "ok"}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Server(ThreadingHTTPServer):
    def __init__(self, script: Script) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, *args: Any) -> None:
        """Stay quiet: the JSONL log is the record."""

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # Interrupted agents hang up mid-reply.
            super().handle()

    def do_GET(self) -> None:
        self.server.script.record({"kind": "other", "path": self.path})
        self.send_failure({"status": 404})

    do_HEAD = do_GET

    def do_POST(self) -> None:
        script, path = self.server.script, urlsplit(self.path).path
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            script.record({"kind": "other", "path": path})
            return self.send_failure({"status": 400, "error": {"message": "body is not JSON"}})
        api = next((api for suffix, api in APIS.items() if path.endswith(suffix)), None)
        if api is None:
            script.record({"kind": "other", "path": path})
            if path.endswith("/count_tokens"):
                return self.send_json(200, {"input_tokens": 100})
            if path.endswith(":countTokens"):
                return self.send_json(200, {"totalTokens": 100})
            return self.send_failure({"status": 404})

        if api is GOOGLE:
            body = from_google(path, body)
        # Titles, summaries and quota probes offer no tools; agent requests always do.
        kind = "agent" if offered_tools(body) else "side"
        step = script.take() if kind == "agent" else SIDE_STEP
        script.record({"kind": kind, "api": api.name, **describe(body)})
        time.sleep(step.get("stall", 0))
        if "status" in step:
            return self.send_failure(step)
        try:
            reply = build_reply(step, body)
        except LookupError as error:
            return self.send_failure({"status": 400, "error": {"message": str(error)}})
        if body.get("stream"):
            return self.send_stream(api, reply, step)
        return self.send_json(200, api.whole(reply), step.get("headers"))

    def send_head(self, status: int, content_type: str, headers: Json | None) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_json(self, status: int, payload: Json, headers: Json | None = None) -> None:
        data = json.dumps(payload).encode()
        self.send_head(status, "application/json", {"Content-Length": len(data), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(data)

    def send_failure(self, step: Json) -> None:
        status = step["status"]
        error = {"type": ERROR_TYPES.get(status, "api_error"), "message": f"scripted {status}"}
        if "generatecontent" in self.path.lower():
            error = {"code": status, "message": error["message"]}
        payload = {"type": "error", "error": error | step.get("error", {})}
        self.send_json(status, payload, step.get("headers"))

    def send_stream(self, api: Api, reply: Reply, step: Json) -> None:
        self.send_head(200, "text/event-stream", step.get("headers"))
        for event in api.events(reply):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            if step.get("cut"):
                return
        self.wfile.write(api.trailer.encode())


def raise_loopback() -> None:
    """What `ip link set lo up` does, without needing that program."""
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def main(folder: str) -> None:
    raise_loopback()
    server = Server(Script(Path(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()  # Ends when the tests do, even if they are killed.


if __name__ == "__main__":
    main(*sys.argv[1:])
