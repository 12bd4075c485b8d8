"""`treadle attach` on real agents' interactive programs, with the model scripted."""

import json
import re

import pytest

from tests.rig.fixture import EACH_AGENT, rig
from tests.rig.project import FIX, TASK, Project
from tests.support.waiting import wait_until

__all__ = ["rig"]

pytestmark = pytest.mark.heavy

EARLIER = "Marmalade"  # One word, since a program may draw a space by moving the cursor.
CONTROL_CODE = re.compile(r"\x1b\[[0-9;?<>=]*[ -/]*[@-~]")


def shows(terminal, word):
    wait_until(lambda: word in CONTROL_CODE.sub("", terminal.out), terminal.__repr__)


def enter(terminal, word):
    """An Enter that comes with the text would be taken for part of a paste."""
    terminal.type(word)
    shows(terminal, word)
    terminal.type("\r")


def make_project(rig, agent, folder):
    """As for a person who has answered Claude Code's first questions."""
    project = Project(rig, agent, folder)
    answers = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": ["dummy"]},
        "projects": {str(project.folder): {"hasTrustDialogAccepted": True}},
    }
    (rig.home / ".claude.json").write_text(json.dumps(answers))
    return project


def test_claude_is_attached_to_and_handed_back_and_the_track_goes_on(rig, tmp_path):
    project = make_project(rig, "claude", tmp_path)
    rig.play({"shell": project.hold()}, {"say": f"{EARLIER}.\n<promise>COMPLETE</promise>"})
    host = project.start(*project.run())
    wait_until(project.holds)
    terminal = project.on_terminal("attach", "fix")
    terminal.shows("Waiting for fix")
    project.release()
    shows(terminal, EARLIER)
    session = project.status()["session_id"]
    assert [*rig.home.glob(f".claude/projects/*/{session}.jsonl")]

    rig.play({"say": "Understood"})
    enter(terminal, "Quince")
    shows(terminal, "Understood")
    enter(terminal, "/exit")
    terminal.shows("Resume fix?")
    rig.play({"shell": FIX}, {"say": "Done.\n<promise>COMPLETE</promise>"})
    terminal.type("y\n")
    terminal.wait()

    assert host.wait() == 0
    assert (project.status()["verified"], project.status()["session_id"]) == (True, session)
    conversation = "\n".join(rig.requests()[-1]["user_messages"])
    assert [conversation.count(said) for said in (TASK, "Quince", "A person has worked")] == [1] * 3


@pytest.mark.parametrize("agent", EACH_AGENT[1:])
def test_each_other_program_shows_the_earlier_conversation(rig, tmp_path, agent):
    project = make_project(rig, agent, tmp_path)
    rig.play({"shell": FIX}, {"say": f"{EARLIER}.\n<promise>COMPLETE</promise>"})
    project.type(*project.run())
    terminal = project.on_terminal("attach", "fix")
    # Copilot first asks whether to trust the folder, and only a person may say so.
    shows(terminal, "Do you trust" if agent == "copilot" else EARLIER)
    assert f"Opening {agent}" in terminal.out
    if agent == "codex":  # It would otherwise keep the full access of its unattended turns.
        enter(terminal, "/status")
        shows(terminal, "Overview")
        terminal.type("\x1b[C")
        shows(terminal, "approval)")
