import pytest

from tests.agents.turns import TURN, activities, dialect, hear, only, sent
from treadle.agents.dialect import PROMPT, Failed, Identified, Received, Replied, Send, Spent


def answer(request, **result):
    return {"id": request["id"], "result": result}


def notice(method, turn_id="u1", thread="c1", **params):
    return {"method": method, "params": {"threadId": thread, "turnId": turn_id, **params}}


def said(text, **where):
    return notice("item/completed", item={"type": "agentMessage", "text": text}, **where)


def used(total, last, **where):
    usage = {
        name: {"inputTokens": tokens + 9000, "cachedInputTokens": 9010, "outputTokens": 10}
        for name, tokens in [("total", total), ("last", last)]
    }
    return notice("thread/tokenUsage/updated", tokenUsage=usage, **where)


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
    assert hear(codex, *reports) == [Spent(100), Spent(100), Spent(300), Spent(305)]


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
    assert [send.name for send in only(Send, signals)] == ["refusal-1", "refusal-2"]
