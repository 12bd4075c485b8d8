import json

import pytest

from tests.support.project import TASK
from treadle.actors.fleet import FLEET
from treadle.adapters.home import Home
from treadle.app.fleets.start import Lineup, record_fleet
from treadle.app.starting.request import StartRequest
from treadle.app.tracks import Tracks

COMMAND = ("fleet", TASK, "--agent-command", "agent", "--check", "test -e fixed")


def statuses(project):
    return json.loads(project.treadle("status", "--json").out)


def test_rivals_are_ranked_by_verification_and_then_by_the_size_of_their_diff(project):
    rivals = ("echo no >other", "seq 9 >fixed", "seq 2 >fixed")
    flags = [f"--rival=command:{work}; claim COMPLETE" for work in rivals]

    out = project.treadle(*COMMAND, *flags, "--max-turns=1").out
    ranks = [(one["name"], one["verified"], one["diff_lines"]) for one in statuses(project)]
    assert ranks == [("mend-it-3", True, 2), ("mend-it-2", True, 9), ("mend-it-1", False, None)]
    assert "Fleet mend-it: 2/3 verified" in out
    assert "treadle promote mend-it-3" in out
    assert not (project.root / "fixed").exists()
    assert "is a fleet" in project.treadle("promote", "mend-it", code=1).err


@pytest.mark.heavy
def test_the_first_verified_rival_stops_the_rest_and_one_that_failed_does_not(project):
    project.agent("""case $TREADLE_TRACK in
        *-2) gate winner; echo >fixed;;
        *-3) gate loser;;
    esac; claim COMPLETE""")
    project.treadle(*COMMAND, "--first-wins", "--detach", "--max-turns=1")
    project.reached("loser")
    project.recorded("TrackEnded")
    project.kill_daemon()
    project.open("winner")
    project.treadle(*COMMAND)
    outcomes = {one["name"]: one["outcome"] for one in statuses(project)}
    assert outcomes == {"mend-it-1": "max_turns", "mend-it-2": "complete", "mend-it-3": "stopped"}
    assert len(project.prompts()) == 3


@pytest.mark.heavy
def test_a_crash_between_starting_a_rival_and_recording_it_starts_each_once(project, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])
    request = StartRequest(
        TASK, None, {"agent_command": "agent"}, project.root, project.environment
    )
    with Tracks.open(Home(project.home)) as tracks:
        name = record_fleet(tracks, request, Lineup(3)).name
        first = tracks.replica_of(FLEET, name).state.rivals[0]
        tracks.command(first.assignment.name, first, f"start-{first.assignment.id}")
    project.treadle("gc")  # The rivals that are yet to start keep their environments.
    project.treadle("fleet", TASK)
    assert len(project.events("TrackStarted")) == len(project.prompts()) == 3
    assert not project.events("StepFailed")


@pytest.mark.heavy
def test_promoting_a_rival_stops_the_others_and_keeps_their_branches(project):
    project.agent("[ $TREADLE_TRACK = mend-it-1 ] || gate slow; echo >fixed; claim COMPLETE")
    project.treadle(*COMMAND, "--size=2", "--detach")
    project.reached("slow")
    project.recorded("TrackEnded")
    assert "has not ended" in project.treadle("promote", "mend-it-2", code=1).err
    project.treadle("promote", "mend-it-1")
    loser = project.status("mend-it-2")
    assert (project.root / "fixed").exists()
    assert loser["outcome"] == "stopped"
    assert project.git("branch", "--list", loser["branch"])


@pytest.mark.parametrize(("flag", "code"), [("--size=1", 2), ("--size=17", 2), ("--rival=nil", 1)])
def test_a_bad_lineup_starts_nothing(project, flag, code):
    project.treadle(*COMMAND, "--rival=command:agent", flag, code=code)
    assert not project.events("FleetStarted")


def test_a_fleet_does_not_record_the_url_of_its_webhook(project, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])
    flags = {"agent_command": "agent", "notify_webhook": "http://hook.invalid/secret"}
    request = StartRequest(TASK, None, flags, project.root, project.environment)
    with Tracks.open(Home(project.home)) as tracks:
        record_fleet(tracks, request, Lineup(2))  # No daemon runs, so nothing is sent.
    [started] = project.events("FleetStarted")
    assert "hook.invalid" not in str(started)


@pytest.mark.heavy
def test_a_fleet_goes_on_without_a_rival_whose_name_has_since_been_taken(project, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])
    project.agent("claim COMPLETE")
    request = StartRequest(
        TASK, None, {"agent_command": "agent"}, project.root, project.environment
    )
    with Tracks.open(Home(project.home)) as tracks:
        record_fleet(tracks, request, Lineup(2))
    project.run("--name", "mend-it-1", task="Other")
    project.start_daemon()
    project.recorded("RivalStarted")
    [failure] = project.events("StepFailed")
    assert "mend-it-1 belongs to another track" in failure["error"]
    assert [project.status(f"mend-it-{n}")["task"] for n in (1, 2)] == ["Other", TASK]
    assert len(project.events("StepPostponed")) == 2
    [item] = project.inbox()
    assert "could not start mend-it-1" in item["summary"]
    assert f"treadle approve {item['id']}" in project.treadle("status").out
    assert "Use approve" in project.treadle("dismiss", item["id"], code=1).err
    project.treadle("reject", item["id"])
    assert not project.inbox()
    assert "settled already" in project.treadle("approve", item["id"]).out


@pytest.mark.heavy
def test_a_step_that_fails_is_tried_again_by_itself_and_then_on_approval(project, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", project.environment["XDG_CONFIG_HOME"])
    request = StartRequest(
        TASK, None, {"agent_command": "agent"}, project.root, project.environment
    )
    with Tracks.open(Home(project.home)) as tracks:
        record_fleet(tracks, request, Lineup(2))
    (lock := Home(project.home).admission).unlink()
    lock.mkdir()  # No track can be let in.
    project.start_daemon()
    project.recorded("StepPostponed", 3)
    lock.rmdir()
    project.recorded("RivalStarted")
    [item] = project.inbox()
    project.treadle("approve", item["id"])
    project.recorded("TrackEnded", 2)
    assert [one["name"] for one in project.events("RivalStarted")] == ["mend-it-2", "mend-it-1"]
    assert not project.inbox()


@pytest.mark.parametrize("checks", [("--check", "true"), ()])
def test_a_rival_that_changed_nothing_does_not_win_and_ranks_last(project, checks):
    project.agent("""case $TREADLE_TRACK in
        *-2) echo >half; claim NEXT; exit;;
        *-3) gate slow; printf '\\0' >binary;;
    esac; claim COMPLETE""")
    fleet = project.start(*COMMAND[:4], *checks, "--first-wins", "--max-iterations=1")
    project.recorded("TrackEnded", 2)
    project.open("slow")
    fleet.wait()
    assert [one["name"] for one in statuses(project)] == ["mend-it-3", "mend-it-2", "mend-it-1"]
    project.recorded("RaceDecided")
    assert project.events("RaceDecided") == [{"type": "RaceDecided", "winner": "mend-it-3"}]
