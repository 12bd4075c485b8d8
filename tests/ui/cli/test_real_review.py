"""Each real agent reviews another's work, with the model scripted."""

import pytest

from tests.rig.fixture import EACH_AGENT, rig
from tests.rig.project import FIX, Project
from tests.support.waiting import wait_until
from treadle.actors.agent import Agent
from treadle.adapters.agents.dialect import Ability
from treadle.adapters.agents.registry import dialect_for

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

QUESTION = "Does the code do the work, and not merely satisfy the tests?"
REMARK = "Nothing reads the answer yet."


@pytest.mark.parametrize("reviewer", EACH_AGENT)
def test_a_review_is_asked_for_once_though_the_host_is_killed_during_it(rig, reviewer, tmp_path):
    project = Project(rig, "codex" if reviewer == "claude" else "claude", tmp_path)
    rig.play({"shell": FIX}, {"say": "Done.\n<promise>COMPLETE</promise>"})
    rig.play({"shell": project.hold()}, {"say": f"{REMARK}\n<verdict>PASS</verdict>"})
    run = project.run(f"--reviewer={reviewer}")
    host = project.start(*run)
    wait_until(project.holds)
    project.kill(host)
    project.release()

    project.type(*run)

    status = project.status()
    assert (status["verified"], status["turns"]) == (True, 1)
    assert (status["review"]["verdict"], status["review"]["remarks"]) == ("PASS", REMARK)
    tokens = 220 if Ability.TOKENS in dialect_for(Agent(reviewer)).abilities else 0
    assert (status["tokens"], status["review"]["tokens"]) == (220 + tokens, tokens)
    assert (rig.deliveries(QUESTION), len(project.holds())) == (1, 1)
    session = "\n".join(rig.requests()[-1]["user_messages"])
    assert "    +42" in session
    assert "You are working unattended" not in session
    project.assert_nothing_runs()
