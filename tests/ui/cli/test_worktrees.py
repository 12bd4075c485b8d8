"""Tracks in worktrees of their own."""

import shutil
from pathlib import Path

import pytest

from tests.support.project import NAME, write_script

BRANCH = f"treadle/{NAME}"


@pytest.fixture(autouse=True)
def mending(project):
    project.agent("echo mended >fixed; claim COMPLETE")


def workspace(project):
    return Path(project.events("TrackStarted")[0]["assignment"]["workspace"])


def test_accepted_work_is_committed_on_the_tracks_branch_even_with_no_git_identity(project):
    (project.user / ".gitconfig").unlink()
    base = project.git("rev-parse", "HEAD")
    project.write({"README": "Mine.\n"})
    run = project.run("--worktree", "--check", "test -e fixed")
    assert "will not be in the worktree" in run.err
    assert project.git("diff", "--name-only", "main", BRANCH) == "fixed"
    assert project.git("status", "--porcelain") == " M README"
    assert project.events("TrackStarted")[0]["assignment"]["worktree"] == {
        "repository": str(project.root),
        "base": base,
        "base_branch": "main",
    }


def test_ignored_files_are_copied_and_set_up_before_the_first_turn(project):
    project.commit({".gitignore": ".env\nkeys/\n"})
    project.write({".env": "A=1\n", "keys/deep/one": "1", "local.cfg": "mine"})
    project.agent("cat .env keys/deep/one built >$NOTES/seen; touch fixed; claim COMPLETE")
    copies = ("--copy", ".env", "--copy", "key*/", "--copy", "*.cfg")
    setup = "cp .env built; echo true >lint; chmod +x lint"
    project.run("--worktree", *copies, "--setup", setup, "--check", "./lint && test -e .env")
    assert (project.notes / "seen").read_text() == "A=1\n1A=1\n"
    assert project.git("diff", "--name-only", "main", BRANCH) == "fixed"


@pytest.mark.heavy
def test_eight_tracks_start_at_once_from_a_remote_tracking_branch(project):
    project.git("remote", "add", "origin", str(project.root))
    project.git("fetch", "--quiet", "origin")
    project.git("branch", "--set-upstream-to=origin/main")
    names = [f"t{number}" for number in range(8)]
    runs = [project.start_run("--worktree", "--base", "origin/main", "--name", n) for n in names]
    for run in runs:
        run.wait(0)
    assert {project.git("show", f"treadle/{name}:fixed") for name in names} == {"mended"}
    started = project.events("TrackStarted")
    assert {event["assignment"]["worktree"]["base_branch"] for event in started} == {"main"}


def test_a_repeated_run_adopts_the_set_up_command(project):
    flags = ("--worktree", "--setup", "echo once >>$NOTES/setups; touch built; gate setup")
    host = project.start_run(*flags)
    project.reached("setup")
    host.kill()
    project.open("setup")
    project.run(*flags)
    assert len(project.events("TrackStarted")) == 1
    assert (project.notes / "setups").read_text() == "once\n"
    assert project.git("diff", "--name-only", "main", BRANCH) == "fixed"


def test_a_repeated_run_says_that_it_keeps_its_base(project):
    project.commit({"later": ""})
    flags = ("--worktree", "--name", NAME, "--base")
    project.run(*flags, "main")
    assert "keeps" not in project.run(*flags, "HEAD").err
    assert "which is not main~1" in project.run(*flags, "main~1").err


def test_a_kill_in_the_middle_of_the_checkout_leaves_one_whole_worktree(project):
    project.commit({".gitattributes": "README filter=slow\n"})
    write_script(project.bin / "slow", "gate checkout; cat")
    project.git("config", "filter.slow.smudge", "slow")
    project.start_run("--worktree")
    project.reached("checkout")
    project.end_processes()
    project.open("checkout")
    project.run("--worktree")
    assert project.git("diff", "--name-only", "main", BRANCH) == "fixed"
    assert list(workspace(project).parent.iterdir()) == [workspace(project)]
    assert len(project.git("worktree", "list").splitlines()) == 2


def test_a_failed_set_up_asks_a_person_who_can_correct_it(project):
    run = project.run("--worktree", "--setup", "echo no network; false", code=40)
    assert "no network" in run.out
    assert not project.prompts()
    project.treadle("resume", "--setup", "true")


def test_a_worktree_deleted_mid_run_is_remade_from_its_branch(project):
    project.agent(
        "case $TREADLE_TURN in 1) touch one; claim NEXT;; 2) gate busy; claim COMPLETE;;"
        " *) touch two; claim COMPLETE;; esac"
    )
    host = project.start_run("--worktree", "--setup", "touch built", "--check", "test -e built")
    project.reached("busy")
    shutil.rmtree(workspace(project))
    project.open("busy")
    assert "its worktree was deleted" in host.wait(13).out
    project.treadle("resume", NAME)
    assert {"one", "built"} <= {path.name for path in workspace(project).iterdir()}


def test_a_branch_of_the_same_name_is_left_alone(project):
    project.git("branch", BRANCH)
    project.run("--worktree")
    assert project.git("rev-parse", BRANCH) == project.git("rev-parse", "main")
    assert project.git("show", f"{project.status()['branch']}:fixed") == "mended"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--worktree", "--base", "--nowhere"), "is no branch, tag or commit"),
        (("--setup", "true"), "--setup is for a track that is started with --worktree"),
        (("--worktree", "--plan", "TODO.md"), "Commit it first"),
    ],
)
def test_bad_input_is_named_and_starts_nothing(project, flags, complaint):
    project.write({"TODO.md": "- [ ] One\n"})
    assert complaint in project.run(*flags, code=1).err
    assert not project.events("TrackStarted")
