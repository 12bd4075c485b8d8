"""The routes: pages with their live updates, and the forms that give commands or open a file.

After a form, a browser is sent on to the next page, or shown the reason with what it typed. A
script that accepts JSON gets `{"location", "warnings"}` or `{"error"}`.
"""

import re
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from urllib.parse import quote

import trio
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route

from treadle.adapters.pages.fields import in_form_words
from treadle.adapters.pages.renderer import asset, render, stylesheet
from treadle.adapters.pages.report import report_of
from treadle.adapters.replay.recording import recording_in
from treadle.app.commands.command import Caller
from treadle.app.commands.finishing import TREE_ID
from treadle.app.settings.options import count
from treadle.app.tracks import command_id
from treadle.errors import TreadleError, first_error
from treadle.ui.web import limits, page_data, review
from treadle.ui.web.access import digest
from treadle.ui.web.actions import ACTIONS, FormAction
from treadle.ui.web.context import (
    common,
    notice,
    page,
    root,
    route_path,
    server_config,
    wants_json,
    with_caller,
)
from treadle.ui.web.guard import UPLOAD
from treadle.ui.web.page_data import PageData
from treadle.ui.web.updates import Updates

PageLoader = Callable[[Request, Caller], PageData]


REFUSED = 422
SCRIPTS = ("live", "page", "forms", "review")
HIDDEN = ("csrf", "key")


def overview(request: Request, caller: Caller) -> PageData:
    return page_data.overview(caller, everything="all" in request.query_params)


def track(request: Request, caller: Caller) -> PageData:
    name = request.path_params["name"]
    at, since = number(request, "at"), number(request, "since")
    return page_data.track(caller.tracks, name, at, since, everything="all" in request.query_params)


def start(request: Request, caller: Caller) -> PageData:
    return page_data.start(server_config(request).folder, fleet="fleet" in request.query_params)


def changes(request: Request, caller: Caller) -> PageData:
    query, name = request.query_params, request.path_params["name"]
    scope = review.Scope(query.get("item", ""), "new" in query, number(request, "at"))
    return review.changes(caller.tracks, name, scope, number(request, "from") or 0)


def changes_status(request: Request, caller: Caller) -> PageData:
    stamp = quote(request.query_params.get("stamp", ""))
    return review.without_changes(caller.tracks, request.path_params["name"], stamp)


def file_lines(request: Request, caller: Caller) -> PageData:
    trees = {side: request.query_params.get(side, "") for side in ("old", "new")}
    if not all(re.fullmatch(TREE_ID, tree) for tree in trees.values()):
        raise HTTPException(400, "old and new must be the ids of two trees.")
    name, file = request.path_params["name"], request.path_params["file"]
    return review.file_lines(caller.tracks, name, trees, file, number(request, "skip") or 0)


def repairs(request: Request, caller: Caller) -> PageData:
    return page_data.repairs(caller, request.path_params["name"], number(request, "at"))


def number(request: Request, parameter: str) -> int | None:
    typed = request.query_params.get(parameter)
    try:
        found: int | None = None if typed is None else count(1).read(typed)  # type: ignore[assignment]
    except ValueError as error:
        raise HTTPException(400, f"{parameter}: {error}.") from error
    return found


def html(load: PageLoader, request: Request, caller: Caller, **overrides: object) -> str:
    template, context, follow = load(request, caller)
    return render(template, **common(request) | context | overrides, follow=follow)


async def show(load: PageLoader, request: Request) -> Response:
    return HTMLResponse(await with_caller(request, partial(html, load, request)))


async def follow(load: PageLoader, request: Request) -> Response:
    # A new key would make each look differ. The script gives its own to each form that it sends.
    again = partial(with_caller, request, partial(html, load, request, key=""))
    head = partial(with_caller, request, lambda caller: caller.tracks.log.head())
    await with_caller(request, partial(load, request))  # A refusal must come before the stream.
    cursor = request.headers.get("last-event-id") or request.query_params.get("cursor", "")
    return StreamingResponse(
        Updates(head, again, cursor),
        media_type="text/event-stream",
        headers={"X-Accel-Buffering": "no"},  # Or nginx would hold the events back.
    )


