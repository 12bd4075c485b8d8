"""Claude Code in its live stream-json mode: one process takes every turn of a session.

Its results do not match our prompts one to one, since a finished background command starts a turn
of its own. So nothing counts until it has taken up the prompt that carries our turn's id.
"""

import glob
import json
import uuid
from collections.abc import Iterator, Mapping

from msgspec import Struct, field

from treadle.actors.agent import Activity
from treadle.adapters.agents.dialect import (
    INTERRUPTED,
    PROMPT,
    Ability,
    AgentTurn,
    Asks,
    Context,
    Count,
    Denied,
    Dialect,
    Failed,
    Identified,
    Received,
    Replied,
    Send,
    Signal,
    Tools,
    Transcripts,
    UsageReport,
    flags,
    parse,
    place,
    send,
)
from treadle.adapters.agents.registry import PROGRAMS

LIVE = "--print --verbose --input-format stream-json --output-format stream-json"
# Skipping permissions altogether is refused to root, so tools are allowed by name.
PERMISSIONS = "--permission-mode acceptEdits --permission-prompt-tool stdio"
FILE_TOOLS = ("Read", "Edit", "Write", "NotebookEdit")
OTHER_TOOLS = ("Bash", "PowerShell", "Monitor", "WebFetch", "WebSearch", "Workflow")
WAIT_FOR_A_PERSON = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")
# A rule to ask beats any rule to allow in the user's or the repository's settings.
ALWAYS_ASK = json.dumps({"permissions": {"ask": [*OTHER_TOOLS, "mcp__*"]}})
DENIAL = {
    "behavior": "deny",
    "message": "Not permitted. Continue without it, or say what you need.",
}
# The arguments that say most about a call to a tool, best first.
SUBJECTS = ("command", "file_path", "notebook_path", "pattern", "url", "query", "description")
FATAL_ERRORS = ("authentication_failed", "model_not_found")
# One 401 can be an expired token, which Claude Code renews. It would retry the rest for minutes.
MAX_REFUSED_KEYS = 2


class ClaudeUsage(Struct):
    input_tokens: Count = 0
    cache_creation_input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    output_tokens: Count = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + (self.cache_creation_input_tokens or 0) + self.output_tokens


class ModelUsage(ClaudeUsage, rename="camel"):
    input_tokens: Count = 0
    cache_creation_input_tokens: Count | None = None
    output_tokens: Count = 0
    cost: float = field(default=0, name="costUSD")


class ClaudeBlock(Struct):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, object] = {}
    tool_use_id: str = ""


class ClaudeMessage(Struct):
    id: str = ""
    content: list[ClaudeBlock] | str = ""
    usage: ClaudeUsage = field(default_factory=ClaudeUsage)

    @property
    def blocks(self) -> list[ClaudeBlock]:
        return self.content if isinstance(self.content, list) else []


class ClaudeCall(Struct):
    tool_name: str
    tool_use_id: str = ""
    input: dict[str, object] = {}
    tool_input: dict[str, object] = {}


class ClaudeRequest(Struct, tag="control_request"):
    request_id: str
    request: ClaudeCall


class ClaudeWindow(Struct, rename="camel"):
    max_tokens: Count


class Answer(Struct):
    response: ClaudeWindow


class ClaudeResponse(Struct, tag="control_response"):
    response: Answer


class Limit(Struct, rename="camel"):
    status: str
    resets_at: float | None = None


class RateLimit(Struct, tag="rate_limit_event"):
    rate_limit_info: Limit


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
    tasks: list[object] = []


class ClaudeUser(Struct, tag="user"):
    """The echo of a prompt, or what a tool returned."""

    uuid: str = ""
    message: ClaudeMessage = field(default_factory=ClaudeMessage)


class Assistant(Struct, tag="assistant"):
    message: ClaudeMessage
    error: str | None = None
    parent_tool_use_id: str | None = None
    """Set when a sub-agent speaks."""


class ClaudeResult(Struct, tag="result"):
    subtype: str = ""
    is_error: bool = False
    result: str | None = None
    errors: list[str] = []
    terminal_reason: str | None = None
    user_message_uuids: list[str] | None = None
    permission_denials: list[ClaudeCall] = []
    usage: ClaudeUsage = field(default_factory=ClaudeUsage)
    model_usage_since_last_result: dict[str, ModelUsage] = {}

    @property
    def tokens(self) -> int:
        """Only the figures by model include sub-agents, and older versions lack them."""
        by_model = self.model_usage_since_last_result.values()
        return sum(usage.tokens for usage in by_model) or self.usage.tokens

    @property
    def cost(self) -> float:
        """Not `total_cost_usd`, which is the session's, and forgets a process that was killed."""
        return sum(usage.cost for usage in self.model_usage_since_last_result.values())


