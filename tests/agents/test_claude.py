import pytest

from tests.agents.turns import TURN, activities, dialect, hear, only, sent
from treadle.agents.dialect import PROMPT, Failed, Identified, Received, Replied, Spent

STARTED = {"type": "command_lifecycle", "command_uuid": TURN, "state": "started"}
TOOL_RESULT = {"type": "user", "uuid": "other", "message": {"content": [{"type": "tool_result"}]}}


def assistant(block, message="m1", fresh=100, **fields):
    usage = {"input_tokens": fresh, "cache_read_input_tokens": 9000, "output_tokens": 1}
    body = {"id": message, "content": [block], "usage": usage}
    return {"type": "assistant", "message": body, **fields}


def text(words):
    return {"type": "text", "text": words}


def call(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def result(words, **fields):
    return {"type": "result", "subtype": "success", "result": words, **fields}


def test_a_new_session_and_its_prompt_are_named_after_the_turn():
    claude = dialect("claude")
    assert f"--session-id={TURN}" in claude.argv()
    assert claude.begin()[0].name == PROMPT
    assert sent(claude.begin()) == [
        {"type": "user", "uuid": TURN, "message": {"role": "user", "content": "Mend it"}}
    ]


def test_a_resumed_session_is_given_its_model_and_effort_again():
    argv = dialect("claude", conversation="c1", model="opus", effort="high").argv()
    assert argv[-3:] == ["--resume=c1", "--model=opus", "--effort=high"]


def test_the_session_and_model_are_learnt_from_the_program():
    init = {"type": "system", "subtype": "init", "session_id": "c1", "model": "big"}
    assert hear(dialect("claude"), init) == [Identified("c1", "big")]


def test_a_first_prompt_is_read_at_once_but_stored_only_when_a_tool_has_run():
    claude = dialect("claude")
    assert hear(claude, STARTED, {"type": "user", "uuid": TURN}) == [Received(stored=False)]
    assert not only(Received, hear(claude, assistant(call("Bash"))))
    assert hear(claude, TOOL_RESULT, TOOL_RESULT) == [Received(stored=True)]


def test_a_later_prompt_is_delivered_as_soon_as_the_model_answers_it():
    signals = hear(dialect("claude", "c1", launching=False), STARTED, assistant(call("Bash")))
    assert only(Received, signals) == [Received(stored=False), Received(stored=True)]


def test_tool_calls_read_as_their_name_and_subject():
    calls = [
        call("Bash", description="Test", command="pytest -q"),
        call("Edit", file_path="/project/src/x.py", old_string="a"),
        call("TaskList"),
    ]
    signals = hear(dialect("claude"), STARTED, *map(assistant, calls))
    assert activities("tool", signals) == ["Bash: pytest -q", "Edit: src/x.py", "TaskList"]


def test_tokens_count_once_a_message_and_the_result_corrects_them():
    signals = hear(
        dialect("claude"),
        STARTED,
        assistant(text("Looking.")),
        assistant(call("Bash", command="ls")),
        assistant(text("Done."), message="m2", fresh=200),
        result("Done.", usage={"input_tokens": 300, "output_tokens": 40}),
    )
    assert only(Spent, signals) == [Spent(101), Spent(302), Spent(340)]


def test_a_sub_agent_costs_tokens_but_does_not_give_the_reply():
    by_model = {"big": {"inputTokens": 7}, "small": {"cacheCreationInputTokens": 500}}
    signals = hear(
        dialect("claude"),
        STARTED,
        assistant(text("<promise>COMPLETE</promise>"), parent_tool_use_id="t1"),
        result("", usage={"input_tokens": 7}, model_usage_since_last_result=by_model),
    )
    assert signals[-2:] == [Spent(507), Replied("")]


def test_what_was_printed_between_turns_is_harmless():
    earlier = {**STARTED, "command_uuid": "earlier", "state": "completed"}
    background = [assistant(text("The build is done.")), TOOL_RESULT, result("The build is done.")]
    queued = {**STARTED, "state": "queued"}
    assert hear(dialect("claude", "c1", launching=False), earlier, queued, *background) == []


def test_the_result_of_another_prompt_does_not_end_the_turn():
    claude = dialect("claude")
    hear(claude, STARTED)
    assert hear(claude, result("Theirs.", user_message_uuids=["other"])) == []
    assert hear(claude, result("Ours.", user_message_uuids=["other", TURN]))[-1] == Replied("Ours.")


def test_retries_and_denied_tools_are_warnings():
    retry = {"type": "system", "subtype": "api_retry", "attempt": 2, "max_retries": 10}
    signals = hear(
        dialect("claude"),
        STARTED,
        {**retry, "error_status": 529, "error": "overloaded"},
        result("Done.", permission_denials=[{"tool_name": "WebFetch"}]),
    )
    assert activities("warning", signals) == [
        "retry 2/10: 529 overloaded",
        "not permitted to use WebFetch",
    ]


@pytest.mark.parametrize(
    ("error", "fatal"),
    [("server_error", False), ("authentication_failed", True), ("model_not_found", True)],
)
def test_an_error_fails_the_turn_though_it_is_labelled_a_success(error, fatal):
    lines = [STARTED, assistant(text("No."), error=error), result("No.", is_error=True)]
    assert hear(dialect("claude"), *lines)[-1] == Failed("No.", fatal)


def test_transcripts_are_sought_where_the_user_keeps_them():
    claude = dialect("claude", conversation="c1")
    assert claude.transcripts({"HOME": "/me[1]"}).pattern == "/me[[]1]/.claude/projects/*/c1.jsonl"
    assert claude.transcripts({"CLAUDE_CONFIG_DIR": "/own"}).pattern == "/own/projects/*/c1.jsonl"
