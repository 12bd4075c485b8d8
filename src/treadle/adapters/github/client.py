"""Requests to one GitHub as one identity: conditional, paged, and within the rate limits."""

import ssl
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import httpx
import msgspec
import trio

from treadle.adapters.github import GitHubError, RequestRefused, Unavailable
from treadle.adapters.github.addresses import LOOPBACK, GitHubServer
from treadle.adapters.tls import trust
from treadle.engine.failures import retry
from treadle.engine.shared_cache import Note, joined, key_of
from treadle.text.redaction import Redactor
from treadle.text.shorten import headline

TIMEOUT_SECONDS = 20  # GitHub itself gives up after 10.
RETRY_SECONDS = (0.5, 2.0, 5.0)  # The pauses between tries of a read, after a transient error.
SECONDARY_SECONDS = 60  # The least that GitHub asks for, when it names no time.
MAX_WAIT_SECONDS = 3660  # A rate limit's window is an hour.
MAX_WAITS = 4  # For rate limits, in one request.
MAX_REDIRECTS = 3  # A renamed repository needs one.
MAX_PAGES = 100  # Of 100 items each.
CACHE_BYTES = 16 << 20  # Some hundreds of full pages.

_HEADERS = {
    "Accept": "application/vnd.github+json",
    "User-Agent": "treadle",
    "X-GitHub-Api-Version": "2022-11-28",
}

_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

T = TypeVar("T")


class Credential(Protocol):
    @property
    def source(self) -> str:
        """Where it comes from, in words that are safe to show."""

    @property
    def holder(self) -> str:
        """The same on any machine for those who may see and do the same. It may be a secret."""

    async def token(self) -> str: ...

    def renew(self) -> bool:
        """Forget a token that was refused. False if there is no other to be had."""


class CachedPage(NamedTuple):
    body: bytes
    etag: str
    next: str | None


class Client:
    def __init__(self, server: GitHubServer, credential: Credential) -> None:
        self.server, self.credential = server, credential
        self.identity = key_of(server.api, credential.holder)
        """Under this, hosts share what GitHub has told one of them."""
        self._pages: OrderedDict[str, CachedPage] = OrderedDict()
        self._turn = trio.StrictFIFOLock()  # GitHub asks for one request at a time.
        self._graphql = server.api.removesuffix("/v3") + "/graphql"

    async def get(self, path: str, shape: type[T], **query: str) -> T:
        return _decode((await self._page(self._url(path, query))).body, shape, path)

    async def every(self, path: str, shape: type[T], key: str = "", **query: str) -> list[T]:
        """The items of all pages. Some lists come in an object, under a `key`."""
        items: list[T] = []
        url = self._url(path, {**query, "per_page": "100"})
        for _ in range(MAX_PAGES):
            page = await self._page(url)
            body = _decode(page.body, dict[str, msgspec.Raw], path).get(key) if key else page.body
            items += _decode(bytes(body or b""), list[shape], path)  # type: ignore[valid-type]
            if page.next is None:
                return items
            url = page.next
        raise GitHubError(f"GitHub's list {path} has more than {MAX_PAGES} pages.")

    async def write(self, method: str, path: str, shape: type[T], body: object = None) -> T:
        """Never repeated after a transient error: look whether it happened, and only then retry."""
        reply = await self.request(method, self._url(path), body=body)
        return _decode(reply.content or b"null", shape, path)

    async def query(self, query: str, shape: type[T], **variables: str) -> T:
        """Ask GraphQL. What it may not tell is null in the reply."""
        body = {"query": query, "variables": variables}
        reply = await retry(partial(self.request, "POST", self._graphql, body=body), RETRY_SECONDS)
        return _decode(reply.content, shape, "/graphql")

    async def mutate(self, mutation: str, **given: str) -> None:
        """For the little that only GraphQL can do. GitHub's verdict on it is not read."""
        kind = f"{mutation[0].upper()}{mutation[1:]}Input"
        query = f"mutation($input: {kind}!) {{ {mutation}(input: $input) {{ clientMutationId }} }}"
        body = {"query": query, "variables": {"input": given}}
        await self.request("POST", self._graphql, body=body)

    @asynccontextmanager
    async def download(self, path: str) -> AsyncIterator[AsyncIterator[str]]:
        """Text that GitHub keeps elsewhere. That address is a secret, and is sent no token."""
        reply = await self.request("GET", self._url(path))
        if not reply.next_request:
            yield reply.aiter_text()
            return
        url = reply.next_request.url
        async with (
            connection(self.server, url) as http,
            http.stream("GET", url, follow_redirects=True) as file,
        ):
            if not file.is_success:
                raise Unavailable(f"GitHub's store answered {file.status_code}.")
            file.encoding = "utf-8"
            yield file.aiter_text()

    async def request(
        self, method: str, url: str, headers: Mapping[str, str] = {}, body: object = None
    ) -> httpx.Response:
        """A reply that is no error. A move within the API is followed, and no other redirect."""
        attempt = partial(self._try, method, url, headers, body)
        return await (retry(attempt, RETRY_SECONDS) if method == "GET" else attempt())

    async def _try(
        self, method: str, url: str, headers: Mapping[str, str], body: object
    ) -> httpx.Response:
        waits = redirects = renewals = 0
        cache, limit = joined(), key_of("rate limit", self.identity)
        while True:
            if not self._within(url):
                raise GitHubError(
                    f"{self.server.api} points to another server, which is not asked."
                )
            async with self._turn, connection(self.server, httpx.URL(url)) as http:
                while (left := cache.read(limit).at - cache.now()) > 0:  # noqa: ASYNC110
                    await trio.sleep(left)
                token = await self.credential.token()
                sent = {**_HEADERS, **headers, "Authorization": f"Bearer {token}"}
                reply = await http.request(method, url, headers=sent, json=body)
                if wait := _rate_limit(reply, waits):
                    cache.post(limit, Note(cache.now() + wait))
            if wait and reply.is_error:
                if (waits := waits + 1) > MAX_WAITS:
                    raise GitHubError("GitHub's rate limit does not lift. Poll less often.")
            elif reply.next_request and reply.status_code != 302 and redirects < MAX_REDIRECTS:
                url, redirects = str(reply.next_request.url), redirects + 1
            elif reply.status_code == 401 and not renewals and self.credential.renew():
                renewals += 1
            elif reply.is_error:
                raise _failure(reply, self.credential.source, token)
            else:
                return reply

    async def _page(self, url: str) -> CachedPage:
        known = self._pages.get(url)
        reply = await self.request("GET", url, {"If-None-Match": known.etag} if known else {})
        link = reply.links.get("next", {}).get("url")
        if known and reply.status_code == 304:
            page = known._replace(next=link or known.next)
        else:
            page = CachedPage(reply.content, reply.headers.get("etag", ""), link)
        self._pages.pop(url, None)
        if page.etag:
            self._pages[url] = page
            # Even an empty page costs its address and its place here.
            size = sum(len(kept.body) + 1024 for kept in self._pages.values())
            while size > CACHE_BYTES:
                size -= len(self._pages.popitem(last=False)[1].body) + 1024
        return page

    def _url(self, path: str, query: Mapping[str, str] | None = None) -> str:
        return str(httpx.URL(self.server.api + path, params=query or None))

    def _within(self, url: str) -> bool:
        return url == self._graphql or url.startswith(self._url("/"))


