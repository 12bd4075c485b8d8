"""Whatever the agent does to HEAD, work reaches the track's branch or the claim is rejected."""

import pytest

from tests.delivery.support import (
    BRANCH,
    COMMIT_ALL,
    changed,
    run_rejected,
    run_verified,
    turns,
    workspace,
)
from tests.support.project import NAME

CHECK = "--check=test -e fixed"


@pytest.mark.parametrize("then", ["true", COMMIT_ALL], ids=["no commit", "a commit"])
@pytest.mark.parametrize("checkout", ["-b feature", "--detach"])
def test_work_on_a_new_branch_or_on_none_reaches_the_tracks_branch(project, checkout, then):
    record = 'git for-each-ref refs/heads/feature >"$NOTES/feature"'
    turns(project, f"git checkout -q {checkout}; echo new >fixed; {then}; {record}")
    run_verified(project, "--worktree", CHECK)
    assert changed(project) == {"fixed"}
    left = (project.notes / "feature").read_text().rstrip()
    assert project.git("for-each-ref", "refs/heads/feature") == left
    project.treadle("promote", NAME)
    assert (project.root / "fixed").exists()


def test_nothing_is_committed_on_a_branch_of_yours_that_the_agent_checks_out(project):
    project.git("switch", "--quiet", "--create", "dev")
    project.commit({"begun": ""})
    before = project.git("rev-parse", "main", "dev")
    turns(project, "git checkout -q main; echo new >fixed")
    assert BRANCH in run_rejected(project, "--worktree", CHECK)
    assert project.git("rev-parse", "main", "dev") == before
    assert (workspace(project) / "fixed").exists()


def test_the_work_is_delivered_once_the_agent_has_gone_back(project):
    project.git("switch", "--quiet", "--create", "dev")
    project.commit({"begun": ""})
    before = project.git("rev-parse", "main")
    turns(project, "git checkout -q main; echo new >fixed", f"git checkout -q {BRANCH}")
    run_verified(project, "--worktree", CHECK)
    assert changed(project, "dev") == {"fixed"}
    assert project.git("rev-parse", "main") == before


def test_auto_commit_does_not_follow_you_to_another_branch(project):
    before = project.git("rev-parse", "main")
    turns(project, "gate busy; echo new >fixed")
    host = project.start_run("--auto-commit", CHECK, "--max-turns=2")
    project.reached("busy")
    project.git("switch", "--quiet", "--create", "mine")
    project.open("busy")
    host.wait(None)
    assert project.git("rev-parse", "mine") == before
    assert project.git("branch", "--show-current") == "mine"
    assert not project.events("ClaimAccepted")
    assert (project.root / "fixed").exists()
