import signal
from contextlib import suppress

import psutil
import pytest

from tests.support.postgres import PASSWORD
from treadle.daemon import client, protocol
from treadle.log.location import Url
from treadle.service.home import Home

pytestmark = pytest.mark.heavy


def interrupt(host):
    """Say whether it has ended. A first Ctrl-C may only ask for a pause, which needs the log."""
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        if host.code is None:
            host.signal(signal.SIGINT)
            psutil.Process(host.pid).wait(1)
    return host.code is not None


def test_a_daemon_answers_through_an_outage_and_loses_nothing(project, postgres, database):
    project.environment["TREADLE_LOG"] = database
    project.agent("env >$NOTES/env; gate busy; claim COMPLETE")
    project.detach("--check", "env >>$NOTES/env")
    project.reached("busy")
    daemon, home = project.daemon_pid(), Home(project.home, Url.parse(database, "the URL"))
    with postgres.away():
        project.open("busy")
        project.wait_until(lambda: "waiting for the log" in project.daemon_output())
        assert str(daemon) in project.treadle("daemon", "status").out
        assert "cannot use the log" in str(client.ask(home, protocol.ListInbox()))
    project.wait_until(lambda: project.status()["verified"])
    assert (project.daemon_pid(), len(project.prompts())) == (daemon, 1)
    project.treadle("replay", "mend-it")

    assert not (project.home / "log.db").exists()
    assert PASSWORD not in str(psutil.Process(daemon).cmdline())
    for path in (*project.home.rglob("*"), *project.notes.iterdir()):
        assert not path.is_file() or PASSWORD.encode() not in path.read_bytes(), path
    client.ask(home, protocol.Shutdown())
    project.wait_until(lambda: not project.daemon_pid())


def test_a_run_that_waits_for_the_database_can_be_ended_and_resumed(project, postgres, database):
    project.environment["TREADLE_LOG"] = database
    project.agent("gate busy; claim COMPLETE")
    host = project.start_run("--check", "true")
    project.reached("busy")
    with postgres.away():
        project.open("busy")
        project.wait_until(lambda: "waiting for the log" in host.err)
        project.wait_until(lambda: interrupt(host))
    project.treadle("resume", "mend-it")
    assert project.status()["verified"] and len(project.prompts()) == 1


def test_a_command_refuses_a_daemon_on_another_log(project, database):
    project.start_daemon(env={"TREADLE_LOG": database})
    refusal = project.detach(code=1).err
    assert "uses the log postgresql://" in refusal and PASSWORD not in refusal
    project.treadle("daemon", "stop")
    assert not project.events("TrackStarted")


def test_an_installed_daemon_gets_the_log_from_a_private_file(project, database):
    project.treadle("daemon", "install", env={"TREADLE_LOG": database})
    [unit] = project.user.rglob("treadle-*.*")
    assert database in unit.read_text() and unit.stat().st_mode & 0o077 == 0


def test_gc_on_one_log_keeps_the_files_of_another(project, database):
    project.agent("gate busy")
    project.detach(env={"TREADLE_LOG": database})
    project.reached("busy")
    project.treadle("daemon", "stop")
    assert "another log" in project.treadle("gc").out
    assert list((project.home / "environments").iterdir())
