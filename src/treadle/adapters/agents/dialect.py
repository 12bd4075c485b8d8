"""What every agent adapter does: translate one turn to and from a program's own protocol.

A dialect is deterministic, and does no I/O but to read its program's settings in `environment`.
A host that adopts a turn makes a new dialect and feeds it the turn's output from the start, and it
must give the same signals as the first one did.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from types import UnionType
from typing import Annotated, Any, ClassVar, Generic, TypeVar

import msgspec

from treadle.actors.agent import UNUSED, Activity, Agent, Meter

PROMPT = "prompt"

CANNOT_RUN = (126, 127)  # The shell's statuses for "not executable" and "not found".

Count = Annotated[int, msgspec.Meta(ge=-(2**53), le=2**53)]
"""JSON sets no bound on a number, and arithmetic with floats does."""

METHOD_NOT_FOUND = -32601
REFUSAL = {
    "code": METHOD_NOT_FOUND,
    "message": "Nobody is here to answer: this session runs unattended.",
}
"""JSON-RPC's error, for a request that only a person could answer."""

Error = TypeVar("Error")


class RpcLine(msgspec.Struct, Generic[Error]):
    """A request has an id and a method, a reply only the id, a notification only the method."""

    id: int | str | None = None
    method: str | None = None
    params: msgspec.Raw = msgspec.Raw()
    result: msgspec.Raw = msgspec.Raw()
    error: Error | None = None


@dataclass(frozen=True)
class AgentTurn:
    """What a dialect is told of the turn that it conducts."""

    agent: Agent
    folder: str
    prompt: str
    id: str
    """A UUID that is the same each time this turn is run, and no other turn's."""
    conversation: str | None
    """The program's own id for this session, once it holds a prompt of ours."""
    launching: bool
    """Whether the process starts with this turn, or has taken earlier ones."""
    underway: bool = False
    """The program began this turn by itself, on a background result. No prompt is to be sent."""
    meter: Meter = UNUSED
    """The last one that was signalled in this session."""


@dataclass(frozen=True)
class Send:
    """Write to the agent, once however often it is signalled.

    `name` is unique within the turn and fit for a file name. The prompt's is `PROMPT`.
    """

    name: str
    data: bytes


@dataclass(frozen=True)
class Identified:
    """The program named its session, and the model and effort that it really uses."""

    conversation: str
    model: str | None = None
    effort: str | None = None


@dataclass(frozen=True)
class Received:
    """The program has read the prompt. Once it is `stored`, the session can resume from it."""

    stored: bool


@dataclass(frozen=True)
class UsageReport:
    """Tokens used so far in this turn: input and output, without reads from the cache."""

    tokens: int
    cost: float = 0
    """In US dollars, for this turn alone."""


@dataclass(frozen=True)
class Context:
    """How full the context window is, as a percentage."""

    percent: float


@dataclass(frozen=True)
class Tools:
    """How many tools are running now. While any is, silence is no sign of a hang."""

    running: int


@dataclass(frozen=True)
class Asks:
    """The program waits for permission. The caller applies the policy, and sends one answer.

    Reading and editing files are always allowed, so a dialect answers those requests itself.
    """

    id: str
    """Unique within the turn."""
    what: str
    """As for a tool's activity, such as "Bash: make install"."""
    allow: Send
    deny: Send


@dataclass(frozen=True)
class Denied:
    """The program refused a call by its own rules, without asking."""

    what: str


@dataclass(frozen=True)
class Replied:
    """The turn ended normally with this text, in `background` if it awaits a tool's result."""

    text: str
    background: bool = False


@dataclass(frozen=True)
class Failed:
    """The turn ended without a reply. When `fatal`, trying again cannot help."""

    error: str
    fatal: bool = False
    limited: bool = False
    """The protocol says that a usage limit is the cause. The caller also looks at the words."""
    reset: float | None = None
    """When that limit ends, in seconds since the epoch, if the protocol says."""
    forgotten: bool = False
    """The program cannot resume the conversation, so only a fresh session can continue."""


INTERRUPTED = Failed("the turn was interrupted")

Signal = (
    Send
    | Identified
    | Received
    | Activity
    | UsageReport
    | Meter
    | Context
    | Tools
    | Asks
    | Denied
    | Replied
    | Failed
)


