import shlex

import pytest

from tests.adapters.agents.turns import TURN, activities, dialect, hear, only, sent
from treadle.adapters.agents.dialect import (
    PROMPT,
    Asks,
    Context,
    Failed,
    Identified,
    Received,
    Replied,
    Send,
    Tools,
    UsageReport,
)


def answer(request, **result):
    return {"id": request["id"], "result": result}


def notice(method, turn_id="u1", thread="c1", **params):
    return {"method": method, "params": {"threadId": thread, "turnId": turn_id, **params}}


def said(text, **where):
    return notice("item/completed", item={"type": "agentMessage", "text": text}, **where)


def used(total, last, window=None, **where):
    usage = {
        name: {"inputTokens": tokens + 9000, "cachedInputTokens": 9010, "outputTokens": 10}
        for name, tokens in [("total", total), ("last", last)]
    }
    return notice(
        "thread/tokenUsage/updated", tokenUsage={**usage, "modelContextWindow": window}, **where
    )


def completed(status="completed", turn="u1", error=None):
    return notice("turn/completed", None, turn={"id": turn, "status": status, "error": error})


STORED = notice("item/completed", item={"type": "userMessage", "clientId": TURN})


@pytest.fixture
def codex():
    """A later turn of a live process, under way."""
    codex = dialect("codex", "c1", launching=False)
    (prompt,) = sent(codex.begin())
    assert hear(codex, answer(prompt, turn={"id": "u1"})) == [Received(stored=False)]
    return codex


@pytest.mark.parametrize(("conversation", "method"), [(None, "start"), ("c1", "resume")])
def test_a_launch_opens_the_thread_with_model_and_effort_before_it_prompts(conversation, method):
    codex = dialect("codex", conversation, model="big", effort="high")
    (initialize,) = sent(codex.begin())
    _, thread = sent(hear(codex, answer(initialize)))
    assert thread["method"] == f"thread/{method}"
    assert thread["params"]["model"] == "big"
    assert thread["params"]["config"] == {"model_reasoning_effort": "high"}

    signals = hear(codex, answer(thread, thread={"id": "c1"}, model="big", reasoningEffort="high"))
    assert signals[0] == Identified("c1", "big", "high")
    assert signals[1].name == PROMPT
    assert sent(signals)[0]["params"] == {
        "threadId": "c1",
        "clientUserMessageId": TURN,
        "input": [{"type": "text", "text": "Mend it"}],
        "model": "big",
        "effort": "high",
    }


def test_a_refused_request_fails_the_turn():
    codex = dialect("codex")
    (request,) = sent(codex.begin())
    assert hear(codex, {"id": request["id"], "error": {"message": "No."}}) == [Failed("No.")]


def test_what_was_printed_between_turns_is_harmless():
    (earlier,) = sent(dialect("codex", "c1", launching=False, turn_id="earlier").begin())
    leftovers = [answer(earlier, turn={"id": "u1"}), said("Old."), used(9, 9), completed()]
    assert hear(dialect("codex", "c1", launching=False), *leftovers) == []


def test_the_reply_is_the_last_message_of_our_own_turn(codex):
    sub_agent = [said("Theirs.", turn_id="u2", thread="c2"), completed(turn="u2")]
    signals = hear(codex, STORED, said("Looking."), said("Done."), *sub_agent, completed())
    assert signals[0] == Received(stored=True)
    assert only(Replied, signals) == [Replied("Done.")]


def test_a_turn_can_end_before_the_request_for_it_is_answered():
    codex = dialect("codex", "c1", launching=False)
    assert hear(codex, STORED, said("Done."), completed())[-1] == Replied("Done.")


def test_tokens_are_those_of_this_turn_and_its_sub_agents(codex):
    assert hear(codex, used(500, 500, turn_id="u0")) == []
    reports = [used(600, 100), used(600, 100), used(800, 200), used(5, 5, turn_id="x", thread="c2")]
    assert hear(codex, *reports) == [
        UsageReport(100),
        UsageReport(100),
        UsageReport(300),
        UsageReport(305),
    ]


def test_tool_calls_read_as_their_name_and_subject(codex):
    items = [
        {"type": "commandExecution", "command": "/bin/zsh -lc 'pytest -q'"},
        {"type": "commandExecution", "command": "echo it's"},
        {"type": "fileChange", "changes": [{"path": "/project/src/x.py"}]},
        {"type": "reasoning"},
    ]
    signals = hear(codex, *(notice("item/started", item=item) for item in items))
    assert activities("tool", signals) == ["Bash: pytest -q", "Bash: echo it's", "Edit: src/x.py"]


