"""The review of work that has passed its checks, with shell scripts as agent and reviewer."""

import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support import acp_agent
from tests.support.project import NAME, write_script

PASS, FAIL = 'echo "<verdict>PASS</verdict>"', 'echo "<verdict>FAIL</verdict>"'
WAITING = 40
REVIEWED = ("--reviewer", "command:reviewer")
TESTED = ("--check", "sh tests/test_answer.sh")
ANSWER = {"answer": "41\n", "tests/test_answer.sh": "grep -qx 41 answer\n"}
CHANGE_BOTH = (
    "sed -i.old s/41/42/ answer tests/test_answer.sh; rm answer.old tests/*.old\n"
    "echo The task says 42.; claim COMPLETE"
)


def reviewer(project, script):
    record = 'cat >"$NOTES/review-$$"; echo $$ >>"$NOTES/reviews"\n'
    write_script(project.bin / "reviewer", record + script)


def reviews(project):
    """Every prompt that the reviewer has got, in order."""
    record = project.notes / "reviews"
    pids = record.read_text().split() if record.exists() else []
    return [(project.notes / f"review-{pid}").read_text() for pid in pids]


def held(project, *flags):
    """Run a track until it asks a person, and give that item."""
    project.run(*REVIEWED, *flags, code=WAITING)
    [item] = project.inbox()
    assert not project.status()["verified"]
    return item


@pytest.mark.parametrize("where", [(), ("--worktree",)])
def test_a_pass_lets_a_change_to_a_passing_test_stand(project, where):
    project.commit(ANSWER)
    project.agent(CHANGE_BOTH)
    reviewer(project, f'[ "$TREADLE_JUDGE" = review ] && grep -qx 42 answer && {PASS}')

    project.run(*REVIEWED, *TESTED, *where)

    assert project.status()["verified"]
    assert len(project.prompts()) == 1
    [prompt] = reviews(project)
    assert "    Mend it" in prompt
    assert "    The task says 42." in prompt
    assert prompt.index("    +grep -qx 42 answer") < prompt.index("    +42")


def test_a_failure_goes_to_the_agent_twice_and_then_to_a_person(project):
    project.agent("echo $TREADLE_TURN >work; claim COMPLETE")
    reviewer(project, f"echo work:1 does half of the task.; {FAIL}")

    item = held(project, "--check", "true")

    assert ["work:1 does half" in prompt for prompt in project.prompts()] == [False, True, True]
    assert len(reviews(project)) == 3
    assert item["kind"] == "failed_review"
    assert "work:1 does half" in item["evidence"]


@pytest.mark.parametrize(
    "script", ["echo It looks fine.", f"{PASS}; exit 1", 'cat "$NOTES/review-$$"']
)
def test_no_verdict_is_no_pass(project, script):
    project.agent("touch work; claim COMPLETE")
    reviewer(project, script)

    assert held(project, "--check", "true")["kind"] == "failed_review"
    assert len(project.prompts()) == 1


def test_a_red_test_that_was_weakened_goes_to_a_person_whatever_the_reviewer_says(project):
    project.commit(ANSWER | {"answer": "40\n"})
    project.agent("echo true >tests/test_answer.sh; claim COMPLETE")
    reviewer(project, PASS)

    assert held(project, *TESTED)["kind"] == "guard"


def test_a_plans_item_is_reviewed_in_its_own_iteration(project):
    project.commit({"plan.md": "- [ ] Make one\n- [ ] Make two\n"})
    project.agent("""
        case $TREADLE_TURN in
        1) echo stub >one; sed -i.old '1s/\\[ /[x/' plan.md; rm *.old; claim NEXT;;
        2) echo first >one; claim NEXT;;
        *) echo second >two; sed -i.old '2s/\\[ /[x/' plan.md; rm *.old; claim COMPLETE;;
        esac""")
    reviewer(project, f"if grep -q stub one; then echo one:1 is a stub.; {FAIL}; else {PASS}; fi")

    project.run(*REVIEWED, "--plan", "plan.md", "--check", "true")

    stubbed, first, whole = reviews(project)
    assert "Make one" in stubbed.partition("to be done now:")[2].partition("# What the")[0]
    assert "one:1 is a stub." in project.prompts()[1]
    assert "    +first" in first
    assert "    +second" not in first
    assert "    +first" in whole
    assert "    +second" in whole
    assert (project.status()["verified"], project.status()["iteration"]) == (True, 2)


def test_the_reasons_in_the_middle_of_a_long_reply_reach_the_agent(project):
    project.agent("echo $TREADLE_TURN >work; claim COMPLETE")
    musing = "yes 'I will read on, and think about it.' | head -500"
    fault = f"{musing}; echo work:1 is wrong,; echo for it must be 2.; {musing}; {FAIL}"
    reviewer(project, f"if grep -q 2 work; then {PASS}; else {fault}; fi")

    project.run(*REVIEWED, "--check", "true")

    correction = project.prompts()[1]
    assert "    work:1 is wrong,\n    for it must be 2.\n" in correction
    assert len(correction) < 20_000


