"""The record of requests, and the failures that a test puts in their way."""

import math
import re
import shlex
import time
from typing import NamedTuple

from tests.support.project import write_script
from treadle.ui.demo.github.api import Api
from treadle.ui.demo.github.web import HttpRefusal, HttpReply, HttpRequest

HOURLY_LIMIT = 5000


class Exchange(NamedTuple):
    request: HttpRequest
    reply: HttpReply | None
    time: float
    """By `time.time()`."""

    @property
    def status(self):
        return self.reply and self.reply.status


def fits(on, request):
    return re.search(on, f"{request.method} {request.path}")


class Trouble(Api):
    def __init__(self, actions):
        super().__init__(actions)
        self.requests, self.downloads, self.faults = [], [], []
        self.used, self.limit, self.limited_until = 0, None, 0

    def asked(self, on=""):
        return [exchange for exchange in list(self.requests) if fits(on, exchange.request)]

    def fail(self, status=502, times=1, on="", message="Server Error"):
        self.faults += [(on, lambda _: HttpRefusal(status, message).reply)] * times

    def lose_reply(self, on="^(POST|PUT|PATCH|DELETE)"):
        def lose(request):
            self.serve(request)

        self.faults.append((on, lose))

    def before(self, on, act):
        def interpose(request):
            act()
            return self.serve(request)

        self.faults.append((on, interpose))

    def limit_rate(self, kind, seconds=1, status=403, retry_after=True):
        """Refuse every request until some seconds after the next one."""
        self.limit, self.limited_until = (kind, seconds, status, retry_after), None

    def refuse_pushes(self, message):
        """None accepts them again."""
        refusal = f"echo {shlex.quote(message)} >&2; exit 1" if message else ""
        write_script(self.actions.folder / "hooks/pre-receive", refusal)

    def answer(self, request):
        began = time.time()
        with self.actions.lock:
            if fault := next((fault for fault in self.faults if fits(fault[0], request)), None):
                self.faults.remove(fault)
        reply = fault[1](request) if fault else self.serve(request)
        self.requests.append(Exchange(request, reply, began))
        return reply

    def serve(self, request):
        with self.actions.lock:
            reply = self.rate_limited() or super().answer(request)
            self.used += reply.status != 304
        usage = {
            "limit": HOURLY_LIMIT,
            "used": self.used,
            "remaining": max(1, HOURLY_LIMIT - self.used),
            "reset": int(time.time()) + 3600,
            "resource": "core",
        }
        reply.headers = {f"x-ratelimit-{k}": str(v) for k, v in usage.items()} | reply.headers
        return reply

    def rate_limited(self):
        if not self.limit:
            return None
        kind, seconds, status, retry_after = self.limit
        self.limited_until = self.limited_until or math.ceil(time.time() + seconds)
        if (left := self.limited_until - time.time()) <= 0:
            return None
        message, headers = {
            "primary": (
                "API rate limit exceeded.",
                {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(self.limited_until)},
            ),
            "secondary": (
                "You have exceeded a secondary rate limit.",
                {"retry-after": str(math.ceil(left))} if retry_after else {},
            ),
        }[kind]
        return HttpReply({"message": message}, status, headers)

    def download(self, request):
        reply = super().download(request)
        self.downloads.append(Exchange(request, reply, time.time()))
        return reply
