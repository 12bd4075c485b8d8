"""Who may ask what: a person's token, and Apps with their installation tokens."""

import base64
import hashlib
import json
import re
import secrets
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from treadle.ui.demo.github.api import REPO, Api
from treadle.ui.demo.github.shapes import DATES, each, resource
from treadle.ui.demo.github.web import HttpRefusal, HttpReply

PERMISSIONS = {  # The first pattern that is found in a route names what it needs.
    "checks": "/check-runs",
    "statuses": "/status$",
    "actions": "/actions/",
    "contents": "/git/|(?<!/rules)/branches/",
    "issues": "/issues",
    "pull_requests": "/pulls|/graphql",
    "metadata": "",
}
SIGNED_ROUTES = "^/app($|/)|/installation$"
MAX_JWT_SECONDS = 600
SHA256_PREFIX = bytes.fromhex("3031300d060960864801650304020105000420")  # RFC 8017, section 9.2.
EXPONENT = 65537


class App(NamedTuple):
    id: int
    slug: str
    key: Path
    modulus: int

    @property
    def installation(self):
        return self.id + 1

    def signed(self, message, signature):
        """RS256, worked by hand so that it owes nothing to the client's library."""
        size = (self.modulus.bit_length() + 7) // 8
        digest = b"\0" + SHA256_PREFIX + hashlib.sha256(message).digest()
        padded = b"\0\1" + digest.rjust(size - 2, b"\xff")
        return pow(int.from_bytes(signature), EXPONENT, self.modulus) == int.from_bytes(padded)


