"""Commands from a second terminal, while the host is alive, dead or frozen."""

import json
import os
import signal

import pytest

from tests.support.project import NAME

ESCAPING_WRITERS = """
    write='while :; do echo "$0" >>"$NOTES/writes"; sleep 0.01; done'
    (python -c 'import os, sys; os.setsid(); os.execvp("sh", sys.argv[1:])' sh -c "$write" far &)
    sh -c "$write" near &
    until grep -qs far "$NOTES/writes"; do sleep 0.02; done
    gate busy
"""


@pytest.fixture
def host(project):
    """A host in the first of two turns."""
    project.agent('gate busy; touch work; [ "$TREADLE_TURN" = 1 ] && claim NEXT || claim COMPLETE')
    host = project.start_run("--check", "true")
    project.reached("busy")
    return host


def test_observers_see_a_running_track_and_do_not_disturb_it(project, host):
    follower = project.start("log", NAME, "--follow")
    [status] = json.loads(project.treadle("status", "--json").out)
    expected = {
        "name": NAME,
        "state": "running",
        "outcome": None,
        "verified": False,
        "iteration": 1,
        "turns": 1,
        "tokens": 0,
        "wake_at": None,
        "host_pid": host.pid,
        "workspace": str(project.root),
        "branch": "main",
    }
    assert {key: status[key] for key in expected} == expected
    assert "working" in project.treadle("status").out
    assert "Nothing needs you" in project.treadle("inbox").out
    assert f"process {host.pid}" in project.run(code=1).err
    assert "--now" in project.treadle("restart", NAME, code=1).err
    project.open("busy")
    host.wait()
    assert "Complete and verified" in follower.wait().out
    assert len(project.events("Acquired")) == 1
    log = project.log()
    assert all({"position", "stream", "type", "time"} <= event.keys() for event in log)
    assert [event["position"] for event in log] == sorted({event["position"] for event in log})


def test_stop_lets_the_turn_finish_and_be_judged(project, host):
    assert "when its turn has finished" in project.treadle("stop", NAME).out
    project.open("busy")
    assert "NEXT accepted" in host.wait(30).out
    assert len(project.prompts()) == 1


def test_stop_without_a_host_is_recorded_and_heeded_by_the_next(project, host):
    host.kill()
    assert f"treadle resume {NAME}" in project.treadle("stop", NAME).out
    project.open("busy")
    assert "NEXT accepted" in project.run(code=30).out


@pytest.mark.parametrize("fate", ["alive", "dead", "frozen"])
def test_nothing_writes_after_stop_now_returns(project, fate):
    project.agent(ESCAPING_WRITERS)
    host = project.start_run()
    project.reached("busy")
    if fate == "dead":
        host.kill()
    elif fate == "frozen":
        project.freeze(host)
    stops = [project.start("stop", NAME, "--now") for _ in range(2)]
    project.wait_until(lambda: any(stop.code is not None for stop in stops))
    written = (project.notes / "writes").read_text()
    assert all("has ended (stopped)" in stop.wait().out for stop in stops)
    if fate != "dead":
        host.signal(signal.SIGCONT)
        host.wait(30)
    project.wait_until(lambda: not project.processes())
    assert (project.notes / "writes").read_text() == written


def test_an_agent_that_ignores_sigterm_is_killed(project):
    project.agent("trap '' TERM; gate forever")
    host = project.start_run()
    project.reached("forever")
    project.treadle("stop", NAME, "--now")
    with pytest.raises(ProcessLookupError):
        os.kill(project.agent_pids()[0], 0)
    host.wait(30)


def test_stop_now_cuts_a_check_short_and_its_claim_is_judged_on_resume(project):
    project.agent("touch fixed; claim COMPLETE")
    host = project.start_run("--check", "test -e fixed && gate check")
    project.reached("check")
    project.treadle("stop", NAME, "--now")
    host.wait(30)
    project.open("check")
    assert "Complete and verified" in project.treadle("resume", NAME).out
    assert len(project.prompts()) == 1


def test_a_paused_track_goes_on_in_its_own_host(project, host):
    project.treadle("pause", NAME)
    project.open("busy")
    project.recorded("TrackPaused")
    assert project.status()["state"] == "paused"
    assert f"treadle resume {NAME}" in project.run(code=1).err
    assert len(project.prompts()) == 1
    assert f"process {host.pid}" in project.treadle("resume", NAME).out
    host.wait()


