"""pi in its RPC mode: one process takes every turn of a session.

A turn asks for pi's state and then sends the prompt. It ends when pi has settled, which it does
in the same words after a failure: only the model's last message tells the two apart.
"""

import glob
import re
from collections.abc import Iterator, Mapping

from msgspec import Struct, field

from treadle.actors.agent import Activity
from treadle.adapters.agents.dialect import (
    INTERRUPTED,
    PROMPT,
    Ability,
    AgentTurn,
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
    describe_exit,
    parse,
    place,
    send,
)
from treadle.adapters.agents.registry import PROGRAMS

STATE = "state"
# The arguments that say most about a call to a tool, best first.
SUBJECTS = ("command", "pattern", "path")
# What an extension can ask of a person. It waits for the answer.
DIALOGS = ("select", "confirm", "input", "editor")
# The provider's status for a refused key or an unknown model, before the body of its error.
FATAL_ERROR = re.compile(r"[^{\d]*\b(401|404)\b")


class PiCost(Struct):
    total: float = 0


class PiUsage(Struct, rename="camel"):
    input: Count = 0
    output: Count = 0
    cache_read: Count = 0
    cache_write: Count = 0
    cost: PiCost = field(default_factory=PiCost)

    @property
    def tokens(self) -> int:
        return self.input + self.cache_write + self.output


class PiBlock(Struct):
    text: str = ""


class PiMessage(Struct, rename="camel"):
    role: str
    timestamp: int = 0
    content: str | list[PiBlock] = ""
    usage: PiUsage = field(default_factory=PiUsage)
    stop_reason: str = ""
    error_message: str = ""

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(block.text for block in self.content if block.text)


class PiModel(Struct, rename="camel"):
    provider: str
    id: str
    context_window: Count = 0


class PiResponseData(Struct, rename="camel"):
    """Of the response to a prompt, or to a request for the state."""

    disposition: str = ""
    model: PiModel | None = None
    thinking_level: str | None = None


class PiResponse(Struct, tag="response"):
    id: str
    success: bool
    error: str = ""
    data: PiResponseData = field(default_factory=PiResponseData)


class AgentStarted(Struct, tag="agent_start"):
    pass


class MessageEnded(Struct, tag="message_end"):
    message: PiMessage


class ToolStarted(Struct, tag="tool_execution_start", rename="camel"):
    tool_call_id: str
    tool_name: str
    args: dict[str, object] = {}


class ToolEnded(Struct, tag="tool_execution_end", rename="camel"):
    tool_call_id: str


class Retry(Struct, tag="auto_retry_start", rename="camel"):
    attempt: int
    max_attempts: int
    error_message: str = ""


class Summary(Struct):
    usage: PiUsage


class Compacted(Struct, tag="compaction_end"):
    result: Summary


class Dialog(Struct, tag="extension_ui_request"):
    id: str
    method: str
    title: str = ""


class Settled(Struct, tag="agent_settled"):
    aborted: bool = False


Line = PiResponse | MessageEnded | ToolStarted | ToolEnded | Retry | Compacted | Dialog | Settled


