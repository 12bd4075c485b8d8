"""Codex as `codex app-server`, which speaks JSON-RPC: one process takes every turn of a session.

Each reply brings on the next request: initialize, then thread/start or thread/resume, then
turn/start. Notifications name their turn, so those of earlier turns and sub-agents are told apart.
"""

import glob
import re
import shlex
from collections.abc import Mapping

from msgspec import Raw, Struct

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

# Codex's own sandbox makes .git read-only, so an agent inside it could not commit.
PERMISSIONS = {"approvalPolicy": "never", "sandbox": "danger-full-access"}
# Codex passes most of a provider's refusals on as prose.
FATAL = re.compile(
    r"401 Unauthorized|Missing environment variable|model_not_found"
    r"|\bmodel\b.{0,100}(does not exist|is not supported)"
)
REFUSAL = {"code": -32601, "message": "Nobody is here to answer: this session runs unattended."}


class Shape(Struct, rename="camel"):
    pass


class Error(Shape):
    message: str
    additional_details: str | None = None
    codex_error_info: object = None

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.message, self.additional_details]))

    @property
    def fatal(self) -> bool:
        return self.codex_error_info == "unauthorized" or bool(FATAL.search(str(self)))


class Line(Shape):
    """A request has an id and a method, a reply only the id, a notification only the method."""

    id: int | str | None = None
    method: str | None = None
    params: Raw = Raw()
    result: Raw = Raw()
    error: Error | None = None


class Thread(Shape):
    id: str


class CodexTurn(Shape):
    id: str
    status: str = ""
    error: Error | None = None


class Result(Shape):
    thread: Thread | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    turn: CodexTurn | None = None


class Change(Shape):
    path: str


class Item(Shape):
    type: str
    client_id: str | None = None
    text: str = ""
    command: str = ""
    changes: list[Change] = []
    tool: str = ""
    query: str = ""


class Usage(Shape):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens - self.cached_input_tokens + self.output_tokens


class TokenUsage(Shape):
    total: Usage
    last: Usage


class Notice(Shape):
    thread_id: str = ""
    turn_id: str | None = None
    turn: CodexTurn | None = None
    item: Item | None = None
    token_usage: TokenUsage | None = None
    error: Error | None = None
    will_retry: bool = False


class Codex(Dialect):
    program = "codex"

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._thread = turn.conversation
        self._codex_turn: str | None = None
        self._reply = ""
        self._refusals = 0
        self._tokens: dict[tuple[str, int], int] = {}

    def argv(self) -> list[str]:
        return [self.program, "app-server"]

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

    def transcripts(self, environment: Mapping[str, str]) -> Transcripts:
        home = environment.get("CODEX_HOME") or f"{environment.get('HOME', '')}/.codex"
        thread = glob.escape(self._thread) if self._thread else "*"
        pattern = f"{glob.escape(home)}/sessions/*/*/*/rollout-*-{thread}.jsonl"
        return Transcripts(pattern, f'"client_id":"{self.turn.id}"')

    def hear(self, line: bytes) -> list[Signal]:
        match parse(line, Line):
            case Line(None, str(method), params) if notice := parse(params, Notice):
                return self._notified(method, notice)
            case Line(int(request) | str(request), str()):
                self._refusals += 1
                return [send(f"refusal-{self._refusals}", id=request, error=REFUSAL)]
            case Line(str(request)) as reply if request.startswith(self.turn.id):
                return self._answered(request.removeprefix(f"{self.turn.id}/"), reply)
        return []

    def _request(self, name: str, method: str, **params: object) -> Send:
        given = {key: value for key, value in params.items() if value is not None}
        return send(name, id=f"{self.turn.id}/{name}", method=method, params=given)

    def _open_thread(self) -> Send:
        agent = self.turn.agent
        return self._request(
            "thread",
            "thread/resume" if self._thread else "thread/start",
            threadId=self._thread,
            excludeTurns=True if self._thread else None,  # Or the reply holds the whole history.
            cwd=self.turn.folder,
            model=agent.model,
            config={"model_reasoning_effort": agent.effort} if agent.effort else None,
            **PERMISSIONS,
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

    def _answered(self, name: str, reply: Line) -> list[Signal]:
        if name == "interrupt":  # Refused only when the turn has just ended anyway.
            return []
        if reply.error:
            return [Failed(str(reply.error), reply.error.fatal)]
        if name == "initialize":
            return [send("initialized", method="initialized"), self._open_thread()]
        match parse(reply.result, Result):
            case Result(thread=Thread(thread), model=model, reasoning_effort=effort):
                self._thread = thread
                return [Identified(thread, model, effort), self._prompt()]
            case Result(turn=CodexTurn(turn)) if self._codex_turn is None:
                self._codex_turn = turn
                return [Received(stored=False)]
        return []

    def _notified(self, method: str, notice: Notice) -> list[Signal]:
        if method == "item/completed" and notice.item and notice.item.client_id == self.turn.id:
            self._codex_turn = notice.turn_id  # Notifications can overtake the reply that names it.
            return [Received(stored=True)]
        if self._codex_turn is None:
            return []
        ours = self._codex_turn == (notice.turn.id if notice.turn else notice.turn_id)
        sub_agent = notice.thread_id != self._thread
        match method, notice:
            case "thread/tokenUsage/updated", Notice(token_usage=TokenUsage(total, last)) if (
                ours or sub_agent
            ):
                # The running total tells a new request from a repeated report.
                self._tokens[notice.thread_id, total.tokens] = last.tokens
                return [Spent(sum(self._tokens.values()))]
            case "item/started", Notice(item=Item() as item) if ours or sub_agent:
                return [Activity("tool", call) for call in self._describe(item)]
            case "item/completed", Notice(item=Item("agentMessage", text=text)) if ours:
                self._reply = text
                return [Activity("text", text)]
            case "error", Notice(error=Error() as error, will_retry=True):
                return [Activity("warning", str(error))]
            case "turn/completed", Notice(turn=CodexTurn() as turn) if ours:
                return [self._ended(turn)]
        return []

    def _describe(self, item: Item) -> list[str]:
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
        if turn.error:
            return Failed(str(turn.error), turn.error.fatal)
        return Failed("the turn was interrupted" if turn.status == "interrupted" else "turn failed")


def unwrapped(command: str) -> str:
    """The command as the model wrote it, without the shell that Codex puts around it."""
    try:
        _shell, flag, inner = shlex.split(command)
    except ValueError:
        return command
    return inner if flag in ("-c", "-lc") else command