def decode(part):
    return base64.urlsafe_b64decode(part + "==")


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def signed_as(app, seconds=60):
    """The headers of a request by the App itself."""
    claims = {"iss": app.id, "iat": int(time.time()) - 60, "exp": int(time.time()) + seconds}
    message = b".".join(encode(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
    signing = ["openssl", "dgst", "-sha256", "-sign", app.key]
    signature = encode(subprocess.check_output(signing, input=message))
    return {"Authorization": f"Bearer {message.decode()}.{signature.decode()}"}


class Access(Api):
    login = "maintainer"
    """Whose `token` is."""
    token_seconds = 3600
    """How long a new installation token lasts."""

    def __init__(self, actions):
        super().__init__(actions)
        self.apps, self.minted = {}, {}
        self.bypass = None
        """What `current_user_can_bypass` is, for every ruleset. With None, they are hidden."""
        self.update_rules = {}
        self.fork = None
        """OWNER/REPO. It shares the bare repository, but it alone shows and takes new branches."""
        self.restore()

    def routes(self):
        return super().routes() | {
            ("GET", "/user"): self.get_own_user,
            ("GET", "/users/{username}"): self.get_user,
            ("GET", "/app"): self.get_app,
            ("GET", REPO + "/installation"): self.get_installation,
            ("POST", "/app/installations/{installation_id}/access_tokens"): self.post_token,
        }

    # What a test does

    def revoke(self, status=401):
        """401: every token is bad. 404: the repository is out of sight. 403: it is suspended."""
        self.revoked = status

    def deny(self, permission, leaving=None):
        self.permissions[permission] = leaving

    def protect_pushes(self, branch, signatures=False, viewer_can_push=True):
        """By branch protection, which only GraphQL shows to those who do not administer."""
        self.protection.setdefault(branch, {"enabled": True})
        rule = {"requiresSignatures": signatures, "viewerCanPush": viewer_can_push}
        self.update_rules[f"refs/heads/{branch}"] = rule

    def limit_token(self):
        """The token is read-only. `permissions.push` stays true: it is about the token's owner."""
        self.deny("contents", leaving="read")
        self.owner_pushes = True

    def restore(self):
        self.revoked, self.owner_pushes = None, False
        self.permissions = dict.fromkeys(PERMISSIONS, "write") | {"metadata": "read"}

    def install_app(self, slug="mender"):
        """Give an App that is installed on the repository, with a new private key."""
        key = self.actions.folder.with_name(f"{slug}.pem")
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        key.chmod(0o600)
        said = subprocess.check_output(["openssl", "rsa", "-in", key, "-noout", "-modulus"])
        app = App(next(self.actions.ids) * 10, slug, key, int(said.partition(b"=")[2], 16))
        self.apps[str(app.id)] = app
        return app

    # What a client asks

    def dispatch(self, request):
        if self.bypass and "/rulesets/" in request.path:
            return HttpReply({"current_user_can_bypass": self.bypass})
        if request.path.endswith("/graphql") and b"refUpdateRule" in request.body:
            rule = self.update_rules.get(request.json()["variables"]["ref"])
            return HttpReply({"data": {"repository": {"ref": {"refUpdateRule": rule}}}})
        if self.fork and "/git/ref/heads/treadle/" in request.path and not self.at_fork(request):
            raise HttpRefusal
        return super().dispatch(request)

    def serves(self, name):
        return super().serves(name) or name == self.fork

    def at_fork(self, request):
        return bool(self.fork) and f"/{self.fork}" in request.path

    def admit(self, request):
        if "user-agent" not in request.headers:
            raise HttpRefusal(403, "Please make sure your request has a User-Agent header")
        if request.headers.get("x-github-api-version", "2022-11-28") != "2022-11-28":
            raise HttpRefusal(400, "That API version is not supported")
        if re.search(SIGNED_ROUTES, request.route):
            self.signer(request)
            if self.revoked == 403:
                raise HttpRefusal(403, "This installation has been suspended")
            if self.revoked:
                raise HttpRefusal
            return
        if not request.token and request.route.startswith(REPO):
            raise HttpRefusal  # The repository is private.
        if self.revoked == 401 or not self.caller(request):
            raise HttpRefusal(401, "Bad credentials")
        if self.revoked and request.route.startswith(REPO):
            raise HttpRefusal(self.revoked, "Not Found" if self.revoked == 404 else "Forbidden")
        self.require(request)

    def require(self, request):
        name = next(name for name, path in PERMISSIONS.items() if re.search(path, request.route))
        level = "read" if request.method == "GET" else "write"
        if self.permissions[name] not in (level, "write"):
            kind = "personal access token" if request.token == self.token else "integration"
            refusal = HttpRefusal(403, f"Resource not accessible by {kind}")
            refusal.reply.headers["X-Accepted-GitHub-Permissions"] = f"{name}={level}"
            raise refusal

    def caller(self, request):
        if request.token == self.token:
            return self.login
        app, expiry = self.minted.get(request.token, (None, 0))
        return f"{app.slug}[bot]" if time.time() < expiry else None

    def signer(self, request):
        try:
            head, body, signature = request.token.split(".")
            claims, now = json.loads(decode(body)), time.time()
            app = self.apps[str(claims["iss"])]
            if (
                json.loads(decode(head))["alg"] == "RS256"
                and app.signed(f"{head}.{body}".encode(), decode(signature))
                and claims["iat"] <= now < claims["exp"] <= now + MAX_JWT_SECONDS
            ):
                return app
        except (ValueError, KeyError):
            pass
        raise HttpRefusal(401, "A JSON web token could not be decoded")

    def granted(self):
        return {name: level for name, level in self.permissions.items() if level}

    def get_repository(self, request):
        reply = super().get_repository(request)
        if self.at_fork(request):
            reply.body |= {"full_name": self.fork, "fork": True, "parent": self.shapes.repository()}
        reply.body["permissions"]["push"] = (
            self.owner_pushes or self.permissions["contents"] == "write"
        )
        return reply

    def get_own_user(self, request):
        if request.token != self.token:
            raise HttpRefusal(403, "Resource not accessible by integration")
        return self.get_user(request, self.login)

    def get_user(self, request, login):
        blank = each("bio blog company email hireable location name", None)
        counts = each("followers following public_gists public_repos", 0)
        return HttpReply(
            self.shapes.user(login) | blank | counts | DATES | {"user_view_type": "public"}
        )

    def get_app(self, request):
        app = self.signer(request)
        return HttpReply(self.shapes.app(app.slug, app.id) | {"permissions": self.granted()})

    def get_installation(self, request):
        app = self.signer(request)
        owner, url = self.shapes.owner, f"{self.url}/app/installations/{app.installation}"
        return HttpReply(
            {
                **resource(app.installation, url, "access_tokens html repositories"),
                **each("single_file_name suspended_at suspended_by", None),
                **DATES,
                "app_id": app.id,
                "app_slug": app.slug,
                "permissions": self.granted(),
                "target_id": 1,
                "target_type": "Organization",
                "events": [],
                # The description wants an account to be both a user and an enterprise.
                "account": self.shapes.user(owner) | each("name slug", owner) | DATES,
                "repository_selection": "selected",
            }
        )

    def post_token(self, request, installation):
        app = self.signer(request)
        if installation != str(app.installation):
            raise HttpRefusal
        for name, level in request.json().get("permissions", {}).items():
            if self.permissions.get(name) not in (level, "write"):
                raise HttpRefusal(
                    422, "The permissions requested are not granted to this installation."
                )
        token = f"ghs_{app.id}_" + ".".join(secrets.token_urlsafe(48) for _ in range(3))
        expiry = int(time.time() + self.token_seconds)
        self.minted[token] = (app, expiry)
        until = f"{datetime.fromtimestamp(expiry, UTC):%Y-%m-%dT%H:%M:%SZ}"
        return HttpReply({"token": token, "expires_at": until, "permissions": self.granted()}, 201)
