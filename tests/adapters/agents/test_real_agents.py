"""The Claude Code and Codex dialects against their real programs, with the model scripted."""

import subprocess
import uuid

import pytest

from tests.adapters.agents.turns import activities, only
from tests.rig.home import MODELS
from treadle.actors.agent import Agent
from treadle.adapters.agents.dialect import (
    AgentTurn,
    Failed,
    Identified,
    Received,
    Replied,
    Send,
    UsageReport,
)
from treadle.adapters.agents.registry import dialect_for
from treadle.app.effects.turns.endings import hold_prompt

pytestmark = pytest.mark.heavy


class Session:
    """The least that can conduct turns: pipes to one process, and no recovery."""

    def __init__(self, rig, name, folder):
        self.rig, self.folder = rig, folder
        self.agent = Agent(name)
        self.process = self.conversation = None

    def ask(self, prompt, interrupt_when=lambda signals: False):
        launching = self.process is None
        turn_id = str(uuid.uuid4())
        turn = AgentTurn(
            self.agent, str(self.folder), prompt, turn_id, self.conversation, launching
        )
        self.dialect = dialect = dialect_for(self.agent)(turn)
        if launching:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.process = self.rig.start(*dialect.argv(), cwd=self.folder, **pipes)
        signals, sent = dialect.begin(), set()
        while not only((Replied, Failed), signals):
            interruption = dialect.interrupt() if interrupt_when(signals) else []
            for send in only(Send, signals) + interruption:
                if send.name not in sent:
                    sent.add(send.name)
                    self.process.stdin.write(send.data)
                    self.process.stdin.flush()
            line = self.process.stdout.readline()
            signals += dialect.hear(line) if line else [dialect.exited(self.process.wait(), "")]
        for identified in only(Identified, signals):
            self.conversation = identified.conversation
        return signals

    def close(self):
        if self.process:
            self.process.terminate()
            self.process.communicate()
        self.process = None


@pytest.fixture(params=MODELS)
def session(request, rig, tmp_path):
    rig.run("git", "init", tmp_path, check=True)
    session = Session(rig, request.param, tmp_path)
    yield session
    session.close()


def test_a_session_goes_on_in_one_process_and_then_in_another(rig, session):
    session.agent = Agent(session.agent.name, model=MODELS[session.agent.name][0], effort="low")
    for number, fresh in [(1, 100), (2, 200), (3, 300)]:
        usage = {"input": fresh, "cached": 5000, "output": 10}
        rig.play({"shell": "true", "usage": usage}, {"say": f"reply {number}", "usage": usage})
        signals = session.ask(f"prompt {number}")
        assert signals[-1] == Replied(f"reply {number}")
        assert Received(stored=True) in signals
        assert only(UsageReport, signals)[0].tokens in range(fresh, fresh + 11)
        assert only(UsageReport, signals)[-1].tokens == 2 * (fresh + 10)
        if number == 2:
            session.close()

    assert [rig.deliveries(f"prompt {number}") for number in (1, 2, 3)] == [1, 1, 1]
    assert "prompt 1" in "".join(rig.requests()[-1]["user_messages"])
    assert only(Identified, signals)[0].model == session.agent.model
    for request in rig.requests():
        assert request["model"] == session.agent.model
        assert request["effort"] == "low"


def test_an_agent_may_edit_test_and_commit(rig, session):
    patch = "*** Begin Patch\n*** Add File: made.txt\n+made\n*** End Patch"
    edits = {
        "claude": {
            "tool": "Write",
            "args": {"file_path": f"{session.folder}/made.txt", "content": "made\n"},
        },
        "codex": {"shell": f"apply_patch <<'EOF'\n{patch}\nEOF"},
    }
    command = "grep made made.txt && git add . && git commit -m 'Make it'"
    rig.play(edits[session.agent.name], {"shell": command}, {"say": "Done."})
    edit, shell = activities("tool", session.ask("Make a file"))
    assert edit in ("Write: made.txt", "Edit: made.txt")
    assert shell == f"Bash: {command}"
    assert rig.run("git", "show", "HEAD:made.txt", cwd=session.folder).stdout == "made\n"


def test_an_interrupted_turn_fails_and_the_session_goes_on(rig, session):
    rig.play({"shell": "sleep 100"}, {"say": "Still here."})
    signals = session.ask("Sleep", interrupt_when=lambda signals: activities("tool", signals))
    assert signals[-1] == Failed("the turn was interrupted")
    assert session.ask("Wake")[-1] == Replied("Still here.")


def test_the_transcript_shows_that_a_prompt_was_stored(rig, session):
    session.ask("Hello")
    session.close()
    assert hold_prompt(session.dialect.transcripts(rig.env))


def test_a_provider_error_is_retried_aloud_and_leaves_the_session_usable(rig, session):
    rig.play({"say": "Before."}, {"status": 500, "times": 2}, {"say": "After."})
    session.ask("One")
    signals = session.ask("Two")
    assert activities("warning", signals)
    assert isinstance(signals[-1], Failed) and not signals[-1].fatal
    assert not any(spent.tokens for spent in only(UsageReport, signals))
    assert session.ask("Three")[-1] == Replied("After.")


def test_a_refused_key_is_fatal(rig, session):
    rig.play({"status": 401, "times": 10})
    assert session.ask("Hello")[-1].fatal


def test_a_missing_key_is_fatal(rig, session):
    del rig.env["ANTHROPIC_API_KEY"], rig.env["RIG_KEY"]
    assert session.ask("Hello")[-1].fatal


def test_an_unknown_model_is_fatal(rig, session):
    session.agent = Agent(session.agent.name, model="nonesuch")
    error = {"code": "model_not_found", "message": "The model `nonesuch` does not exist"}
    rig.play({"status": 404, "error": error, "times": 10})
    failed = session.ask("Hello")[-1]
    assert failed.fatal and "nonesuch" in failed.error