@dataclass(frozen=True)
class Transcripts:
    """A glob of the program's own files, one of which holds `mark` once the prompt is stored."""

    pattern: str
    mark: str


@dataclass(frozen=True)
class Recalled:
    """What only the program's transcript tells of a turn that gave no reply."""

    tokens: int
    withdrawn: bool
    """The program has taken the prompt back out of the conversation."""


class Ability(StrEnum):
    """What not every agent can do. A setting that needs one that the agent lacks is refused."""

    MODEL = "takes a model"
    EFFORT = "takes an effort"
    TOKENS = "reports tokens"
    COST = "reports cost"
    BLOCK_TOOLS = "blocks tools"
    PERMISSIONS = "asks permission"
    REMINDERS = "takes context reminders"
    INTERRUPT = "can be interrupted by protocol"


def place(environment: Mapping[str, str], variable: str, default: str) -> str:
    """The folder that a variable names, or else the default one within HOME."""
    return environment.get(variable) or f"{environment.get('HOME', '')}/{default}"


def flags(options: Mapping[str, str | None]) -> list[str]:
    return [f"{flag}={value}" for flag, value in options.items() if value]


def describe_exit(status: int, cause: str) -> str:
    how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    if cause.startswith("Traceback"):  # Python names the error last, and a list shows one line.
        cause = f"{cause.splitlines()[-1]}\n{cause}"
    return f"the agent {how}" + (f": {cause}" if cause else "")


class Dialect(ABC):
    """One turn with one program. Text in signals is raw: the caller redacts and bounds it."""

    program: ClassVar[str | None] = None
    """The executable that must be on PATH, unless the user gives the whole command."""
    abilities: ClassVar[frozenset[Ability]] = frozenset()
    run_for_real: ClassVar[str | None] = None
    """The version of the program that the tests drive, if they do."""
    acknowledges: ClassVar[bool] = True
    """Whether the program says that it has a prompt before it stores it."""

    def __init__(self, turn: AgentTurn) -> None:
        self.turn = turn

    @abstractmethod
    def argv(self) -> list[str]:
        """The command that starts the program, resuming the conversation if there is one."""

    def interactive_argv(self, conversation: str) -> list[str] | None:
        """The command that opens a conversation for a person. It must grant no permission."""
        return None

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Variables to set for the program, on top of those that it inherits."""
        return {}

    def state(self, environment: Mapping[str, str]) -> list[str]:
        """The program's own folders, which a sandbox must let it write."""
        return []

    def stdin(self) -> bytes | None:
        """The whole input of a program that runs once a turn. None for one that stays up."""
        return None

    def begin(self) -> list[Send]:
        """What to say before any output is heard. It is not asked of a turn that is to end."""
        return []

    @abstractmethod
    def hear(self, line: bytes) -> list[Signal]:
        """Translate one line of standard output. A line that makes no sense gives nothing."""

    def interrupt(self) -> list[Send]:
        """Ask the program to abandon the turn, if its protocol can at this point."""
        return []

    def steer(self, name: str, text: str) -> list[Send]:
        """Add words to the turn in flight without ending it, if the protocol can."""
        return []

    def is_background_result(self, line: bytes) -> bool:
        """Whether a line printed between turns shows the program beginning one by itself."""
        return False

    def lingering(self, unterminated: bytes) -> Replied | None:
        """The reply, if the output so far reads as a finished turn though the program runs on."""
        return None

    def exited(self, status: int, stderr: str) -> Replied | Failed:
        """Read the program's exit before the turn's end. A negative status is a signal."""
        return Failed(describe_exit(status, stderr))

    def transcripts(self, environment: Mapping[str, str]) -> Transcripts | None:
        """Where to look for the prompt, if the program dies without saying that it is stored."""
        return None

    def recall(self, transcript: Iterable[bytes]) -> Recalled | None:
        """Read a turn that gave no reply from the lines of `transcripts`, if that tells more."""
        return None


def parse(data: bytes | msgspec.Raw, shape: type | UnionType) -> Any:
    """The JSON as that shape, or None if it is anything else."""
    try:
        return msgspec.json.decode(str(data, errors="replace"), type=shape)
    except (msgspec.DecodeError, RecursionError):
        return None


def send(name: str, **message: object) -> Send:
    return Send(name, msgspec.json.encode(message) + b"\n")
