"""`treadle diff` and `treadle gc`."""

import json
import os
from pathlib import Path

import pytest

from tests.support.project import NAME
from treadle.actors.track.messages import Restart
from treadle.adapters.home import Home
from treadle.adapters.notify import webhooks
from treadle.app.cleanup import Cleanup
from treadle.app.tracks import Tracks

BRANCH = f"treadle/{NAME}"


def gc(project, *flags):
    found = json.loads(project.treadle("gc", "--json", *flags).out)
    return {one["kind"]: (one["action"], one["reason"]) for one in found}


@pytest.fixture
def worktree(project):
    project.commit({".gitignore": ".env\n*.local\n"})
    project.write({".env": "A=1\n"})
    project.agent("echo $TREADLE_TURN >>fixed; claim COMPLETE")
    project.run("--worktree", "--copy", ".env", "--check", "touch litter")
    return Path(project.events("TrackStarted")[0]["assignment"]["workspace"])


def test_diff_shows_the_line_ends_that_were_committed_and_not_those_on_disk(project):
    project.agent(r"""
        [ "$TREADLE_TURN" = 2 ] && { rm .gitattributes; claim COMPLETE; exit; }
        echo '* text' >.gitattributes; printf 'a\r\n' >file; touch -t 200001010000 file; claim NEXT
    """)
    project.run("--auto-commit", "--check", "true")
    assert project.git("cat-file", "-s", "HEAD:file") == "2"
    assert project.treadle("diff", NAME).out.endswith("+a\n")


def test_diff_shows_only_the_tracks_work_and_spells_out_control_codes(project):
    project.write({"before": "mine\n"})
    project.agent(r"printf 'é\033[2J\342\200\256\rx\n' >fixed; gate busy; claim COMPLETE")
    host = project.start_run("--check", "touch litter")
    project.reached("busy")
    during = project.treadle("diff", NAME).out
    project.open("busy")
    host.wait(0)
    project.write({"after": "mine\n"})
    assert project.treadle("diff", NAME).out == during
    assert during.count("diff --git") == 1
    assert r"+é\x1b[2J\u202e\rx" in during


def test_a_branch_goes_only_once_merged_and_the_track_can_still_be_woken(project, worktree):
    patch = project.treadle("diff", NAME).out
    assert "+++ b/fixed" in patch
    assert gc(project, "--dry-run")["worktree"][0] == "would_remove"
    assert worktree.exists()

    found = gc(project)
    assert [found[kind][0] for kind in ("worktree", "branch", "spool")] == [
        "removed",
        "kept",
        "kept",
    ]
    assert len(project.git("worktree", "list").splitlines()) == 1

    project.git("merge", "--quiet", BRANCH)
    assert gc(project, "--older-than", "0s")["branch"] == ("removed", "its commits are on main")
    assert gc(project) == {}
    assert project.treadle("diff", NAME).out == patch

    project.treadle("resume", NAME, "--force")
    assert project.git("show", f"{BRANCH}:fixed") == "1\n2"
    assert (worktree / ".env").exists()


def test_clean_up_keeps_uncommitted_edits(project, worktree):
    for name in ("fixed", "new", ".env", "notes.local"):
        file = worktree / name
        before = file.read_text() if file.exists() else None
        file.write_text("Saved nowhere else.\n")
        action, reason = gc(project)["worktree"]
        assert (action, name in reason) == ("kept", True)
        assert file.read_text() == "Saved nowhere else.\n"
        file.write_text(before) if before else file.unlink()


def test_clean_up_keeps_commits_that_are_on_no_branch_and_nested_repositories(project, worktree):
    project.git("-C", str(worktree), "checkout", "--quiet", "--detach")
    project.git("-C", str(worktree), "commit", "--quiet", "--allow-empty", "--message=Mine")
    assert gc(project)["worktree"] == ("kept", "it has commits that are on no branch")
    project.git("-C", str(worktree), "switch", "--quiet", "--create", "mine")
    project.git("init", "--quiet", str(worktree / "clone.local"))
    assert "another repository" in gc(project)["worktree"][1]


def test_nothing_of_a_track_goes_before_it_ends_and_its_environment_goes_then(project):
    project.agent("gate busy; claim COMPLETE")
    project.run("--worktree", "--detach")
    project.reached("busy")
    kept = ("kept", "its track has not ended")
    assert gc(project, "--older-than", "0s") == dict.fromkeys(
        ("worktree", "spool", "environment"), kept
    )
    project.open("busy")
    project.recorded("TrackEnded")
    (project.home / "environments/unrecorded-00000000.json").write_text("{}")
    project.wait_until(lambda: gc(project) and not any((project.home / "environments").iterdir()))


def test_only_webhook_urls_and_old_spools_that_belong_to_no_track_go(project):
    project.run()
    with Tracks.open(Home(project.home)) as tracks:  # No host runs, so nothing is sent.
        tracks.command(NAME, Restart({"notify_webhook": "http://127.0.0.1/used"}))
        unused = webhooks.keep(tracks.home, "http://127.0.0.1/unused")
    old, young = (project.home / "spool" / name for name in ("old", "young"))
    for spool in (old, young):
        (spool / "turn-1").mkdir(parents=True)
    os.utime(old, (0, 0))
    found = json.loads(project.treadle("gc", "--json").out)
    undelivered = {Path(one["path"]).name: one["action"] for one in found if not one["track"]}
    assert undelivered == {"old": "removed", "young": "kept", unused: "removed"}
    assert [url.read_text()[-5:] for url in (project.home / "webhooks").iterdir()] == ["/used"]
    assert (old.exists(), young.exists()) == (False, True)


def test_a_sweep_folds_a_bystander_once_and_still_sees_a_track_that_starts_later(
    project, worktree, monkeypatch
):
    folded, get = [], Tracks.get
    monkeypatch.setattr(Tracks, "get", lambda self, name: folded.append(name) or get(self, name))
    with Tracks.open(Home(project.home)) as tracks:
        sweep = Cleanup(tracks, os.environ)
        assert sweep.started_in(worktree) == []
        claim = "echo '<promise>COMPLETE</promise>'"
        inner = ("run", "More", "--name", "inner", "--worktree", "--agent-command", claim)
        project.treadle(*inner, folder=worktree)
        assert [track.name for track in sweep.started_in(worktree)] == ["inner"]
        assert folded.count(NAME) == 1
        kept = sweep.clean_up(NAME)[0]
    assert (kept.action, kept.reason) == ("kept", "the track inner was started in it")