def test_retries_are_warnings(codex):
    error = {"message": "Retry 1/5", "additionalDetails": "busy"}
    signals = hear(codex, notice("error", error=error, willRetry=True))
    assert activities("warning", signals) == ["Retry 1/5: busy"]


@pytest.mark.parametrize(
    ("message", "info", "fatal"),
    [
        ("Too busy.", "internalServerError", False),
        ("Sign in again.", "unauthorized", True),
        ("The model `big` does not exist", {"other": {}}, True),
    ],
)
def test_a_failed_turn_gives_its_cause(codex, message, info, fatal):
    error = {"message": message, "codexErrorInfo": info}
    assert hear(codex, completed("failed", error=error)) == [Failed(message, fatal)]


def test_only_a_turn_under_way_can_be_interrupted(codex):
    assert dialect("codex").interrupt() == []
    assert sent(codex.interrupt())[0]["params"] == {"threadId": "c1", "turnId": "u1"}


def test_every_request_from_the_agent_is_answered(codex):
    signals = hear(codex, {"id": 0, "method": "ask", "params": 7}, {"id": "../x", "method": "new"})
    assert [(reply["id"], "error" in reply) for reply in sent(signals)] == [
        (0, True),
        ("../x", True),
    ]
    assert [send.name for send in only(Send, signals)] == ["answer-1", "answer-2"]


def approval(command, shell="/bin/bash"):
    params = {"command": shlex.join([shell, "-lc", command])}
    return {"id": 0, "method": "item/commandExecution/requestApproval", "params": params}


@pytest.mark.parametrize(
    "asked",
    [
        approval("cat a.py 'b c.py'"),
        approval("sed -n '1,80p' src/a.py"),
        approval('grep -rn "def main" src'),
        {"id": 0, "method": "item/fileChange/requestApproval", "params": {}},
    ],
)
def test_reading_and_editing_need_nobodys_permission(codex, asked):
    assert sent(hear(codex, asked)) == [{"id": 0, "result": {"decision": "accept"}}]


@pytest.mark.parametrize(
    "command",
    ["make", "cat a; make", "cat a\nmake", "cat a > b", 'cat "$(make)"', "sed -n 1p -i a", "catch"],
)
def test_any_other_command_is_put_to_the_caller(codex, command):
    (asks,) = hear(codex, approval(command))
    assert asks.what == f"Bash: {command}"
    assert sent([asks.deny]) == [{"id": 0, "result": {"decision": "decline"}}]


def test_a_read_through_a_shell_of_the_agents_own_is_put_to_the_caller(codex):
    assert only(Asks, hear(codex, approval("cat a", shell="./bin/bash")))


def test_a_call_to_an_mcp_tool_is_put_to_the_caller(codex):
    meta = {"codex_approval_kind": "mcp_tool_call"}
    params = {"serverName": "db", "message": "Run drop?", "_meta": meta}
    (asks,) = hear(codex, {"id": 0, "method": "mcpServer/elicitation/request", "params": params})
    assert (asks.what, sent([asks.allow])[0]["result"]) == ("db: Run drop?", {"action": "accept"})


def test_the_context_is_reported_after_a_tool_but_not_after_the_last_words(codex):
    item = {"type": "commandExecution", "id": "t1", "command": "make"}
    tool = [notice("item/started", item=item), notice("item/completed", item=item)]
    signals = hear(codex, *tool, used(1, 5990, 20_000), said("Done."), used(2, 9000, 20_000))
    assert only((Tools, Context), signals) == [Tools(1), Tools(0), Context(75)]


def test_a_reminder_that_comes_too_late_does_not_fail_the_turn(codex):
    (request,) = sent(codex.steer("reminder-75", "Hurry."))
    assert hear(codex, {"id": request["id"], "error": {"message": "no active turn"}}) == []


def test_a_usage_limit_resets_with_the_window_that_is_used_up(codex):
    windows = {
        "primary": {"usedPercent": 100, "resetsAt": 1900},
        "secondary": {"usedPercent": 40, "resetsAt": 9900},
    }
    limits = {"method": "account/rateLimits/updated", "params": {"rateLimits": windows}}
    error = {"message": "No.", "codexErrorInfo": "usageLimitExceeded"}
    signals = hear(codex, limits, completed("failed", error=error))
    assert signals == [Failed("No.", limited=True, reset=1900)]