def test_a_pause_outlasts_its_host(project, host):
    host.kill()
    project.treadle("pause", NAME)
    project.open("busy")
    second = project.start_run()
    second.shows("Paused")
    second.kill()
    assert len(project.prompts()) == 1
    project.treadle("resume", NAME)
    assert len(project.prompts()) == 2


def test_a_frozen_host_is_replaced_only_by_resume_and_counts_for_nothing_once_thawed(project, host):
    project.freeze(host)
    assert "host suspended" in project.treadle("status", NAME).out
    assert f"treadle resume {NAME}" in project.run(code=1).err
    second = project.start("resume", NAME)
    second.shows("took over")
    host.signal(signal.SIGCONT)
    project.open("busy")
    second.wait()
    host.wait(None)
    assert len(project.prompts()) == len(project.events("TurnCounted")) == 2


def test_resume_changes_limits_and_the_agent_on_the_record(project, host):
    project.agent("touch by-the-other; claim COMPLETE", name="Other")
    project.treadle("resume", NAME, "--agent-command", "Other", "--max-time", "1h")
    project.open("busy")
    host.wait()
    assert (project.root / "by-the-other").exists()
    assert "agent_command = Other, max_time = 1h" in project.treadle("log", NAME).out


def test_repeating_a_run_with_other_flags_says_that_they_are_not_taken(project, host):
    host.kill()
    project.open("busy")
    assert "To change --max-turns" in project.run("--max-turns", "1").err


def test_a_complete_track_goes_on_only_by_force(project):
    project.run()
    assert "--force" in project.treadle("resume", NAME, code=1).err
    assert "has ended" in project.treadle("pause", NAME, code=1).err
    assert "has ended (complete)" in project.treadle("stop", NAME, "--now").out
    project.treadle("resume", NAME, "--force")
    assert project.status()["iteration"] == 2


def test_restart_ends_an_orphaned_agent_and_begins_at_iteration_one(project, host):
    host.kill()
    project.treadle("restart", NAME, "--check", "no-such-check", code=1)
    assert not project.events("HaltRequested")
    project.agent("touch other; claim COMPLETE", name="other")
    project.treadle("restart", NAME, "--agent-command", "other")
    status = project.status()
    assert (status["iteration"], status["turns"], status["verified"]) == (1, 1, True)
    assert not project.processes()


def test_a_blocked_agent_gets_a_persons_answer(project):
    project.agent("""
        grep -q Staging "$PROMPT" && claim COMPLETE || { echo 'Which database?'; claim BLOCKED; }
    """)
    assert f"treadle answer {NAME}.1 TEXT" in project.run(code=40).out
    assert "(blocked): Which database?" in project.treadle("inbox").out
    assert "Use answer" in project.treadle("approve", f"{NAME}.1", code=1).err
    assert "Type an answer" in project.treadle("answer", f"{NAME}.1", " ", code=1).err
    assert "no item" in project.treadle("dismiss", f"{NAME}.2", code=1).err
    project.treadle("answer", f"{NAME}.1", "Staging, $(not run).")
    project.run()
    assert "Staging, $(not run)." in project.prompts()[1]


def test_a_track_can_be_stopped_after_its_workspace_is_gone(project, host):
    host.kill()
    project.root.rename(project.root.with_name("moved"))
    assert "stopped" in project.treadle("stop", NAME, "--now", folder=project.user).out
    assert str(project.root) in project.treadle("resume", NAME, folder=project.user, code=1).err


def test_none_takes_a_setting_away_from_a_file_or_a_track(project):
    project.agent("claim COMPLETE")
    project.commit({"treadle.toml": "max_cost = 2\nchecks = ['false']"})
    project.run("--check", "true", "--fallback-agent", "command:agent", "--max-cost", "none")
    project.treadle("resume", NAME, "--force", "--check", "none", "--fallback-agent", "None")
    settings = project.events("SettingsChanged")[0]["settings"]
    assert (settings["checks"], settings["fallback_agent"], settings["max_cost"]) == (
        [],
        None,
        None,
    )
    for flag in ("--check", "--max-cost"):  # An unset shell variable must lift no safeguard.
        project.treadle("resume", NAME, flag, "", code=2)
