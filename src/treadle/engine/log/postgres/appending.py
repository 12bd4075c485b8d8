"""A group is settled here, and committed in one statement if the log is still as was assumed.

Mostly the writers know their streams, so that statement is the only one.
"""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import uuid4

import msgspec

from treadle.engine.log.groups import NO_TIP, Tip, accepted_records, settle
from treadle.engine.log.postgres.connection import Connection
from treadle.engine.log.postgres.schema import STEPS
from treadle.engine.log.store import Append, Record, Rejected

_LOOK_UP = """
    SELECT asked.stream, asked.cause, version, hash, (
        SELECT true FROM treadle.events
        WHERE stream = asked.stream AND cause = asked.cause LIMIT 1)
    FROM json_to_recordset(%s::json) asked (stream text, cause text), LATERAL (
        SELECT version, hash FROM treadle.events WHERE stream = asked.stream
        ORDER BY version DESC LIMIT 1) tip"""

_COMMIT = "SELECT treadle.append(%s, %s, %s::json, %s::json)"

# This encodes as an object, where a tuple would not.
_Row = msgspec.defstruct("_Row", Record._fields)


class _Condition(msgspec.Struct):
    """That a stream is at a version, has this hash there, and has not answered this cause."""

    stream: str
    version: int
    hash: str | None = None
    cause: str | None = None


class AssumedState(NamedTuple):
    tips: dict[str, Tip]
    answered: set[tuple[str, str]]
    seen: bool
    """Whether the log has said so. If not, only a commit proves it."""


def append_group(writer: Connection, appends: Sequence[Append]) -> list[list[Record] | Rejected]:
    assumed = _assumed_by_writers(appends) or _look_up(writer, appends)
    while (results := _commit(writer, appends, assumed)) is None:
        assumed = _look_up(writer, appends)
    return results


def _assumed_by_writers(appends: Sequence[Append]) -> AssumedState | None:
    tips = {one.fence.stream: (one.fence.version, "") for one in appends if one.fence}
    for one in reversed(appends):
        if one.previous is None:
            return None
        tips[one.stream] = one.expected, one.previous
    return AssumedState(tips, set(), seen=False)


def _look_up(writer: Connection, appends: Sequence[Append]) -> AssumedState:
    asked = [{"stream": one.stream, "cause": one.cause} for one in appends]
    asked += [{"stream": one.fence.stream} for one in appends if one.fence]
    found = writer.rows(_LOOK_UP, [_json(asked)])
    tips = {one["stream"]: NO_TIP for one in asked} | {row[0]: row[2:4] for row in found}
    return AssumedState(tips, {row[:2] for row in found if row[4]}, seen=True)


def _commit(
    writer: Connection, appends: Sequence[Append], assumed: AssumedState
) -> list[list[Record] | Rejected] | None:
    """If the answer is lost, the statement is repeated and finds the commit by its id."""
    tips, answered, seen = assumed
    results = settle(appends, 0, tips.__getitem__, lambda *cause: cause in answered)
    if not (records := accepted_records(results)):
        return results if seen else None
    conditions = [
        _Condition(one.stream, *tips[one.stream], one.cause if one.once else None)
        for one, result in zip(appends, results, strict=True)
        if isinstance(result, list)
    ]
    only_read = tips.keys() - {one.stream for one in conditions}
    conditions += [_Condition(stream, tips[stream][0]) for stream in only_read]
    rows = [_Row(*one[:6], one.data.decode(), one.hash) for one in records]
    match writer.rows(_COMMIT, (len(STEPS), uuid4(), _json(conditions), _json(rows))):
        case [(int(head),)]:  # The records' positions count from the start of the group.
            return [
                [Record(head + r[0], *r[1:]) for r in one] if isinstance(one, list) else one
                for one in results
            ]
    return None


def _json(value: object) -> str:
    """One JSON parameter is many times cheaper for psycopg than arrays are."""
    return msgspec.json.encode(value).decode()
