import tracemalloc

import pytest

from tests.adapters.agents.turns import dialect
from treadle.actors.agent import Activity
from treadle.adapters.agents.command import REPLY_BYTES
from treadle.adapters.agents.dialect import Failed, Replied

TAG = "<promise>COMPLETE</promise>"


def after(*lines):
    command = dialect("command", command="./agent")
    for line in lines:
        command.hear(line.encode())
    return command


def test_the_shell_runs_the_command_with_the_prompt_as_input():
    assert (after().argv(), after().stdin()) == (["/bin/sh", "-c", "./agent"], b"Mend it")


def test_the_output_is_the_reply():
    assert after("One\r\n", "", "Two\n").exited(0, "noise") == Replied("One\n\nTwo")


def test_each_line_is_activity_whatever_its_bytes():
    assert after().hear("🙂".encode() + b"\x9d\n") == [Activity("text", "🙂\ufffd")]


def test_a_long_reply_keeps_its_last_whole_lines_in_flat_memory():
    command, line = after(), "é" * 500
    tracemalloc.start()
    for _ in range(10_000):
        command.hear(line.encode())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * REPLY_BYTES
    assert set(command.exited(0, "").text.split("\n")) == {line}


def test_a_claim_at_the_end_of_a_huge_line_counts():
    reply = after("word " * 4_000_000 + f"done. {TAG}", "").lingering(b"").text
    assert reply.startswith("… word ") and len(reply) <= REPLY_BYTES + 2


def test_cutting_a_line_does_not_make_a_claim_of_a_quoted_tag():
    assert after("I will not say" + " " * REPLY_BYTES + TAG).lingering(b"") is None


def test_a_command_that_runs_on_has_replied_only_if_its_output_ends_in_a_claim():
    assert after("Done.", TAG).lingering(b"") == Replied(f"Done.\n{TAG}")
    assert after(TAG, "is what I shall say").lingering(b"") is None


def test_a_failure_is_explained_by_stderr_or_else_by_the_end_of_the_output():
    command = after(*["chatter"] * 1000, "out of credit")
    assert command.exited(3, "no key") == Failed("the agent exited with status 3: no key")
    assert command.exited(3, "").error.endswith("chatter\nout of credit")
    assert after().exited(-9, "") == Failed("the agent was killed by signal 9")


@pytest.mark.parametrize("status", [126, 127])
def test_a_command_that_cannot_run_is_fatal(status):
    assert after().exited(status, "sh: ./agent: not found").fatal
