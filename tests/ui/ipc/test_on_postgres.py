import signal

import psutil
import pytest

from tests.support.postgres import PASSWORD
from tests.support.project import TASK
from tests.support.web import Web
from treadle.adapters.home import Home
from treadle.app.commands.inbox import ListInboxRequest
from treadle.engine.log.url import Url
from treadle.ui.ipc import client, protocol

pytestmark = pytest.mark.heavy


def test_a_daemon_answers_through_an_outage_and_loses_nothing(project, postgres, database):
    project.environment["TREADLE_LOG"] = database
    project.agent("env >$NOTES/env; gate busy; touch work; claim COMPLETE")
    project.detach("--check", "env >>$NOTES/env")
    project.reached("busy")
    daemon, home = project.daemon_pid(), Home(project.home, Url.parse(database, "the URL"))
    with postgres.away():
        project.open("busy")
        project.wait_until(lambda: "waiting for the log" in project.daemon_output())
        assert str(daemon) in project.treadle("daemon", "status").out
        assert "cannot use the log" in str(client.ask(home, ListInboxRequest()))
    project.wait_until(lambda: project.status()["verified"])
    assert (project.daemon_pid(), len(project.prompts())) == (daemon, 1)
    project.treadle("replay", "mend-it")

    assert not (project.home / "log.db").exists()
    assert PASSWORD not in str(psutil.Process(daemon).cmdline())
    for path in (*project.home.rglob("*"), *project.notes.iterdir()):
        assert not path.is_file() or PASSWORD.encode() not in path.read_bytes(), path
    client.ask(home, protocol.Shutdown())
    project.wait_until(lambda: not project.daemon_pid())


@pytest.mark.parametrize("waiting", [True, False])
def test_one_ctrl_c_ends_a_run_in_an_outage_and_it_resumes(project, postgres, database, waiting):
    project.environment["TREADLE_LOG"] = database
    project.agent("gate busy; touch work; claim COMPLETE")
    host = project.start_run("--check", "true")
    project.reached("busy")
    with postgres.away():
        if waiting:
            project.open("busy")
            project.wait_until(lambda: "waiting for the log" in host.err)
        host.signal(signal.SIGINT)
        assert host.wait(None).code in (1, 130)  # By whether the log or the signal ends it first.
    assert "the log postgresql://" in host.err and "may still be running" in host.err
    project.open("busy")
    project.treadle("resume", "mend-it")
    assert project.status()["verified"] and len(project.prompts()) == 1


@pytest.mark.parametrize(
    "command", [("ci", TASK, "--out=../out"), ("agent", "run", "--task", TASK, "--no-plan")]
)
def test_one_signal_ends_a_job_in_an_outage(project, postgres, database, command):
    project.environment["TREADLE_LOG"] = database
    project.agent("gate busy")
    job = project.start(*command, "--agent-command", "agent", "--check", "true")
    project.reached("busy")
    with postgres.away():
        job.signal(signal.SIGTERM)
        job.wait(None)
    assert job.code and "the log postgresql://" in job.err


def test_a_second_signal_ends_a_job_whose_stop_meets_an_outage(project, postgres, database):
    project.environment["TREADLE_LOG"] = database
    project.agent("trap '' INT TERM; gate busy")
    job = project.start("ci", TASK, "--out=../out", "--agent-command", "agent")
    project.reached("busy")
    job.signal(signal.SIGTERM)
    stops = "SELECT 1 FROM treadle.events WHERE cause LIKE 'command/%' AND type LIKE 'Halt%'"
    project.wait_until(lambda: postgres.sql(database, stops))
    with postgres.away():
        project.open("busy")
        project.wait_until(lambda: "waiting for the log" in job.err)
        job.signal(signal.SIGTERM)
        job.wait(1)


def test_a_stop_that_had_to_be_the_host_gives_up_in_an_outage(project, postgres, database):
    project.environment["TREADLE_LOG"] = database
    project.agent("trap '' INT TERM; gate busy")
    host = project.start_run("--check", "true")
    project.reached("busy")
    host.kill()
    stop = project.start("stop", "mend-it", "--now")
    owners = "SELECT 1 FROM treadle.events WHERE stream = 'owner/track/mend-it' AND version > 1"
    project.wait_until(lambda: postgres.sql(database, owners))
    with postgres.away():
        stop.wait(None)
    project.treadle("stop", "mend-it", "--now", code=None)
    assert project.status()["outcome"] == "stopped"


def test_one_signal_ends_a_daemon_whose_commit_waits(project, postgres, database):
    project.environment["TREADLE_LOG"] = database
    daemon = project.start("daemon", "run")
    project.wait_for_daemon()
    project.agent("touch work; claim COMPLETE")
    project.detach("--check", "gate checking")
    project.reached("checking")
    with postgres.away():
        project.open("checking")
        project.wait_until(lambda: "waiting for the log" in daemon.err)
        daemon.signal(signal.SIGTERM)
        daemon.wait(None)
    project.start_daemon()
    project.wait_until(lambda: project.status()["verified"])
    assert len(project.prompts()) == 1


def test_the_page_reuses_its_connections_even_after_a_restart(project, postgres, database):
    project.environment["TREADLE_LOG"] = database
    web = Web(project).sign_in()
    connected = "SELECT pid FROM pg_stat_activity WHERE application_name = 'treadle' AND datname = "
    for _ in range(2):
        postgres.restart()
        seen = set()
        for _ in range(5):
            assert web.get("/").status_code == 200
            seen.add(tuple(postgres.sql(database, connected + "current_database()")))
        [kept] = seen
        assert kept
    web.client.close()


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
