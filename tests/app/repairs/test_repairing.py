"""Repair from end to end: a real daemon, real git, and the fake GitHub."""

import psutil
import pytest

from tests.app.repairs.branch import CI, MEND, NAME
from treadle.actors.inbox import Action
from treadle.actors.track.messages import CancelRepair
from treadle.adapters.home import Home
from treadle.app.tracks import Tracks

HOLD = f"touch begun; gate busy; {MEND}"
slow = pytest.mark.heavy


def test_a_red_commit_gets_one_repair_and_goes_green(project, github, branch):
    project.write({".treadle/extensions/ci.md": "---\ninject_into: repair\n---\nMind the cache.\n"})
    red = branch.break_ci()
    project.write({"draft": "mine"})
    project.agent(f'env >"$NOTES/env"; git push origin HEAD:refs/heads/stray; {MEND}')
    branch.enable("--push", "--check", "sh ci.sh", "--pass-env", "GH_TOKEN")

    assert branch.results() == ["green"]
    branch.polled()
    [prompt] = project.prompts()
    assert "    error: the file fixed is missing" in prompt
    assert "Mind the cache." in prompt
    assert project.git("rev-parse", f"{branch.tip}^") == red
    assert github.token not in (project.notes / "env").read_text()
    assert github.tip("stray") is None
    assert (project.git("rev-parse", "HEAD"), project.git("status", "-s")) == (red, "?? draft")
    status = project.status(NAME)
    assert (status["state"], status["inbox"]) == ("waiting", [])
    assert (status["repair"]["attempts"], status["repair"]["push"]) == (1, True)
    assert "Repair ended as green" in project.treadle("log", NAME).out
    assert "repair is in force" in project.treadle("gc").out
    assert branch.worktree.exists()


def test_without_push_a_fix_waits_for_approval(project, branch):
    red = branch.break_ci()
    branch.enable()
    item = branch.item()
    assert (item["kind"], branch.tip) == ("review", red)
    assert "b/fixed" in item["evidence"]
    assert project.status(NAME)["state"] == "needs_you"

    (branch.worktree / "fixed").write_text("Mine.")
    project.treadle("approve", item["id"])
    obstacle = branch.item(2)
    assert ("has edits to fixed" in obstacle["summary"], branch.tip) == (True, red)

    (branch.worktree / "fixed").write_text("")
    project.treadle("approve", obstacle["id"])
    assert branch.results() == ["green"]


def test_a_newer_commit_supersedes_the_attempt_and_gets_its_own(project, github, branch):
    branch.break_ci()
    project.agent(f"if [ -e newer ]; then {MEND}; else {HOLD}; fi")
    branch.enable("--push")
    project.reached("busy")
    newer = github.push({"newer": ""})

    assert branch.results(2) == ["superseded", "green"]
    assert (branch.kept(1), branch.kept(2)) == (["begun"], ["fixed"])
    assert project.git("rev-parse", f"{branch.tip}^") == newer


def test_cancelling_ends_the_agent_and_keeps_its_work(project, branch):
    red = branch.break_ci()
    project.agent(HOLD)
    branch.enable("--push", "--notify-command", 'cat >>"$NOTES/news"')
    project.reached("busy")
    project.treadle("repair", "cancel", NAME)

    assert branch.results() == ["cancelled"]
    assert (branch.kept(), branch.tip) == (["begun"], red)
    status = project.status(NAME)
    assert (status["state"], status["repair"]["active"]) == ("ended", False)
    assert not (project.notes / "news").exists()


def test_a_branch_that_stays_red_gets_its_attempts_and_one_item(project, branch):
    branch.break_ci()
    project.agent("echo more >>tried; claim COMPLETE")
    branch.enable("--push", "--attempts", "2")
    project.recorded("FixPushed")
    project.kill_daemon()
    project.start_daemon()

    assert "still red after 2 of 2" in branch.item()["summary"]
    assert branch.results(2) == ["still_red", "still_red"]
    assert (len(project.prompts()), len(project.inbox())) == (2, 1)


