"""What every request passes before it reaches a route, in this order.

Host and Origin; the sign-in link, or the secret path and the cookie; the rate; then, for a change,
its size and its CSRF token. A route is thus closed by default, and finds `request.state.visit` and
`.form`.
"""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import trio
from starlette.datastructures import FormData, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from treadle.adapters.pages.renderer import asset, stylesheet
from treadle.ui.rate import Rate
from treadle.ui.web import limits
from treadle.ui.web.access import Origin, Origins, SignIns, Visit, digest
from treadle.ui.web.context import notice, root, route_path

SIGN_IN, SIGN_OUT, UPLOAD = "/sign-in", "/sign-out", "/open"
RETURN_SCRIPT = "/return.js"
NEW_LINK = "For a new link, press Enter in the terminal where `treadle web` runs."
# How browsers say that nobody has asked for a page yet, and how chat apps name their previewers.
AHEAD_OF_TIME = ("sec-purpose", "purpose", "x-purpose")
PREVIEWER = re.compile(r"[a-z][Bb]ot\b|Preview|facebookexternalhit|^WhatsApp")
YEAR = 365 * 24 * 3600


def security_headers(origins: Origins) -> dict[str, str]:
    style = b64encode(digest(stylesheet())).decode()
    headers = {
        "Content-Security-Policy": (
            f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{style}'; "
            "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
            "frame-ancestors 'none'"
        ),
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",  # With no-referrer, our own forms' Origin is "null".
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
    }
    if origins.public and origins.public.scheme == "https":
        headers["Strict-Transport-Security"] = f"max-age={YEAR}"
    return headers


