"""Any agent that speaks the Agent Client Protocol: one process takes every turn of a session.

Each reply brings on the next request: initialize, session/new or session/load, a request for each
setting, then session/prompt, whose reply ends the turn. Updates do not name their turn, and a
session that is loaded replays its history as updates, so none counts until the prompt is sent.
"""

import re
from collections.abc import Iterator

from msgspec import Raw

from treadle.actors.agent import Activity, Meter
from treadle.adapters.agents import dialect as d
from treadle.adapters.agents.acp import shapes as s
from treadle.adapters.agents.wire import REFUSAL, parse, send

# The protocol has no code for a provider's refusal, so agents pass it on as prose.
FATAL = re.compile(
    r"(?<![\w.:])401\b(?!\.\d)|unauthorized|authentication (failed|required)"
    r"|(invalid|incorrect).{0,20}api.key|api key (is missing|not valid)|model.not.found"
    r"|\bmodel\b.{0,100}(does not exist|not found|is not (supported|available))",
    re.IGNORECASE,
)
FILE_KINDS = ("read", "search", "edit")
MODEL, EFFORT = "model", "thought_level"  # The categories of a session's options.


class Acp(d.Dialect):
    abilities = frozenset(
        {d.Ability.MODEL, d.Ability.EFFORT, d.Ability.PERMISSIONS, d.Ability.INTERRUPT}
    )
    acknowledges = False

    def __init__(self, turn: d.Turn) -> None:
        super().__init__(turn)
        self.session = turn.conversation
        self._options: list[s.AcpOption] = []
        self._unset = self.settings()
        self._prompted = self._stored = False
        self._chunks: list[s.AcpChunk] = []
        self._reply = ""
        self._calls: dict[str, s.AcpCall] = {}
        self._announced: set[str] = set()
        self._running = 0
        self._requests = 0
        self._petitions: dict[str, int | str] = {}
        # A program counts tokens for as long as it runs, and cost for as long as the session does.
        self._before = Meter(0 if turn.launching else turn.meter.tokens, turn.meter.cost)
        self._meter = self._before

    # What a preset may change

    def argv(self) -> list[str]:
        return ["sh", "-c", self.turn.agent.name.partition(":")[2]]

    def settings(self) -> dict[str, str]:
        """What to set through the session's options, by category, since `argv` does not."""
        wanted = {MODEL: self.turn.agent.model, EFFORT: self.turn.agent.effort}
        return {category: value for category, value in wanted.items() if value}

    def blocks(self) -> list[dict[str, object]]:
        """The content of the prompt."""
        return [{"type": "text", "text": self.turn.prompt}]

    def tokens(self, usage: s.AcpUsage) -> int | None:
        """The process's total so far, if the usage gives it. Agents differ in what they count."""
        return None

    def said(self, chunk: s.AcpChunk) -> Iterator[d.Signal]:
        if self._chunks and self._chunks[-1].message_id != chunk.message_id:
            yield from self.end_message()
        self._chunks.append(chunk)
        yield from self._store()

    def finished(self, reply: str) -> d.Replied | d.Failed:
        return d.Replied(reply)

    # The turn

    def begin(self) -> list[d.Send]:
        if self.turn.launching:
            client = {"name": "treadle", "version": "1"}
            hello = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}
            return [self._request("initialize", "initialize", **hello)]
        self._prompted = self.session is not None
        return [self._prompt() if self.session else self._open()]

    def interrupt(self) -> list[d.Send]:
        if not self._prompted:
            return []
        cancel = message("interrupt", method="session/cancel", params={"sessionId": self.session})
        # An answer that has been given keeps its name, so only open requests get this one.
        cancelled = {"outcome": "cancelled"}
        return [cancel, *(self._answer(name, cancelled) for name in self._petitions)]

    def exited(self, status: int, stderr: str) -> d.Failed:
        refused = not self._prompted and bool(FATAL.search(stderr))
        return d.Failed(d.describe_exit(status, stderr), status in d.CANNOT_RUN or refused)

    def hear(self, line: bytes) -> list[d.Signal]:
        match parse(line, s.AcpLine):
            case s.AcpLine(None, "session/update", params) if self._prompted:
                notice = parse(params, s.AcpNotice)
                if notice and notice.session_id == self.session:
                    return list(self._updated(notice.update))
            case s.AcpLine(int(request) | str(request), str(method), params):
                return list(self._requested(request, method, params))
            case s.AcpLine(str(request)) as reply if request.startswith(self.turn.id):
                name = request.removeprefix(f"{self.turn.id}/")
                result = parse(reply.result, s.AcpResult) or s.AcpResult()
                if name == d.PROMPT:
                    return list(self._ended(result, reply.error))
                if reply.error:
                    return [self._refused(name, reply.error)]
                return self._prepared(name, result)
        return []

    # Before the prompt

    def _request(self, name: str, method: str, **params: object) -> d.Send:
        return message(name, id=f"{self.turn.id}/{name}", method=method, params=params)

    def _open(self) -> d.Send:
        place = {"cwd": self.turn.folder, "mcpServers": []}
        if self.session:
            return self._request("load", "session/load", sessionId=self.session, **place)
        return self._request("new", "session/new", **place)

    def _prompt(self) -> d.Send:
        blocks = self.blocks()
        return self._request(d.PROMPT, "session/prompt", sessionId=self.session, prompt=blocks)

    def _prepared(self, name: str, result: s.AcpResult) -> list[d.Signal]:
        if name == "initialize":
            if self.session and not (result.agent_capabilities or s.Capabilities()).load_session:
                return [d.Failed("the agent cannot resume a session", forgotten=True)]
            return [self._open()]
        self.session = result.session_id or self.session
        self._options = result.config_options or self._options
        if self.session is None:
            return [d.Failed("the agent opened a session without naming it", fatal=True)]
        if self._unset:
            return [self._set_next()]
        self._prompted = True
        return [d.Identified(self.session, self._model(), self.turn.agent.effort), self._prompt()]

    def _set_next(self) -> d.Send | d.Failed:
        """One at a time, since the efforts on offer depend on the model."""
        category = next(iter(self._unset))
        value, option = self._unset.pop(category), self._option(category)
        if option is None:
            what = "model" if category == MODEL else "effort for this model"
            return d.Failed(f'cannot use "{value}": the agent has no choice of {what}', fatal=True)
        setting = {"sessionId": self.session, "configId": option.id, "value": value}
        return self._request(category, "session/set_config_option", **setting)

    def _option(self, category: str) -> s.AcpOption | None:
        return next((option for option in self._options if option.category == category), None)

    def _model(self) -> str | None:
        option = self._option(MODEL)
        return self.turn.agent.model or (str(option.current_value) if option else None)

    def _refused(self, name: str, error: s.AcpError) -> d.Failed:
        if name in (MODEL, EFFORT):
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

    def _updated(self, update: s.Update) -> Iterator[d.Signal]:
        match update:
            case s.AcpChunk():
                yield from self.said(update)
            case s.Thought():
                yield from self._store()
            case s.AcpCall():
                yield from self._store()
                yield from self._called(update)
            case s.UsageUpdate(used, size, cost):
                if size:
                    yield d.Context(100 * used / size)
                if cost and cost.currency == "USD":
                    yield from self._count(Meter(self._meter.tokens, cost.amount))

    def _called(self, change: s.AcpCall) -> Iterator[d.Signal]:
        key = change.tool_call_id
        if key not in self._calls and not isinstance(change, s.NewCall):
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
        self._meter, before = meter, self._before
        yield meter
        yield d.Spent(max(meter.tokens - before.tokens, 0), max(meter.cost - before.cost, 0))

    def _requested(self, request: int | str, method: str, params: Raw) -> Iterator[d.Signal]:
        self._requests += 1
        name = f"answer-{self._requests}"
        petition = (
            parse(params, s.PermissionRequest) if method == "session/request_permission" else None
        )
        if petition is None:
            yield message(name, id=request, error=REFUSAL)
            return
        self._petitions[name] = request
        call = petition.tool_call
        call = self._calls.get(call.tool_call_id, call).amended(call)
        allow = self._answer(name, petition.outcome("allow_once", "allow_always"))
        # To reject for always could outlast the track, where to cancel cannot.
        deny = self._answer(name, petition.outcome("reject_once"))
        if self._prompted:
            yield from self._store()
        what = call.describe(self.turn.folder)
        yield allow if call.kind in FILE_KINDS else d.Asks(str(self._requests), what, allow, deny)

    def _answer(self, name: str, outcome: dict[str, str]) -> d.Send:
        return message(name, id=self._petitions[name], result={"outcome": outcome})

    def _ended(self, result: s.AcpResult, error: s.AcpError | None) -> Iterator[d.Signal]:
        yield from self.end_message()
        tokens = self.tokens(result.usage) if result.usage else None
        yield from self._count(Meter(tokens or self._meter.tokens, self._meter.cost))
        if error:
            if error.code not in s.REFUSALS:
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


def is_fatal(error: s.AcpError) -> bool:
    return error.code == s.AUTHENTICATION_REQUIRED or bool(FATAL.search(str(error)))
