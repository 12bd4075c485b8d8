import signal
from pathlib import Path

import pytest

from tests.support.project import NAME

# Only the checkout of a merge has the file `later`.
HELD = 'if [ -e later ]; then echo >>"$NOTES/runs"; gate check; fi'


def finish(project, check="true", *flags):
    project.agent("echo mended >README; echo new >added; claim COMPLETE")
    project.run("--worktree", "--check", check, *flags)


def refused(project):
    """The error, once it is plain that nothing has changed."""

    def look():
        return [
            project.git(*asked) for asked in (["show-ref"], ["status", "-s"], ["worktree", "list"])
        ]

    before, error = look(), project.treadle("promote", NAME, code=1).err
    assert look() == before
    return error


def test_the_merge_is_checked_elsewhere_and_lands_once_beside_uncommitted_edits(project):
    project.commit({".gitignore": ".env\nbuilt\n", "notes": "old\n"})
    project.write({".env": "KEY=1\n"})
    check = 'test -e .env && test -e built && pwd >"$NOTES/place"'
    finish(project, check, "--copy=.env", "--setup=touch built")
    project.commit({"later": ""})
    project.write({"notes": "mine\n"})
    assert "Not merged" not in project.treadle("promote", NAME).err
    assert "promoted into main" in project.treadle("status").out
    merged = project.git("rev-parse", "main")
    assert (project.root / "README").read_text() == "mended\n"
    assert project.git("status", "--short") == " M notes"
    assert (project.notes / "place").read_text().startswith(str(project.home))
    assert "already" in project.treadle("promote", NAME).out
    assert project.git("rev-parse", "main") == merged


@pytest.mark.heavy
def test_work_that_a_promotion_leaves_out_is_not_called_promoted(project):
    finish(project)
    status = project.status()
    assert status["next_command"] == f"treadle promote {NAME}" and status["promotable"]
    Path(status["workspace"], "draft").touch()
    assert "worktree: draft" in project.treadle("promote", NAME).err
    assert "Promoted" in [event["type"] for event in project.log()]
    assert project.status()["promotable"] is False
    project.treadle("resume", NAME, "--force")
    assert project.status()["promoted_into"] is None


def test_work_after_a_restart_is_not_called_promoted_though_it_took_as_many_turns(project):
    finish(project)
    project.treadle("promote", NAME)
    project.agent("echo again >README; claim COMPLETE")
    project.treadle("restart", NAME)
    status = project.status()
    assert (status["promoted_into"], status["next_command"]) == (None, f"treadle promote {NAME}")
    project.treadle("promote", NAME)
    assert project.status()["promoted_into"] == "main"


def test_a_conflict_is_named_and_nothing_is_half_merged(project):
    finish(project)
    project.commit({"README": "Another way.\n"})
    assert "conflicts with main in README" in refused(project)


@pytest.mark.heavy
def test_an_agent_can_settle_a_conflict_by_keeping_its_own_side(project):
    finish(project)
    project.commit({"README": "Another way.\n"})
    project.agent("git merge main; echo mended >README; claim COMPLETE")
    project.treadle("resume", NAME, "--force")
    project.treadle("promote", NAME)
    assert (project.root / "README").read_text() == "mended\n"


def test_a_check_that_fails_only_on_the_merged_tree_refuses_it(project):
    finish(project, "! test -e later")
    project.commit({"later": ""})
    assert "failed on the merged tree" in refused(project)


def test_no_edit_deletion_or_ignored_file_is_overwritten(project):
    project.commit({"spare": ""})
    project.agent("echo mended | tee README spare added; claim COMPLETE")
    project.run("--worktree")
    project.write({"README": "Mine.\n"})
    (project.root / "spare").unlink()
    assert "uncommitted edits to README, spare" in refused(project)
    project.git("checkout", "README", "spare")
    project.commit({".gitignore": "added\n"})
    project.write({"added": "mine\n"})
    assert "added" in refused(project)
    assert (project.root / "added").read_text() == "mine\n"


@pytest.mark.heavy
def test_a_branch_that_moves_during_the_checks_is_merged_and_checked_again(project):
    finish(project, HELD)
    project.commit({"later": ""})
    promote = project.start("promote", NAME)
    project.reached("check")
    project.commit({"latest": ""})
    project.git("switch", "--quiet", "--create", "elsewhere")
    project.open("check")
    promote.wait(0)
    assert {"added", "latest"} <= set(project.git("ls-tree", "--name-only", "main").split())
    assert (project.notes / "runs").read_text() == "\n\n"
    assert not (project.root / "added").exists()


