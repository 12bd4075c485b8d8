"""Any shell command as an agent: it runs once a turn, reads the prompt and prints the reply."""

from treadle.actors.agent import Activity
from treadle.actors.claims import read_claim
from treadle.adapters.agents.dialect import (
    CANNOT_RUN,
    AgentTurn,
    Dialect,
    Failed,
    Replied,
    Signal,
    describe_exit,
)

REPLY_BYTES = 64 * 1024  # A claim ends the reply, so its end is all that must be kept.
ERROR_BYTES = 2 * 1024  # Enough for a stack trace, and still readable as an error.


class CommandAgent(Dialect):
    def __init__(self, turn: AgentTurn) -> None:
        super().__init__(turn)
        self._output = bytearray()

    def argv(self) -> list[str]:
        assert self.turn.agent.command is not None
        return ["/bin/sh", "-c", self.turn.agent.command]

    def stdin(self) -> bytes:
        return self.turn.prompt.encode()

    def hear(self, line: bytes) -> list[Signal]:
        line = line.rstrip(b"\r\n")
        self._output += line[-2 * REPLY_BYTES :] + b"\n"
        # Keeping more than a reply needs lets `tail` see that it has to cut.
        del self._output[: -2 * REPLY_BYTES]
        return [Activity("text", line.decode(errors="replace"))]

    def lingering(self, unterminated: bytes) -> Replied | None:
        reply = tail(self._output + unterminated[-2 * REPLY_BYTES :], REPLY_BYTES)
        return Replied(reply) if read_claim(reply) else None

    def exited(self, status: int, stderr: str) -> Replied | Failed:
        if status == 0:
            return Replied(tail(self._output, REPLY_BYTES))
        cause = stderr.strip() or tail(self._output, ERROR_BYTES)
        return Failed(describe_exit(status, cause), fatal=status in CANNOT_RUN)


def tail(output: bytearray, limit: int) -> str:
    """The last whole lines that fit, or the last whole words of a line that does not.

    A cut anywhere else could make a claim of a quoted tag, or leave half a secret unredacted.
    """
    output = output.rstrip()
    if len(output) <= limit:
        return output.decode(errors="replace")
    end = output[-limit:].decode(errors="replace")
    return end.partition("\n")[2] or "… " + end.partition(" ")[2]
