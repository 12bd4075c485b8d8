"""The export: one track as JSON Lines. A header, the events, the diffs, and a last line.

Its fields are a storage format.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from hashlib import blake2b
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from treadle.adapters.replay.lines import lines_of
from treadle.engine.log.store import Append, Log, Record, Rejected, link
from treadle.errors import TreadleError

FORMAT = 4  # It rises with the log's, when an older release would misread the events.


class ExportLine(msgspec.Struct, frozen=True, tag_field="treadle"):
    pass


class HeaderLine(ExportLine, frozen=True, tag="export"):
    format: int
    track: str


class EventLine(ExportLine, frozen=True, tag="event"):
    position: int
    stream: str
    version: int
    time: float
    cause: str
    type: str
    data: msgspec.Raw
    hash: str


class Diff(ExportLine, frozen=True, tag="diff"):
    """What an iteration changed, from the tree last accepted before it to its own last tree."""

    iteration: int
    position: int
    """Of the event that began it, since iterations count from 1 again in each run."""
    old: str
    new: str
    patch: str
    omitted: str = ""
    """What the patch lacks, and why."""


class EndLine(ExportLine, frozen=True, tag="end"):
    hashes: dict[str, str]
    diffs: int
    diffs_hash: str


class Export(NamedTuple):
    track: str
    records: Sequence[Record]
    diffs: Sequence[Diff] = ()

    @property
    def end(self) -> EndLine:
        hashes = {record.stream: record.hash for record in self.records}
        diffs = [(d.iteration, d.position, d.old, d.new, d.patch, d.omitted) for d in self.diffs]
        digest = blake2b(msgspec.json.encode(diffs), digest_size=16).hexdigest()
        return EndLine(hashes, len(diffs), digest)


class BadExport(TreadleError):
    def __init__(self, where: object, fault: str) -> None:
        super().__init__(f"{where}: {fault}. Export or copy it again, and do not edit it.")


def encode(export: Export) -> Iterator[bytes]:
    events = (EventLine(*one[:6], msgspec.Raw(one.data), one.hash) for one in export.records)
    for line in (HeaderLine(FORMAT, export.track), *events, *export.diffs, export.end):
        yield msgspec.json.encode(line) + b"\n"


def is_export(path: Path) -> bool:
    """Whether it means to be one. A damaged export must not pass for a trajectory."""
    with closing(lines_of(path)) as lines:
        return any('"treadle":' in line.text for line in islice(lines, 1))


def read(path: Path) -> Export:
    """The whole export, with every hash checked."""
    lines = decoded(path)
    _, header = next(lines, (path, None))
    if not isinstance(header, HeaderLine):
        raise BadExport(path, "it does not begin with an export's header")
    if header.format > FORMAT:
        raise TreadleError(
            f"{path} has format {header.format}, and this Treadle knows formats up to {FORMAT}. "
            "Upgrade Treadle."
        )
    records: list[Record] = []
    diffs: list[Diff] = []
    hashes: dict[str, str] = {}
    export = Export(header.track, records, diffs)
    for where, line in lines:
        match line:
            case EventLine(position, stream, version, time, cause, kind, raw, stored):
                data = bytes(raw)
                hashes[stream] = link(hashes.get(stream, ""), stream, version, time, cause, data)
                if hashes[stream] != stored:
                    raise BadExport(where, f"event {position} of {stream} does not match its hash")
                if records and position <= records[-1].position:
                    raise BadExport(where, f"event {position} of {stream} is out of order")
                records.append(Record(position, stream, version, time, cause, kind, data, stored))
            case Diff():
                diffs.append(line)
            case EndLine() if line != export.end or f"track/{header.track}" not in hashes:
                raise BadExport(where, "events or diffs are missing, or a diff has been changed")
            case EndLine() if not next(lines, None):
                return export
            case _:
                raise BadExport(where, "more than one export is in the file")
    raise BadExport(path, "the file is cut short, before its last line")


def decoded(path: Path) -> Iterator[tuple[str, ExportLine]]:
    decoder = msgspec.json.Decoder(HeaderLine | EventLine | Diff | EndLine)
    lines = lines_of(path)
    for number, text in lines:
        where = f"{path}, line {number}"
        try:
            yield where, decoder.decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            torn = not isinstance(error, msgspec.ValidationError) and not next(lines, None)
            raise BadExport(where, "the file is cut short" if torn else str(error)) from error


def restore(export: Export, log: Log) -> None:
    """Put the events in a log that has none of their streams. Only their positions change."""
    if any(map(log.last, export.end.hashes)):
        raise TreadleError(
            f'the log has a track named "{export.track}" already. '
            "Set TREADLE_HOME to an empty folder."
        )
    if any(isinstance(result, Rejected) for result in log.append(appends_of(export.records))):
        raise TreadleError(
            f'another process is writing "{export.track}". Set TREADLE_HOME to an empty folder.'
        )


def appends_of(records: Sequence[Record]) -> list[Append]:
    return [Append(r.stream, r.version - 1, r.time, r.cause, [(r.type, r.data)]) for r in records]
