"""Looking back on a track that was really repaired, at the second attempt."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.adapters.pages.test_report import MARKUP, assert_inert, page_of
from tests.app.repairs.branch import MEND, NAME
from tests.support.github import FakeJob
from treadle.adapters.replay import export

JOB = "<img src=x onerror=alert(2)>"
CHECK = "test ! -e first -o -e second"  # So the first attempt needs a correction.
AGENT = f"""
if [ -e second ]; then {MEND}
elif [ -e first ]; then touch second; claim COMPLETE
else touch first; claim COMPLETE
fi"""


@pytest.fixture
def commits(project, github, branch):
    """The red one, the fix that was still red, and the one that was green."""
    github.script(*([FakeJob(JOB, command="cat markup; sh ci.sh")] for _ in range(3)))
    red = branch.break_ci({"markup": f"error: {MARKUP}\n"})
    project.agent(AGENT)
    branch.enable("--push", "--check", CHECK)
    assert branch.results(2) == ["still_red", "green"]
    return red, project.git("rev-parse", f"{branch.tip}^"), branch.tip


def test_every_way_of_looking_back_tells_the_attempts_apart(project, branch, commits):
    red, tried, green = commits
    first, second = trail = branch.status()["trail"]
    assert [(one["sha"], one["commit"]) for one in trail] == [(red, tried), (tried, green)]
    assert [one["prompt"].strip() for one in trail] == [p.strip() for p in project.prompts()[::2]]
    assert [one["checks"][0]["state"] for one in trail] == ["failed", "passed"]
    assert (first["turns"], second["turns"], len(second["local_checks"])) == (2, 1, 1)
    assert (first["failures"][0]["run_attempt"], second["local_checks"][0]["attempt"]) == (1, 1)

    project.treadle("export", NAME, "-o", "run.jsonl")
    status = project.treadle("repair", "status", NAME, "--full").out
    why = project.treadle("why", "./run.jsonl").out
    html = page_of(project, source=NAME).read_text()
    for shown in (status, why, html):
        for words in (*commits, "Repair 1: still red", "Repair 2: green", f"✓ {CHECK}"):
            assert words in shown
        assert "still_red" not in shown
    assert MARKUP in status and why.startswith(f"{NAME} is watching CI on fix (2 of 3")
    assert "Repair 1 · Iteration 1" in html and "Repair 2 · Iteration 1" in html
    assert html.count('<details class="file"') == 3

    diffs = export.read(project.root / "run.jsonl").diffs
    changed = [(diff.iteration, re.findall("--git a/(\\w+)", diff.patch)) for diff in diffs]
    assert changed == [(1, ["first", "second"]), (1, ["fixed"])]
    for source in (NAME, "./run.jsonl"):
        assert "Sound" in project.treadle("replay", source, "--verify").out
    assert project.treadle("replay", "./run.jsonl").out.count("Beginning the loop again") == 2

    between = ("--at", str(second["position"]))
    earlier = json.loads(project.treadle("why", NAME, *between, "--json").out)["trail"]
    assert [(one["result"], one["commit"]) for one in earlier] == [
        ("still_red", tried),
        (None, None),
    ]
    page = page_of(project, *between, source=NAME).read_text()
    assert "<h2>Repair 2: under way</h2>" in page and green not in page

    with closing(sqlite3.connect(Path(project.environment["TREADLE_HOME"], "log.db"))) as log:
        turns = log.execute("SELECT run, iteration, turn FROM turns ORDER BY position").fetchall()
        checks = log.execute("SELECT iteration, turn FROM checks WHERE run = 3 ORDER BY position")
        assert (turns, checks.fetchall()) == ([(2, 1, 1), (2, 1, 2), (3, 1, 1)], [(0, 0), (1, 1)])


@pytest.mark.heavy
def test_iterations_from_before_a_repair_cannot_be_forked(project, branch):
    project.agent('[ "$TREADLE_ITERATION" = 1 ] && claim NEXT || claim COMPLETE')
    project.run("--name", NAME)
    project.agent(MEND)
    branch.break_ci()
    branch.enable(NAME, "--push")
    assert branch.results() == ["green"]
    assert "Choose from: 1." in project.treadle("fork", NAME, "--iteration", "2", code=1).err


@pytest.mark.heavy
def test_markup_in_a_jobs_name_and_log_stays_text(project, commits, browser):
    page = assert_inert(browser, page_of(project, source=NAME))
    assert page.inner_text("#outcome h2") == "Repair 2: green"
    assert JOB in page.locator(".attempt .bad").nth(1).inner_text()
    assert MARKUP in page.locator(".attempt pre").first.inner_text()
