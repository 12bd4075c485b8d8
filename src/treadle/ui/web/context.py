"""What a route has at hand: a `Caller`, in a thread, and the templates."""

import os
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import trio
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from treadle.adapters.home import Home
from treadle.adapters.pages.renderer import render, stylesheet
from treadle.app.authority import person
from treadle.app.commands.command import Caller, Interface
from treadle.app.tracks import Tracks

T = TypeVar("T")


@dataclass(frozen=True)
class ServerConfig:
    home: Home
    folder: Path
    """Where a track starts, unless its form names another folder."""
    read_only: bool = False


def server_config(request: Request) -> ServerConfig:
    found: ServerConfig = request.app.state.config
    return found


def root(request: Request) -> str:
    """What every address starts with. It is empty unless the request itself knew the secret."""
    found: str = request.scope["root_path"]
    return found


def route_path(request: Request) -> str:
    path: str = request.scope["path"]
    return path.removeprefix(root(request))


async def with_caller(
    request: Request, work: Callable[[Caller], T], limiter: trio.CapacityLimiter | None = None
) -> T:
    """Do blocking work in a thread, with a connection that is that thread's alone."""

    def run() -> T:
        with Tracks.open(server_config(request).home) as tracks:
            return work(Caller(tracks, Interface.WEB, f"{person()} on the web", os.environ))

    return await trio.to_thread.run_sync(run, limiter=limiter)


def common(request: Request) -> dict[str, object]:
    """What every template gets. Each form sends `csrf` and `key` back, as hidden fields."""
    return {
        "root": root(request),
        "csrf": request.state.visit.csrf,
        "key": secrets.token_hex(8),
        "read_only": server_config(request).read_only,
        "folder": str(server_config(request).folder),
        "now": time.time(),
    }


def page(request: Request, template: str, code: int = 200, /, **context: object) -> HTMLResponse:
    return HTMLResponse(render(template, **common(request) | context), code)


def wants_json(request: Request) -> bool:
    return "application/json" in request.headers.get("accept", "")


def notice(request: Request, code: int, reason: str, onward: str = "/") -> Response:
    """A page that stands alone, since a stranger is not served even the stylesheet."""
    if wants_json(request):
        return JSONResponse({"error": reason}, code)
    context = {"code": code, "reason": reason, "root": root(request), "onward": onward}
    return HTMLResponse(render("notice.html", **context, style=stylesheet()), code)
