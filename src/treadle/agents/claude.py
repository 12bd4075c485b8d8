"""Claude Code in its live stream-json mode: one process takes every turn of a session.

Its results do not match our prompts one to one, since a finished background command starts a turn
of its own. So nothing counts until it has taken up the prompt that carries our turn's id.
"""

import glob
from collections.abc import Iterator, Mapping

from msgspec import Struct, field

from treadle.actors.agent import Activity
from treadle.agents.dialect import (
    PROMPT,
    Dialect,
    Failed,
    Identified,
    Received,
    Replied,
    Send,
    Signal,
    Spent,
    Transcripts,
    Turn,
)
from treadle.agents.wire import parse, send

LIVE = "--print --verbose --input-format stream-json --output-format stream-json"
# Enough to edit, test and commit. Skipping permissions altogether is refused to root.
PERMISSIONS = "--permission-mode acceptEdits --allowedTools Bash,Read,Edit,Write"
# The arguments that say most about a call to a tool, best first.
SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
FATAL_ERRORS = ("authentication_failed", "model_not_found")


class Usage(Struct):
    input_tokens: int = 0
    cache_creation_input_tokens: int | None = None
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + (self.cache_creation_input_tokens or 0) + self.output_tokens


class ModelUsage(Usage, rename="camel"):
    input_tokens: int = 0
    cache_creation_input_tokens: int | None = None
    output_tokens: int = 0


class Block(Struct):
    type: str
    text: str = ""
    name: str = ""
    input: dict[str, object] = {}


class Message(Struct):
    id: str = ""
    content: list[Block] = []
    usage: Usage = field(default_factory=Usage)


class Lifecycle(Struct, tag="command_lifecycle"):
    command_uuid: str
    state: str


class System(Struct, tag="system"):
    subtype: str
    session_id: str = ""
    model: str | None = None
    attempt: int = 0
    max_retries: int = 0
    error: str = ""
    error_status: int | None = None


class User(Struct, tag="user"):
    """The echo of a prompt, or what a tool returned."""

    uuid: str = ""


class Assistant(Struct, tag="assistant"):
    message: Message
    error: str | None = None


class Denial(Struct):
    tool_name: str


class Result(Struct, tag="result"):
    subtype: str = ""
    is_error: bool = False
    result: str | None = None
    errors: list[str] = []
    terminal_reason: str | None = None
    user_message_uuids: list[str] | None = None
    permission_denials: list[Denial] = []
    usage: Usage = field(default_factory=Usage)
    model_usage_since_last_result: dict[str, ModelUsage] = {}

    @property
    def tokens(self) -> int:
        """Only the figures by model include sub-agents, and older versions lack them."""
        by_model = self.model_usage_since_last_result.values()
        return sum(usage.tokens for usage in by_model) or self.usage.tokens


Line = Lifecycle | System | User | Assistant | Result


class Claude(Dialect):
    program = "claude"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._started = False
        self._stored = False
        self._fatal = False
        self._tokens: dict[str, int] = {}

    def argv(self) -> list[str]:
        turn = self.turn
        options = {
            "--resume" if turn.conversation else "--session-id": turn.conversation or turn.id,
            "--model": turn.agent.model,
            "--effort": turn.agent.effort,
        }
        return [
            self.program,
            *LIVE.split(),
            "--replay-user-messages",
            *PERMISSIONS.split(),
            *(f"{flag}={value}" for flag, value in options.items() if value),
        ]

    def begin(self) -> list[Send]:
        message = {"role": "user", "content": self.turn.prompt}
        return [send(PROMPT, type="user", uuid=self.turn.id, message=message)]

    def interrupt(self) -> list[Send]:
        request = {"subtype": "interrupt"}
        return [send("interrupt", type="control_request", request_id=self.turn.id, request=request)]

    def transcripts(self, environment: Mapping[str, str]) -> Transcripts:
        home = environment.get("CLAUDE_CONFIG_DIR") or f"{environment.get('HOME', '')}/.claude"
        pattern = f"{glob.escape(home)}/projects/*/{self.turn.conversation or self.turn.id}.jsonl"
        return Transcripts(pattern, f'"uuid":"{self.turn.id}"')

    def hear(self, line: bytes) -> list[Signal]:
        match parse(line, Line):
            case Lifecycle(self.turn.id, "started") | User(self.turn.id) if not self._started:
                self._started = True
                return [Received(stored=False)]
            case System("init") as init if init.session_id:
                return [Identified(init.session_id, init.model)]
            case System("api_retry") as retry:
                cause = f"{retry.error_status or ''} {retry.error}".strip()
                return [Activity("warning", f"retry {retry.attempt}/{retry.max_retries}: {cause}")]
            case Assistant() as answer if self._started:
                return list(self._answered(answer))
            case User(uuid) if self._started and uuid != self.turn.id:
                return self._store()
            case Result() as result if self._ends_our_turn(result):
                return [*self._store(), *self._ended(result)]
        return []

    def _store(self) -> list[Signal]:
        known, self._stored = self._stored, True
        return [] if known else [Received(stored=True)]

    def _answered(self, answer: Assistant) -> Iterator[Signal]:
        if answer.error:  # Claude Code's own words, which the result will repeat.
            self._fatal = answer.error in FATAL_ERRORS
            return
        # The transcript is written late. A session's first prompt is in it before a tool runs, and
        # until then there may be nothing to resume. A later one may miss it even so, yet once the
        # model has answered, to send it again would be to send it twice.
        if self.turn.conversation:
            yield from self._store()
        message = answer.message
        for block in message.content:
            if block.type == "text":
                yield Activity("text", block.text)
            elif block.type == "tool_use":
                yield Activity("tool", self._describe(block))
        # Each block of a message comes on a line of its own, with the usage of the whole.
        if self._tokens.get(message.id) != message.usage.tokens:
            self._tokens[message.id] = message.usage.tokens
            yield Spent(sum(self._tokens.values()))

    def _describe(self, call: Block) -> str:
        subject = next((str(call.input[key]) for key in SUBJECTS if key in call.input), "")
        subject = subject.removeprefix(f"{self.turn.folder}/")
        return f"{call.name}: {subject}" if subject else call.name

    def _ends_our_turn(self, result: Result) -> bool:
        prompts = result.user_message_uuids
        return self.turn.id in prompts if prompts else self._started

    def _ended(self, result: Result) -> Iterator[Signal]:
        for denial in result.permission_denials:
            yield Activity("warning", f"not permitted to use {denial.tool_name}")
        yield Spent(result.tokens or sum(self._tokens.values()))
        if (result.terminal_reason or "").startswith("aborted"):
            yield Failed("the turn was interrupted")
        elif result.is_error or result.subtype != "success":
            yield Failed(result.result or "\n".join(result.errors) or result.subtype, self._fatal)
        else:
            yield Replied(result.result or "")
