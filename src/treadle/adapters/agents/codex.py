"""Codex as `codex app-server`, which speaks JSON-RPC: one process takes every turn of a session.

Each reply brings on the next request: initialize, then thread/start or thread/resume, then
turn/start. Notifications name their turn, so those of earlier turns and sub-agents are told apart.
"""

import glob
import re
import shlex
from collections.abc import Mapping

from msgspec import Struct, field

from treadle.actors.agent import Activity
from treadle.adapters.agents.dialect import (
    INTERRUPTED,
    PROMPT,
    REFUSAL,
    Ability,
    AgentTurn,
    Asks,
    Context,
    Count,
    Dialect,
    Failed,
    Identified,
    Received,
    Replied,
    RpcLine,
    Send,
    Signal,
    Tools,
    Transcripts,
    UsageReport,
    parse,
    place,
    send,
)
from treadle.adapters.agents.registry import PROGRAMS

# Codex's own sandbox makes .git read-only, so an agent inside it could not commit.
SANDBOX = "danger-full-access"
# Codex reads files through the shell. Its own label for such a command is only a guess, so this
# takes one plain command, with nothing in it that a shell or the program could act on.
WORD = r"""(?:[\w./,:=@%+-]|'[^'\n]*'|"[^"$`\\\n]*")+"""
READS = re.compile(rf"(?:cat|head|tail|nl|wc|ls|grep)(?: {WORD})*|sed -n '?[\d,]+p'? \w[\w./-]*")
MAX_UNWRAPPED = 20_000  # Characters. shlex slows with the square of a word's length.
SYSTEM_SHELL = re.compile(r"(/usr|/usr/local|/opt/homebrew)?/bin/\w+ -l?c ")
TOOL_ITEMS = ("commandExecution", "fileChange", "webSearch", "mcpToolCall", "collabAgentToolCall")
# Codex passes most of a provider's refusals on as prose.
FATAL = re.compile(
    r"401 Unauthorized|Missing environment variable|model_not_found"
    r"|\bmodel\b.{0,100}(does not exist|is not supported)"
)


class CodexShape(Struct, rename="camel"):
    pass


class CodexError(CodexShape):
    message: str
    additional_details: str | None = None
    codex_error_info: object = None

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.message, self.additional_details]))

    @property
    def fatal(self) -> bool:
        return self.codex_error_info == "unauthorized" or bool(FATAL.search(str(self)))


CodexLine = RpcLine[CodexError]


class Thread(CodexShape):
    id: str


class CodexTurn(CodexShape):
    id: str
    status: str = ""
    error: CodexError | None = None


class CodexResult(CodexShape):
    thread: Thread | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    turn: CodexTurn | None = None


class CodexChange(CodexShape):
    path: str


class CodexItem(CodexShape):
    type: str
    id: str = ""
    client_id: str | None = None
    text: str = ""
    command: str = ""
    changes: list[CodexChange] = []
    tool: str = ""
    query: str = ""


class CodexUsage(CodexShape):
    input_tokens: Count = 0
    cached_input_tokens: Count = 0
    output_tokens: Count = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens - self.cached_input_tokens + self.output_tokens


class TokenUsage(CodexShape):
    total: CodexUsage
    last: CodexUsage
    model_context_window: Count | None = None


class CodexWindow(CodexShape):
    used_percent: float = 0
    resets_at: float | None = None


class CodexLimits(CodexShape):
    primary: CodexWindow | None = None
    secondary: CodexWindow | None = None

    @property
    def reset(self) -> float | None:
        """When the last of the windows that are used up ends."""
        full = (one for one in (self.primary, self.secondary) if one and one.used_percent >= 100)
        return max((one.resets_at for one in full if one.resets_at), default=None)


class CallPurpose(Struct):
    codex_approval_kind: str = ""


class CodexRequest(CodexShape):
    command: str | None = None
    server_name: str = ""
    message: str = ""
    purpose: CallPurpose | None = field(default=None, name="_meta")


class CodexNotice(CodexShape):
    thread_id: str = ""
    turn_id: str | None = None
    turn: CodexTurn | None = None
    item: CodexItem | None = None
    token_usage: TokenUsage | None = None
    error: CodexError | None = None
    will_retry: bool = False
    rate_limits: CodexLimits | None = None