@pytest.mark.heavy
def test_a_killed_promotion_goes_on_with_the_check_that_it_began(project):
    finish(project, HELD)
    project.commit({"later": ""})
    promote = project.start("promote", NAME)
    project.reached("check")
    assert "being promoted already" in project.treadle("promote", NAME, code=1).err
    promote.kill()
    assert not (project.root / "added").exists()
    cleaned = project.treadle("gc", "--older-than=0s").out
    assert "kept spool: its promotion has not finished" in cleaned
    assert "No track" not in cleaned
    project.open("check")
    project.treadle("promote", NAME)
    assert (project.root / "added").exists()
    assert (project.notes / "runs").read_text() == "\n"


def test_the_daemon_finishes_a_killed_promotion(project):
    finish(project, HELD)
    project.commit({"later": ""})
    promote = project.start("promote", NAME)
    project.reached("check")
    promote.kill()
    project.start_daemon()
    project.open("check")
    project.recorded("PromotionClosed")
    assert (project.root / "added").exists()
    assert (project.notes / "runs").read_text() == "\n"
    project.wait_until(lambda: not [*project.home.glob("**/promotion@*")])


def test_an_interrupted_promotion_is_not_left_to_the_daemon(project):
    finish(project, HELD)
    project.commit({"later": ""})
    promote = project.start("promote", NAME)
    project.reached("check")
    [saved] = project.home.glob("**/promotion@*")
    promote.process.send_signal(signal.SIGINT)
    promote.process.wait()
    assert not saved.exists()


@pytest.mark.heavy
def test_an_agent_cannot_promote(project):
    finish(project)
    project.agent(f'treadle promote {NAME} 2>"$NOTES/said"; claim COMPLETE')
    project.run(task="Merge it")
    assert "only a person may promote" in (project.notes / "said").read_text()
    assert not (project.root / "added").exists()


@pytest.mark.parametrize(
    ("flags", "words"), [((), "no branch of its own"), (("--worktree",), "committed nothing")]
)
def test_there_must_be_something_to_merge(project, flags, words):
    project.run(*flags)
    assert words in refused(project)


COUNTED = 'echo >>"$NOTES/runs"'


def runs_in_promotion(project, *flags):
    (project.notes / "runs").write_text("")
    project.treadle("promote", NAME, *flags)
    assert (project.root / "README").read_text() == "mended\n"
    return (project.notes / "runs").read_text().count("\n")


@pytest.mark.parametrize("flags", [(), ("--squash",)])
def test_the_tree_that_was_verified_is_not_checked_again(project, flags):
    finish(project, COUNTED)
    base = project.git("rev-parse", "main")
    assert runs_in_promotion(project, *flags) == 0
    assert project.git("rev-parse", "main^") == base
    assert "do not run again" in project.treadle("log", NAME).out


def test_a_commit_made_after_the_verdict_is_checked(project):
    finish(project, COUNTED)
    worktree = Path(project.status()["workspace"])
    (worktree / "added").write_text("By hand.\n")
    project.git("-C", str(worktree), "commit", "-am", "Touch up")
    assert runs_in_promotion(project) == 1


def test_work_that_was_not_verified_is_checked(project):
    project.agent("echo mended >README; claim NEXT")
    project.run("--worktree", "--check", COUNTED, "--max-iterations=1", code=10)
    assert runs_in_promotion(project) == 1


def test_a_setup_that_is_changed_while_the_claim_is_checked_runs_before_the_work_lands(project):
    project.agent("touch made; claim COMPLETE")
    project.detach("--worktree", "--setup=true", "--check=test ! -e made || gate check")
    project.reached("check")
    project.treadle("resume", NAME, "--setup=false")
    project.open("check")
    project.recorded("TrackEnded")
    assert project.status()["verified"]
    assert "`false` failed on the merged tree" in refused(project)


def test_an_export_of_a_promoted_track_does_not_advise_promoting_it(project):
    project.agent("touch made; claim COMPLETE")
    project.run("--worktree", "--check=true")
    project.treadle("promote", NAME)
    project.treadle("export", NAME, "-o", "../exported.jsonl")
    assert "Next: treadle gc" in project.treadle("why", "../exported.jsonl").out