class Pi(Dialect):
    program = PROGRAMS["pi"]
    abilities = frozenset(Ability) - {Ability.PERMISSIONS}
    run_for_real = "1.10.0"

    def __init__(self, turn: AgentTurn) -> None:
        super().__init__(turn)
        self._session = turn.conversation or turn.id
        self._started = turn.underway
        self._window = 0
        self._prompt: PiMessage | None = None
        self._answer: PiMessage | None = None
        self._spent = UsageReport(0)
        self._running: set[str] = set()
        self._dialogs = 0

    def argv(self) -> list[str]:
        agent = self.turn.agent
        options = {
            "--mode": "rpc",
            "--session-id": self._session,
            "--model": agent.model,
            "--thinking": agent.effort,
            "--exclude-tools": ",".join(agent.blocked_tools),
        }
        words = (word for flag, value in options.items() if value for word in (flag, value))
        return [self.program, *words]

    def interactive_argv(self, conversation: str) -> list[str]:
        return [self.program, "--session", conversation]

    def begin(self) -> list[Send]:
        return [self._command(STATE, "get_state")]

    def interrupt(self) -> list[Send]:
        # After an abort, pi would continue with any steering that is still queued.
        commands = (self._command(name, name) for name in ("clear_queue", "abort"))
        return [Send("interrupt", b"".join(command.data for command in commands))]

    def steer(self, name: str, text: str) -> list[Send]:
        return [self._command(name, "steer", message=text)] if self._started else []

    def is_background_result(self, line: bytes) -> bool:
        # Alone, a struct would also match a line that has no type.
        return isinstance(parse(line, AgentStarted | Settled), AgentStarted)

    def exited(self, status: int, stderr: str) -> Failed:
        """Before it takes a prompt, status 1 is how pi refuses its options."""
        refused = status == 1 and self.turn.launching and not self._started
        return Failed(describe_exit(status, stderr), fatal=refused)

    def state(self, environment: Mapping[str, str]) -> list[str]:
        sessions = environment.get("PI_CODING_AGENT_SESSION_DIR")
        home = place(environment, "PI_CODING_AGENT_DIR", ".pi/agent")
        return [home, sessions] if sessions else [home]

    def transcripts(self, environment: Mapping[str, str]) -> Transcripts | None:
        """A prompt has no id there. Only its time tells it from the session's earlier ones."""
        home, *chosen = self.state(environment)
        folders = glob.escape(chosen[0]) if chosen else f"{glob.escape(home)}/sessions/*"
        pattern = f"{folders}/*_{self._session}.jsonl"
        if self._prompt:
            return Transcripts(pattern, f'"timestamp":{self._prompt.timestamp}')
        return None if self.turn.conversation else Transcripts(pattern, '"role":"user"')

    def hear(self, line: bytes) -> list[Signal]:
        match parse(line, Line):
            case PiResponse() as response:
                return list(self._responded(response))
            case Dialog(id, method, title) if method in DIALOGS:
                self._dialogs += 1
                name = f"dialog-{self._dialogs}"
                refusal = send(name, type="extension_ui_response", id=id, cancelled=True)
                return [refusal, Denied(f"a question for a person: {title}")]
            case Compacted(summary):  # It may come before the prompt is taken.
                return [self._spend(summary.usage)]
            case event if self._started:
                return list(self._worked(event))
        return []

    def _command(self, name: str, kind: str, **fields: str) -> Send:
        return send(name, id=f"{self.turn.id}/{name}", type=kind, **fields)

    def _responded(self, response: PiResponse) -> Iterator[Signal]:
        name = response.id.removeprefix(f"{self.turn.id}/")
        if name not in (STATE, PROMPT):
            return
        if not response.success:
            yield Failed(
                response.error, fatal=response.error.startswith(("No API key", "No model"))
            )
        elif name == STATE:
            yield from self._prompt_in(response.data)
        elif response.data.disposition == "handled":
            yield Failed("an extension of pi took the prompt, and the model never saw it")
        else:
            self._started = True
            yield Received(stored=False)

    def _prompt_in(self, state: PiResponseData) -> Iterator[Signal]:
        model, level, effort = state.model, state.thinking_level, self.turn.agent.effort
        if effort not in (None, level):  # pi would use another level, and say nothing.
            error = (
                f'pi has no effort "{effort}" for this model. Give --effort {level}, or another.'
            )
            yield Failed(error, fatal=True)
            return
        self._window = model.context_window if model else 0
        yield Identified(self._session, f"{model.provider}/{model.id}" if model else None, level)
        if not self.turn.underway:
            # An extension may have begun a run of its own, and then a bare prompt is refused.
            text = self.turn.prompt
            yield self._command(PROMPT, "prompt", message=text, streamingBehavior="followUp")

    def _worked(self, event: Line | None) -> Iterator[Signal]:
        match event:
            case MessageEnded(PiMessage("user") as message):
                self._prompt = self._prompt or message
            case MessageEnded(PiMessage("assistant") as message):
                yield from self._answered(message)
            case MessageEnded(message) if message.usage.tokens:  # A tool called a model itself.
                yield self._spend(message.usage)
            case ToolStarted(id, name, args):
                self._running.add(id)
                yield Activity("tool", self._describe(name, args))
                yield Tools(len(self._running))
            case ToolEnded(id):
                self._running.discard(id)
                yield Tools(len(self._running))
            case Retry(attempt, attempts, error):
                yield Activity("warning", f"retry {attempt}/{attempts}: {error}")
            case Settled(aborted):
                yield INTERRUPTED if aborted else self._outcome()

    def _answered(self, message: PiMessage) -> Iterator[Signal]:
        self._answer = message
        if self._prompt or self.turn.underway:
            yield Received(stored=True)
        if message.text:
            yield Activity("text", message.text)
        usage = message.usage
        yield self._spend(usage)
        # A reminder after the last message would set the model going again, and bury its claim.
        if self._window and message.stop_reason == "toolUse":
            yield Context(100 * (usage.tokens + usage.cache_read) / self._window)

    def _spend(self, usage: PiUsage) -> UsageReport:
        self._spent = UsageReport(
            self._spent.tokens + usage.tokens, self._spent.cost + usage.cost.total
        )
        return self._spent

    def _describe(self, tool: str, args: Mapping[str, object]) -> str:
        subject = next((str(args[key]) for key in SUBJECTS if key in args), "")
        subject = subject.removeprefix(f"{self.turn.folder}/")
        return f"{tool}: {subject}" if subject else tool

    def _outcome(self) -> Replied | Failed:
        answer = self._answer
        if answer is None:
            return Failed("pi ended the turn with no answer from the model")
        if answer.stop_reason in ("error", "aborted"):
            error = answer.error_message or "the model's request failed"
            return Failed(error, fatal=bool(FATAL_ERROR.match(error)))
        return Replied(answer.text)