class RequestGuard:
    def __init__(self, app: ASGIApp, access: SignIns, origins: Origins) -> None:
        self._app, self._access, self._origins = app, access, origins
        # A server on another port could set a cookie that hides ours, if it knew the name.
        self._cookie = f"treadle-{digest(access.root).hex()[:16]}"
        self._headers = security_headers(origins)
        self._strangers = Rate(limits.STRANGERS_PER_MINUTE)
        self._streams = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        scope["root_path"] = self._access.root if self._access.is_under_root(scope["path"]) else ""
        request = Request(scope, receive)
        try:
            with suppress(ClientDisconnect):
                await self._serve(request, secured)
        except HTTPException as refusal:
            response = notice(request, refusal.status_code, refusal.detail)
            response.headers.update(refusal.headers or {})
            await response(scope, receive, secured)

    async def _serve(self, request: Request, send: Send) -> None:
        origin, asked = self._vet_origin(request), (request.method, request.scope["path"])
        if asked == ("GET", SIGN_IN):
            return await self._sign_in(request, origin)(request.scope, request.receive, send)
        if asked == ("GET", RETURN_SCRIPT):
            script = Response(asset("live/return.js"), media_type="text/javascript")
            return await script(request.scope, request.receive, send)
        cookie = request.cookies.get(self._cookie, "")
        visit = self._access.visit(cookie) if root(request) else None
        if visit is None:
            raise self._not_signed_in("This browser is not signed in, or its time has run out.")
        request.state.visit = visit
        if request.method in ("GET", "HEAD"):
            enforce_rate(visit.reads)
            return await self._read(request, cookie, send)
        enforce_rate(visit.actions)
        request.state.form = form = await read_form(request)
        try:
            if digest(str(form.get("csrf", ""))) != digest(visit.csrf):
                raise HTTPException(403, "This form is not from this sign-in. Reload its page.")
            respond = self._sign_out(cookie) if route_path(request) == SIGN_OUT else self._app
            await respond(request.scope, request.receive, send)
        finally:
            await form.close()

    def _vet_origin(self, request: Request) -> Origin:
        """Give the address by which the browser came."""
        origin = self._origins.of_host(request.headers.get("host", ""))
        if origin is None:
            raise HTTPException(
                403, "This server has another name. For a tunnel or proxy, give --public-url."
            )
        if any(
            Origin.parse(one) not in self._origins.all for one in request.headers.getlist("origin")
        ):
            raise HTTPException(403, "This request comes from another site.")
        # A proxy may rewrite Host. Believing it about TLS can only make the cookie stricter.
        tunnelled = request.headers.get("x-forwarded-proto") == "https"
        return self._origins.public if self._origins.public and tunnelled else origin

    def _sign_in(self, request: Request, origin: Origin) -> Response:
        if previews(request):
            raise self._not_signed_in("A preview is not signed in. Open the link in a browser.")
        cookie = self._access.sign_in(request.query_params.get("token", ""))
        if not cookie:
            raise self._not_signed_in("This link has been used, or has expired.")
        response = RedirectResponse(f"{self._access.root}/", 303)
        response.set_cookie(
            self._cookie,
            cookie,
            limits.VISIT_SECONDS,
            path=self._access.root,
            secure=origin.scheme == "https",
            httponly=True,
            samesite="lax",  # A Strict cookie is withheld after a link from another app.
        )
        return response

    def _sign_out(self, cookie: str) -> ASGIApp:
        self._access.sign_out(cookie)
        response = RedirectResponse("/", 303)
        response.delete_cookie(self._cookie, path=self._access.root)
        return response

    def _not_signed_in(self, reason: str) -> HTTPException:
        enforce_rate(self._strangers)
        return HTTPException(401, f"{reason} {NEW_LINK}")

    async def _read(self, request: Request, cookie: str, send: Send) -> None:
        """A response that turns out to be a stream is counted, and ends with its sign-in."""
        streaming = False

        async def metered(message: Message) -> None:
            nonlocal streaming
            if streaming and not self._access.visit(cookie):
                scope.cancel()
                return
            if message["type"] == "http.response.start":
                kind = MutableHeaders(scope=message).get("content-type", "")
                if streaming := kind.startswith("text/event-stream"):
                    if self._crowded(request.state.visit):
                        streaming = False
                        scope.cancel()
                        await trio.lowlevel.checkpoint()
                    held.enter_context(self._stream(request.state.visit))
            await send(message)

        with ExitStack() as held, trio.CancelScope() as scope:
            await self._app(request.scope, request.receive, metered)
        if scope.cancel_called and not streaming:
            raise HTTPException(429, "Too many pages are open. Close one, and reload this.")
        if scope.cancel_called:
            await send({"type": "http.response.body"})

    def _crowded(self, visit: Visit) -> bool:
        return self._streams >= limits.MAX_STREAMS or visit.streams >= limits.MAX_STREAMS_PER_VISIT

    @contextmanager
    def _stream(self, visit: Visit) -> Iterator[None]:
        self._streams += 1
        visit.streams += 1
        try:
            yield
        finally:
            self._streams -= 1
            visit.streams -= 1


def previews(request: Request) -> bool:
    """Such a request would use the link up, and take the cookie to somebody else's server."""
    announced = any(name in request.headers for name in AHEAD_OF_TIME)
    return announced or bool(PREVIEWER.search(request.headers.get("user-agent", "")))


def enforce_rate(rate: Rate) -> None:
    if not rate.allows():
        raise HTTPException(429, "Too many requests. Wait a minute.", {"Retry-After": "60"})


async def read_form(request: Request) -> FormData:
    """The length that a request states is only a quick way to refuse it: its bytes are counted."""
    limit = limits.MAX_UPLOAD_BYTES if route_path(request) == UPLOAD else limits.MAX_FORM_BYTES
    reason = f"That is over {limit >> 20} MiB. Use the command line for it."
    too_large = HTTPException(413, reason, {"Connection": "close"})  # The rest stays unread.
    if float(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await request.receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise too_large
        return message

    with trio.move_on_after(limits.BODY_SECONDS):
        return await Request(request.scope, counted).form(max_files=1, max_fields=limits.MAX_FIELDS)
    raise HTTPException(408, "The form took too long to arrive. Send it again.")
