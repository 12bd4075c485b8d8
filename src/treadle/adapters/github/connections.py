"""Reaching a host through the proxy and certificates of a track's environment, not the daemon's."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

import httpx

from treadle.adapters.github.addresses import LOOPBACK, Server
from treadle.adapters.github.errors import GitHubError, Unavailable

TIMEOUT_SECONDS = 20  # GitHub itself gives up after 10.


@asynccontextmanager
async def connection(server: Server, url: httpx.URL) -> AsyncIterator[httpx.AsyncClient]:
    """Polls are too far apart for a connection to last, so none is kept that would need closing."""
    try:
        client = httpx.AsyncClient(
            verify=_trust(server.certificates),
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
        # Any other error may quote a header or an address.
        cause = str(error) if isinstance(error, httpx.NetworkError) else ""
        raise Unavailable(f"cannot reach {url.host}: {cause or type(error).__name__}.") from None


@cache
def _trust(certificates: str) -> ssl.SSLContext:
    if certificates:
        return ssl.create_default_context(cafile=certificates)
    return httpx.create_ssl_context(trust_env=False)


def _proxy(server: Server, host: str) -> str | None:
    direct = [name.lstrip(".") for name in server.no_proxy.lower().replace(",", " ").split()]
    spared = any(name == "*" or f".{host}".endswith(f".{name}") for name in direct)
    if not server.proxy or spared or host in LOOPBACK:
        return None
    return server.proxy if "://" in server.proxy else f"http://{server.proxy}"