def test_jobs_that_never_ran_cost_no_turn_until_they_do(project, github, branch):
    github.script("never_ran")
    red = branch.break_ci()
    branch.enable("--push")
    assert "payments have failed" in branch.item()["summary"]
    branch.polled()
    assert (project.prompts(), len(project.inbox())) == ([], 1)

    github.rerun(github.run_of(red))
    assert branch.results(2) == ["unrepairable", "green"]
    assert (branch.status()["attempts"], project.inbox()) == (1, [])


def test_a_flaky_job_is_run_again_and_nothing_is_sent(project, github, branch):
    github.script("flaky")
    red = branch.break_ci({"fixed": ""})
    branch.enable("--push", "--rerun-flaky")
    assert branch.results() == ["superseded"]
    assert (project.prompts(), branch.tip, branch.status()["attempts"]) == ([], red, 0)
    assert len(github.asked("POST .*/rerun-failed-jobs")) == 1


def test_lost_access_holds_the_push_until_it_returns(project, github, branch):
    red = branch.break_ci()
    project.agent(HOLD)
    branch.enable("--push")
    project.reached("busy")
    github.revoke()
    project.open("busy")
    assert ("401" in branch.item()["summary"], branch.tip) == (True, red)

    github.restore()
    assert branch.results() == ["green"]
    assert (len(project.prompts()), project.inbox()) == (1, [])


def test_edits_to_workflows_and_unvouched_tests_wait_for_a_person(project, branch):
    red = branch.break_ci({".github/workflows/ci.yml": "on: push\n", "tests/test_a.py": "a\n"})
    project.agent(f"echo >.github/workflows/ci.yml; echo >tests/test_a.py; {MEND}")
    branch.enable("--push")
    item = branch.item()
    assert "it edits .github/workflows/ci.yml" in item["summary"]
    assert "tests/test_a.py" in item["summary"]

    project.treadle("reject", item["id"])
    assert (branch.results(), branch.tip) == (["rejected"], red)
    assert not (branch.worktree / "fixed").exists()
    assert "fixed" in branch.kept()


def test_authority_is_not_assumed(project, github, branch):
    assert "git push --set-upstream origin fix" in branch.enable(code=1).err
    project.git("switch", "--quiet", "main")
    assert "--push-default-branch" in branch.enable("--push", code=1).err
    project.agent('treadle repair enable 2>"$NOTES/refusal"; claim COMPLETE')
    project.run()
    assert "only a person may enable repair" in (project.notes / "refusal").read_text()
    project.write({"treadle.toml": "push = true\n"})
    assert "treadle.toml" in branch.enable(code=1).err
    assert project.events("RepairEnabled") == []


@slow
def test_a_branch_that_treadle_made_is_repaired_in_place(project, github, branch):
    project.commit({"ci.sh": CI})
    project.agent("touch feature; claim COMPLETE")
    project.run("--worktree")
    project.git("push", "--quiet", "origin", "treadle/mend-it")
    project.agent(MEND)
    branch.enable("mend-it", "--push", agent=())
    assert branch.results() == ["green"]
    assert github.tip("treadle/mend-it") == project.git("rev-parse", "treadle/mend-it")
    assert (len(project.events("TrackStarted")), github.asked("POST")) == (1, [])


@slow
def test_a_persons_edits_in_the_workspace_hold_the_dispatch(project, branch):
    branch.break_ci()
    project.agent("claim COMPLETE")
    project.run()
    project.write({"README": "Mine."})
    project.agent(MEND)
    branch.enable("mend-it", "--push", agent=())
    item = branch.item()
    assert ("has edits to README" in item["summary"], len(project.prompts())) == (True, 1)

    project.git("restore", "README")
    project.treadle("approve", item["id"])
    assert branch.results() == ["green"]


