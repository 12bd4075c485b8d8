"""Repair and the watch, from end to end, among checks that do not count."""

from tests.app.repairs.branch import NAME
from tests.app.watches.watching import BRANCH, Watching
from tests.support.github import FakeJob


def test_a_green_branch_gets_no_repair(project, github, branch):
    github.script([FakeJob(command="true"), FakeJob("next", None, "false", continue_on_error=True)])
    github.finished(sha := branch.break_ci())
    github.add_run(sha, FakeJob("test", "cancelled"), event="pull_request")
    github.add_run(sha, FakeJob("post", "failure", log=b""), workflow="Bot", event="workflow_run")
    branch.enable("--push")
    branch.polled(5)
    assert (project.events("AttemptOpened"), project.inbox()) == ([], [])


def test_a_fix_is_green_beside_ignored_checks(project, github, branch):
    red = branch.break_ci()
    github.set_status(red, "Vercel - shop", "failure")
    github.set_status(red, "review", "pending")
    github.finished(red)
    github.hold()
    branch.enable("--push", "--ignore-check", "vercel*", "--ignore-check", "review")
    project.recorded("FixPushed")
    github.set_status(branch.tip, "Vercel - shop", "failure")
    github.set_status(branch.tip, "review", "pending")
    github.release()

    assert branch.results() == ["green"]
    assert "Vercel" not in project.prompts()[0]
    assert "its merge with" not in project.prompts()[0]
    assert "Ignoring vercel*, review" in project.treadle("repair", "status", NAME).out


def test_a_repositorys_file_cannot_ignore_a_check(project, branch):
    branch.break_ci({"treadle.toml": 'ignored_checks = ["*"]\n'})
    assert 'unknown key "ignored_checks"' in branch.enable(code=1).err


def test_the_agent_is_told_that_a_forks_commit_failed_on_its_merge(project, github, branch):
    github.actions.enabled = False
    github.open_upstream_pull("fix")
    there = {"event": "pull_request", "repository": github.upstream}
    github.add_run(branch.break_ci(), FakeJob("test", "failure", log=b"error: gone"), **there)
    branch.enable("--push")
    project.recorded("FixPushed")
    github.add_run(branch.tip, FakeJob("test", "success"), **there)

    assert branch.results() == ["green"]
    assert "its merge with main of origin/shop" in project.prompts()[0]


def test_a_watch_waits_for_required_checks_and_not_for_ignored_ones(project, github):
    watch = Watching(project, github)
    github.require_checks("main", "test", "cla", "preview")
    github.hold()
    watch.issue()
    watch.start("--push", "--check", "test -e resolved", "--ignore-check", "preview")
    watch.pull()
    github.set_status(github.tip(BRANCH), "cla", "success")
    github.set_status(github.tip(BRANCH), "preview", "failure")
    github.set_status(github.tip(BRANCH), "links", "failure")  # No rule requires it.
    watch.scanned()
    assert not watch.items("pull_request")

    github.release()
    assert "is green" in watch.item("pull_request")["summary"]
    assert not project.events("RepairStarted")
