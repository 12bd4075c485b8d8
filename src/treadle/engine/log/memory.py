"""A log that keeps nothing on disk, for simulations."""

from collections.abc import Iterator, Sequence

from treadle.engine.log.groups import NO_TIP, Tip, accepted_records, settle
from treadle.engine.log.store import Append, Record, Rejected, Span


class MemoryLog:
    lanes = 1

    def __init__(self) -> None:
        self._records: list[Record] = []
        self._streams: dict[str, list[Record]] = {}
        self._causes: set[tuple[str, str]] = set()

    def append(self, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
        results = settle(appends, self.head(), self._tip, self.answered)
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