@slow
def test_a_weakened_test_is_held_by_the_guard(project, branch):
    red = branch.break_ci()
    project.agent("echo true >ci.sh; claim COMPLETE")
    branch.enable("--push", "--check", "sh ci.sh")
    project.recorded("PersonAsked")
    assert ([item["kind"] for item in project.inbox()], branch.tip) == (["guard"], red)


@slow
def test_a_deadline_ends_repair_and_its_agent(project, github, branch):
    github.finished(branch.break_ci())
    project.agent(HOLD)
    branch.enable("--push", "--deadline", "2s")
    project.wait_until(lambda: not branch.status()["active"])
    assert ("deadline" in branch.status()["doing"], branch.tip) == (True, branch.red)
    assert not any(map(psutil.pid_exists, project.agent_pids()))


@slow
def test_looking_at_a_track_asks_nothing_of_github(project, github, branch):
    github.finished(github.push({"ci.sh": "true"}))
    branch.enable("--poll-interval", "1h")
    project.wait_until(lambda: github.asked("/status"))
    asked = len(github.requests)
    assert (project.status(NAME)["phase"], branch.status()["attempts"]) == ("watching CI", 0)
    assert (len(github.requests), project.prompts()) == (asked, [])


@slow
def test_a_rewritten_branch_is_followed_and_never_overwritten(project, github, branch):
    branch.break_ci()
    branch.enable("--push")
    assert branch.results() == ["green"]
    project.git("commit", "--quiet", "--amend", "--message=Rewritten")
    project.git("push", "--quiet", "--force", "origin", "fix")
    assert branch.results(2) == ["green", "green"]
    assert project.git("rev-parse", f"{branch.tip}^") == project.git("rev-parse", "HEAD")


@slow
def test_a_refused_push_waits_for_a_person(project, github, branch):
    branch.break_ci()
    github.refuse_pushes("GH006: Protected branch update failed")
    branch.enable("--push")
    item = branch.item()
    assert "GH006" in item["summary"]
    github.refuse_pushes(None)
    project.treadle("approve", item["id"])
    assert (branch.results(), len(project.prompts())) == (["green"], 1)


@slow
def test_an_app_commits_as_its_bot(project, github, branch):
    branch.break_ci()
    app = github.install_app()
    branch.enable(
        "--push", env={"TREADLE_APP_ID": str(app.id), "TREADLE_APP_PRIVATE_KEY_FILE": str(app.key)}
    )
    assert branch.results() == ["green"]
    assert project.git("log", "-1", "--format=%an", branch.tip) == f"{app.slug}[bot]"


@slow
def test_a_cancellation_without_a_host_beats_an_approval(project, branch):
    red = branch.break_ci()
    branch.enable()
    item = branch.item()
    daemon = project.daemon_pid()
    project.kill_daemon()
    with Tracks.open(Home(project.home)) as tracks:
        tracks.settle(item["id"], Action.APPROVE, "someone")
        tracks.command(NAME, CancelRepair("someone"))
    assert project.start_daemon() != daemon
    assert (branch.results(), branch.tip) == (["cancelled"], red)


@slow
def test_a_daemon_that_is_killed_at_every_stage_repairs_once(project, github, branch):
    def restart(event):
        project.recorded(event)
        project.kill_daemon()
        project.start_daemon()

    github.finished(github.push({"ci.sh": "true"}))
    branch.enable("--push", "--rerun-flaky")
    red = branch.break_ci()
    stages = (
        "AttemptOpened RerunStarted EvidenceGathered DispatchConfirmed TurnStarted WorkFinished"
    )
    for event in (*stages.split(), "FixReady", "FixPushed"):
        restart(event)
    assert branch.results() == ["green"]
    assert project.git("rev-parse", f"{branch.tip}^") == red
    assert len(project.prompts()) == len(project.events("AttemptOpened")) == 1
