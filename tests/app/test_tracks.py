"""A log that cannot be read, in whole or in part, is named and left as it is."""

import json
import os
import time

import pytest
import trio

from tests.support.project import NAME
from treadle.actors.inbox import Action, Settle
from treadle.actors.quota import QUOTA, LimitMet, account_of
from treadle.actors.track.messages import Resume
from treadle.adapters.home import Home
from treadle.app.hosting.runtime import open_runtime
from treadle.app.tracks import Tracks, actors_code
from treadle.errors import Refusal


def test_a_damaged_log_is_named_and_not_overwritten(project):
    project.run()
    log = project.home / "log.db"
    damaged = b"junk" * 100 + log.read_bytes()[400:]
    log.write_bytes(damaged)
    assert "damaged" in project.treadle("status", code=1).err
    assert str(log) in project.run(code=1).err
    assert log.read_bytes() == damaged


def test_a_newer_format_is_refused_and_left_alone(project):
    project.run()
    with project.database() as database:
        database.execute("PRAGMA user_version = 999")
    newer = (project.home / "log.db").read_bytes()
    assert "Upgrade Treadle" in project.run(code=1).err
    assert (project.home / "log.db").read_bytes() == newer


@pytest.mark.parametrize("stream", [f"track/{NAME}", f"owner/track/{NAME}"])
def test_one_unreadable_stream_does_not_take_down_the_others(project, stream):
    project.agent('[ "$TREADLE_TRACK" = other ] && claim COMPLETE || claim BLOCKED')
    project.run(code=40)
    with project.database() as database:
        triggers = database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        for (name,) in triggers.fetchall():
            database.execute(f"DROP TRIGGER {name}")
        database.execute("UPDATE events SET data = '{}' WHERE stream = ? AND version = 2", [stream])
    assert stream in project.treadle("status", NAME, code=1).err
    project.run(task="Other")
    listing = project.treadle("status", "--json")
    assert [status["name"] for status in json.loads(listing.out)] == ["other"]
    assert stream in listing.err


def test_saved_states_go_by_what_the_code_says_and_not_by_its_file_times(tmp_path, monkeypatch):
    (source := tmp_path / "actors/track/evolve.py").parent.mkdir(parents=True)
    monkeypatch.setattr("treadle.__file__", str(tmp_path / "__init__.py"))

    def key(code, modified):
        source.write_text(code)
        os.utime(source, (modified, modified))
        return actors_code.__wrapped__()

    assert key("one", 1) == key("one", 2) != key("two", 2)


def test_a_mistyped_name_is_met_with_the_nearest_one(project):
    assert "No tracks yet" in project.treadle("status").out
    project.run()
    assert f'Did you mean "{NAME}"?' in project.treadle("stop", "mend-ti", code=1).err


def test_by_default_state_lives_in_a_private_folder_outside_the_work_tree(project):
    project.run(env={"TREADLE_HOME": ""})
    [log] = project.user.rglob("log.db")
    assert log.parent.stat().st_mode & 0o777 == 0o700
    assert project.git("status", "--porcelain", "--ignored") == ""


def test_a_track_is_passed_over_only_while_it_stays_finished(project):
    project.agent('[ "$TREADLE_TURN" = 1 ] && claim BLOCKED || claim COMPLETE')
    stream = f"track/{NAME}"
    project.run(code=40)
    with Tracks.open(Home(project.home)) as tracks:
        workspace = tracks.get(NAME).assignment.workspace
        assert not tracks.owners.left_finished(stream)
        assert not list(tracks.unfinished_in(f"{workspace}-other"))

        project.treadle("answer", f"{NAME}.1", "Go on.")
        project.run()
        assert tracks.owners.left_finished(stream)
        assert not list(tracks.unfinished_in(workspace))

        tracks.command(NAME, Resume(force=True))
        assert not tracks.owners.left_finished(stream)
        assert [track.name for track in tracks.unfinished_in(workspace)] == [NAME]


def meet_limit(tracks):
    """As another track would. Gives the account."""
    track = tracks.get(NAME)
    account = account_of(track.settings.chosen_agent, track.assignment.machine)
    tracks.replica_of(QUOTA, account).submit(LimitMet(time.time() + 3600, "No more."), "met", 0)
    return account


def test_a_resume_that_is_refused_or_repeated_lifts_no_usage_limit(project):
    project.run()
    with Tracks.open(Home(project.home)) as tracks:
        tracks.command(NAME, Resume(force=True), "once")
        project.run()
        account = meet_limit(tracks)
        with pytest.raises(Refusal):
            tracks.command(NAME, Resume())
        assert not tracks.command(NAME, Resume(force=True), "once")
        assert tracks.quota(account)


def test_a_resume_with_another_agent_leaves_the_limit_of_the_first(project):
    project.run()
    with Tracks.open(Home(project.home)) as tracks:
        account = meet_limit(tracks)
        assert tracks.command(NAME, Resume({"agent_command": "other"}, force=True))
        assert tracks.quota(account)


def test_an_approval_through_the_tracks_host_lifts_a_usage_limit_too(project):
    async def approve():
        async with open_runtime(tracks) as runtime:
            await runtime.command(NAME, Settle(f"{NAME}.1", Action.APPROVE, "someone"))

    project.agent("echo 'Your workspace is out of credits.'; exit 1")
    project.run(code=40)
    with Tracks.open(Home(project.home)) as tracks:
        account = meet_limit(tracks)
        trio.run(approve)
        assert not tracks.quota(account)
