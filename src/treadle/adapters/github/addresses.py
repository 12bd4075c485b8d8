"""Which GitHub is meant, and which of its repositories.

A remote never chooses the server, since an agent can edit a remote and the server gets the token.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from treadle.adapters.github import GitHubError

LOOPBACK = ("127.0.0.1", "::1", "localhost")
REPOSITORY = r"[\w-]+/(?!\.+$)[\w.-]+?"
_REMOTE = re.compile(
    rf"(?:[a-z+]+://)?(?:[^/]*@)?(?P<host>[^/:@]+)(?::\d+/|[:/]+)(?P<name>{REPOSITORY})(?:\.git)?/?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class GitHubServer:
    api: str
    web: str
    """Where git finds the repositories. Neither ends with a slash."""
    proxy: str = field(default="", repr=False)
    no_proxy: str = ""
    certificates: str = ""
    """A file of those to trust, in place of the usual ones."""

    @property
    def host(self) -> str:
        return urlsplit(self.web).hostname or ""

    @property
    def self_hosted(self) -> bool:
        return not _is_hosted(self.host)


def _is_hosted(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


def server_of(environment: Mapping[str, str]) -> GitHubServer:
    host = environment.get("GH_HOST", "").strip().lower() or "github.com"
    usual = f"https://api.{host}" if _is_hosted(host) else f"https://{host}/api/v3"
    api = environment.get("GITHUB_API_URL", "").strip().rstrip("/") or usual
    with suppress(ValueError):
        url = urlsplit(api)
        private = url.scheme == "https" or (url.scheme == "http" and url.hostname in LOOPBACK)
        if private and url.hostname and url.port != 0 and not re.search(r"[@?#\s]", api):
            site = url.netloc.lower() if url.path else url.netloc.lower().removeprefix("api.")
            proxy, no_proxy = (
                environment.get(name) or environment.get(name.upper(), "")
                for name in ("https_proxy", "no_proxy")
            )
            certificates = environment.get("SSL_CERT_FILE", "")
            return GitHubServer(api, f"{url.scheme}://{site}", proxy, no_proxy, certificates)
    raise GitHubError(
        "GITHUB_API_URL or GH_HOST is not fit to be sent a token. Give an https address with no "
        "password in it, such as GITHUB_API_URL=https://github.example.com/api/v3"
    )


def valid_name(name: str, source: str) -> str:
    if not re.fullmatch(REPOSITORY, name, re.ASCII):
        raise GitHubError(f"{source} is not of the form OWNER/REPO. Give one such as acme/shop.")
    return name


def repository_of(remote_url: str, environment: Mapping[str, str]) -> str:
    """OWNER/REPO. The message does not repeat the URL, which may hold a password."""
    if named := environment.get("GH_REPO", "").strip():
        return valid_name(named, "GH_REPO")
    server = server_of(environment)
    if not (name := name_in(remote_url, server)):
        raise GitHubError(
            f"the remote is not a repository on {server.host}. For another GitHub, set GH_HOST or "
            "GITHUB_API_URL. If the remote uses an alias, set GH_REPO to OWNER/REPO."
        )
    return name


def chosen_repository(
    named: str | None, remote_url: Callable[[], str], environment: Mapping[str, str]
) -> str:
    """The one that --github names, or else the remote's."""
    return valid_name(named or repository_of(remote_url(), environment), "--github")


def name_in(remote_url: str, server: GitHubServer) -> str | None:
    """OWNER/REPO, if the address is of a repository on that server."""
    hosts = (f"{prefix}{server.host}" for prefix in ("", "ssh.", "www."))
    found = _REMOTE.fullmatch(remote_url.strip())
    return found["name"] if found and found["host"].lower() in hosts else None
