import json
from dataclasses import replace

import pytest

from tests.adapters.agents.turns import TURN, activities, dialect, hear, only, sent
from treadle.adapters.agents.claude import Claude
from treadle.adapters.agents.dialect import (
    PROMPT,
    Asks,
    Context,
    Denied,
    Failed,
    Identified,
    Received,
    Replied,
    Tools,
    UsageReport,
)

STARTED = {"type": "command_lifecycle", "command_uuid": TURN, "state": "started"}
RETURNED = {"type": "tool_result", "tool_use_id": "t1"}
TOOL_RESULT = {"type": "user", "uuid": "other", "message": {"content": [RETURNED]}}
RETRY = {"type": "system", "subtype": "api_retry", "attempt": 2, "max_retries": 10}


def assistant(block, message="m1", fresh=100, **fields):
    usage = {"input_tokens": fresh, "cache_read_input_tokens": 9000, "output_tokens": 1}
    body = {"id": message, "content": [block], "usage": usage}
    return {"type": "assistant", "message": body, **fields}


def text(words):
    return {"type": "text", "text": words}


def call(name, **arguments):
    return {"type": "tool_use", "id": "t1", "name": name, "input": arguments}


def result(words, **fields):
    return {"type": "result", "subtype": "success", "result": words, **fields}


def test_a_new_session_and_its_prompt_are_named_after_the_turn():
    claude = dialect("claude")
    assert f"--session-id={TURN}" in claude.argv()
    assert claude.begin()[0].name == PROMPT
    message = {"role": "user", "content": "Mend it"}
    assert sent(claude.begin())[0] == {"type": "user", "uuid": TURN, "message": message}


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
    assert hear(claude, TOOL_RESULT, TOOL_RESULT) == [Received(stored=True), Tools(0)]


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
    assert only(UsageReport, signals) == [UsageReport(101), UsageReport(302), UsageReport(340)]


def test_a_sub_agent_costs_tokens_but_does_not_give_the_reply():
    by_model = {"big": {"inputTokens": 7}, "small": {"cacheCreationInputTokens": 500}}
    signals = hear(
        dialect("claude"),
        STARTED,
        assistant(text("<promise>COMPLETE</promise>"), parent_tool_use_id="t1"),
        result("", usage={"input_tokens": 7}, model_usage_since_last_result=by_model),
    )
    assert signals[-2:] == [UsageReport(507), Replied("")]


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


def test_a_turn_costs_its_own_share_and_that_of_turns_which_nobody_conducted():
    def costing(dollars):
        by_model = {"big": {"inputTokens": 7, "costUSD": dollars}}
        return result("Done.", total_cost_usd=99, model_usage_since_last_result=by_model)

    signals = hear(dialect("claude", "c1", launching=False), costing(0.25), STARTED, costing(1))
    assert only(UsageReport, signals) == [UsageReport(14, 1.25)]


def test_retries_are_warnings():
    signals = hear(dialect("claude"), {**RETRY, "error_status": 529, "error": "overloaded"})
    assert activities("warning", signals) == ["retry 2/10: 529 overloaded"]


def test_credentials_are_bad_once_they_are_refused_twice_in_a_row():
    claude, refused = dialect("claude"), {**RETRY, "error_status": 401}
    assert not only(Failed, hear(claude, STARTED, refused, assistant(text("Renewed.")), refused))
    assert hear(claude, refused)[-1].fatal


@pytest.mark.parametrize(
    ("status", "error", "failed"),
    [
        ("rejected", "rate_limit", Failed("No.", limited=True, reset=1900)),
        ("allowed_warning", "rate_limit", Failed("No.")),
        ("allowed", "billing_error", Failed("No.", limited=True)),
        ("rejected", "server_error", Failed("No.")),
    ],
)
def test_only_a_rejection_or_a_bill_that_fails_the_turn_is_a_usage_limit(status, error, failed):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": status, "resetsAt": 1900}}
    lines = [STARTED, limit, assistant(text("No."), error=error), result("No.", is_error=True)]
    assert hear(dialect("claude"), *lines)[-1] == failed


def test_the_context_is_reported_while_a_tool_runs_and_is_not_a_sub_agents():
    claude = dialect("claude")
    window = {"type": "control_response", "response": {"response": {"maxTokens": 20_000}}}
    assert not only(Context, hear(claude, STARTED, assistant(call("Agent"), fresh=5999)))
    assert hear(claude, window) == [Context(75)]
    theirs = assistant(call("Bash"), "m2", fresh=9999, parent_tool_use_id="t1")
    last_words = assistant(text("Done."), "m3", fresh=9999)
    assert only(Context, hear(claude, theirs, TOOL_RESULT, last_words)) == [Context(75)]


def test_a_request_is_put_to_the_caller_and_only_other_denials_are_reported():
    asked = {"tool_name": "Bash", "tool_use_id": "t1", "input": {"command": "make"}}
    ruled = {"tool_name": "mcp__db__drop", "tool_use_id": "t2", "tool_input": {"table": "users"}}
    request = {"type": "control_request", "request_id": "r1", "request": asked}
    ending = result("Done.", permission_denials=[asked, ruled])
    signals = hear(dialect("claude"), STARTED, request, ending)

    (asks,) = only(Asks, signals)
    answers = [line["response"]["response"]["behavior"] for line in sent([asks.allow, asks.deny])]
    assert (asks.what, answers) == ("Bash: make", ["allow", "deny"])
    assert only(Denied, signals) == [Denied("mcp__db__drop: {'table': 'users'}")]


def tasks(*running):
    return {"type": "system", "subtype": "background_tasks_changed", "tasks": running}


@pytest.mark.parametrize(
    ("changes", "background"), [([], False), ([tasks({})], True), ([tasks({}), tasks()], False)]
)
def test_a_reply_awaits_background_work_only_if_its_turn_told_of_some(changes, background):
    signals = hear(dialect("claude"), STARTED, *changes, result("Started."))
    assert signals[-1] == Replied("Started.", background)


def test_only_the_main_agents_words_show_that_it_has_begun_a_turn():
    lines = [
        tasks(),
        result(""),
        assistant(text("A"), parent_tool_use_id="t"),
        assistant(text("B")),
    ]
    is_background_result = [
        dialect("claude").is_background_result(json.dumps(line).encode()) for line in lines
    ]
    assert is_background_result == [False, False, False, True]


def test_a_turn_that_is_underway_needs_a_prompt_only_in_a_new_process():
    turn = replace(dialect("claude", "c1").turn, underway=True)
    assert Claude(turn).begin()[0].name == PROMPT

    claude = Claude(replace(turn, launching=False))
    assert PROMPT not in [send.name for send in claude.begin()]
    late, reminded = (result(words, user_message_uuids=["reminder"]) for words in ("", "Built."))
    signals = hear(claude, late, assistant(text("Built.")), reminded)
    assert only(Replied, signals) == [Replied("Built.")]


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
