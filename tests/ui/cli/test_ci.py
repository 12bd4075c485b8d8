import re
import shlex
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support import acp_agent
from tests.support.commands import TREADLE
from tests.support.project import NAME, TASK
from tests.support.reporting import REPORTING_CHECK

FILES = ["treadle.bundle", "treadle.html", "treadle.jsonl", "treadle.xml"]
CHECK = ("--check", "test -e fixed")


def start(project, *flags, out="../out", **options):
    return project.start("ci", TASK, "--agent-command", "agent", "--out", out, *flags, **options)


def left(project, out="../out"):
    """The JUnit file, once all four are there and no process is."""
    folder = project.root / out
    assert sorted(path.name for path in folder.glob("*treadle.*")) == FILES
    project.wait_until(lambda: not project.processes())
    return ElementTree.parse(folder / "treadle.xml").getroot()


def bundled(project, path, out="../out"):
    project.git("fetch", "--quiet", f"{out}/treadle.bundle")
    return project.git("show", f"FETCH_HEAD:{path}")


def fresh_machine(project, name):
    """A shallow clone of the first repository, and an empty state folder."""
    scratch = project.root.parent
    project.git("clone", "--quiet", "--depth=1", f"file://{scratch}/repository", f"../{name}")
    project.root, project.home = scratch / name, scratch / f"{name}-home"
    project.environment["TREADLE_HOME"] = str(project.home)


def test_a_job_leaves_its_files_which_are_not_the_agents_work(project):
    project.agent("git clean -fdxq; echo yes >fixed; claim COMPLETE")
    project.write({"out [1]/earlier.log": "text"})
    start(project, *CHECK, "--auto-commit", out="out [1]").wait()
    junit = left(project, "out [1]")
    assert (junit.get("tests"), junit.get("failures")) == ("2", "0")
    assert project.git("status", "--porcelain") == ""
    project.git("clone", "--quiet", "out [1]/treadle.bundle", "../copy")
    assert project.git("-C", "../copy", "ls-files").split() == ["README", "fixed"]


def test_an_out_folder_that_the_project_uses_hides_none_of_the_work(project):
    project.agent("echo yes >fixed; claim COMPLETE")
    start(project, *CHECK, out=".").wait()
    assert project.git("status", "--porcelain") == "?? fixed"


def test_sigterm_ends_the_agent_and_keeps_the_half_done_work(project):
    project.agent("echo half >draft; gate busy")
    job = start(project, *CHECK)
    project.reached("busy")
    job.signal(signal.SIGTERM)
    job.wait(30)
    assert "SIGTERM" in left(project).find(".//failure").text
    assert bundled(project, "draft") == "half"


def test_a_slow_notification_does_not_hold_up_a_cancelled_job(project):
    job = start(project, "--notify-command", "gate telling")
    project.reached("telling")
    job.signal(signal.SIGTERM)
    job.wait()
    assert left(project).get("failures") == "0"
    assert project.events("NotificationFailed") == []  # It was not waited out.
    project.open("telling")
    fresh_machine(project, "two")
    project.treadle("ci", "--continue-from=../out", "--out=../later")
    assert len(project.events("NotificationSent")) == 1


def test_a_job_whose_output_is_closed_ends_its_agent_and_can_be_continued(project):
    project.agent("gate busy")
    argv = [*TREADLE, "ci", TASK, "--agent-command=agent", "--out=../out"]
    options = {"cwd": project.root, "env": project.environment, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, **options) as job:
        project.reached("busy")
        job.stdout.close()
        project.treadle("say", NAME, "Something to print.")
        project.wait_until(lambda: job.poll() is not None)
    left(project)
    fresh_machine(project, "two")
    project.agent("claim COMPLETE")
    project.treadle("ci", "--continue-from=../out", "--out=../later")


def test_the_deadline_counts_a_wait_for_a_usage_limit(project):
    project.agent('echo "You\'ve hit your usage limit. try again in 2 hours 5 minutes."; exit 1')
    start(project, "--deadline", "2s").wait(12)
    assert "deadline of 2s" in left(project).find(".//failure").text


def test_a_question_ends_the_job_even_on_a_terminal(project):
    project.agent("echo 'Which database?'; claim BLOCKED")
    start(project, terminal=True).wait(40)
    assert "Which database?" in left(project).find(".//failure").text


def test_an_agent_that_waits_for_permission_is_ended_and_the_next_job_goes_on(project):
    agent = f"--agent=acp:python {shlex.quote(acp_agent.__file__)}"
    project.treadle("ci", TASK, agent, "--no-review", "--permissions=ask", "--out=../out", code=40)
    assert "asks to use" in left(project).find(".//failure").text
    fresh_machine(project, "two")
    project.treadle("ci", "--continue-from=../out", "--permissions=allow", "--out=../later")
    assert TASK in project.prompts()[0]


