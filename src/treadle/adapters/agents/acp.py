"""Any agent that speaks the Agent Client Protocol: one process takes every turn of a session.

Each reply brings on the next request: initialize, session/new or session/load, a request for each
setting, then session/prompt, whose reply ends the turn. Updates do not name their turn, and a
session that is loaded replays its history as updates, so none counts until the prompt is sent.
"""

import re
from collections.abc import Iterator

from msgspec import Raw, Struct, field

from treadle.actors.agent import Activity, Meter
from treadle.adapters.agents import dialect as d
from treadle.adapters.agents.dialect import METHOD_NOT_FOUND, REFUSAL, Count, RpcLine, parse, send

AUTHENTICATION_REQUIRED = -32000
# With these codes a request was turned away. With any other it was taken up, and went wrong.
REFUSALS = (AUTHENTICATION_REQUIRED, -32002, -32600, METHOD_NOT_FOUND, -32602)

# The arguments that say most about a call to a tool, best first.
SUBJECTS = ("command", "filePath", "file_path", "pattern", "path", "url", "query", "description")
VERBS = {"execute": "Bash", "read": "Read", "edit": "Edit", "search": "Search", "fetch": "Fetch"}

# The protocol has no code for a provider's refusal, so agents pass it on as prose.
FATAL = re.compile(
    r"(?<![\w.:])401\b(?!\.\d)|unauthorized|authentication (failed|required)"
    r"|(invalid|incorrect).{0,20}api.key|api key (is missing|not valid)|model.not.found"
    r"|\bmodel\b.{0,100}(does not exist|not found|is not (supported|available))",
    re.IGNORECASE,
)
FILE_KINDS = ("read", "search", "edit")
MODEL, EFFORT = "model", "thought_level"  # The categories of a session's options.


class AcpShape(Struct, rename="camel"):
    pass


class AcpError(AcpShape):
    message: str
    code: int = 0
    data: object = None

    def __str__(self) -> str:
        """Many agents say only "Internal error", and put the cause in the data."""
        data = self.data
        cause = (data.get("details") or data.get("message")) if isinstance(data, dict) else data
        return f"{self.message}: {cause}" if cause else self.message


AcpLine = RpcLine[AcpError]


class Capabilities(AcpShape):
    load_session: bool = False


class AcpOption(AcpShape):
    """A setting of a session, such as its model."""

    id: str
    category: str | None = None
    current_value: str | bool = ""


class AcpUsage(AcpShape):
    input_tokens: Count = 0
    cached_read_tokens: Count | None = None
    output_tokens: Count = 0
    thought_tokens: Count | None = None


class AcpModes(AcpShape):
    current_mode_id: str = ""


class AcpModels(AcpShape):
    current_model_id: str | None = None


class AcpResult(AcpShape):
    agent_capabilities: Capabilities | None = None
    session_id: str | None = None
    config_options: list[AcpOption] | None = None
    modes: AcpModes | None = None
    models: AcpModels | None = None
    stop_reason: str = ""
    usage: AcpUsage | None = None


class AcpContent(AcpShape):
    text: str = ""


class AcpChunk(AcpShape, tag_field="sessionUpdate", tag="agent_message_chunk"):
    content: AcpContent
    message_id: str | None = None


class Thought(AcpShape, tag_field="sessionUpdate", tag="agent_thought_chunk"):
    content: AcpContent = field(default_factory=AcpContent)


class AcpCall(AcpShape):
    tool_call_id: str
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    raw_input: object = None

    @property
    def subject(self) -> str:
        arguments = self.raw_input if isinstance(self.raw_input, dict) else {}
        return next((str(arguments[key]) for key in SUBJECTS if arguments.get(key)), "")

    def amended(self, change: "AcpCall") -> "AcpCall":
        """An update holds only the fields that have changed."""
        fields = AcpCall.__struct_fields__
        return AcpCall(*(getattr(change, name) or getattr(self, name) for name in fields))

    def describe(self, folder: str) -> str:
        title, subject = self.title or "a tool", self.subject.removeprefix(f"{folder}/")
        if self.kind in VERBS:
            return f"{VERBS[self.kind]}: {subject or title}"
        return title if subject in title else f"{title}: {subject}"


