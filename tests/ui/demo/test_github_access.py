import base64
import subprocess

import pytest

from tests.support.github.access import signed_as
from tests.support.waiting import wait_until


@pytest.mark.parametrize("status", [401, 403, 404])
def test_access_can_be_revoked_and_restored(github, api, status):
    github.revoke(status)
    assert api.get("/issues").status_code == status
    github.restore()
    assert api.get("/issues").status_code == 200


def test_a_missing_permission_is_named(github, api):
    github.deny("issues", leaving="read")

    assert api.get("/issues").status_code == 200
    assert api.post("/issues/1/labels").headers["X-Accepted-GitHub-Permissions"] == "issues=write"


@pytest.mark.parametrize(
    ("kind", "sign"), [("primary", "x-ratelimit-reset"), ("secondary", "retry-after")]
)
def test_a_rate_limit_passes(github, api, kind, sign):
    github.limit_rate(kind, seconds=0.1, status=429)
    refused = api.get("/issues")

    assert refused.status_code == 429 and sign in refused.headers
    assert (refused.headers["x-ratelimit-remaining"] == "0") == (kind == "primary")
    wait_until(lambda: api.get("/issues").is_success)


def test_a_server_error_hits_only_the_requests_it_was_meant_for(github, api):
    github.fail(502, times=2, on="/pulls")
    for path in ("/pulls", "/issues", "/pulls", "/pulls"):
        api.get(path)

    assert [exchange.status for exchange in github.requests] == [502, 200, 502, 200]


def test_an_enterprise_server_answers_only_under_its_prefix(github, api):
    github.prefix = "/api/v3"

    assert api.get("/issues").status_code == 404
    assert api.get(github.shapes.api).json()["url"] == f"{github.origin}/api/v3/repos/acme/shop"


def test_only_a_fresh_jwt_by_the_apps_own_key_mints_a_token(github, api):
    app, other = github.install_app(), github.install_app("other")
    minting = f"{github.url}/app/installations/{app.installation}/access_tokens"
    wrong = [signed_as(app._replace(key=other.key)), signed_as(app, -1), signed_as(app, 3600), {}]

    assert [api.post(minting, headers=headers).status_code for headers in wrong] == [401] * 4
    token = api.post(minting, headers=signed_as(app)).json()["token"]
    api.headers["Authorization"] = f"Bearer {token}"
    github.open_issue("Wanted")
    said = api.post("/issues/1/comments", json={"body": "On it."})
    assert said.json()["user"]["login"] == "mender[bot]"
    github.minted.clear()
    assert api.get("/issues").status_code == 401


def test_a_push_over_http_needs_a_token(project, github):
    project.git("remote", "set-url", "origin", github.git_url)
    project.environment["GIT_TERMINAL_PROMPT"] = "0"
    with pytest.raises(subprocess.CalledProcessError):
        github.push({"ci.sh": "true"})

    basic = base64.b64encode(f"x-access-token:{github.token}".encode()).decode()
    project.git("config", "http.extraHeader", f"Authorization: Basic {basic}")
    assert github.finished(github.push()).conclusion == "success"
    assert github.pushers == [github.login]


def test_pushes_can_be_refused(github, capfd):
    github.refuse_pushes("GH006: Protected branch")
    with pytest.raises(subprocess.CalledProcessError):
        github.push({"ci.sh": "true"})

    assert "GH006" in capfd.readouterr().err
