"""The parts of the protocol's messages that Treadle reads."""

from msgspec import Raw, Struct

from treadle.adapters.agents.wire import METHOD_NOT_FOUND, Count

AUTHENTICATION_REQUIRED = -32000
# With these codes a request was turned away. With any other it was taken up, and went wrong.
REFUSALS = (AUTHENTICATION_REQUIRED, -32002, -32600, METHOD_NOT_FOUND, -32602)

# The arguments that say most about a call to a tool, best first.
SUBJECTS = ("command", "filePath", "file_path", "pattern", "path", "url", "query", "description")
VERBS = {"execute": "Bash", "read": "Read", "edit": "Edit", "search": "Search", "fetch": "Fetch"}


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


class AcpLine(AcpShape):
    """A request has an id and a method, a reply only the id, a notification only the method."""

    id: int | str | None = None
    method: str | None = None
    params: Raw = Raw()
    result: Raw = Raw()
    error: AcpError | None = None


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


class AcpResult(AcpShape):
    agent_capabilities: Capabilities | None = None
    session_id: str | None = None
    config_options: list[AcpOption] | None = None
    stop_reason: str = ""
    usage: AcpUsage | None = None


class AcpContent(AcpShape):
    text: str = ""


class AcpChunk(AcpShape, tag_field="sessionUpdate", tag="agent_message_chunk"):
    content: AcpContent
    message_id: str | None = None


class Thought(AcpShape, tag_field="sessionUpdate", tag="agent_thought_chunk"):
    pass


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