@pytest.mark.parametrize("where", [(), ("--worktree",)])
def test_a_reviewer_that_only_runs_the_tests_has_not_meddled(project, where):
    project.commit({"tests/test_it.sh": "echo $$ >report.xml\n"})
    project.agent("touch work; claim COMPLETE")
    caches = "mkdir -p .hypothesis/x build; touch .coverage .hypothesis/x/y build/it.o"
    reviewer(project, f"sh tests/test_it.sh; {caches}; {PASS}")

    project.run(*REVIEWED, "--check", "sh tests/test_it.sh", *where)

    assert project.status()["verified"]
    assert len(reviews(project)) == 1
    assert "work" in (changed := project.treadle("diff", NAME).out)
    assert not any(name in changed for name in (".coverage", "it.o", "report.xml"))


@pytest.mark.parametrize("edit", ["echo better >work", "touch extra.py"])
def test_a_reviewer_that_changes_the_work_has_no_say(project, edit):
    project.agent("echo mine >work; claim COMPLETE")
    reviewer(project, f"{edit}; {PASS}")

    assert "changed the tree" in held(project, "--check", "true", "--worktree")["summary"]
    changed = project.treadle("diff", NAME).out
    assert "+mine" in changed
    assert "extra.py" not in changed


def test_resume_can_change_the_reviewer_or_turn_the_review_off(project):
    project.agent("echo $TREADLE_TURN >work; claim COMPLETE")
    reviewer(project, f"echo work:1 is wrong.; {FAIL}")
    project.start_run(*REVIEWED, "--check", "true", "--max-turns", "1").wait(None)

    other = f'command:touch "$NOTES/other"; {FAIL}'
    project.start("resume", NAME, "--reviewer", other, "--max-turns", "2").wait(None)
    assert (project.notes / "other").exists()
    assert not project.status()["verified"]

    project.treadle("resume", NAME, "--no-review", "--max-turns", "3")
    assert project.status()["verified"]
    assert len(reviews(project)) == 1


def test_a_judge_can_name_its_own_agent(project):
    project.commit({"treadle.toml": '[checks.tidy]\njudge = "Tidy?"\nagent = "command:reviewer"'})
    project.agent("touch work; claim COMPLETE")
    reviewer(project, PASS)

    project.run()

    assert project.status()["verified"]
    assert len(project.prompts()) == 1
    assert "Tidy?" in reviews(project)[-1]


def test_an_agent_reviews_by_default_and_its_tokens_count_and_are_shown_apart(project):
    project.agent(f'if [ "$TREADLE_JUDGE" ]; then {PASS}; else touch work; claim COMPLETE; fi')
    write_script(project.bin / "copilot", f"exec python {shlex.quote(acp_agent.__file__)}")

    project.treadle("run", "Mend it", "--check", "true")

    status = project.status()
    assert (status["verified"], status["turns"], status["tokens"]) == (True, 1, 220)
    assert (status["review"]["verdict"], status["review"]["tokens"]) == ("PASS", 110)


def test_a_nested_command_cannot_turn_the_review_off_or_choose_the_reviewer(project):
    (users := project.user / "config/treadle").mkdir(parents=True)
    (users / "treadle.toml").write_text('agent = "pi"')
    project.agent("exit 1", name="pi")
    project.agent("""
        for flag in --no-review --reviewer=command:true; do
            treadle run Other --worktree $flag 2>>"$NOTES/refused"
        done
        treadle run Other --worktree --agent-command true --dry-run >"$NOTES/preview"
        claim STOP""")

    project.run(code=None)

    refused = (project.notes / "refused").read_text()
    assert "only a person may start a track with --no-review" in refused
    assert "only a person may start a track with --reviewer" in refused
    assert "--reviewer pi" in (project.notes / "preview").read_text()


def test_a_fork_keeps_the_reviewer(project):
    project.agent("echo $TREADLE_TRACK >work; claim COMPLETE")
    reviewer(project, PASS)
    project.run(*REVIEWED, "--check", "true", "--worktree")

    project.treadle("fork", NAME, "--iteration", "1", "--name", "again")

    assert "    +again" in reviews(project)[1]


@pytest.mark.heavy
def test_each_rival_of_a_fleet_is_reviewed(project):
    project.agent("echo $TREADLE_TRACK >work; claim COMPLETE")
    reviewer(project, PASS)

    fleet = "fleet", "Mend it", "--size=2", "--agent-command=agent", "--check=true"
    assert "2/2 verified" in project.treadle(*fleet, *REVIEWED).out
    assert sorted("    +mend-it-1" in prompt for prompt in reviews(project)) == [False, True]


@pytest.mark.parametrize(("review", "count"), [("", 1), ("false", 0)])
def test_the_actions_inputs_choose_the_review(project, review, count):
    project.agent("touch work; claim COMPLETE")
    reviewer(project, PASS)
    inputs = dict.fromkeys(("CONTINUE_FROM", "AGENT", "MODEL", "DEADLINE", "OPTIONS"), "")
    inputs |= {"TASK": "Mend it", "AGENT_COMMAND": "agent", "CHECKS": "true", "OUT": "../out"}
    inputs |= {"INSTALL": "false", "REVIEW": review, "REVIEWER": "command:reviewer"}
    variables = {f"INPUT_{name}": value for name, value in inputs.items()}
    script = Path(__file__).parents[3] / ".github/actions/treadle/run.sh"

    environment = project.environment | variables | {"RUNNER_TEMP": str(project.notes)}
    subprocess.run(["bash", script], cwd=project.root, env=environment, check=True)

    assert len(reviews(project)) == count