class NewCall(AcpCall, tag_field="sessionUpdate", tag="tool_call"):
    pass


class ChangedCall(AcpCall, tag_field="sessionUpdate", tag="tool_call_update"):
    pass


class AcpCost(AcpShape):
    amount: float
    currency: str


class UsageUpdate(AcpShape, tag_field="sessionUpdate", tag="usage_update"):
    used: Count = 0
    size: Count = 0
    cost: AcpCost | None = None
    """Of the whole session."""


Update = AcpChunk | Thought | NewCall | ChangedCall | UsageUpdate


class AcpNotice(AcpShape):
    session_id: str
    update: Update


class PermissionOption(AcpShape):
    option_id: str
    kind: str


class PermissionRequest(AcpShape):
    """A request for permission."""

    tool_call: AcpCall
    options: list[PermissionOption]

    def outcome(self, *kinds: str) -> dict[str, str]:
        """The first of these kinds that is on offer. Ids differ from one agent to the next."""
        ids = {choice.kind: choice.option_id for choice in self.options}
        chosen = ({"outcome": "selected", "optionId": ids[kind]} for kind in kinds if kind in ids)
        return next(chosen, {"outcome": "cancelled"})


class Acp(d.Dialect):
    abilities = frozenset(
        {d.Ability.MODEL, d.Ability.EFFORT, d.Ability.PERMISSIONS, d.Ability.INTERRUPT}
    )
    acknowledges = False

    def __init__(self, turn: d.AgentTurn) -> None:
        super().__init__(turn)
        self.session = turn.conversation
        self._options: list[AcpOption] = []
        self._unset = self.settings()
        self.default_model: str | None = None
        # Known here, since `begin` is not called for a turn that is taken up only to be ended.
        self._prompted = not turn.launching and self.session is not None
        self._stored = False
        self._chunks: list[AcpChunk] = []
        self._reply = ""
        self._calls: dict[str, AcpCall] = {}
        self._announced: set[str] = set()
        self._running = 0
        self._requests = 0
        self._permission_requests: dict[str, int | str] = {}
        # A program counts tokens for as long as it runs, and cost for as long as the session does.
        self.before = Meter(0 if turn.launching else turn.meter.tokens, turn.meter.cost)
        self._meter = self.before

    # What a preset may change

    def argv(self) -> list[str]:
        return ["sh", "-c", self.turn.agent.name.partition(":")[2]]

    def settings(self) -> dict[str, str]:
        """What to set through the session's options, by category, since `argv` does not."""
        wanted = {MODEL: self.turn.agent.model, EFFORT: self.turn.agent.effort}
        return {category: value for category, value in wanted.items() if value}

    def set_option(self, category: str, value: str) -> d.Send | d.Failed:
        """The request for one of `settings`, named by its category."""
        option = self._option(category)
        if option is None:
            what = "model" if category == MODEL else "effort for this model"
            return d.Failed(f'cannot use "{value}": the agent has no choice of {what}', fatal=True)
        setting = {"sessionId": self.session, "configId": option.id, "value": value}
        return self.request(category, "session/set_config_option", **setting)

    def opened(self, result: AcpResult) -> Iterator[d.Signal]:
        """What there is to tell of a session that has just been made or loaded."""
        yield from ()

    def blocks(self) -> list[dict[str, object]]:
        """The content of the prompt."""
        return [{"type": "text", "text": self.turn.prompt}]

    def tokens(self, usage: AcpUsage) -> int | None:
        """The process's total so far, if the usage gives it. Agents differ in what they count."""
        return None

    def said(self, chunk: AcpChunk) -> Iterator[d.Signal]:
        if self._chunks and self._chunks[-1].message_id != chunk.message_id:
            yield from self.end_message()
        self._chunks.append(chunk)
        yield from self._store()

    def thought(self, text: str) -> Iterator[d.Signal]:
        yield from self._store()

    def finished(self, reply: str) -> d.Replied | d.Failed:
        return d.Replied(reply)

    # The turn

    def begin(self) -> list[d.Send]:
        if self.turn.launching:
            client = {"name": "treadle", "version": "1"}
            hello = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}
            return [self.request("initialize", "initialize", **hello)]
        return [self._prompt() if self.session else self._open()]

    def interrupt(self) -> list[d.Send]:
        if not self._prompted:
            return []
        cancel = message("interrupt", method="session/cancel", params={"sessionId": self.session})
        # An answer that has been given keeps its name, so only open requests get this one.
        cancelled = {"outcome": "cancelled"}
        return [cancel, *(self._answer(name, cancelled) for name in self._permission_requests)]

    def exited(self, status: int, stderr: str) -> d.Failed:
        refused = not self._prompted and bool(FATAL.search(stderr))
        return d.Failed(d.describe_exit(status, stderr), status in d.CANNOT_RUN or refused)

    def hear(self, line: bytes) -> list[d.Signal]:
        match parse(line, AcpLine):
            case RpcLine(None, "session/update", params) if self._prompted:
                notice = parse(params, AcpNotice)
                if notice and notice.session_id == self.session:
                    return list(self._updated(notice.update))
            case RpcLine(int(request) | str(request), str(method), params):
                return list(self._requested(request, method, params))
            case RpcLine(str(request)) as reply if request.startswith(self.turn.id):
                name = request.removeprefix(f"{self.turn.id}/")
                result = parse(reply.result, AcpResult) or AcpResult()
                if name == d.PROMPT:
                    return list(self._ended(result, reply.error))
                if reply.error:
                    return [self._refused(name, reply.error)]
                return self._prepared(name, result)
        return []

    # Before the prompt

    def request(self, name: str, method: str, **params: object) -> d.Send:
        return message(name, id=f"{self.turn.id}/{name}", method=method, params=params)

    def _open(self) -> d.Send:
        place = {"cwd": self.turn.folder, "mcpServers": []}
        if self.session:
            return self.request("load", "session/load", sessionId=self.session, **place)
        return self.request("new", "session/new", **place)

    def _prompt(self) -> d.Send:
        blocks = self.blocks()
        return self.request(d.PROMPT, "session/prompt", sessionId=self.session, prompt=blocks)

    def _prepared(self, name: str, result: AcpResult) -> list[d.Signal]:
        if name == "initialize":
            if self.session and not (result.agent_capabilities or Capabilities()).load_session:
                return [d.Failed("the agent cannot resume a session", forgotten=True)]
            return [self._open()]
        self.session = result.session_id or self.session
        self._options = result.config_options or self._options
        if self.session is None:
            return [d.Failed("the agent opened a session without naming it", fatal=True)]
        told = list(self.opened(result)) if name in ("new", "load") else []
        if self._unset:  # One at a time, since the efforts on offer depend on the model.
            category = next(iter(self._unset))
            return [*told, self.set_option(category, self._unset.pop(category))]
        self._prompted = True
        identity = d.Identified(self.session, self._model(), self.turn.agent.effort)
        return [*told, identity, self._prompt()]

    def _option(self, category: str) -> AcpOption | None:
        return next((option for option in self._options if option.category == category), None)

    def _model(self) -> str | None:
        option = self._option(MODEL)
        return self.turn.agent.model or (
            str(option.current_value) if option else self.default_model
        )

    def _refused(self, name: str, error: AcpError) -> d.Failed:
        if name in self.settings():
            return d.Failed(f'cannot use "{self.settings()[name]}": {error}', fatal=True)
        fatal = is_fatal(error)
        return d.Failed(str(error), fatal, forgotten=name == "load" and not fatal)

    # After it

    def _store(self) -> Iterator[d.Signal]:
        if not self._stored:
            self._stored = True
            yield d.Received(stored=True)

    def end_message(self) -> Iterator[d.Signal]:
        text = "".join(chunk.content.text for chunk in self._chunks)
        self._chunks = []
        if text.strip():
            self._reply = text
            yield Activity("text", text)

    def _updated(self, update: Update) -> Iterator[d.Signal]:
        match update:
            case AcpChunk():
                yield from self.said(update)
            case Thought(content):
                yield from self.thought(content.text)
            case AcpCall():
                yield from self._store()
                yield from self._called(update)
            case UsageUpdate(used, size, cost):
                if size:
                    yield d.Context(100 * used / size)
                if cost and cost.currency == "USD":
                    yield from self._count(Meter(self._meter.tokens, cost.amount))

    def _called(self, change: AcpCall) -> Iterator[d.Signal]:
        key = change.tool_call_id
        if key not in self._calls and not isinstance(change, NewCall):
            return  # It was made in an earlier turn.
        call = self._calls[key] = self._calls.get(key, change).amended(change)
        running = sum(each.status not in ("completed", "failed") for each in self._calls.values())
        if running != self._running:
            self._running = running
            yield from self.end_message()  # What is said during a call can be a sub-agent's.
            yield d.Tools(running)
        # A call can be reported while the model is still writing its arguments.
        if key not in self._announced and (call.subject or call.status not in (None, "pending")):
            self._announced.add(key)
            yield Activity("tool", call.describe(self.turn.folder))

    def _count(self, meter: Meter) -> Iterator[d.Signal]:
        self._meter, before = meter, self.before
        yield meter
        yield d.UsageReport(max(meter.tokens - before.tokens, 0), max(meter.cost - before.cost, 0))

    def _requested(self, request: int | str, method: str, params: Raw) -> Iterator[d.Signal]:
        self._requests += 1
        name = f"answer-{self._requests}"
        permission = (
            parse(params, PermissionRequest) if method == "session/request_permission" else None
        )
        if permission is None:
            yield message(name, id=request, error=REFUSAL)
            return
        self._permission_requests[name] = request
        call = permission.tool_call
        call = self._calls.get(call.tool_call_id, call).amended(call)
        allow = self._answer(name, permission.outcome("allow_once", "allow_always"))
        # To reject for always could outlast the track, where to cancel cannot.
        deny = self._answer(name, permission.outcome("reject_once"))
        if self._prompted:
            yield from self._store()
        what = call.describe(self.turn.folder)
        yield allow if call.kind in FILE_KINDS else d.Asks(str(self._requests), what, allow, deny)

    def _answer(self, name: str, outcome: dict[str, str]) -> d.Send:
        return message(name, id=self._permission_requests[name], result={"outcome": outcome})

    def _ended(self, result: AcpResult, error: AcpError | None) -> Iterator[d.Signal]:
        yield from self.end_message()
        tokens = self.tokens(result.usage) if result.usage else None
        yield from self._count(Meter(tokens or self._meter.tokens, self._meter.cost))
        if error:
            if error.code not in REFUSALS:
                yield d.Received(stored=False)
            yield d.Failed(str(error), is_fatal(error))
            return
        yield from self._store()
        if result.stop_reason == "end_turn":
            yield self.finished(self._reply)
        elif result.stop_reason == "cancelled":
            yield d.INTERRUPTED
        else:
            yield d.Failed(f"the agent stopped short: {result.stop_reason or 'no reason given'}")


def message(name: str, **fields: object) -> d.Send:
    return send(name, jsonrpc="2.0", **fields)


def is_fatal(error: AcpError) -> bool:
    return error.code == AUTHENTICATION_REQUIRED or bool(FATAL.search(str(error)))
