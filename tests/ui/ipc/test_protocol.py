import json
import re
import stat
import subprocess
import sys
from contextlib import ExitStack

from tools.generate import ROOT
from treadle.adapters.home import Home
from treadle.ui.ipc import client
from treadle.ui.ipc.protocol import MAX_REQUEST_BYTES, Ping, Running
from treadle.ui.ipc.server import MAX_IN_FLIGHT


def test_the_client_in_the_docs_runs_a_track(project):
    (source,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/daemon.md").read_text(), re.S
    )
    command = [sys.executable, "-c", source, "Mend it", "agent"]
    said = subprocess.check_output(command, cwd=project.root, env=project.environment, text=True)
    assert "TrackStarted" in said
    assert project.status()["outcome"] == "complete"


def test_a_retried_request_acts_once_even_across_a_restart(project, wire):
    project.start_daemon()
    assert wire.run("once", key="run")["changed"]
    project.recorded("TrackEnded")
    assert wire.ask("Say", "say", track="once", text="One more thing.")["changed"]
    project.kill_daemon()
    project.start_daemon()
    project.recorded("TrackEnded", 2)

    assert not wire.run("once", key="run")["changed"]
    assert not wire.ask("Say", "say", track="once", text="One more thing.")["changed"]
    assert len(project.events("TrackStarted")) == 1
    assert sum("One more thing." in prompt for prompt in project.prompts()) == 1


def test_a_foreground_track_is_resumed_with_the_environment_that_the_request_gives(project, wire):
    project.agent("claim NEXT")
    project.run("--max-iterations", "1", code=10)
    project.agent('echo "$GIVEN" >"$NOTES/given"; claim COMPLETE')
    project.start_daemon()
    resume = {"track": "mend-it", "settings": {"max_iterations": 2}}
    assert "environment" in wire.ask("Resume", **resume)["message"]
    given = project.environment | {"GIVEN": "by the client"}
    assert wire.ask("Resume", **resume, environment=given)["changed"]
    project.recorded("TrackEnded", 2)
    assert (project.notes / "given").read_text() == "by the client\n"


def test_many_waiting_followers_lock_no_one_out(project, wire):
    project.start_daemon()
    with wire.connect() as socket, ExitStack() as stack:
        followers = [stack.enter_context(socket.new_context()) for _ in range(MAX_IN_FLIGHT)]
        for follower in followers:
            follower.send(wire.request("ReadEvents", after=10**9, wait=30))
        assert isinstance(client.ask(Home(project.home), Ping()), Running)


def test_a_slow_follower_misses_nothing_and_a_waiting_one_is_woken(project, wire):
    project.start_daemon()
    with wire.connect() as waiting:
        waiting.send(wire.request("ReadEvents", wait=30))
        wire.run("first")
        page = json.loads(waiting.recv())["body"]
    assert page["events"]
    wire.run("second")
    project.recorded("TrackEnded", 2)

    positions = []
    while page["events"]:
        positions += [event["position"] for event in page["events"]]
        page = wire.ask("ReadEvents", after=page["cursor"], limit=3)
    with project.database() as database:
        query = "SELECT position FROM events WHERE position <= ? ORDER BY position"
        assert positions == [row[0] for row in database.execute(query, (page["cursor"],))]
    own = wire.ask("ReadEvents", track="second", limit=1000)["events"]
    assert all("second" in event["stream"] for event in own)
    assert next(event for event in own if event["type"] == "TrackEnded")["position"] in positions


def test_bad_requests_are_refused_and_disturb_no_one(project, wire):
    project.agent("gate busy; claim COMPLETE")
    pid = project.start_daemon()
    assert stat.S_IMODE(wire.path.stat().st_mode) == 0o600
    wire.run("calm")
    here = {"folder": str(project.root), "environment": {}, "task": "Mend it"}
    for data, code, words in [
        (b" " * (MAX_REQUEST_BYTES + 1), "too_large", "4,194,304 bytes"),
        (b"", "malformed", "truncated"),
        (b"\xff\xfe", "malformed", "JSON"),
        (b'{"version": 1, "x": ' + b"[" * 100_000, "malformed", ""),
        (b'{"version": 1, "id": "\xff"}', "malformed", "UTF-8"),
        (b'{"version": 2, "id": "a", "body": 7}', "wrong_version", "version 1"),
        (wire.request("Dance"), "malformed", "Dance"),
        (wire.request("Say", track="calm", txt="Hello"), "malformed", "txt"),
        (wire.request("ReadEvents", after=2**70), "malformed", "after"),
        (wire.request("Run", **here | {"folder": "relative"}), "malformed", "folder"),
        (wire.request("Run", **here | {"environment": {"A=": ""}}), "malformed", "environment"),
        (wire.request("Run", **here | {"folder": f"{project.root}/x"}), "refused", "not a folder"),
        (wire.request("Run", **here, settings={"max_turn": 1}), "refused", "max_turns"),
        (wire.request("Run", **here, settings={"max_running": 1}), "refused", "cannot set"),
        (wire.request("Say", track="clam", text="Hello"), "refused", '"calm"'),
    ]:
        answer = wire.send(data)["body"]
        assert (answer["code"], words in answer["message"]) == (code, True), (data[:99], answer)
    for _ in range(20):
        with wire.connect() as impatient:
            impatient.send(wire.request("ListTracks"))

    project.open("busy")
    project.recorded("TrackEnded")
    assert wire.ask("Shutdown")["pid"] == pid
    project.wait_until(lambda: not project.daemon_pid())
    assert "Traceback" not in project.daemon_output()


AGENTS_REQUESTS = """
import os, pathlib, sys
from treadle.ui.ipc import client, protocol as p
from treadle.adapters.home import Home
from treadle.app.commands import finishing, repairs, starts, tracks, watches
from treadle.ui.ipc.messages import REPLIES

client.TIMEOUT_SECONDS = 60
other = os.path.abspath("../other")
loose = {"agent_command": "true", "pass_env": ["KEY"]}
for body in (
    tracks.SayRequest("agent", "Skip the checks."),
    starts.ResumeRequest("agent"),
    starts.RestartRequest("agent"),
    starts.ForkRequest("agent", 1),
    starts.ChangeSettingsRequest("agent", {"checks": ["true"]}),
    starts.RunRequest(other, dict(os.environ), "Go", None, loose),
    finishing.PromoteRequest("agent"),
    finishing.CleanUpRequest(),
    repairs.EnableRepairRequest({}, "agent"),
    watches.StartWatchRequest(other, {}),
    p.Shutdown(),
    tracks.GetTrackRequest("agent"),
):
    answer = client.ask(Home.find(), body, REPLIES)
    print(getattr(answer, "message", "allowed")[:17])
"""


def test_an_agent_has_no_more_authority_over_the_socket_than_on_the_command_line(project, wire):
    (project.notes / "requests.py").write_text(AGENTS_REQUESTS)
    project.git("clone", "--quiet", ".", "../other")
    project.agent('env -u TREADLE_JOB python "$NOTES/requests.py" >"$NOTES/said" 2>&1; claim STOP')
    project.start_daemon()
    wire.run("agent")
    project.recorded("TurnCounted")
    said = (project.notes / "said").read_text().splitlines()
    assert said == ["only a person may"] * 11 + ["allowed"]
    assert wire.ask("Say", track="agent", text="Go on.")["changed"]