class Codex(Dialect):
    program = PROGRAMS["codex"]
    abilities = frozenset(Ability) - {Ability.COST, Ability.BLOCK_TOOLS}
    run_for_real = "0.177.3"

    def __init__(self, turn: AgentTurn) -> None:
        super().__init__(turn)
        self._thread = turn.conversation
        self._codex_turn: str | None = None
        self._reply = ""
        self._requests = 0
        self._running: set[str] = set()
        self._goes_on = False
        self._reset: float | None = None
        self._tokens: dict[tuple[str, int], int] = {}

    def argv(self) -> list[str]:
        return [self.program, "app-server"]

    def interactive_argv(self, conversation: str) -> list[str]:
        """A thread remembers its full access, and the shared server would go on holding it."""
        asking = "--sandbox=workspace-write", "--ask-for-approval=on-request"
        return [self.program, "resume", "--no-daemon", *asking, conversation]

    def begin(self) -> list[Send]:
        if self.turn.launching:
            client = {"name": "treadle", "version": "1"}
            return [self._request("initialize", "initialize", clientInfo=client)]
        return [self._prompt() if self._thread else self._open_thread()]

    def interrupt(self) -> list[Send]:
        if self._codex_turn is None:
            return []
        ids = {"threadId": self._thread, "turnId": self._codex_turn}
        return [self._request("interrupt", "turn/interrupt", **ids)]

    def steer(self, name: str, text: str) -> list[Send]:
        if self._codex_turn is None:
            return []
        ids = {"threadId": self._thread, "expectedTurnId": self._codex_turn}
        return [self._request(name, "turn/steer", **ids, input=[{"type": "text", "text": text}])]

    def state(self, environment: Mapping[str, str]) -> list[str]:
        return [place(environment, "CODEX_HOME", ".codex")]

    def transcripts(self, environment: Mapping[str, str]) -> Transcripts:
        home = self.state(environment)[0]
        thread = glob.escape(self._thread) if self._thread else "*"
        pattern = f"{glob.escape(home)}/sessions/*/*/*/rollout-*-{thread}.jsonl"
        return Transcripts(pattern, f'"client_id":"{self.turn.id}"')

    def hear(self, line: bytes) -> list[Signal]:
        match parse(line, CodexLine):
            case RpcLine(None, str(method), params) if notice := parse(params, CodexNotice):
                return self._notified(method, notice)
            case RpcLine(int(request) | str(request), str(method), params):
                return self._asked(request, method, parse(params, CodexRequest))
            case RpcLine(str(request)) as reply if request.startswith(self.turn.id):
                return self._answered(request.removeprefix(f"{self.turn.id}/"), reply)
        return []

    def _request(self, name: str, method: str, **params: object) -> Send:
        given = {key: value for key, value in params.items() if value is not None}
        return send(name, id=f"{self.turn.id}/{name}", method=method, params=given)

    def _open_thread(self) -> Send:
        agent = self.turn.agent
        allowing = agent.permissions == "allow"
        config = {
            "model_reasoning_effort": agent.effort,
            "web_search": None if allowing else "disabled",  # It never asks before a search.
        }
        return self._request(
            "thread",
            "thread/resume" if self._thread else "thread/start",
            threadId=self._thread,
            excludeTurns=True if self._thread else None,  # Or the reply holds the whole history.
            cwd=self.turn.folder,
            model=agent.model,
            config={key: value for key, value in config.items() if value},
            approvalPolicy="never" if allowing else "untrusted",
            sandbox=SANDBOX,
        )

    def _prompt(self) -> Send:
        return self._request(
            PROMPT,
            "turn/start",
            threadId=self._thread,
            clientUserMessageId=self.turn.id,
            input=[{"type": "text", "text": self.turn.prompt}],
            model=self.turn.agent.model,
            effort=self.turn.agent.effort,
        )

    def _asked(self, request: int | str, method: str, asked: CodexRequest | None) -> list[Signal]:
        self._requests += 1
        name = f"answer-{self._requests}"

        def answers(key: str) -> tuple[Send, Send]:
            allow, deny = ({key: word} for word in ("accept", "decline"))
            return send(name, id=request, result=allow), send(name, id=request, result=deny)

        allow, deny = answers("decision")
        match method, asked:
            case "item/fileChange/requestApproval", _:
                return [allow]
            case "item/commandExecution/requestApproval", CodexRequest(str(command)):
                what = f"Bash: {unwrapped(command)}"
                return [allow if only_reads(command) else Asks(name, what, allow, deny)]
            case "mcpServer/elicitation/request", CodexRequest(
                server_name=server, message=message, purpose=CallPurpose("mcp_tool_call")
            ):
                return [Asks(name, f"{server}: {message}", *answers("action"))]
        warning = Activity("warning", f"refused a request that needs a person: {method}")
        return [warning, send(name, id=request, error=REFUSAL)]

    def _answered(self, name: str, reply: CodexLine) -> list[Signal]:
        if name not in ("initialize", "thread", PROMPT):  # Refused only once the turn has ended.
            return []
        if reply.error:
            return [Failed(str(reply.error), reply.error.fatal)]
        if name == "initialize":
            return [send("initialized", method="initialized"), self._open_thread()]
        match parse(reply.result, CodexResult):
            case CodexResult(thread=Thread(thread), model=model, reasoning_effort=effort):
                self._thread = thread
                return [Identified(thread, model, effort), self._prompt()]
            case CodexResult(turn=CodexTurn(turn)) if self._codex_turn is None:
                self._codex_turn = turn
                return [Received(stored=False)]
        return []

    def _notified(self, method: str, notice: CodexNotice) -> list[Signal]:
        if method == "item/completed" and notice.item and notice.item.client_id == self.turn.id:
            self._codex_turn = notice.turn_id  # Notifications can overtake the reply that names it.
            return [Received(stored=True)]
        if self._codex_turn is None:
            return []
        ours = self._codex_turn == (notice.turn.id if notice.turn else notice.turn_id)
        sub_agent = notice.thread_id != self._thread
        match method, notice:
            case "thread/tokenUsage/updated", CodexNotice(token_usage=TokenUsage() as usage) if (
                ours or sub_agent
            ):
                # The running total tells a new request from a repeated report.
                self._tokens[notice.thread_id, usage.total.tokens] = usage.last.tokens
                return [
                    UsageReport(sum(self._tokens.values())),
                    *(self._fullness(usage) if ours else []),
                ]
            case "account/rateLimits/updated", CodexNotice(rate_limits=CodexLimits() as limits):
                self._reset = limits.reset
            case "item/started", CodexNotice(item=CodexItem() as item) if (
                ours or sub_agent
            ) and item.type in TOOL_ITEMS:
                self._running.add(item.id)
                self._goes_on = True
                calls = (Activity("tool", call) for call in self._describe(item))
                return [*calls, Tools(len(self._running))]
            case "item/completed", CodexNotice(item=CodexItem("agentMessage", text=text)) if ours:
                self._reply, self._goes_on = text, False
                return [Activity("text", text)]
            case "item/completed", CodexNotice(item=CodexItem(id=call)) if call in self._running:
                self._running.remove(call)
                return [Tools(len(self._running))]
            case "error", CodexNotice(error=CodexError() as error, will_retry=True):
                return [Activity("warning", str(error))]
            case "turn/completed", CodexNotice(turn=CodexTurn() as turn) if ours:
                return [self._ended(turn)]
        return []

    def _fullness(self, usage: TokenUsage) -> list[Signal]:
        """Not told after the last words, when a reminder would only draw another reply."""
        used, window = (
            usage.last.input_tokens + usage.last.output_tokens,
            usage.model_context_window,
        )
        return [Context(100 * used / window)] if window and self._goes_on else []

    def _describe(self, item: CodexItem) -> list[str]:
        match item.type:
            case "commandExecution":
                return [f"Bash: {unwrapped(item.command)}"]
            case "fileChange":
                folder = f"{self.turn.folder}/"
                return [f"Edit: {change.path.removeprefix(folder)}" for change in item.changes]
            case "webSearch":
                return [f"WebSearch: {item.query}"]
        return [item.tool] if item.tool else []

    def _ended(self, turn: CodexTurn) -> Replied | Failed:
        if turn.status == "completed":
            return Replied(self._reply)
        if turn.error and turn.error.codex_error_info == "usageLimitExceeded":
            return Failed(str(turn.error), limited=True, reset=self._reset)
        if turn.error:
            return Failed(str(turn.error), turn.error.fatal)
        return INTERRUPTED if turn.status == "interrupted" else Failed("turn failed")


def only_reads(command: str) -> bool:
    return bool(SYSTEM_SHELL.match(command) and READS.fullmatch(unwrapped(command)))


def unwrapped(command: str) -> str:
    """The command as the model wrote it, without the shell that Codex puts around it."""
    if len(command) > MAX_UNWRAPPED:
        return command
    try:
        _shell, flag, inner = shlex.split(command)
    except ValueError:
        return command
    return inner if flag in ("-c", "-lc") else command
