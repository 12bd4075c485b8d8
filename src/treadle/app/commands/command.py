"""What a command consists of: a request, who may give it, a handler and a reply.

The command line, the web page, MCP and the daemon's socket only translate. Each makes a `Caller`
and a request, calls the command, and shows the reply. Handlers block.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Annotated, Any, Generic, NamedTuple, Self, TypeVar, get_type_hints

from msgspec import Meta, Struct
from msgspec.structs import FieldInfo, fields

from treadle.actors.track import messages
from treadle.app import daemon
from treadle.app.authority import require_person
from treadle.app.settings.options import LIMIT_KEYS, OptionSpec
from treadle.app.tracks import Tracks
from treadle.engine.actor import Value
from treadle.errors import TreadleError
from treadle.text import values
from treadle.views.status import Status

TrackName = Annotated[str, Meta(description="The track's name.")]
Folder = Annotated[str, Meta(pattern=r"^/[^\x00]*$")]
Environment = dict[
    Annotated[str, Meta(pattern=r"^[^=\x00]+$")], Annotated[str, Meta(pattern=r"^[^\x00]*$")]
]
Flags = Mapping[str, Any]
"""Options by key. A way in reads each value with its `Option` before it calls the command."""

NO_FLAGS: Flags = {}

Offset = Annotated[int, Meta(ge=0, le=2**53)]
Ordinal = Annotated[int, Meta(ge=1, le=2**53)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]
UNLIMITED = 2**53  # A page size for a caller in this process, which wants everything.


class Interface(Enum):
    CLI = auto()
    WEB = auto()
    MCP = auto()
    IPC = auto()


class Caller(NamedTuple):
    tracks: Tracks
    interface: Interface
    by: str
    """Who is asking, as the log will say."""
    environment: Mapping[str, str] | None
    """None over IPC, since the daemon's environment is not its client's."""
    key: str | None = None
    """A command that is repeated with the same key acts once."""
    progress: Callable[[], None] = lambda: None
    """Called at each step of a slow command."""
    warn: Callable[[str], None] = lambda _: None
    """Called with a slow command's warnings as they arise. Its reply has them too."""

    @property
    def is_agent(self) -> bool:
        """An agent never answers for a person, or takes over what a person has set up."""
        return self.interface is Interface.MCP

    def flags_for_start(self, flags: Flags) -> Flags:
        """Only a terminal can host a track, so every other caller's goes to the daemon."""
        return flags if self.interface is Interface.CLI else {**flags, "detach": True}

    def environment_for(self, name: str, given: Mapping[str, str] | None) -> Mapping[str, str]:
        """The request's environment, or else the caller's, or else the one on file for a track."""
        from treadle.app import environments

        if known := given or self.environment:
            return known
        assignment = self.tracks.get(name).assignment
        if not self.tracks.machines.is_here(assignment.machine):
            return {}
        try:
            return environments.load(self.tracks.home, assignment)
        except TreadleError as error:
            raise TreadleError(
                f'{name} has no environment on file. Send this request again, with "environment".'
            ) from error

    def tell(self, name: str, message: messages.Command) -> "Done":
        """Record a message to a track."""
        return self.done(name, self.tracks.command(self.tracks.get(name).name, message, self.key))

    def find_host(self, name: str) -> None:
        """A person at the page expects a track to go on, and has no terminal to host it in."""
        if self.interface is Interface.WEB and self.environment:
            from treadle.app.starting.resume import hand_to_daemon

            hand_to_daemon(self.tracks, name, self.environment, self.by)

    def done(self, name: str, changed: bool, warnings: tuple[str, ...] = ()) -> "Done":
        return Done(self.tracks.status(self.tracks.get(name)), changed, warnings)


def message_type(class_name: str) -> str:
    return class_name.removesuffix("Request")


class CommandRequest(Value, frozen=True, tag=message_type, forbid_unknown_fields=True):
    """Also a message on the daemon's socket, so its `type` and its fields are public."""


class CommandReply(Value, frozen=True, tag=True):
    def ensure_host(self, tracks: Tracks) -> Self:
        """Start the daemon if the command has left it work, and give the reply as it is then."""
        return self


class Done(CommandReply, frozen=True):
    """The command is in the log. It has not `changed` anything if it was a repeat."""

    track: Status | None
    """None for an inbox item of a watch or a fleet."""
    changed: bool
    warnings: tuple[str, ...]

    @property
    def status(self) -> Status:
        assert self.track
        return self.track

    def ensure_host(self, tracks: Tracks) -> "Done":
        if self.track is None:
            daemon.ensure_running(tracks.home)
            return self
        warnings = self.warnings + daemon.ensure_hosted(tracks, self.track.name)
        return Done(tracks.status(tracks.get(self.track.name)), self.changed, warnings)


AGENT_SETTINGS = (
    *("agent", "model", "effort", "loop", "checks"),
    *LIMIT_KEYS,
)
"""What an agent may choose for work that it starts. None of them grants or loosens anything."""


class McpTool(NamedTuple):
    name: str
    """It is offered as `treadle_NAME`."""
    description: str | None = None
    """What the model reads. By default, the request's docstring."""
    options: Sequence[str] = ()
    """The only settings and terms that an agent may give, each as an argument."""
    takes_id: bool = False
    """It has an argument `id`, which is the caller's key."""


RequestT = TypeVar("RequestT", bound=CommandRequest)
ReplyT = TypeVar("ReplyT", bound=CommandReply)


class CommandAccess(Struct, frozen=True):
    """Who may give a command, and how. The daemon's socket offers every one."""

    person_only: str | None
    """Completes "only a person may". With None, so may a supervised agent or check, unless the
    handler finds that this request needs a person."""
    web: str | None = None
    """The path that takes it as a form. A parameter of the path is a field of the request."""
    mcp: McpTool | None = None
    withheld: Sequence[str] = ()
    """The fields that neither the web page nor MCP may set."""
    options: Mapping[str, Sequence[OptionSpec]] = {}
    """For each field of the type `Flags`, the options that it may hold."""
    read_only: bool = False
    needs_host: bool = True
    """It may leave work for a host."""
    slow: bool = False
    """It may take as long as a track's checks."""

    def __call__(
        self, handler: Callable[[Caller, RequestT], ReplyT]
    ) -> "CommandSpec[RequestT, ReplyT]":
        """Decorate a handler, whose annotations name its request and its reply."""
        return CommandSpec(self, handler)


command = CommandAccess


class CommandSpec(Generic[RequestT, ReplyT]):
    def __init__(
        self, access: CommandAccess, handler: Callable[[Caller, RequestT], ReplyT]
    ) -> None:
        self.access, self._handler = access, handler
        hints = get_type_hints(handler)
        self.request: type[RequestT] = hints["request"]
        self.reply: type[ReplyT] = hints["return"]

    @property
    def fields(self) -> list[FieldInfo]:
        """Those of the request that the web page and MCP may set."""
        return [one for one in fields(self.request) if one.name not in self.access.withheld]

    def __call__(self, caller: Caller, request: RequestT) -> ReplyT:
        """Record the command, or answer the query. This starts no host."""
        if self.access.person_only:
            require_person(caller.tracks.home, self.access.person_only)
        return self._handler(caller, request)

    def send(self, caller: Caller, request: RequestT) -> ReplyT:
        """The same, for a caller that hosts nothing itself, and so needs the daemon to."""
        reply = self(caller, request)
        return reply.ensure_host(caller.tracks) if self.access.needs_host else reply


def usable_text(text: str) -> str:
    try:
        return values.text(text)
    except ValueError as error:
        raise TreadleError(f"the text cannot be used: {error}.") from error
