"""The routes that only read: pages, their live updates, the stylesheet and the script."""

from collections.abc import Callable
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from treadle.adapters.pages.renderer import asset, render, stylesheet
from treadle.app.settings.options import count
from treadle.app.tracks import Tracks
from treadle.ui.web import page_data
from treadle.ui.web.context import common, page, with_tracks
from treadle.ui.web.page_data import Shown
from treadle.ui.web.updates import Updates

Look = Callable[[Request, Tracks], Shown]


def overview(request: Request, tracks: Tracks) -> Shown:
    return page_data.overview(tracks, everything="all" in request.query_params)


def track(request: Request, tracks: Tracks) -> Shown:
    name = request.path_params["name"]
    return page_data.track(tracks, name, version(request, "at"), version(request, "since"))


def diff(request: Request, tracks: Tracks) -> Shown:
    return page_data.diff(tracks, request.path_params["name"], version(request, "at"))


def repairs(request: Request, tracks: Tracks) -> Shown:
    return page_data.repairs(tracks, request.path_params["name"], version(request, "at"))


def version(request: Request, parameter: str) -> int | None:
    typed = request.query_params.get(parameter)
    try:
        number: int | None = None if typed is None else count(1).read(typed)  # type: ignore[assignment]
    except ValueError as error:
        raise HTTPException(400, f"{parameter}: {error}.") from error
    return number


def html(look: Look, request: Request, tracks: Tracks, **overrides: object) -> str:
    template, context, follow = look(request, tracks)
    return render(template, **common(request) | context | overrides, follow=follow)


async def show(look: Look, request: Request) -> Response:
    return HTMLResponse(await with_tracks(request, partial(html, look, request)))


async def follow(look: Look, request: Request) -> Response:
    # A new key would make each look differ. The script gives its own to each form that it sends.
    again = partial(with_tracks, request, partial(html, look, request, key=""))
    head = partial(with_tracks, request, lambda tracks: tracks.log.head())
    await with_tracks(request, partial(look, request))  # A refusal must come before the stream.
    cursor = request.headers.get("last-event-id") or request.query_params.get("cursor", "")
    return StreamingResponse(
        Updates(head, again, cursor),
        media_type="text/event-stream",
        headers={"X-Accel-Buffering": "no"},  # Or nginx would hold the events back.
    )


async def start(request: Request) -> Response:
    return page(request, "live/start.html", follow=None, fleet="fleet" in request.query_params)


async def choose_file(request: Request) -> Response:
    return page(request, "live/open.html", follow=None)


async def styles(request: Request) -> Response:
    return Response(stylesheet() + asset("live/live.css"), media_type="text/css")


async def script(request: Request) -> Response:
    return Response(asset("live/live.js"), media_type="text/javascript")


ROUTES = [
    Route("/", partial(show, overview)),
    Route("/events", partial(follow, overview)),
    Route("/tracks/{name}", partial(show, track)),
    Route("/tracks/{name}/events", partial(follow, track)),
    Route("/tracks/{name}/diff", partial(show, diff)),
    Route("/tracks/{name}/repairs", partial(show, repairs)),
    Route("/start", start),
    Route("/open", choose_file),
    Route("/treadle.css", styles),
    Route("/live.js", script),
]
