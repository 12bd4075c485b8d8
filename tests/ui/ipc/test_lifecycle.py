import json
import signal
import stat
from pathlib import Path

import psutil
import pytest

from treadle.adapters.home import Home
from treadle.app import daemon as lifecycle
from treadle.engine.jobs.spool import MARK
from treadle.ui.ipc import client
from treadle.ui.ipc.protocol import Ping

BUSY = "gate busy; touch work; claim COMPLETE"


def test_of_two_daemons_started_at_once_one_remains(project):
    rivals = [project.start("daemon", "run") for _ in range(2)]
    starter = project.start("daemon", "start")
    pid = project.wait_for_daemon()
    assert str(pid) in starter.wait().out
    for loser in (rival for rival in rivals if rival.pid != pid):
        assert "already" in loser.wait(lifecycle.RIVAL_WON).err
    assert client.ask(Home(project.home), Ping()).pid == pid


def test_a_track_outlasts_a_stop_with_the_environment_of_its_own_shell(project):
    project.agent(f'env >"$NOTES/agent-env"; {BUSY}')
    first = project.start_daemon(env={"TZ": "first-shell", "OTHER": "first-shell", MARK: "job"})
    assert not {"OTHER", MARK} & psutil.Process(first).environ().keys()
    project.detach("--check", 'env >"$NOTES/check-env"', env={"MINE": "kept-quiet", MARK: "job"})
    project.reached("busy")

    project.treadle("daemon", "stop")
    assert not project.daemon_pid()
    assert psutil.Process(project.agent_pids()[0]).status() != psutil.STATUS_ZOMBIE
    (project.notes / "check-env").unlink()
    project.open("busy")
    project.start_daemon(env={"TZ": "other-shell", "MINE": "other-shell"})
    project.recorded("TrackEnded")

    assert project.status()["verified"]
    assert len(project.prompts()) == 1
    for record in ("agent-env", "check-env"):
        seen = (project.notes / record).read_text()
        assert "MINE=kept-quiet" in seen
        assert not any(stray in seen for stray in ("first-shell", "other-shell", f"{MARK}=job"))
    files = (path for path in project.home.rglob("*") if path.is_file())
    (holder,) = (path for path in files if b"kept-quiet" in path.read_bytes())
    assert holder.parent.name == "environments"
    assert stat.S_IMODE(holder.stat().st_mode) == 0o600


def test_a_daemon_that_crashes_at_its_start_is_reported_by_its_error(project):
    crash = "raise ExceptionGroup('nursery', [TypeError('the cause')])"
    project.write({"../user/trio.py": crash})
    result = project.treadle("daemon", "start", env={"PYTHONPATH": str(project.user)}, code=1)
    assert "did not start: TypeError: the cause" in result.err


def pretend_release(project, release):
    lock = Home(project.home).daemon_lock
    lock.write_text(json.dumps(json.loads(lock.read_text()) | {"release": release}))


@pytest.mark.parametrize(("release", "command"), [("0.0.0", "status"), ("999.0", "daemon start")])
def test_a_daemon_of_another_release_is_replaced(project, release, command):
    project.agent(BUSY)
    old = project.start_daemon("--max-running", "7")
    project.detach()
    project.reached("busy")
    pretend_release(project, release)
    assert "not running" not in project.treadle(*command.split()).out
    running = client.ask(Home(project.home), Ping())
    assert running.pid != old
    assert running.max_running == 7
    project.open("busy")
    project.recorded("TrackEnded")
    assert len(project.prompts()) == 1


def test_a_newer_daemon_stays_if_its_log_is_beyond_this_release(project):
    newer = project.start_daemon()
    pretend_release(project, "999.0")
    with project.database() as database:
        database.execute("PRAGMA user_version = 99")
    assert "Upgrade Treadle" in project.treadle("daemon", "start", code=1).err
    assert project.daemon_pid() == newer


def test_a_client_gives_up_on_a_frozen_or_dead_daemon(project, monkeypatch):
    daemon = project.start("daemon", "run")
    project.wait_for_daemon()
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 0.2)
    project.freeze(daemon)
    with pytest.raises(client.NoDaemon, match="treadle daemon stop"):
        client.ask(Home(project.home), Ping())
    daemon.signal(signal.SIGKILL)
    daemon.wait(None)
    with pytest.raises(client.NoDaemon):
        client.ask(Home(project.home), Ping())
    assert json.loads(project.treadle("daemon", "status", "--json", code=1).out) == {"pid": None}


def test_a_very_long_state_folder_works(project):
    project.home = project.home / ("a long name, 100% of it text? " * 6) / ("é" * 100)
    project.environment["TREADLE_HOME"] = str(project.home)
    project.detach()
    status = json.loads(project.treadle("daemon", "status", "--json").out)
    assert status["disk_full"] is False
    socket = Path(status["socket"])
    assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
    project.recorded("TrackEnded")
    project.treadle("daemon", "stop")
    assert not socket.exists()