def _rate_limit(reply: httpx.Response, waits: int) -> float:
    """For how many seconds GitHub wants no more requests."""
    limited = reply.status_code in (403, 429)
    after, reset = (reply.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if limited and after.isdecimal():
        seconds = float(after)
    elif reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        if reply.is_error and not limited:
            return 0
        seconds = float(reset) - time.time() + 1
    elif reply.status_code == 429 or (limited and "rate limit" in reply.text.lower()):
        seconds = SECONDARY_SECONDS * 2**waits
    else:
        return 0
    return min(max(seconds, 2**waits), MAX_WAIT_SECONDS)


class _ErrorBody(msgspec.Struct):
    message: str = ""
    errors: list[dict[str, object] | str] = []


def _failure(reply: httpx.Response, source: str, token: str) -> GitHubError:
    status = reply.status_code
    try:
        error_body = msgspec.json.decode(reply.content, type=_ErrorBody)
    except _UNREADABLE:
        error_body = _ErrorBody(reply.reason_phrase)
    causes = (e if isinstance(e, str) else str(e.get("message", "")) for e in error_body.errors)
    said = Redactor({"TOKEN": token})(": ".join(filter(None, (error_body.message, *causes))))
    what = f"GitHub answered {status} ({headline(said, 300)}) to {reply.url.path}."
    if reply.is_server_error:
        return Unavailable(what)
    needed = reply.headers.get("x-accepted-github-permissions")
    advice = {
        401: f" Renew the credential from {source}.",
        403: f" Give the credential from {source} {needed or 'access'}.",
        404: f" If that exists, the credential from {source} cannot see it.",
    }
    return RequestRefused(status, what + advice.get(status, ""))


def _decode(body: bytes, shape: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except _UNREADABLE as error:
        raise Unavailable(
            f"the reply to {path} is not as GitHub's are ({error}). Check GITHUB_API_URL."
        ) from None


# Reaching a host through the proxy and certificates of a track's environment, not the daemon's.


@asynccontextmanager
async def connection(server: GitHubServer, url: httpx.URL) -> AsyncIterator[httpx.AsyncClient]:
    """Polls are too far apart for a connection to last, so none is kept that would need closing."""
    try:
        client = httpx.AsyncClient(
            verify=trust(server.certificates),
            proxy=_proxy(server, url.host),
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
        )
    except (OSError, ValueError, ImportError, httpx.InvalidURL):
        raise GitHubError("HTTPS_PROXY or SSL_CERT_FILE cannot be used. Check them.") from None
    try:
        async with client:
            yield client
    except httpx.HTTPError as error:
        raise Unavailable(f"cannot reach {url.host}: {_cause(error)}.") from None


def _cause(error: httpx.HTTPError) -> str:
    inner: BaseException | None = error
    while inner := inner and (inner.__cause__ or inner.__context__):
        if isinstance(inner, ssl.SSLCertVerificationError):
            advice = "Add its authority to the system's store, or set SSL_CERT_FILE"
            return f"its certificate is not trusted ({inner.verify_message}). {advice}"
    # Any other error may quote a header or an address.
    return (str(error) if isinstance(error, httpx.NetworkError) else "") or type(error).__name__


def _proxy(server: GitHubServer, host: str) -> str | None:
    direct = [name.lstrip(".") for name in server.no_proxy.lower().replace(",", " ").split()]
    spared = any(name == "*" or f".{host}".endswith(f".{name}") for name in direct)
    if not server.proxy or spared or host in LOOPBACK:
        return None
    return server.proxy if "://" in server.proxy else f"http://{server.proxy}"
