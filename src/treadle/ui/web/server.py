"""The application, and serving it on loopback."""

import os
import socket
from collections.abc import Awaitable, Callable

from hypercorn.config import Config
from hypercorn.trio import serve as hypercorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response

from treadle.adapters.log import reusing_connections
from treadle.engine.log.store import LogError
from treadle.errors import TreadleError
from treadle.ui.web import routes
from treadle.ui.web.access import LOOPBACK, Origins, SignIns
from treadle.ui.web.context import ServerConfig, notice
from treadle.ui.web.guard import RequestGuard

CLOSING_SECONDS = 0.2  # An open page's stream never ends by itself, so waiting longer is no use.


def application(config: ServerConfig, access: SignIns, origins: Origins) -> Starlette:
    app = Starlette(
        routes=[*routes.GET_ROUTES, *routes.post_routes()],
        middleware=[Middleware(RequestGuard, access, origins)],
        exception_handlers={HTTPException: explain, TreadleError: explain},
    )
    app.router.redirect_slashes = False  # It would build an address that a proxy does not have.
    app.state.config = config
    return app


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return notice(request, error.status_code, error.detail)
    if isinstance(error, LogError):
        return notice(request, 503, str(error))
    return notice(request, routes.REFUSED if request.method == "POST" else 404, str(error))


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise TreadleError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Give another --port, or 0 for any that is free."
        ) from error


async def serve(
    app: Starlette, listener: socket.socket, until: Callable[[], Awaitable[None]]
) -> None:
    config = Config()
    config.bind = [f"fd://{listener.detach()}"]
    config.loglevel = "WARNING"
    config.include_server_header = False
    config.graceful_timeout = CLOSING_SECONDS
    with reusing_connections(app.state.config.home.location):
        await hypercorn(app, config, shutdown_trigger=until)  # type: ignore[arg-type]
