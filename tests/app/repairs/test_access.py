"""Which credential repair acts with, what it may push, and what prompts it to look."""

import hmac
import json

import httpx
import pytest

from tests.app.repairs.branch import MEND, NAME
from tests.support.project import write_script
from treadle.adapters.home import Home
from treadle.app import repairs
from treadle.app.repair_policy import RepairTerms
from treadle.app.starting.request import StartRequest
from treadle.app.tracks import Tracks

slow = pytest.mark.heavy


def replace_token(project, github):
    project.environment["GH_TOKEN"] = github.token = "ghp_" + "n" * 36


@pytest.mark.parametrize("command", ["resume", pytest.param("repair enable", marks=slow)])
def test_a_new_token_lets_the_attempt_go_on(project, github, branch, command):
    branch.break_ci()
    project.agent(f"gate busy; {MEND}")
    branch.enable("--push")
    project.reached("busy")
    replace_token(project, github)
    project.open("busy")
    assert "401" in branch.item()["summary"]

    refused = project.treadle(*command.split(), NAME, env={"GH_TOKEN": "wrong"}, code=1)
    assert "Bad credentials" in refused.err
    project.treadle(*command.split(), NAME)
    assert (branch.results(), len(project.prompts()), project.inbox()) == (["green"], 1, [])


@slow
def test_a_new_token_lets_the_watch_go_on(project, github, branch):
    github.push({"ci.sh": "true"})
    branch.enable("--push")
    replace_token(project, github)
    assert branch.item()["kind"] == "access"
    project.treadle("resume", NAME)
    branch.break_ci()
    assert branch.results() == ["green"]


def test_a_push_over_http_bears_the_token_and_no_hook_sees_it(project, github, branch):
    branch.break_ci()
    project.git("remote", "set-url", "origin", github.git_url)
    (project.root / ".git/hooks").mkdir(exist_ok=True)
    for hook in ("pre-push", "reference-transaction"):
        script = 'printenv TREADLE_GIT_TOKEN >>"$NOTES/seen"; true'
        write_script(project.root / ".git/hooks" / hook, script)
    (project.notes / "seen").touch()
    branch.enable("--push")
    assert (branch.results(), github.pushers) == (["green"], [github.login])
    assert github.token not in (project.notes / "seen").read_text()
    assert github.token not in project.treadle("log", NAME, "--json").out


def test_an_approval_does_not_push_the_default_branch(project, github, branch):
    project.git("switch", "--quiet", "main")
    red = branch.break_ci()
    branch.enable()
    item = branch.item()
    assert [choice["action"] for choice in project.inbox()[0]["choices"]] == ["reject"]
    assert "--push-default-branch" in project.treadle("approve", item["id"], code=1).err
    assert github.tip("main") == red
    project.git(*item["summary"].rpartition(": git ")[2].split())
    assert branch.results() == ["green"]


@slow
def test_with_its_flag_an_approval_pushes_the_default_branch(project, branch):
    project.git("switch", "--quiet", "main")
    branch.break_ci()
    branch.enable("--push-default-branch")
    project.treadle("approve", branch.item()["id"])
    assert branch.results() == ["green"]


def test_instructions_must_leave_room_for_the_evidence(project, branch):
    branch.break_ci()
    fragment = "---\ninject_into: repair\n---\n" + ("Mind the cache. " * 5 + "\n") * 100
    project.write({f".treadle/extensions/{name}.md": fragment for name in ("one", "two")})
    assert "has room for 14,000" in branch.enable(code=1).err
    assert project.events("TrackStarted") == []


@slow
def test_a_webhook_that_comes_again_and_again_gives_one_attempt(project, github, branch):
    github.finished(github.push({"ci.sh": "true"}))
    branch.enable("--push", "--poll-interval", "1h")
    project.wait_until(lambda: github.asked("/status"))
    receiver = project.start("webhook", "--port", "0", env={"TREADLE_WEBHOOK_SECRET": "secret"})
    receiver.shows("on 127.0.0.1, port")
    url = f"http://127.0.0.1:{receiver.out.split()[-1]}"
    body = json.dumps({"repository": {"full_name": github.name}}).encode()
    signed = {"X-Hub-Signature-256": "sha256=" + hmac.new(b"secret", body, "sha256").hexdigest()}
    github.finished(branch.break_ci())

    with httpx.Client(headers=signed, trust_env=False) as sender:

        def delivered_until_closed():
            assert [sender.post(url, content=body).status_code for _ in range(3)] == [202] * 3
            return project.events("AttemptClosed")

        project.wait_until(delivered_until_closed)
    assert (branch.results(), len(project.events("AttemptOpened"))) == (["green"], 1)
    assert len(project.prompts()) == 1


@slow
def test_twenty_tracks_share_a_client_and_status_asks_nothing(project, github, branch):
    github.actions.enabled = False
    request = StartRequest(
        None, None, {"agent_command": "agent"}, project.root, project.environment
    )
    with Tracks.open(Home(project.home)) as tracks:
        for number in range(20):
            project.git("switch", "--quiet", "--create", f"branch-{number}")
            github.push()
            repairs.enable(tracks, request, RepairTerms(github=github.name, poll_interval=3600))
    project.start_daemon()
    project.wait_until(lambda: len(github.asked("/status")) >= 20)
    # Every branch is at one commit, so only a shared cache makes these conditional.
    assert [exchange.status for exchange in github.asked("/status")] == [200] + [304] * 19
    asked = len(github.requests)
    assert "repair-branch-19" in project.treadle("status").out
    assert len(github.requests) == asked


def test_enabling_repair_on_a_track_keeps_a_webhook_out_of_the_log(project, github, branch):
    url = f"{github.url}/hook-hush"
    github.push({"ci.sh": "true"})
    branch.enable()
    project.treadle("repair", "cancel", NAME)
    branch.enable("--notify-webhook", url)
    assert "hush" not in project.treadle("log", NAME, "--json").out
    assert [path.read_text() for path in (project.home / "webhooks").iterdir()] == [url]
