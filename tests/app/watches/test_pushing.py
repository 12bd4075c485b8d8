"""A watch's pushes, to repositories as they really are."""

import pytest

from tests.app.watches.test_conflicts import AGENT, conflict_is_resolved
from tests.app.watches.watching import BRANCH, Watching
from tests.support.pushing import freshly_cloned, sign_commits, signatures, use_lfs


@pytest.fixture
def watch(project, github):
    return Watching(project, github)


def test_a_watch_that_could_not_push_does_not_start(project, github, watch):
    project.git("remote", "set-url", "origin", github.git_url)
    github.limit_token()
    assert "Write access to repository not granted" in watch.start("--push", code=1).err
    github.restore()
    github.add_rule(BRANCH, "required_signatures")
    assert "requires signed commits" in watch.start("--push", code=1).err
    github.add_rule("main", "required_signatures")
    warned = watch.start().err
    assert "will not push it" in warned and "block a pull request's merge" in warned


def test_a_token_that_becomes_read_only_costs_no_turn(project, github, watch):
    project.git("remote", "set-url", "origin", github.git_url)
    watch.start("--push")
    github.limit_token()
    watch.issue()
    project.wait_until(project.inbox)
    [item] = project.inbox()
    assert "would fail" in str(item) and project.prompts() == []
    github.restore()
    project.treadle("approve", item["id"])
    assert watch.pull().head == BRANCH


def test_the_branch_goes_to_the_fork_and_its_pull_request_upstream(project, github, watch):
    github.fork = "ann/shop"
    project.git("remote", "set-url", "origin", f"{github.origin}/ann/shop.git")
    assert "git remote add upstream" in watch.start("--push", code=1).err
    project.git("remote", "add", "upstream", github.git_url)
    watch.start("--push", "--base", "upstream/main")
    watch.issue()
    pull = watch.pull()
    assert (pull.fork, pull.head, pull.base, watch.files()) == ("ann", BRANCH, "main", {"resolved"})
    watch.scanned()
    assert github.asked(f"/repos/ann/shop/git/ref/heads/{BRANCH}")[-1].status in (200, 304)
    assert {item["kind"] for item in project.inbox()} <= {"pull_request"}


@pytest.mark.heavy
def test_a_pull_request_has_signed_commits_and_its_large_files(project, github, watch):
    github.actions.enabled = False
    use_lfs(project)
    github.push()
    sign_commits(project)
    github.add_rule(BRANCH, "required_signatures")
    project.agent("cat old.bin old.bin >new.bin; claim COMPLETE")
    watch.start("--push")
    watch.issue()
    watch.pull()
    assert signatures(project, f"main..{github.tip(BRANCH)}") == "G"
    assert freshly_cloned(project, github.remote, BRANCH, "new.bin") == "old\nold\n"


@pytest.mark.heavy
def test_the_merge_that_resolves_a_conflict_is_signed(project, github, watch):
    sign_commits(project)
    project.agent(AGENT)
    conflict_is_resolved(project, github, watch)
    merge = project.git("rev-list", "--merges", github.tip(BRANCH))
    assert signatures(project, f"{merge}^!") == "G"
