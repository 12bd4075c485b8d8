"""What holds for every dialect."""

import pytest

from tests.adapters.agents import test_claude, test_codex, test_pi
from tests.adapters.agents.turns import TURN, dialect, hear, only
from treadle.adapters.agents.dialect import Failed, Replied, Signal
from treadle.adapters.agents.registry import KINDS, PROGRAMS

STREAMS = {
    "pi": [*test_pi.TAKEN, test_pi.CALLING, test_pi.SETTLED],
    "claude": [
        test_claude.STARTED,
        test_claude.assistant(test_claude.call("Bash", command="ls")),
        test_claude.result("Done.", user_message_uuids=[TURN], usage={"input_tokens": 1}),
    ],
    "codex": [
        {"id": f"{TURN}/thread", "result": {"thread": {"id": "c1"}}},
        test_codex.STORED,
        test_codex.used(1, 1),
        test_codex.completed("failed", error={"message": "No."}),
    ],
}
NOISE = [b"", b"plain", b"\xff\x00", b"null", b"[]", b"{}", b'{"id": 1', b'{"type": "\\ud800"}']
TOO_DEEP = b'{"params": ' + b"[" * 100_000


def spoiled(value):
    """Each way to replace one part of a JSON value with something of another type."""
    yield from [None, True, -1, 1.5, "", [], [None], {}]
    if isinstance(value, dict):
        yield from ({**value, key: bad} for key in value for bad in spoiled(value[key]))
    elif isinstance(value, list):
        yield from ([bad] for bad in spoiled(value[0]))


def test_claude_is_preferred_and_a_command_is_never_detected():
    assert next(iter(PROGRAMS)) == "claude"
    assert "command" not in PROGRAMS


@pytest.mark.parametrize("name", KINDS)
def test_noise_does_not_end_a_turn(name):
    agent = dialect(name)
    signals = [signal for line in [*NOISE, TOO_DEEP] for signal in agent.hear(line)]
    assert not only((Replied, Failed), signals)


@pytest.mark.parametrize("name", STREAMS)
def test_a_wrongly_typed_field_does_not_raise(name):
    stream = STREAMS[name]
    for index, message in enumerate(stream):
        for bad in spoiled(message):
            signals = hear(dialect(name), *stream[:index], bad, *stream[index + 1 :])
            assert signals == only(Signal, signals)
