"""`pr` and `run --pr`, against the stand-in for GitHub."""

import threading

import pytest

from tests.support.project import NAME
from tests.ui.cli.test_parallel import ITEM, WRITES, plan, start

BRANCH = f"treadle/{NAME}"
WORKS = "echo more >>made; echo 'SUMMARY: Add more'; claim COMPLETE"


@pytest.fixture(autouse=True)
def on_github(project, github):
    github.push({"ci.sh": "true", ".github/PULL_REQUEST_TEMPLATE.md": "- [ ] I read it\n"})
    project.environment["GH_REPO"] = github.name


def only_pull(github):
    [pull] = github.pulls
    return pull


def test_pr_opens_one_pull_request_and_then_updates_it(project, github):
    project.agent(f"echo 'NOTE: ask @ann, closes #3 <!-- /treadle --> | x'; {WORKS}")
    project.run("--worktree", "--check=test -e made")
    opened = project.treadle("pr", NAME).out
    pull = only_pull(github)
    assert (pull.title, pull.draft) == ("Add more", False)
    assert github.tip(BRANCH) == project.git("rev-parse", BRANCH)
    assert all(
        words in pull.body for words in ("**Verified.**", "✓ test -e made", "- [ ] I read it")
    )
    assert not any(words in pull.body for words in ("@ann", "#3", str(project.home)))
    assert pull.body.count("<!-- /treadle -->") == 1
    assert f"treadle repair enable {NAME} --push" in opened

    github.edit(pull, body=pull.body.replace("[ ]", "[x]"))
    project.treadle("resume", NAME, "--force")
    project.treadle("pr", NAME, "--draft")
    assert only_pull(github).draft
    assert "- [x] I read it" in pull.body
    assert pull.body.count("| done |") == 2
    assert github.tip(BRANCH) == project.git("rev-parse", BRANCH)
    assert not project.daemon_pid()


def test_unverified_work_opens_as_a_draft_that_says_why(project, github):
    project.agent("echo more >>made; claim NEXT")
    project.run("--worktree", "--max-iterations=1", code=10)
    assert "not verified" in project.treadle("pr", NAME).out
    assert only_pull(github).draft
    assert "reached its limit of 1 iteration" in only_pull(github).body
    assert project.status()["pull"]["state"] == "draft"


def test_a_parallel_plan_gets_one_green_pull_request_though_the_daemon_is_killed(project, github):
    pushed, killed = threading.Event(), threading.Event()
    github.push(plan(a="", b="", c="a"))
    project.agent(f"{ITEM} {WRITES}")

    def before_the_request():
        pushed.set()
        killed.wait(30)

    github.before("POST .*/pulls", before_the_request)
    github.fail(502, on="POST .*/pulls")
    start(project, "--check=true", "--pr", "--detach", workers=3).wait()
    project.wait_until(pushed.is_set)
    assert github.tip("treadle/night")
    project.kill_daemon()
    killed.set()
    project.start_daemon()
    project.recorded("RepairEnabled")

    pull, status = only_pull(github), project.status("night")
    assert (pull.draft, pull.title.endswith("(and 2 more)")) == (False, True)
    assert github.finished(github.tip("treadle/night")).conclusion == "success"
    assert [push.branch for push in github.actions.pushes].count("treadle/night") == 1
    assert (status["verified"], status["repair"]["push"], status["repair"]["max_attempts"]) == (
        True,
        True,
        3,
    )


def test_a_foreground_run_hands_the_repair_of_its_pull_request_to_the_daemon(project, github):
    project.agent(WORKS)
    github.hold()
    run = project.run("--pr", "--check=true", '--notify-command=cat >"$NOTES/sent"')
    assert "Pull request #1 (open)" in run.out.partition("\nResult\n")[2]
    assert project.status()["host_pid"] == project.daemon_pid()
    project.wait_until(
        lambda: (sent := project.notes / "sent").exists() and "Pull request #1" in sent.read_text()
    )


def test_a_push_that_cannot_work_is_found_before_any_turn(project, github):
    github.revoke()
    project.run("--pr", code=1)
    assert project.prompts() == []


def test_a_refused_push_is_an_inbox_item_and_the_work_stays_verified(project, github):
    project.agent(f"gate busy; {WORKS}")
    host = project.start_run("--pr", "--check=true")
    project.reached("busy")
    github.refuse_pushes("GH006: Protected branch update failed")
    project.open("busy")
    assert "GH006" in host.wait().out
    assert [item["kind"] for item in project.inbox()] == ["unpublished"]
    assert "GH006" in project.treadle("pr", NAME, code=1).err


def test_only_a_person_gives_the_authority(project, github):
    project.run("--worktree", "--name=earlier")
    project.agent(f"""treadle pr earlier 2>"$NOTES/refused"
        treadle run Other --pr --agent-command=true 2>>"$NOTES/refused"; {WORKS}""")
    project.run("--worktree")
    assert (project.notes / "refused").read_text().count("only a person may") == 2
    project.write({"treadle.toml": "pr = true\n"})
    assert 'cannot set "pr"' in project.run("--name=third", code=1).err
    assert not github.pulls


def test_what_has_no_pull_request_to_open_is_refused(project, github):
    project.run()
    assert "--worktree" in project.treadle("pr", NAME, code=1).err
    project.run("--worktree", "--name=idle")
    assert "committed nothing" in project.treadle("pr", "idle", code=1).err
    project.agent("touch made; claim NEXT; [ $TREADLE_TURN = 1 ] || gate busy")
    host = project.start_run("--pr", "--name=stopped")
    project.reached("busy")
    project.treadle("stop", "stopped", "--now")
    host.wait(30)
    assert not github.pulls


def test_a_commit_made_after_the_checks_is_not_called_verified(project, github):
    project.agent(WORKS)
    project.run("--worktree", "--check=test -e made")
    worktree = project.status()["workspace"]
    project.git("-C", worktree, "mv", "made", "other")
    project.git("-C", worktree, "commit", "--message=Break it")
    assert "It is a draft" in project.treadle("pr", NAME).out
    assert only_pull(github).draft
    assert "has changed since Treadle ran the checks" in only_pull(github).body
    assert "✓" not in only_pull(github).body
