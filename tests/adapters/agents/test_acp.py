import json

import pytest

from tests.adapters.agents.turns import TURN, activities, hear, only, sent
from treadle.actors.agent import UNUSED, Agent, Meter
from treadle.adapters.agents import dialect as d
from treadle.adapters.agents.registry import dialect_for

MODEL = {"id": "brain", "category": "model", "currentValue": "small"}
EFFORT = {"id": "depth", "category": "thought_level", "currentValue": "low"}
CHOICES = [
    {"optionId": "a", "kind": "allow_always"},
    {"optionId": "b", "kind": "reject_once"},
    {"optionId": "c", "kind": "allow_once"},
]


def acp(name="acp:serve", conversation=None, launching=True, meter=UNUSED, **settings):
    agent = Agent(name, **settings)
    turn = d.AgentTurn(agent, "/project", "Mend it", TURN, conversation, launching, meter=meter)
    return dialect_for(agent)(turn)


def prompted(name="acp:serve", **settings):
    """A later turn of a live process, under way."""
    agent = acp(name, "s1", launching=False, **settings)
    assert [send.name for send in agent.begin()] == [d.PROMPT]
    return agent


def answer(name, **result):
    return {"id": f"{TURN}/{name}", "result": result}


def error(name, message, code=-32603, **more):
    return {"id": f"{TURN}/{name}", "error": {"code": code, "message": message, **more}}


