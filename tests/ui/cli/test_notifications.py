import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.project import NAME, write_script

SECRET = "only-its-owner-knows"


@pytest.fixture
def hook():
    """A loopback webhook. It answers with its `codes` and then 200, and repeats the path."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            server.posts.append((self.path, self.headers, body))
            self.send_response(server.codes.pop(0) if server.codes else 200, self.path)
            self.send_header("Retry-After", server.retry_after)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.codes, server.retry_after = [], [], "0"
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_question_reaches_every_target_as_text_before_run_exits(project, hook):
    question = 'Is "$(touch "$NOTES/ran")" `right` for <you>?'
    project.agent(f"seq 50; echo '{question}'; claim BLOCKED")
    write_script(project.bin / "notify-send", 'printf "%s\\n" "$@" >"$NOTES/desktop"')
    command = 'cat >"$NOTES/news"; echo "$TREADLE_ITEM $TREADLE_SUMMARY" >"$NOTES/said"'
    webhook = ("--notify-webhook", hook.url, "--notify-format", "ntfy")
    desktop = ["--notify-desktop"] if sys.platform == "linux" else []
    project.run("--notify-command", command, *webhook, *desktop, code=40)

    assert (project.notes / "said").read_text() == f"{NAME}.1 {question}\n"
    assert not (project.notes / "ran").exists()
    assert project.inbox()[0]["watch"] is None
    assert project.inbox()[0].items() <= json.loads((project.notes / "news").read_text()).items()
    [(_, headers, body)] = hook.posts
    assert headers["Title"] == f"{NAME} needs you (blocked)"
    assert question in body and f"treadle answer {NAME}.1 TEXT" in body
    assert not desktop or "&lt;you&gt;" in (project.notes / "desktop").read_text()
    assert f"more lines: treadle inbox {NAME}.1" in project.treadle("inbox").out
    assert "│ 50" in project.treadle("inbox", f"{NAME}.1").out


def test_a_busy_webhook_is_tried_again_and_a_refusal_never_shows_its_url(project, hook):
    hook.codes += [503, 404]
    run = project.run("--notify-webhook", hook.url)
    assert [json.loads(body)["kind"] for *_, body in hook.posts] == ["complete", "complete"]
    assert [one["retry_at"] is None for one in project.events("NotificationFailed")] == [
        False,
        True,
    ]
    assert "could not be sent: the json webhook: the server answered 404" in run.out
    assert SECRET not in run.out + run.err

    project.treadle("resume", NAME, "--force", "--notify-webhook", f"{hook.url}-2")
    assert hook.posts[-1][0] == f"/{SECRET}-2"
    files = [path for path in project.home.rglob("*") if path.is_file()]
    holders = [path for path in files if SECRET.encode() in path.read_bytes()]
    assert {(path.parent.name, path.stat().st_mode & 0o777) for path in holders} == {
        ("webhooks", 0o600)
    }


def test_a_notice_in_flight_outlives_its_host_and_is_sent_once(project):
    flags = ("--name", NAME, "--notify-command", 'gate telling; echo told >>"$NOTES/told"')
    host = project.start_run(*flags)
    project.reached("telling")
    assert project.events("TrackEnded")
    host.kill()
    project.open("telling")
    project.run(*flags)
    assert (project.notes / "told").read_text() == "told\n"
    assert len(project.events("NotificationSent")) == 1


def test_the_daemon_tells_of_a_detached_track(project, hook):
    project.detach("--notify-webhook", hook.url, "--notify-format", "slack")
    project.recorded("NotificationSent")
    [(*_, body)] = hook.posts
    assert json.loads(body)["text"].startswith(f"{NAME} is complete but unverified")


def test_neither_a_dry_run_nor_a_fleet_shows_the_url(project, hook):
    shown = project.run("--dry-run", "--notify-webhook", hook.url).out
    assert "--notify-webhook" in shown and SECRET not in shown
    flags = ("--size", "2", "--agent-command", "agent", "--check", "true")
    project.treadle("fleet", "Mend it", *flags, "--notify-webhook", hook.url)
    project.recorded("NotificationSent", 2)
    with project.database() as database:
        assert SECRET not in repr(database.execute("SELECT * FROM events").fetchall())


def test_the_repository_cannot_name_a_target(project, hook):
    project.commit({"treadle.toml": f'notify_webhook = "{hook.url}"\n'})
    error = project.run(code=1).err
    assert 'cannot set "notify_webhook"' in error and SECRET not in error


def test_a_server_that_asks_for_an_hour_is_left_alone_and_targets_can_be_taken_away(project, hook):
    hook.codes, hook.retry_after = [429], "3600"
    run = project.run("--notify-webhook", hook.url, "--notify-command", 'echo >>"$NOTES/told"')
    assert "asked for a wait of 3,600 s" in run.out
    none = ("--notify-webhook", "none", "--notify-command", "")
    assert "notify_webhook = none" in project.treadle("resume", NAME, "--force", *none).out
    assert (len(hook.posts), (project.notes / "told").read_text()) == (1, "\n")