async def choose_file(request: Request) -> Response:
    return page(request, "live/open.html", follow=None)


async def styles(request: Request) -> Response:
    return Response(stylesheet() + asset("live/live.css"), media_type="text/css")


async def script(name: str, request: Request) -> Response:
    return Response(asset(f"live/{name}.js"), media_type="text/javascript")


GET_ROUTES = [
    Route("/", partial(show, overview)),
    Route("/events", partial(follow, overview)),
    Route("/tracks/{name}", partial(show, track)),
    Route("/tracks/{name}/events", partial(follow, track)),
    Route("/tracks/{name}/diff", partial(show, changes)),
    Route("/tracks/{name}/diff/events", partial(follow, changes_status)),
    Route("/tracks/{name}/diff/{file:int}", partial(show, file_lines)),
    Route("/tracks/{name}/repairs", partial(show, repairs)),
    Route("/start", partial(show, start)),
    Route("/open", choose_file),
    Route("/treadle.css", styles),
    *(Route(f"/{name}.js", partial(script, name)) for name in SCRIPTS),
]


def post_routes() -> list[Route]:
    limiter = trio.CapacityLimiter(limits.MAX_ACTIONS_AT_ONCE)
    actions = [action_route(path, action, limiter) for path, action in ACTIONS.items()]
    return [*actions, Route(UPLOAD, open_file, methods=["POST"])]


def action_route(path: str, action: FormAction, limiter: trio.CapacityLimiter) -> Route:
    async def endpoint(request: Request) -> Response:
        if server_config(request).read_only:
            return notice(request, 403, "This server was started with --read-only.")
        typed = {
            name: value.replace("\r\n", "\n")  # As a browser sends every line break.
            for name, value in request.state.form.items()
            if name not in HIDDEN and isinstance(value, str)
        }

        def work(caller: Caller) -> tuple[str, tuple[str, ...]]:
            caller = caller._replace(key=key_of(request, typed))
            return action.perform(caller, request.path_params, typed, server_config(request).folder)

        try:
            location, warnings = await with_caller(request, work, limiter)
        except (Exception, ExceptionGroup) as raised:
            if not isinstance(error := first_error(raised), TreadleError | OSError):
                raise
            known = {name: typed[name] for name in typed if name in action.form_fields}
            return refused(request, in_form_words(str(error), action.form_fields), known)
        if wants_json(request):
            return JSONResponse({"location": root(request) + location, "warnings": warnings})
        if warnings:
            return notice(request, 200, " ".join(warnings), location)
        return RedirectResponse(root(request) + location, 303)

    return Route(path, endpoint, methods=["POST"])


def key_of(request: Request, typed: dict[str, str]) -> str:
    """A page's forms share its key, and other words in the same form are another command."""
    key = request.state.form.get("key") or command_id()
    return f"web/{digest(repr((key, route_path(request), sorted(typed.items())))).hex()[:24]}"


def refused(request: Request, reason: str, typed: dict[str, str]) -> Response:
    if wants_json(request) or not typed:
        return notice(request, REFUSED, reason)
    context = {"reason": reason, "typed": typed, "path": request.url.path, "style": stylesheet()}
    return page(request, "refused.html", REFUSED, **context)


async def open_file(request: Request) -> Response:
    """Show the export or trajectory in the field `file`. Nothing of it is kept."""
    upload = request.state.form.get("file")
    if not isinstance(upload, UploadFile) or not upload.filename:
        return notice(request, REFUSED, "Choose an exported run or a trajectory file.")
    return HTMLResponse(await trio.to_thread.run_sync(report_on, upload.file, upload.filename))


def report_on(file: BinaryIO, name: str) -> str:
    plain = "".join(one if one.isalnum() or one in "-." else "_" for one in name[-60:])
    with TemporaryDirectory() as folder:
        path = Path(folder, plain.lstrip(".") or "upload")
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        try:
            return report_of(recording_in(path), None)
        except TreadleError as error:
            raise TreadleError(str(error).replace(f"{folder}/", "")) from error
