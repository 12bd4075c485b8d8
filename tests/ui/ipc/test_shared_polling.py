"""Two daemons on one PostgreSQL follow the same branch."""

import hmac
import os
import shutil
import signal
import threading

import httpx
import pytest

from treadle.adapters.home import Home
from treadle.app import repairs as commands
from treadle.app.repair_policy import RepairTerms
from treadle.app.starting.request import StartRequest
from treadle.app.tracks import Tracks
from treadle.engine.log.url import Url

pytestmark = pytest.mark.heavy

LOOK = "/git/ref/"


@pytest.fixture
def follow(project, other, github, database, monkeypatch):
    project.git("switch", "--quiet", "--create", "fix")
    project.agent("claim COMPLETE")
    github.actions.enabled = False
    github.push()
    other.root = project.root.with_name("clone")
    shutil.copytree(project.root, other.root)
    other.environment |= github.environment

    # `repair enable` refuses a branch that another track repairs.
    monkeypatch.setattr(commands, "require_only_repair", lambda *_: None)
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])

    def follow(machine, interval):
        place = machine.root, machine.environment
        request = StartRequest(None, machine.home.name, {"agent_command": "agent"}, *place)
        with Tracks.open(Home(machine.home, Url.parse(database, "the test"))) as tracks:
            commands.enable(
                tracks, request, RepairTerms(github=github.name, poll_interval=interval)
            )
        machine.start_daemon()

    return follow


def has_seen(machine, commit):
    return commit in machine.treadle("log", machine.home.name, "--json").out


def break_ci(github):
    """In a way that no agent is started for."""
    github.add_check(tip := github.push({"news": ""}), "lint", "cancelled")
    return tip


def next_looks(project, github, count):
    before = len(github.asked(LOOK))
    project.wait_until(lambda: len(github.asked(LOOK)) >= before + count)
    return github.asked(LOOK)[before : before + count]


def test_a_branch_is_polled_once_and_both_machines_are_told(
    project, other, github, follow, postgres, database
):
    follow(project, 0.5)
    follow(other, 0.5)
    looks = next_looks(project, github, 7)
    assert looks[-1].time - looks[0].time > 5 * 0.5  # Each polling for itself would take half.

    postgres.restart()
    tip = break_ci(github)
    project.wait_until(lambda: has_seen(project, tip) and has_seen(other, tip))
    assert github.token not in str(postgres.sql(database, "SELECT * FROM treadle.commons"))


def test_a_webhook_on_one_machine_prompts_the_other(project, other, github, follow):
    follow(other, 3600)
    other.wait_until(lambda: github.asked("/status"))
    project.start_daemon()
    receiver = project.start("webhook", "--port", "0", env={"TREADLE_WEBHOOK_SECRET": "secret"})
    receiver.shows("on 127.0.0.1, port")
    body = b'{"repository": {"full_name": "%s"}}' % github.name.encode()
    signed = {"X-Hub-Signature-256": "sha256=" + hmac.new(b"secret", body, "sha256").hexdigest()}
    tip, url = break_ci(github), f"http://127.0.0.1:{receiver.out.split()[-1]}"
    assert httpx.post(url, content=body, headers=signed, trust_env=False).status_code == 202
    other.wait_until(lambda: has_seen(other, tip))


@pytest.mark.long
def test_a_machine_that_freezes_in_a_look_holds_up_the_other_only_for_its_claim(
    project, other, github, follow
):
    follow(project, 0.2)
    frozen = threading.Event()
    github.before(LOOK, lambda: (os.kill(project.daemon_pid(), signal.SIGSTOP), frozen.set()))
    project.wait_until(frozen.is_set)
    follow(other, 0.2)
    tip = break_ci(github)
    other.wait_until(lambda: has_seen(other, tip))
    os.kill(project.daemon_pid(), signal.SIGCONT)
    project.wait_until(lambda: has_seen(project, tip))
