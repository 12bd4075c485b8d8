"""The routes that only read: pages, their live updates, the stylesheet and the script."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from treadle.service.tracks import Tracks
from treadle.web.context import with_tracks


async def overview(request: Request) -> Response:
    return PlainTextResponse("\n".join(await with_tracks(request, Tracks.names)))


ROUTES = [Route("/", overview)]
