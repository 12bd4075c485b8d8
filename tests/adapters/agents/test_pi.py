"""The pi dialect, on lines written here."""

import json
from dataclasses import replace

import pytest

from tests.adapters.agents.turns import TURN, activities, dialect, hear, only, sent
from treadle.adapters.agents.dialect import (
    Context,
    Denied,
    Failed,
    Identified,
    Received,
    Replied,
    Send,
    Tools,
    UsageReport,
)
from treadle.adapters.agents.pi import Pi


def response(name, success=True, **fields):
    return {"type": "response", "id": f"{TURN}/{name}", "success": success, **fields}


def said(role, text="", **fields):
    message = {"role": role, "content": [{"type": "text", "text": text}], **fields}
    return {"type": "message_end", "message": message}


MODEL = {"provider": "acme", "id": "large", "contextWindow": 1000}
STATE = response("state", data={"model": MODEL, "thinkingLevel": "low"})
TAKEN = [STATE, response("prompt"), said("user", "Mend it", timestamp=1234)]
USAGE = {"input": 100, "cacheWrite": 20, "cacheRead": 600, "output": 30, "cost": {"total": 0.25}}
CALLING = said("assistant", stopReason="toolUse", usage=USAGE)
SETTLED = {"type": "agent_settled"}


def test_the_prompt_follows_the_state_and_is_stored_once_the_model_answers():
    signals = hear(dialect("pi"), *TAKEN, said("assistant", "Done."), SETTLED)
    assert signals[0] == Identified(TURN, "acme/large", "low")
    assert [command["message"] for command in sent(signals)] == ["Mend it"]
    assert only(Received, signals) == [Received(stored=False), Received(stored=True)]
    assert signals[-1] == Replied("Done.")


def test_what_an_earlier_turn_left_behind_does_not_count():
    stale = {**response("prompt"), "id": "another/prompt"}
    assert hear(dialect("pi"), stale, CALLING, SETTLED) == []


def test_an_effort_that_pi_would_change_is_refused_before_the_prompt():
    (failed,) = hear(dialect("pi", effort="max"), STATE)
    assert failed.fatal and '"max"' in failed.error


def test_requests_tools_and_compactions_all_spend_but_only_a_call_reports_the_context():
    compacted = {"type": "compaction_end", "result": {"usage": USAGE}}
    last = said("assistant", "Done.", stopReason="stop", usage=USAGE)
    signals = hear(dialect("pi"), *TAKEN, CALLING, said("toolResult", usage=USAGE), compacted, last)
    assert only(UsageReport, signals)[-1] == UsageReport(600, 1.0)
    assert only(Context, signals) == [Context(75)]


def test_tools_are_described_and_counted_while_they_run():
    calls = [("a", "bash", {"command": "ls"}), ("b", "read", {"path": "/project/x.py"})]
    starts = [
        {"type": "tool_execution_start", "toolCallId": key, "toolName": name, "args": args}
        for key, name, args in calls
    ]
    end = {"type": "tool_execution_end", "toolCallId": "a"}
    signals = hear(dialect("pi"), *TAKEN, *starts, end)
    assert activities("tool", signals) == ["bash: ls", "read: x.py"]
    assert only(Tools, signals) == [Tools(1), Tools(2), Tools(1)]


@pytest.mark.parametrize(
    ("error", "fatal"),
    [('500 {"id": 401}', False), ("401 bad key", True), ("API error (404): no such model", True)],
)
def test_settling_after_an_error_is_a_failure(error, fatal):
    failure = said("assistant", stopReason="error", errorMessage=error)
    assert hear(dialect("pi"), *TAKEN, failure, SETTLED)[-1] == Failed(error, fatal)


def test_an_error_that_pi_gets_over_is_a_warning():
    failure = said("assistant", stopReason="error", errorMessage="529")
    retry = {"type": "auto_retry_start", "attempt": 1, "maxAttempts": 3, "errorMessage": "529"}
    signals = hear(dialect("pi"), *TAKEN, failure, retry, said("assistant", "Done."), SETTLED)
    assert (activities("warning", signals), signals[-1]) == (["retry 1/3: 529"], Replied("Done."))


def test_an_interrupt_drops_queued_steering_and_fails_the_turn():
    pi = dialect("pi")
    (interrupt,) = pi.interrupt()
    commands = [json.loads(line)["type"] for line in interrupt.data.splitlines()]
    assert commands == ["clear_queue", "abort"]
    assert hear(pi, *TAKEN, {**SETTLED, "aborted": True})[-1] == Failed("the turn was interrupted")


def test_an_extension_that_takes_the_prompt_does_not_hang_the_turn():
    (failed,) = hear(dialect("pi"), response("prompt", data={"disposition": "handled"}))
    assert "extension" in failed.error


def test_an_extension_s_question_is_cancelled_and_its_notice_ignored():
    request = {"type": "extension_ui_request", "id": "../q", "title": "Sure?"}
    signals = hear(dialect("pi"), {**request, "method": "notify"}, {**request, "method": "confirm"})
    assert sent(signals) == [{"type": "extension_ui_response", "id": "../q", "cancelled": True}]
    assert only(Denied, signals) == [Denied("a question for a person: Sure?")]


def test_a_run_that_pi_begins_by_itself_is_followed_without_a_prompt():
    idle = dialect("pi", conversation="c1", launching=False)
    assert idle.is_background_result(b'{"type": "agent_start"}') and not idle.is_background_result(
        json.dumps(STATE).encode()
    )
    signals = hear(
        Pi(replace(idle.turn, underway=True)), STATE, said("assistant", "Built."), SETTLED
    )
    assert (only(Send, signals), signals[-1]) == ([], Replied("Built."))


def test_a_later_prompt_is_known_in_the_transcript_only_by_its_time():
    pi = dialect("pi", conversation="c1")
    assert pi.transcripts({"HOME": "/me"}) is None
    hear(pi, *TAKEN)
    found = pi.transcripts({"HOME": "/me"})
    assert found.pattern == "/me/.pi/agent/sessions/*/*_c1.jsonl"
    assert found.mark == '"timestamp":1234'
