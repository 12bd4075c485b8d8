"""Looking back at a track: its timeline, its past states, its causes and its soundness."""

import json
import shutil
import sqlite3
from contextlib import closing

from tests.support.project import NAME

CHECK = "test -e fixed || { echo totals are wrong; exit 1; }"


def run_twice(project):
    project.agent('[ "$TREADLE_TURN" = 2 ] && touch fixed; echo Had a go.; claim COMPLETE')
    project.run("--check", CHECK)


def position_of(project, kind):
    return next(event["position"] for event in project.log() if event["type"] == kind)


def tamper(project, statement):
    with project.database() as database:
        database.executescript(
            "DROP TRIGGER IF EXISTS events_no_update; DROP TRIGGER IF EXISTS events_no_delete;"
            + statement
        )


def test_a_replay_needs_no_repository_and_changes_nothing(project):
    run_twice(project)
    status, rejected = project.status(), str(position_of(project, "ClaimRejected"))
    shutil.rmtree(project.root / ".git")
    (project.home / "cache.db").unlink()

    def files():
        return {path: path.read_bytes() for path in project.home.rglob("*") if path.is_file()}

    before = files()
    shown = project.treadle("replay", NAME).out
    assert shown.count("Had a go.") == 2
    story = "Iteration 1", "Turn 1", "Prompt", "Had a go.", "✗", "rejected", "Turn 2", "accepted"
    for words in story:
        _, found, shown = shown.partition(words)
        assert found, words
    assert json.loads(project.treadle("replay", NAME, "--json").out) == status
    then = json.loads(project.treadle("replay", NAME, "--at", rejected, "--json").out)
    assert (then["state"], then["turns"], then["verified"]) == ("running", 1, False)
    assert "│ totals are wrong" in project.treadle("why", NAME, "--at", rejected).out
    project.treadle("replay", "--verify")
    assert files() == before


def test_looking_back_creates_no_state_folder(project):
    assert "no track" in project.treadle("replay", "nothing", code=1).err
    assert "0 events" in project.treadle("replay", "--verify", "--rebuild").out
    assert not project.home.exists()


def test_a_dead_host_is_the_first_cause_and_its_replacement_is_on_the_timeline(project):
    project.agent("gate busy; claim COMPLETE")
    host = project.start_run()
    project.reached("busy")
    host.kill()
    assert json.loads(project.treadle("replay", NAME, "--json").out) == project.status()
    why = json.loads(project.treadle("why", NAME, "--json").out)
    assert "is not running" in why["causes"][0]["text"]
    project.open("busy")
    project.run()
    assert f"took over from host {host.pid}" in project.treadle("replay", NAME).out


def test_verify_finds_a_wrong_saved_state_and_names_an_edited_event(project):
    run_twice(project)
    position = position_of(project, "ClaimRejected")
    project.treadle("replay", "--rebuild")
    with closing(sqlite3.connect(project.home / "cache.db", isolation_level=None)) as cache:
        cache.execute("UPDATE states SET state = CAST(replace(state, 'Mend', 'Bend') AS BLOB)")
    assert "--rebuild" in project.treadle("replay", NAME, "--verify", code=1).err
    assert "Sound" in project.treadle("replay", "--rebuild", "--verify").out

    tamper(project, f"UPDATE events SET data = data || ' ' WHERE position >= {position}")
    for arguments in ([NAME, "--verify"], ["--verify"], [NAME]):
        assert f"event {position} " in project.treadle("replay", *arguments, code=1).err


def test_verify_notices_that_a_tracks_newest_events_were_deleted(project):
    run_twice(project)
    position = position_of(project, "TrackEnded")
    project.run("--name", "later")
    (project.home / "cache.db").unlink()
    tamper(project, f"DELETE FROM events WHERE stream = 'track/{NAME}' AND position >= {position}")
    assert f"event {position} is missing" in project.treadle("replay", NAME, "--verify", code=1).err
    assert "Sound" in project.treadle("replay", "later", "--verify").out
