"""`treadle run --agent acp:CMD`, with a small agent of our own."""

import shlex

from tests.support import acp_agent
from tests.support.project import TASK

RUN = "run", TASK, f"--agent=acp:python {shlex.quote(acp_agent.__file__)}", "--check=test -e fixed"
RUN += ("--no-review",)
# Every turn of one process has the same $TREADLE_TURN, so the script counts for itself.
FIRST = '[ "$(wc -l <"$NOTES/agents")" -eq 1 ]'


def test_a_turn_is_adopted_and_its_false_claim_is_corrected_in_the_same_session(project):
    project.agent(f"if {FIRST}; then gate busy; else touch fixed; fi; claim COMPLETE")
    host = project.start(*RUN)
    project.reached("busy")
    host.kill()
    project.open("busy")

    project.treadle(*RUN)

    task, correction = project.prompts()
    assert TASK in task and TASK not in correction
    assert project.status()["verified"]


def test_an_agent_that_dies_and_cannot_load_its_session_is_briefed_in_a_fresh_one(project):
    project.agent(f"if {FIRST}; then kill -9 $PPID; else touch fixed; claim COMPLETE; fi")

    project.treadle(*RUN, "--retry-delay=0.01s")

    assert [TASK in prompt for prompt in project.prompts()] == [True, True]
    assert [event.get("fallback", False) for event in project.events("SessionRetired")] == [False]
