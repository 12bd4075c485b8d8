"""A parallel plan is one track to whoever looks at it, exports it or cleans up after it."""

import json

import pytest

from tests.ui.cli.test_parallel import BRANCH, ITEM, NAME, WRITES, landed, plan, start, ticks

CLASH = "[ ! -e made-a ] || [ ! -e clash ]"


@pytest.fixture
def finished(project):
    """b passes alone, fails beside a, and is corrected. c needs both."""
    project.commit(plan(a="", b="", c="ab"))
    project.agent(f"""{ITEM}
        if [ $i = b ] && ! rm clash; then touch clash; gate late; fi
        echo "SUMMARY: Made $i"; {WRITES}""")
    host = start(project, "--check", CLASH)
    project.recorded("ItemFinished")
    project.open("late")
    project.shown = host.wait().out
    return project


def test_the_run_the_log_and_the_replay_tell_each_item_by_its_id(finished):
    assert "[c] Started: Make c (after b)" in finished.shown
    assert "[b] Sent back:" in finished.shown
    assert "Turn 1" not in finished.shown
    for command in ("log", "replay"):
        told = finished.treadle(command, NAME).out
        assert all(f"[{item}] " in told for item in "abc")
        assert "Sent back" in told
    assert "landed as" in finished.treadle("why", NAME).out
    assert [one["name"] for one in json.loads(finished.treadle("status", "--json").out)] == [NAME]


def test_an_export_has_the_items_and_the_diff_of_each(finished):
    export, report = finished.notes / "night.jsonl", finished.notes / "night.html"
    export.write_text(finished.treadle("export", NAME).out)
    assert finished.treadle("replay", str(export)).out == finished.treadle("replay", NAME).out
    finished.treadle("replay", str(export), "--verify")
    finished.treadle("replay", str(export), "--html", str(report))
    page = report.read_text()
    assert all(f"Item {item}" in page and f"made-{item}" in page for item in "abc")


def test_diff_shows_the_whole_or_one_item(finished):
    whole, last = (finished.treadle("diff", name, "--stat").out for name in (NAME, f"{NAME}--3"))
    assert all(f"made-{item}" in whole for item in "abc")
    assert "made-c" in last
    assert "made-a" not in last


def test_gc_leaves_nothing_of_a_promoted_plan(finished):
    finished.treadle("promote", NAME)
    finished.treadle("gc", "--older-than=0s")
    assert finished.git("branch", "--format=%(refname:short)") == "main"
    assert [*finished.home.glob("worktrees/*"), *finished.home.glob("spool/*")] == []


def test_a_fork_goes_on_from_a_landing(finished):
    finished.open("late")
    finished.treadle("fork", NAME, "--name=other", "--iteration=1")
    assert ticks(finished, "treadle/other") == "abc"
    assert (finished.notes / "turns").read_text().split().count("a") == 1


def test_the_live_display_has_a_row_for_each_item_and_one_for_the_queue(project):
    project.commit(plan(a="", b="", c=""))
    project.agent(f"{ITEM} [ $i = b ] && gate b; [ $i = c ] && gate c; {WRITES}")
    check = "[ ! -e made-a ] || [ ! -e made-b ] || gate merge"
    run = "run", "--plan=prd.json", f"--name={NAME}", "--parallel=3", "--agent-command=agent"
    host = project.start(*run, "--check", check, terminal=True)
    project.recorded("ItemFinished")
    project.open("b")
    project.wait_until(lambda: "Merge queue (1): b checking" in host.out)
    assert "c  Make c  working" in host.out
    running = project.status(NAME)["items"]["running"]
    assert [(one["id"], one["stage"]) for one in running] == [("b", "landing"), ("c", "working")]
    project.open("merge")
    project.open("c")
    host.wait()
    assert landed(project) == ["Make a", "Make b", "Make c"]


def test_ci_runs_the_whole_and_a_later_job_continues_it(project):
    project.commit(plan(a="", b="a", c="b"))
    project.agent(f"{ITEM} {WRITES}")
    flags = "--agent-command=agent", "--check=true", f"--name={NAME}", "--parallel=2"
    first, second = project.notes / "first", project.notes / "second"
    project.treadle("ci", "--plan=prd.json", *flags, "--max-turns=2", f"--out={first}", code=10)
    project.git("clone", "--quiet", "--single-branch", ".", str(project.notes / "clone"))
    elsewhere = {"folder": "../notes/clone", "env": {"TREADLE_HOME": str(project.notes / "home")}}
    later = "ci", f"--continue-from={first}", "--max-turns=9", f"--out={second}"
    project.treadle(*later, **elsewhere)
    assert (project.notes / "turns").read_text().split() == ["a", "b", "c"]
    assert ticks(project, BRANCH) == "ab"
