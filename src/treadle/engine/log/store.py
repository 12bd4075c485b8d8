"""The contract of the log, the hashes and append rules that all logs share, and one in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import Enum, auto
from hashlib import blake2b
from typing import NamedTuple, Protocol
from zlib import crc32

from treadle.errors import TreadleError

Tip = tuple[int, str]
"""A stream's version and last hash."""

NO_TIP: Tip = (0, "")


class LogError(TreadleError):
    """The log cannot be read or written. Nothing in it was lost."""


class Record(NamedTuple):
    """One stored event. Versions count from 1 in each stream; positions order the whole log."""

    position: int
    stream: str
    version: int
    time: float
    cause: str
    """The id of the message that the event answers. Only the log calls it a cause."""
    type: str
    data: bytes
    """The event as JSON, exactly as it was hashed."""
    hash: str


class Span(NamedTuple):
    """All that a state needs of some events in a row. It is empty if the last is missing."""

    lines: bytes = b""
    """Their data, joined by newlines."""
    hash: str = ""
    """Of the last."""

    def follows(self, previous: str) -> bool:
        """Whether this is the data of all the events between that hash and its own."""
        checksum = _checksum(previous, self.lines.replace(b"\n", b""))
        return self.hash.endswith(f"-{checksum}")


class Fence(NamedTuple):
    """Holds while a stream is still at a version."""

    stream: str
    version: int


class Append(NamedTuple):
    """The events that one message produced, as (type, data). All are stored, or none."""

    stream: str
    expected: int
    time: float
    cause: str
    events: Sequence[tuple[str, bytes]]
    fence: Fence | None = None
    once: bool = False
    """Whether it conflicts with earlier events of the same cause in its stream."""
    previous: str | None = None
    """The stream's hash at the expected version, if that is known. It may spare a lookup."""


class Rejected(Enum):
    CONFLICT = auto()
    """The stream is not as expected, or has answered a cause that may act once."""
    FENCED = auto()
    """The fence no longer holds. This outranks a conflict."""


class Log(Protocol):
    """One thread may read while others append. Failures raise `LogError`."""

    lanes: int
    """How many threads may append at once."""

    def append(self, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
        """Store a group durably in one commit, in order. One rejection does not stop the rest."""

    def read(self, stream: str, after: int = 0) -> Iterator[Record]:
        """One stream's events past a version."""

    def span(self, stream: str, after: int, until: int) -> Span:
        """One stream's events past a version, up to and including another."""

    def scan(self, after: int = 0, prefixes: Sequence[str] = ("",)) -> Iterator[Record]:
        """The events past a position, of the streams whose names begin with one of the prefixes."""

    def at(self, stream: str, version: int) -> Record | None:
        """One event of a stream."""

    def last(self, stream: str) -> Record | None:
        """A stream's newest event."""

    def head(self) -> int:
        """The newest position, or 0."""

    def streams(self, prefix: str) -> list[str]:
        """The streams whose names begin with the prefix, oldest first."""

    def answered(self, stream: str, cause: str) -> bool:
        """Whether the message with this id has produced events in the stream."""

    def close(self) -> None: ...


def link(previous: str, stream: str, version: int, time: float, cause: str, data: bytes) -> str:
    """An event's hash, given that of the one before it in its stream ("" for the first)."""
    header = f"{previous}\n{stream}\n{version}\n{time:.6f}\n{cause}\n"
    digest = blake2b(header.encode() + data, digest_size=16).hexdigest()
    return f"{digest}-{_checksum(previous, data)}"


def _checksum(previous: str, data: bytes) -> str:
    """A CRC of all the stream's data so far. Unlike a digest, it takes many events in one step."""
    try:
        before = int(previous.partition("-")[2], 16)
    except ValueError:  # A first event, or a damaged hash that the digest will expose.
        before = 0
    return f"{crc32(data, before):08x}"


def resolve_appends(
    appends: Sequence[Append],
    head: int,
    tip: Callable[[str], Tip],
    answered: Callable[[str, str], bool],
) -> list[list[Record] | Rejected]:
    """`head`, `tip` and `answered` tell of the log before the group. Nothing is stored."""
    results: list[list[Record] | Rejected] = []
    moved: dict[str, Tip] = {}
    causes: set[tuple[str, str]] = set()
    for append in appends:
        stream, fence, cause = append.stream, append.fence, (append.stream, append.cause)
        version, previous = moved.get(stream) or tip(stream)
        if fence and fence.version != (moved.get(fence.stream) or tip(fence.stream))[0]:
            results.append(Rejected.FENCED)
        elif (
            version != append.expected
            or append.previous not in (previous, None)
            or (append.once and (cause in causes or answered(*cause)))
        ):
            results.append(Rejected.CONFLICT)
        else:
            results.append(records := seal(append, previous, head))
            if records:
                head, moved[stream] = records[-1].position, (records[-1].version, records[-1].hash)
                causes.add(cause)
    return results


def seal(append: Append, previous: str, position: int) -> list[Record]:
    """Turn an append into the records that follow a stream's last hash and the log's head."""
    stream, version, time, cause = append[:4]
    records = []
    for kind, data in append.events:
        position, version = position + 1, version + 1
        previous = link(previous, stream, version, time, cause, data)
        records.append(Record(position, stream, version, time, cause, kind, data, previous))
    return records


def accepted_records(results: Iterable[list[Record] | Rejected]) -> list[Record]:
    return [record for result in results if isinstance(result, list) for record in result]


class MemoryLog:
    lanes = 1

    def __init__(self) -> None:
        self._records: list[Record] = []
        self._streams: dict[str, list[Record]] = {}
        self._causes: set[tuple[str, str]] = set()

    def append(self, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
        results = resolve_appends(appends, self.head(), self._tip, self.answered)
        for record in accepted_records(results):
            self._records.append(record)
            self._streams.setdefault(record.stream, []).append(record)
            self._causes.add((record.stream, record.cause))
        return results

    def read(self, stream: str, after: int = 0) -> Iterator[Record]:
        return iter(self._streams.get(stream, [])[after:])

    def span(self, stream: str, after: int, until: int) -> Span:
        if (last := self.at(stream, until)) is None:
            return Span()
        return Span(b"\n".join(one.data for one in self._streams[stream][after:until]), last.hash)

    def scan(self, after: int = 0, prefixes: Sequence[str] = ("",)) -> Iterator[Record]:
        wanted = tuple(prefixes)
        return (record for record in self._records[after:] if record.stream.startswith(wanted))

    def at(self, stream: str, version: int) -> Record | None:
        return self._streams[stream][version - 1] if 0 < version <= self._tip(stream)[0] else None

    def last(self, stream: str) -> Record | None:
        records = self._streams.get(stream)
        return records[-1] if records else None

    def head(self) -> int:
        return len(self._records)

    def streams(self, prefix: str) -> list[str]:
        return [stream for stream in list(self._streams) if stream.startswith(prefix)]

    def answered(self, stream: str, cause: str) -> bool:
        return (stream, cause) in self._causes

    def close(self) -> None:
        """The events stay, so that a simulated host can die and another can take its place."""

    def _tip(self, stream: str) -> Tip:
        last = self.last(stream)
        return (last.version, last.hash) if last else NO_TIP
