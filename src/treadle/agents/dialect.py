"""What every agent adapter does: translate one turn to and from a program's own protocol.

A dialect does no I/O and is deterministic. A host that adopts a turn makes a new dialect and
feeds it the turn's output from the start, and it must give the same signals as the first one did.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from treadle.actors.agent import Activity, Agent


@dataclass(frozen=True)
class Turn:
    """What a dialect is told of the turn that it conducts."""

    agent: Agent
    folder: str
    prompt: str
    id: str
    """A UUID that is the same each time this turn is conducted, and no other turn's."""
    conversation: str | None
    """The program's own id for this session, once it holds a prompt of ours."""
    launching: bool
    """Whether the process starts with this turn, or has taken earlier ones."""


@dataclass(frozen=True)
class Send:
    """Write to the agent, once however often it is signalled.

    `name` is unique within the turn and fit for a file name. The prompt's is `PROMPT`.
    """

    name: str
    data: bytes


PROMPT = "prompt"


@dataclass(frozen=True)
class Identified:
    """The program named its session, and the model and effort that it really uses."""

    conversation: str
    model: str | None = None
    effort: str | None = None


@dataclass(frozen=True)
class Received:
    """The program has read the prompt. Once it is `stored`, the session can go on from it."""

    stored: bool


@dataclass(frozen=True)
class Spent:
    """Tokens used so far in this turn: input and output, without reads from the cache."""

    tokens: int


@dataclass(frozen=True)
class Replied:
    """The turn ended normally with this text."""

    text: str


@dataclass(frozen=True)
class Failed:
    """The turn ended without a reply. When `fatal`, trying again cannot help."""

    error: str
    fatal: bool = False


Signal = Send | Identified | Received | Activity | Spent | Replied | Failed


@dataclass(frozen=True)
class Transcripts:
    """A glob of the program's own files, one of which holds `mark` once the prompt is stored."""

    pattern: str
    mark: str


def describe_exit(status: int, cause: str) -> str:
    how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
    return f"the agent {how}" + (f": {cause}" if cause else "")


class Dialect(ABC):
    """One turn with one program. Text in signals is raw: the caller redacts and bounds it."""

    program: ClassVar[str | None] = None
    """The executable that must be on PATH, unless the user gives the whole command."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn

    @abstractmethod
    def argv(self) -> list[str]:
        """The command that starts the program, resuming the conversation if there is one."""

    def stdin(self) -> bytes | None:
        """The whole input of a program that runs once a turn. None for one that stays up."""
        return None

    def begin(self) -> list[Send]:
        """What to say before any output is heard."""
        return []

    @abstractmethod
    def hear(self, line: bytes) -> list[Signal]:
        """Translate one line of standard output. A line that makes no sense gives nothing."""

    def interrupt(self) -> list[Send]:
        """Ask the program to abandon the turn, if its protocol can at this point."""
        return []

    def lingering(self, unterminated: bytes) -> Replied | None:
        """The reply, if the output so far reads as a finished turn though the program runs on."""
        return None

    def exited(self, status: int, stderr: str) -> Replied | Failed:
        """Read the program's exit before the turn's end. A negative status is a signal."""
        return Failed(describe_exit(status, stderr))

    def transcripts(self, environment: Mapping[str, str]) -> Transcripts | None:
        """Where to look for the prompt, if the program dies without saying that it is stored."""
        return None
