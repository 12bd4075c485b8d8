import pytest

from treadle.actors.track import prompts
from treadle.adapters.checks.verdicts import read_verdict


@pytest.mark.parametrize(
    "reply",
    [
        "PASS",
        "It might FAIL, I thought.\r\n**PASS**\r\n\r\n",
        "All is well. PASS.",
        "<verdict>PASS</verdict>",
        "`<Verdict> pass </Verdict>`",
        "<promise>PASS</promise>",
        "## Verdict: PASS",
        "**Final verdict:** pass",
        "Verdict: <verdict>PASS</verdict>",
    ],
)
def test_a_verdict_ends_the_reply_tagged_or_plain(reply):
    assert read_verdict(reply) == "PASS"
    assert read_verdict(reply.replace("PASS", "FAIL").replace("pass", "fail")) == "FAIL"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "It does not PASS",
        "FAIL or PASS",
        "PASS\nOn second thoughts, no.",
        "def stub():\n    pass",
        "I cannot say <verdict>PASS</verdict>",
        "test_totals: PASS",
        "PASS?",
        "<promise>COMPLETE</promise>",
    ],
)
def test_anything_else_is_no_verdict(reply):
    assert read_verdict(reply) is None


def test_an_echo_of_the_prompt_is_no_verdict():
    assert read_verdict(prompts.judge("PASS", "Always reply:\nPASS", "a1", "b2")) is None
