"""`treadle doctor --github` and `treadle webhook`."""

import hmac
import http.client
import json
import os
from contextlib import closing
from urllib.parse import urlencode

from treadle.adapters.github.webhooks import MAX_BYTES

SECRET = "It's a Secret to Everybody"


def doctor(project, *flags, env=None):
    command = project.treadle("doctor", "--json", *flags, code=None, env=env)
    found = [one for one in json.loads(command.out) if one["subject"] == "github"]
    return "\n".join(f"{one['state']}: {one['message']}" for one in found)


def test_the_doctor_asks_github_only_when_told_to(project, github):
    said = doctor(project, env={"GH_TOKEN": "ghs_" + "x" * 36, "GITHUB_TOKEN": "other"})
    assert "from GH_TOKEN, ahead of GITHUB_TOKEN" in said and "starts no workflows" in said
    assert not github.requests

    github.deny("statuses")
    project.git("remote", "set-url", "origin", f"{github.origin}/{github.name}.git")
    said = doctor(project, "--github")
    assert said.count("fault") == 1 and "needs read permission for Commit statuses" in said


def test_the_doctor_notes_what_a_watch_would_lack_and_writes_nothing(project, github):
    assert "a watch needs" not in doctor(project, "--github", github.name)
    github.deny("issues")
    github.deny("pull_requests")
    said = doctor(project, "--github", github.name)
    for permission in ("Issues", "Pull requests"):
        assert f"note: a watch needs read permission for {permission}" in said
    assert "fault" not in said and {one.request.method for one in github.requests} == {"GET"}


def test_the_doctor_examines_an_app_and_its_key(project, github):
    app = github.install_app()
    given = {"TREADLE_APP_ID": str(app.id), "TREADLE_APP_PRIVATE_KEY_FILE": str(app.key)}
    app.key.chmod(0o644)
    os.utime(app.key, (0, 0))
    github.deny("contents", leaving="read")
    said = doctor(project, "--github", github.name, env=given)
    assert "Pull requests" not in said
    for part in ("fault: others can read", "days old", "may not push to acme/shop", "Workflows"):
        assert part in said
    github.deny("pull_requests", leaving="read")
    said = doctor(project, "--github", github.name, env=given)
    assert "lacks write permission for Pull requests, which a watch" in said
    app.key.write_text("not a key")
    assert "not an RSA private key" in doctor(project, env=given)


def test_a_webhook_must_be_signed_and_small_and_reaches_the_daemon(project):
    assert "TREADLE_WEBHOOK_SECRET" in project.treadle("webhook", code=1).err
    receiver = project.start("webhook", "--port", "0", env={"TREADLE_WEBHOOK_SECRET": SECRET})
    receiver.shows("on 127.0.0.1, port")
    port = int(receiver.out.split()[-1])

    def deliver(body, secret=SECRET, **headers):
        digest = hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request(
                "POST", "/", body, {"X-Hub-Signature-256": f"sha256={digest}", **headers}
            )
            return connection.getresponse().status

    event = json.dumps({"repository": {"full_name": "acme/shop"}})
    assert deliver(event) == 503
    project.start_daemon()
    assert [deliver(body) for body in (event, urlencode({"payload": event}), "{}")] == [202] * 3
    assert deliver(event, secret="another") == 401
    assert deliver("Hello, World!") == 400
    assert deliver("", **{"Content-Length": str(MAX_BYTES + 1)}) == 413
    assert "Traceback" not in receiver.err
