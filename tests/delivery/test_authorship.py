"""The agent's changes are delivered, and a check's are not."""

import json

import pytest

from tests.delivery.support import (
    BRANCH,
    STUCK,
    changed,
    collect_garbage,
    passes_in_a_clone,
    run_verified,
    turns,
    workspace,
)
from tests.support.project import NAME, TASK


@pytest.mark.parametrize(
    ("generated", "written"),
    [("docs/api.md", "docs/guide.md"), ("app/migrations/0001.py", "app/migrations/0002.py")],
)
def test_the_agents_file_is_committed_from_a_folder_that_a_check_made(project, generated, written):
    project.commit({"app/models.py": ""})
    check = f"mkdir -p $(dirname {generated}); echo generated >{generated}; test -e {written}"
    turns(project, f"echo written >{written}")
    run_verified(project, "--worktree", "--check", check)
    assert changed(project) == {written}


def test_a_checks_file_becomes_work_once_the_agent_fills_it_in(project):
    check = "test -e config.ini || echo name= >config.ini; grep -q name=shop config.ini"
    turns(project, "echo name=shop >config.ini")
    run_verified(project, "--worktree", "--check", check)
    assert changed(project) == {"config.ini"}
    assert passes_in_a_clone(project, check)


def test_none_of_a_great_many_files_from_a_check_is_committed(project):
    project.commit({"src/main": ""})
    turns(project, "echo done >src/main")
    run_verified(project, "--worktree", "--check", "seq -f src/out-%g 1100 | xargs touch")
    assert changed(project) == {"src/main"}


def test_a_check_that_stamps_a_tracked_file_is_no_progress(project):
    project.commit({"stamp": ""})
    project.agent("claim NEXT")
    project.run("--worktree", "--check", "echo $$ >stamp; false", "--max-turns=8", code=STUCK)


def test_an_agent_that_builds_and_tests_costs_one_run_and_leaves_nothing_behind(project):
    build = (
        "mkdir -p build __pycache__; cp code build/program; cp code __pycache__/code.pyc;"
        " echo run $$ >report.txt; grep -q right build/program"
    )
    project.commit({".gitignore": "build/\n", "code": "wrong\n"})
    turns(project, f"echo right >code; {build}")
    run_verified(project, "--worktree", "--check", f'echo >>"$NOTES/runs"; {build}')
    assert (project.notes / "runs").read_text() == "\n\n"
    assert changed(project) == {"code"}
    project.treadle("promote", NAME)
    assert collect_garbage(project) == "removed"
    assert not workspace(project).exists()


def test_a_file_outside_a_sparse_checkout_is_delivered(project):
    project.commit({"app/main": "", "other/kept": ""})
    project.git("sparse-checkout", "set", "app")
    turns(project, "echo done >app/main; mkdir extra; echo new >extra/file")
    run_verified(project, "--worktree", "--check", "grep -q done app/main")
    assert changed(project) == {"app/main", "extra/file"}
    project.treadle("promote", NAME)
    assert project.git("show", "main:extra/file") == "new"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_the_index_hides_is_delivered(project, flag):
    turns(project, f"git update-index {flag} README; echo done | tee README other")
    run_verified(project, "--worktree", "--check", "grep -q done README")
    assert project.git("show", f"{BRANCH}:README") == "done"


@pytest.mark.parametrize("flags", [("--worktree",), ()], ids=["worktree", "in place"])
def test_work_that_changed_nothing_is_complete_but_not_verified(project, flags):
    project.run(*flags, "--check", "echo $$ >report.txt")
    status = project.status()
    assert (status["outcome"], status["verified"]) == ("complete", False)


def test_a_rival_that_changed_nothing_wins_no_fleet(project):
    rivals = [f"--rival=command:{work}; claim COMPLETE" for work in ("true", "echo new >added")]
    out = project.treadle("fleet", TASK, "--agent-command=agent", "--check=true", *rivals).out
    ranked = json.loads(project.treadle("status", "--json").out)
    assert [(one["name"], one["verified"]) for one in ranked] == [
        (f"{NAME}-2", True),
        (f"{NAME}-1", False),
    ]
    assert f"promote {NAME}-1" not in out


@pytest.mark.parametrize(("last_turn", "flaky"), [("true", True), ("echo more >>work", False)])
def test_a_pass_is_flaky_if_the_same_tree_failed_before(project, last_turn, flaky):
    turns(project, "echo new >work", "true", f'{last_turn}; touch "$NOTES/lucky"')
    project.run("--worktree", "--check", 'test -e "$NOTES/lucky"')
    (check,) = project.status()["checks"]
    assert (check["passed"], check["flaky"]) == (True, flaky)


def test_a_file_that_the_checks_never_leave_alone_is_named(project):
    project.commit({"stamp": ""})
    project.agent("touch made; claim COMPLETE")
    ran = project.run("--worktree", "--check", "echo $$ >stamp")
    assert "stamp changed while the checks ran" in ran.out and not project.status()["verified"]


def test_a_report_that_the_agent_rewrote_is_no_part_of_the_size(project):
    turns(project, "echo one >made; seq 5 >report")
    run_verified(project, "--worktree", "--check", "echo $$ >report")
    assert changed(project) == {"made"}
    [row] = json.loads(project.treadle("summary", NAME, "--json").out)["rows"]
    assert row["lines"] == 1


@pytest.mark.parametrize("flags", [("--worktree",), ("--auto-commit",)])
def test_a_report_that_the_agent_was_the_first_to_write_is_not_delivered(project, flags):
    check = """test -e made && echo '<testsuite><testcase name="a"/></testsuite>' >report.xml"""
    settings = '[checks.tests]\ncommand = "sh check.sh"\nfiles = ["*.xml"]\n'
    project.commit({"check.sh": check, "treadle.toml": settings})
    start = project.git("rev-parse", "HEAD")
    turns(project, "echo one >made; sh check.sh")
    run_verified(project, *flags)
    tip = project.status()["branch"] or "HEAD"
    assert project.git("diff", "--name-only", start, tip) == "made"