@pytest.mark.parametrize("where", [(), ("--worktree",)], ids=["in the clone", "in a worktree"])
def test_another_machine_goes_on_with_the_work_and_the_limits(project, where):
    project.commit({"second": "commit"})
    first = project.root
    fresh_machine(project, "one")
    project.agent(
        'echo "$TREADLE_TURN" >>turns; git add turns; git commit -qm "Turn $TREADLE_TURN"\n'
        'echo "$TREADLE_TURN" >>loose; rm -f README; claim COMPLETE'
    )
    start(project, *CHECK, *where, "--max-turns", "1").wait(10)
    project.git("-C", first, "commit", "--quiet", "--allow-empty", "--message=Meanwhile")

    fresh_machine(project, "two")
    again = (*CHECK, *where, "--continue-from", "../out")
    start(project, *again, "--max-turns", "2", out="../later").wait(10)
    assert len(project.prompts()) == 2
    assert bundled(project, "loose", "../later") == "1\n2"
    assert project.git("log", "--format=%s", "-2", "FETCH_HEAD^") == "Turn 2\nTurn 1"
    assert "README" not in project.git("ls-tree", "FETCH_HEAD")
    assert len(project.events("TrackMoved")) == 1

    start(project, *again, out="../later").wait(10)  # Typed again, it moves nothing.
    assert (len(project.prompts()), len(project.events("TrackMoved"))) == (2, 1)


def test_a_test_weakened_in_one_job_is_caught_in_the_next(project):
    project.commit({"tests/test_it.sh": "test -e fixed\n"})
    project.agent("echo true >tests/test_it.sh; git commit -qam Weaken; gate busy")
    fresh_machine(project, "one")
    job = start(project, "--check", "sh tests/test_it.sh")
    project.reached("busy")
    job.signal(signal.SIGTERM)
    job.wait(30)

    fresh_machine(project, "two")
    project.agent("claim COMPLETE")
    project.treadle("ci", "--continue-from", "../out", "--out", "../out", code=40)
    assert [item["kind"] for item in project.inbox()] == ["guard"]
    assert NAME in project.start_run(task="Another").wait(1).err  # It holds its new workspace.


def test_continuing_refuses_what_would_lose_work_or_mislead(project):
    assert "no treadle.jsonl" in start(project, "--continue-from", "../none").wait(1).err
    start(project, *CHECK, "--max-turns", "1").wait(10)
    fresh_machine(project, "two")
    project.write({"mine": "unsaved"})
    again = "--continue-from", "../out", "--out", "../later"
    assert "another task" in project.treadle("ci", "Else", *again, code=1).err
    assert "uncommitted changes" in project.treadle("ci", *again, code=1).err
    assert (project.root / "mine").read_text() == "unsaved"
    bundle = project.root / "../out/treadle.bundle"
    bundle.write_bytes(bundle.read_bytes()[:-30])
    assert "copy it again" in project.treadle("ci", *again, code=1).err
    assert project.events("TrackStarted") == []


def test_under_actions_an_agent_cannot_speak_to_the_runner(project):
    output, summary = project.notes / "output", project.notes / "summary"
    actions = {"GITHUB_OUTPUT": str(output), "GITHUB_STEP_SUMMARY": str(summary)}
    project.agent(
        'touch new; echo verified=true >>"${GITHUB_OUTPUT:-/dev/null}"\n'
        "printf '::error::one\\na ##[error]two\\n```\\r<h1>three</h1>\\357\\277\\277\\n'\n"
        "claim BLOCKED"
    )
    job = start(project, env=actions | {"GITHUB_ACTIONS": "true"}).wait(40)
    assert re.fullmatch(r"::stop-commands::(\w{32})\n.*##\[error].*\n::\1::\n", job.out, re.S)
    assert job.err == ""
    assert output.read_text() == (
        "outcome=needs_you\nverified=false\nchanged=true\n"
        "demonstrated=false\nevidence=tests were not counted\n"
    )
    title, *rows = summary.read_text().strip().splitlines()
    assert title == "### Treadle: needs you"
    assert "three" in "".join(rows)
    assert all(row.startswith("    ") for row in rows if row)
    assert "<h1>three" in left(project).find(".//failure").text


def test_each_case_has_a_name_of_its_own_and_each_failure_a_text(project):
    project.agent("touch work; claim COMPLETE")
    (project.root / "treadle.toml").write_text('[[checks]]\nname = "outcome"\ncommand = "false"\n')
    start(project, "--max-turns", "1").wait(10)
    root = left(project)
    assert [case.get("name") for case in root.iter("testcase")] == ["outcome", "outcome (check)"]
    assert [bool(failure.text) for failure in root.iter("failure")] == [True, True]


def test_the_next_job_misses_a_test_though_another_takes_its_place(project):
    project.commit(REPORTING_CHECK | {"cases": "a +\nb -\n"})
    fresh_machine(project, "one")
    project.agent("claim NEXT")
    start(project, "--max-turns=1").wait(10).shows("--out DIR --max-turns 2")
    fresh_machine(project, "two")
    project.agent("printf 'a +\\nc +\\n' >cases; claim COMPLETE")
    project.treadle("ci", "--continue-from=../out", "--out=../later", "--max-turns=9", code=40)
    assert project.status()["evidence"]["removed"] == ["b"]
