"""An unfinished merge is no work, and what a merge brings from the base is not the agent's."""

import pytest

from tests.delivery.support import (
    BRANCH,
    COMMIT_ALL,
    run_rejected,
    run_verified,
    shell,
    turns,
)
from tests.support.project import NAME

CHECK = "--check=test -e fixed"
OURS = f"echo ours >story; echo new >fixed; {COMMIT_ALL}"


@pytest.fixture
def forked(project):
    """The branch `other` has changed `story`, which no check reads."""
    project.commit({"story": "old\n"})
    project.git("switch", "--quiet", "--create", "other")
    project.commit({"story": "theirs\n"})
    project.git("switch", "--quiet", "main")
    return project


@pytest.mark.parametrize(
    ("script", "named"),
    [
        ("git merge other", "story"),
        ("git merge other; git add -A", "story"),
        (f"git merge other; {COMMIT_ALL}", "story"),
        (f"git rm -q story; {COMMIT_ALL}; git merge other", "story"),
        ("git rebase other; echo both >story; git add -A", "rebase"),
    ],
    ids=["unmerged", "markers staged", "markers committed", "unmerged with no markers", "rebase"],
)
def test_an_unfinished_merge_is_rejected(forked, script, named):
    turns(forked, f"{OURS}; {script}")
    assert named in run_rejected(forked, "--worktree", CHECK)


def test_a_merge_that_the_agent_then_resolves_is_delivered_as_a_merge(forked):
    turns(forked, f"{OURS}; git merge other", "echo both >story; git add story")
    run_verified(forked, "--worktree", CHECK)
    assert forked.git("show", f"{BRANCH}:story") == "both"
    forked.git("merge-base", "--is-ancestor", "other", BRANCH)


def test_markers_that_the_base_already_had_stop_nothing(project):
    project.commit({"merging.md": f"{'<' * 7} HEAD\nours\n{'=' * 7}\ntheirs\n{'>' * 7} other\n"})
    turns(project, "echo More. | tee -a merging.md fixed")
    run_verified(project, "--worktree", CHECK)


def test_your_own_conflicted_merge_is_left_alone(forked):
    def merge():
        asked = (["rev-parse", "HEAD", "MERGE_HEAD"], ["ls-files", "--unmerged"])
        return [forked.git(*one) for one in asked], (forked.root / "story").read_text()

    forked.commit({"story": "mine\n"})
    turns(forked, "gate busy; echo new >fixed")
    host = forked.start_run("--auto-commit", CHECK, "--max-turns=2")
    forked.reached("busy")
    assert shell(forked, "git merge other") == 1
    before = merge()
    forked.open("busy")
    host.wait(None)
    assert not forked.events("ClaimAccepted")
    assert merge() == before


@pytest.mark.parametrize("update", ["merge --no-edit", "merge --no-commit", "rebase"])
def test_what_came_from_the_base_is_not_the_agents_change(project, update):
    def version(number):
        return {"answer": f"{number}\n", "tests/test_answer.sh": f"grep -q {number} answer\n"}

    project.commit(version(41))
    turns(project, "echo new >feature", f"git {update} main")
    project.run("--worktree", "--check=sh tests/test_answer.sh", "--max-turns=3")
    project.commit(version(42))
    project.treadle("say", NAME, "Merge main in")
    project.wait_until(lambda: project.events("TrackEnded")[1:] or project.prompts()[2:])
    assert len(project.prompts()) == 2 and project.status()["verified"]
    patch = project.treadle("diff", NAME).out
    assert "feature" in patch and "answer" not in patch
    project.treadle("promote", NAME)
    assert project.git("show", "main:answer", "main:feature") == "42\nnew"