def update(what, session="s1", **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": what, **fields}}
    return {"method": "session/update", "params": params}


def said(text, **fields):
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def called(call="t1", **fields):
    return update("tool_call", toolCallId=call, **fields)


def changed(call="t1", **fields):
    return update("tool_call_update", toolCallId=call, **fields)


def asked(options=CHOICES, **call):
    params = {"sessionId": "s1", "toolCall": {"toolCallId": "t1", **call}, "options": options}
    return {"id": 0, "method": "session/request_permission", "params": params}


def ended(reason="end_turn", **result):
    return answer(d.PROMPT, stopReason=reason, **result)


def outcomes(*sends):
    return [(reply["id"], reply["result"]["outcome"].get("optionId")) for reply in sent(sends)]


HELLO = answer("initialize", agentCapabilities={"loadSession": True})


@pytest.mark.parametrize(("conversation", "opening"), [(None, "new"), ("s1", "load")])
def test_every_launch_sets_the_model_and_then_the_effort_before_it_prompts(conversation, opening):
    agent = acp(conversation=conversation, model="big", effort="high")
    signals = agent.begin() + hear(
        agent,
        HELLO,
        answer(opening, sessionId="s1", configOptions=[MODEL]),
        answer("model", configOptions=[MODEL, EFFORT]),
        answer("thought_level"),
    )
    _, session, model, effort, prompt = sent(signals)
    assert (session["method"], session["params"]["cwd"]) == (f"session/{opening}", "/project")
    assert model["params"] == {"sessionId": "s1", "configId": "brain", "value": "big"}
    assert effort["params"] == {"sessionId": "s1", "configId": "depth", "value": "high"}
    assert prompt["params"]["prompt"] == [{"type": "text", "text": "Mend it"}]
    assert only(d.Identified, signals) == [d.Identified("s1", "big", "high")]


def test_the_agent_names_its_default_model():
    signals = hear(acp(), HELLO, answer("new", sessionId="s1", configOptions=[MODEL]))
    assert only(d.Identified, signals) == [d.Identified("s1", "small")]


def test_a_setting_that_is_not_on_offer_or_is_refused_is_fatal():
    opened = HELLO, answer("new", sessionId="s1", configOptions=[MODEL])
    lacking = hear(acp(effort="high"), *opened)[-1]
    refused = hear(acp(model="huge"), *opened, error("model", "No such thing"))[-1]
    assert lacking.fatal and "no choice of effort" in lacking.error
    assert refused == d.Failed('cannot use "huge": No such thing', fatal=True)


def test_history_that_a_load_replays_is_not_taken_for_this_turn():
    agent = acp(conversation="s1")
    hear(agent, HELLO)
    assert hear(agent, said("<promise>COMPLETE</promise>"), called(title="old")) == []
    hear(agent, {"id": f"{TURN}/load", "result": None})
    assert hear(agent, changed(status="failed"), ended())[-1] == d.Replied("")


@pytest.mark.parametrize("replies", [[answer("initialize")], [HELLO, error("load", "Gone")]])
def test_a_session_that_cannot_be_loaded_is_forgotten_and_gets_no_prompt(replies):
    signals = hear(acp(conversation="s1"), *replies)
    assert signals[-1].forgotten and not signals[-1].fatal
    assert d.PROMPT not in [send.name for send in only(d.Send, signals)]


def test_chunks_are_joined_into_messages_and_the_last_is_the_reply():
    first = said("Look"), said("ing."), called(), changed(status="completed")
    rest = said("Hm.", messageId="1"), said("Do", messageId="2"), said("ne.", messageId="2")
    signals = hear(prompted(), *first, *rest, said("Not ours.", session="s2"), ended())
    assert activities("text", signals) == ["Looking.", "Hm.", "Done."]
    assert (signals[0], signals[-1]) == (d.Received(stored=True), d.Replied("Done."))


def test_what_a_sub_agent_says_during_a_call_is_no_part_of_the_reply():
    during = called(), said("Found it."), changed(status="completed")
    assert hear(prompted(), *during, said("Done."), ended())[-1] == d.Replied("Done.")


def test_a_tool_is_shown_once_its_arguments_are_known_and_counted_while_it_runs():
    signals = hear(
        prompted(),
        called(title="bash", kind="execute", status="pending"),
        changed(status="in_progress", rawInput={"command": "make"}),
        called("t2", kind="edit", rawInput={"path": "/project/a.py"}),
        changed(status="completed"),
        changed("t2", status="failed"),
    )
    assert activities("tool", signals) == ["Bash: make", "Edit: a.py"]
    assert [tools.running for tools in only(d.Tools, signals)] == [1, 2, 1, 0]


@pytest.mark.parametrize("kind", ["read", "search", "edit"])
def test_reading_and_editing_are_allowed_at_once(kind):
    assert outcomes(*hear(prompted(), called(kind=kind), asked())) == [(0, "c")]


def test_any_other_permission_is_left_to_the_policy_with_answers_chosen_by_kind():
    signals = hear(prompted(), asked(kind="execute", rawInput={"command": "make install"}))
    (asks,) = only(d.Asks, signals)
    assert (asks.what, sent(signals)) == ("Bash: make install", [])
    assert outcomes(asks.allow, asks.deny) == [(0, "c"), (0, "b")]


def test_a_request_with_no_way_to_reject_it_once_is_denied_by_cancelling_it():
    (asks,) = only(d.Asks, hear(prompted(), asked(CHOICES[:1])))
    assert sent([asks.deny])[0]["result"] == {"outcome": {"outcome": "cancelled"}}


@pytest.mark.parametrize("method", ["cursor/ask_question", "session/request_permission"])
def test_a_request_that_treadle_cannot_serve_is_refused_even_before_the_prompt(method):
    (reply,) = sent(hear(acp(), {"id": "q", "method": method}))
    assert (reply["id"], reply["error"]["code"]) == ("q", -32601)


def test_an_interrupt_cancels_the_turn_and_any_open_request():
    assert acp().interrupt() == []
    agent = prompted()
    (asks,) = only(d.Asks, hear(agent, asked()))
    cancel, withdrawal = agent.interrupt()
    assert sent([cancel])[0]["method"] == "session/cancel"
    assert (withdrawal.name, outcomes(withdrawal)) == (asks.allow.name, [(0, None)])
    assert hear(agent, ended("cancelled"))[-1] == d.Failed("the turn was interrupted")


def test_a_turn_that_stops_short_gives_no_reply():
    failed = hear(prompted(), said("Half"), ended("max_tokens"))[-1]
    assert failed == d.Failed("the agent stopped short: max_tokens")


@pytest.mark.parametrize(
    ("cause", "fatal"),
    [("HTTP 401", True), ("invalid x-api-key", True), ("500 after 1.401 s", False)],
)
def test_a_provider_error_shows_its_cause_and_is_fatal_if_the_key_is_refused(cause, fatal):
    signals = hear(prompted(), error(d.PROMPT, "Internal error", data={"details": cause}))
    assert signals[-2:] == [d.Received(stored=False), d.Failed(f"Internal error: {cause}", fatal)]


def test_a_prompt_that_is_turned_away_was_not_received():
    signals = hear(prompted(), error(d.PROMPT, "Sign in", code=-32000))
    assert (only(d.Received, signals), signals[-1]) == ([], d.Failed("Sign in", fatal=True))


def test_lines_that_make_no_sense_or_belong_to_another_turn_give_nothing():
    agent = prompted()
    earlier = {"id": "earlier/prompt", "result": {"stopReason": "end_turn"}}
    assert hear(agent, earlier, [1], update("plan"), {"method": "session/update"}) == []
    assert agent.hear(b"Loading \xff") == []


def test_cost_is_the_growth_of_the_session_total_and_opencode_gives_no_tokens():
    gauges = update("usage_update", used=50, size=200, cost={"amount": 2, "currency": "USD"})
    usage = {"inputTokens": 70, "outputTokens": 5}
    signals = hear(prompted("opencode", meter=Meter(cost=1.5)), gauges, ended(usage=usage))
    assert only(d.Context, signals) == [d.Context(25)]
    assert (only(d.UsageReport, signals)[-1], only(Meter, signals)[-1]) == (
        d.UsageReport(0, 0.5),
        Meter(0, 2),
    )


@pytest.mark.parametrize(("launching", "tokens"), [(False, 230), (True, 330)])
def test_copilot_counts_tokens_from_the_start_of_its_process(launching, tokens):
    agent = acp("copilot", "s1", launching, Meter(tokens=100))
    agent.begin()
    usage = {"inputTokens": 3300, "cachedReadTokens": 3000, "outputTokens": 30}
    signals = hear(agent, *([HELLO, answer("load")] if launching else []), ended(usage=usage))
    assert (only(d.UsageReport, signals), only(Meter, signals)) == (
        [d.UsageReport(tokens)],
        [Meter(330)],
    )


def test_copilot_fails_when_its_last_words_are_an_error():
    retried = hear(prompted("copilot"), said("Info: Retrying"), said("Done."), ended())
    failed = hear(prompted("copilot"), said("Looking."), said("Error: HTTP 401"), ended())
    assert (activities("warning", retried), retried[-1]) == (["Retrying"], d.Replied("Done."))
    assert failed[-1] == d.Failed("HTTP 401", fatal=True)


@pytest.mark.parametrize("name", ["opencode", "copilot"])
def test_the_prompt_carries_the_mark_that_is_sought_in_the_transcript(name):
    agent = acp(name, "s1", launching=False)
    assert agent.transcripts({"HOME": "/home"}).mark.encode() in agent.begin()[0].data


def test_opencode_rules_keep_those_of_the_user_and_end_with_the_blocked_tools():
    agent = acp("opencode", permissions="ask", blocked_tools=("write", "bash"))
    environment = agent.environment({"OPENCODE_PERMISSION": '{"websearch": "deny"}'})
    rules = json.loads(environment["OPENCODE_PERMISSION"])
    assert (rules["webfetch"], rules["websearch"], rules["task"]) == ("ask", "deny", "deny")
    assert [*rules.items()][-3:] == [("question", "deny"), ("edit", "deny"), ("bash", "deny")]


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ('{"external_directory": "deny",}', "deny"),
        ('"deny"', "deny"),
        ('{"external_directory": {"~/.ssh/**": "deny"}}', None),
        ('{"*": "deny", "external_directory": "ask"} /* "deny" */', "allow"),
        ("{broken", "allow"),
    ],
)
def test_a_denial_in_the_users_opencode_configuration_stands(tmp_path, theirs, ours):
    text = f'\ufeff{{"$schema": "x://y", // Mine.\r\n"permission": {theirs}}}'
    (tmp_path / "opencode").mkdir()
    (tmp_path / "opencode/opencode.jsonc").write_text(text)
    environment = acp("opencode").environment({"XDG_CONFIG_HOME": str(tmp_path)})
    assert json.loads(environment["OPENCODE_PERMISSION"]).get("external_directory") == ours


@pytest.mark.parametrize(
    ("name", "flag"), [("copilot", "--allow-all"), ("gemini", "--approval-mode=yolo")]
)
def test_everything_is_allowed_beforehand_only_under_that_policy(name, flag):
    assert {flag, "--model=big"} <= set(acp(name, model="big").argv())
    assert flag not in acp(name, permissions="deny").argv()


@pytest.mark.parametrize("name", ["acp:serve", "opencode", "copilot", "gemini", "cursor"])
def test_a_later_turn_that_is_taken_up_only_to_be_ended_is_heard_and_cancelled(name):
    agent = acp(name, "s1", launching=False)
    assert d.Received(stored=True) in hear(agent, said("Working."))
    assert [one["method"] for one in sent(agent.interrupt())] == ["session/cancel"]