Line = (
    Lifecycle
    | System
    | ClaudeUser
    | Assistant
    | ClaudeResult
    | ClaudeRequest
    | ClaudeResponse
    | RateLimit
)


class Claude(Dialect):
    program = PROGRAMS["claude"]
    abilities = frozenset(Ability)
    run_for_real = "2.1.358"

    def __init__(self, turn: AgentTurn) -> None:
        super().__init__(turn)
        self._unprompted = turn.underway and not turn.launching
        self._started = False
        self._stored = False
        self._error: str | None = None
        self._limit: Limit | None = None
        self._refused_keys = 0
        self._tokens: dict[str, int] = {}
        self._between = UsageReport(0)
        self._context = self._window = 0
        self._running: set[str] = set()
        self._asked: list[str] = []
        self._background = False

    def argv(self) -> list[str]:
        turn = self.turn
        allowing = turn.agent.permissions == "allow"
        options = {
            "--allowedTools": ",".join(FILE_TOOLS + OTHER_TOOLS if allowing else FILE_TOOLS),
            "--disallowedTools": ",".join(WAIT_FOR_A_PERSON + turn.agent.blocked_tools),
            "--settings": None if allowing else ALWAYS_ASK,
            "--resume" if turn.conversation else "--session-id": turn.conversation or turn.id,
            "--model": turn.agent.model,
            "--effort": turn.agent.effort,
        }
        return [
            self.program,
            *LIVE.split(),
            "--replay-user-messages",
            *PERMISSIONS.split(),
            *flags(options),
        ]

    def interactive_argv(self, conversation: str) -> list[str]:
        agent = self.turn.agent
        options = {"--resume": conversation, "--model": agent.model, "--effort": agent.effort}
        return [self.program, *flags(options)]

    def begin(self) -> list[Send]:
        # In any more detail, the answer costs some twenty requests to the provider.
        window = self._request("window", subtype="get_context_usage", detail="summary")
        if self._unprompted:
            return [window]
        return [say(PROMPT, self.turn.id, self.turn.prompt), window]

    def interrupt(self) -> list[Send]:
        return [self._request("interrupt", subtype="interrupt")]

    def steer(self, name: str, text: str) -> list[Send]:
        """Words that come too late to join the turn must not start another."""
        return [say(name, str(uuid.uuid5(uuid.UUID(self.turn.id), name)), text, shouldQuery=False)]

    def is_background_result(self, line: bytes) -> bool:
        match parse(line, Line):
            case Assistant(parent_tool_use_id=None) | ClaudeRequest():
                return True
        return False

    def state(self, environment: Mapping[str, str]) -> list[str]:
        return [place(environment, "CLAUDE_CONFIG_DIR", ".claude")]

    def transcripts(self, environment: Mapping[str, str]) -> Transcripts:
        home = self.state(environment)[0]
        pattern = f"{glob.escape(home)}/projects/*/{self.turn.conversation or self.turn.id}.jsonl"
        return Transcripts(pattern, f'"uuid":"{self.turn.id}"')

    def hear(self, line: bytes) -> list[Signal]:
        match parse(line, Line):
            case Lifecycle(self.turn.id, "started") | ClaudeUser(self.turn.id) if not self._started:
                self._started = True
                return [Received(stored=False)]
            case System() as notice:
                return self._notified(notice)
            case Assistant(parent_tool_use_id=None) as answer if self._unprompted:
                self._started = True
                return list(self._answered(answer))
            case Assistant() as answer if self._started:
                return list(self._answered(answer))
            case ClaudeUser(echoed, message) if self._started and echoed != self.turn.id:
                return [*self._store(), *self._returned(message)]
            case ClaudeRequest(request, call):
                return [self._asks(request, call)]
            case ClaudeResponse(Answer(ClaudeWindow(size))):
                self._window = size
                return self._fullness()
            case RateLimit(limit):
                self._limit = limit if limit.status == "rejected" else None
            case ClaudeResult() as result if self._ends_our_turn(result):
                return [*self._store(), *self._ended(result)]
            case ClaudeResult() as result:  # Nobody asked for that turn, but it has to be paid for.
                between = self._between
                self._between = UsageReport(
                    between.tokens + result.tokens, between.cost + result.cost
                )
        return []

    def _request(self, name: str, **request: object) -> Send:
        request_id = f"{self.turn.id}/{name}"
        return send(name, type="control_request", request_id=request_id, request=request)

    def _store(self) -> list[Signal]:
        known, self._stored = self._stored, True
        return [] if known else [Received(stored=True)]

    def _notified(self, notice: System) -> list[Signal]:
        match notice.subtype:
            case "init" if notice.session_id:
                return [Identified(notice.session_id, notice.model)]
            case "background_tasks_changed":
                self._background = bool(notice.tasks)
            case "api_retry":
                cause = f"{notice.error_status or ''} {notice.error}".strip()
                self._refused_keys = self._refused_keys + 1 if notice.error_status == 401 else 0
                if self._refused_keys == MAX_REFUSED_KEYS:
                    advice = "Sign in to Claude Code again, or check its API key."
                    return [Failed(f"the credentials were refused ({cause}). {advice}", fatal=True)]
                count = f"{notice.attempt}/{notice.max_retries}"
                return [Activity("warning", f"retry {count}: {cause}")]
        return []

    def _answered(self, answer: Assistant) -> Iterator[Signal]:
        self._error, self._refused_keys = answer.error, 0
        if answer.error:  # Claude Code's own words, which the result will repeat.
            return
        # The transcript is written late. A session's first prompt is in it before a tool runs, and
        # until then there may be nothing to resume. A later one may miss it even so, yet once the
        # model has answered, to send it again would be to send it twice.
        if self.turn.conversation:
            yield from self._store()
        message, usage = answer.message, answer.message.usage
        if answer.parent_tool_use_id is None:
            self._context = usage.tokens + (usage.cache_read_input_tokens or 0)
        for block in message.blocks:
            if block.type == "text":
                yield Activity("text", block.text)
            elif block.type == "tool_use":
                self._running.add(block.id)
                yield Activity("tool", self._describe(block.name, block.input))
                yield Tools(len(self._running))
                yield from self._fullness()
        # Each block of a message comes on a line of its own, with the usage of the whole.
        if self._tokens.get(message.id) != usage.tokens:
            self._tokens[message.id] = usage.tokens
            yield self._spent(sum(self._tokens.values()))

    def _returned(self, message: ClaudeMessage) -> list[Signal]:
        finished = self._running & {block.tool_use_id for block in message.blocks}
        self._running -= finished
        return [Tools(len(self._running))] if finished else []

    def _fullness(self) -> list[Signal]:
        """Told only while a tool runs, for then the model has another request to hear of it in."""
        known = self._window > 0 and self._running
        return [Context(100 * self._context / self._window)] if known else []

    def _spent(self, tokens: int, cost: float = 0) -> UsageReport:
        return UsageReport(self._between.tokens + tokens, self._between.cost + cost)

    def _asks(self, request: str, call: ClaudeCall) -> Asks:
        """An edit gets here only for a protected file, such as the rules for permissions."""
        self._asked.append(call.tool_use_id)
        name = f"permission-{len(self._asked)}"

        def answer(decision: object) -> Send:
            response = {"subtype": "success", "request_id": request, "response": decision}
            return send(name, type="control_response", response=response)

        allow = answer({"behavior": "allow", "updatedInput": call.input})
        return Asks(name, self._describe(call.tool_name, call.input), allow, answer(DENIAL))

    def _describe(self, tool: str, arguments: dict[str, object]) -> str:
        subject = next((arguments[key] for key in SUBJECTS if key in arguments), arguments)
        return f"{tool}: {str(subject).removeprefix(f'{self.turn.folder}/')}" if subject else tool

    def _ends_our_turn(self, result: ClaudeResult) -> bool:
        prompts = result.user_message_uuids
        return self.turn.id in prompts if prompts and not self._unprompted else self._started

    def _ended(self, result: ClaudeResult) -> Iterator[Signal]:
        for call in result.permission_denials:
            if call.tool_use_id not in self._asked:
                yield Denied(self._describe(call.tool_name, call.tool_input))
        yield self._spent(result.tokens or sum(self._tokens.values()), result.cost)
        if (result.terminal_reason or "").startswith("aborted"):
            yield INTERRUPTED
        elif result.is_error or result.subtype != "success":
            error = result.result or "\n".join(result.errors) or result.subtype
            if self._limit and self._error == "rate_limit":
                yield Failed(error, limited=True, reset=self._limit.resets_at)
            elif self._error == "billing_error":
                yield Failed(error, limited=True)
            else:
                yield Failed(error, fatal=self._error in FATAL_ERRORS)
        else:
            yield Replied(result.result or "", self._background)


def say(name: str, message_id: str, text: str, **options: object) -> Send:
    message = {"role": "user", "content": text}
    return send(name, type="user", uuid=message_id, message=message, **options)
