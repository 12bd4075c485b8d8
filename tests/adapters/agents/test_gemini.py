import json

import pytest

from tests.adapters.agents.test_acp import HELLO, acp, answer, ended, error, prompted, said, update
from tests.adapters.agents.turns import TURN, activities, hear, only, sent
from treadle.actors.agent import Meter
from treadle.adapters.agents import dialect as d

PROMPT = {"id": "p", "type": "user", "content": [{"text": "Do it"}, {"text": f"(turn {TURN})"}]}


def opened(mode, name="new"):
    return answer(name, sessionId="s1", modes={"currentModeId": mode})


def request(name, fresh):
    return {"id": name, "tokens": {"input": fresh + 900, "cached": 900, "output": 7, "thoughts": 3}}


def recall(*records):
    return prompted("gemini").recall([*(json.dumps(one).encode() for one in records), b'{"id": "'])


@pytest.mark.parametrize("name", ["new", "load"])
@pytest.mark.parametrize(
    ("policy", "mode", "warnings"),
    [("allow", "yolo", 0), ("allow", "default", 1), ("ask", "autoEdit", 0), ("ask", "default", 1)],
)
def test_only_a_fall_back_to_the_default_mode_warns_of_distrust(name, policy, mode, warnings):
    signals = hear(acp("gemini", permissions=policy), HELLO, opened(mode, name))
    assert len(activities("warning", signals)) == warnings


def test_the_folder_is_never_trusted_on_the_users_behalf():
    agent = acp("gemini")
    assert "--skip-trust" not in agent.argv() and agent.environment({}) == {}
    methods = [one["method"] for one in sent(hear(agent, HELLO, opened("default")))]
    assert methods == ["session/new", "session/prompt"]


@pytest.mark.parametrize("policy", ["ask", "deny"])
def test_no_prompt_is_sent_until_it_is_in_the_mode_that_asks(policy):
    agent, refusing = (acp("gemini", permissions=policy) for _ in range(2))
    assert sent(hear(agent, HELLO, opened("autoEdit")))[-1]["params"]["modeId"] == "default"
    assert sent(hear(agent, answer("mode")))[0]["method"] == "session/prompt"
    assert hear(refusing, HELLO, opened("autoEdit"), error("mode", "No"))[-1].fatal


def test_usage_is_the_turns_own_with_thinking_and_without_the_cache():
    usage = {"inputTokens": 900, "cachedReadTokens": 800, "outputTokens": 20, "thoughtTokens": 5}
    signals = hear(prompted("gemini", meter=Meter(5000)), ended(usage=usage))
    assert only(d.UsageReport, signals) == [d.UsageReport(125)]


def test_a_retry_is_a_warning_and_the_broken_answer_is_not_the_reply():
    retry = update("agent_thought_chunk", content={"text": "[Retry 1/9] Busy"})
    signals = hear(prompted("gemini"), said("Half"), retry, said("Whole."), ended())
    assert activities("warning", signals) == ["[Retry 1/9] Busy"]
    assert signals[-1] == d.Replied("Whole.")


def test_the_transcript_counts_each_request_of_this_turn_once():
    records = request("old", 5000), PROMPT, request("a", 90), request("a", 90), request("b", 40)
    assert recall(*records, {"$rewindTo": "b"}) == d.Recalled(150, withdrawn=False)
    assert recall(request("old", 5000)) is None


@pytest.mark.parametrize("change", [{"$rewindTo": "p"}, {"$patch": {"removeIds": ["p", "a"]}}])
def test_the_transcript_shows_a_prompt_that_was_taken_back(change):
    assert recall(PROMPT, request("a", 90), change) == d.Recalled(100, withdrawn=True)


def test_its_folder_is_in_the_home_that_the_variable_names():
    assert acp("gemini").state({"HOME": "/a", "GEMINI_CLI_HOME": "/b"}) == ["/b/.gemini"]
