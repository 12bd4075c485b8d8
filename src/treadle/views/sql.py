"""The SQL views that a log offers, defined once for SQLite and PostgreSQL.

Their names and columns are public: only ever add. Logs store them, so a change needs a new format.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from treadle.actors.settings import ITEM_MARK
from treadle.actors.track import events as e
from treadle.actors.track.values import Purpose
from treadle.engine.actor import Tagged, stored_name
from treadle.engine.log.upcasts import in_any_shape


class SqlDialect(NamedTuple):
    """What differs between the databases. Each `{}` is filled in."""

    events: str
    of_tracks: str
    time: str
    extract: str
    cast: str
    false: str
    count_if: str
    find: str
    create: tuple[str, ...]
    setup: tuple[str, ...] = ()


SQLITE = SqlDialect(
    events="events",
    of_tracks="stream GLOB 'track/*'",
    time="strftime('%Y-%m-%dT%H:%M:%fZ', e.time, 'unixepoch')",
    extract="json_extract(data, '$.{path}')",
    cast="{value}",  # Its JSON values have their types already.
    false="0",
    count_if="sum({condition})",
    find="instr",
    create=("DROP VIEW IF EXISTS {name}", "CREATE VIEW {name} AS {query}"),
)

# PostgreSQL reads no field of a document that has a NUL anywhere, and a check may print one.
FIELD_FUNCTION = r"""
CREATE OR REPLACE FUNCTION treadle.field(data text, path text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN replace(replace(data, '\\', '\u005c'), '\u0000', '\ufffd')::json
    #>> string_to_array(path, '.')"""

POSTGRES = SqlDialect(
    events="treadle.events",
    of_tracks="starts_with(stream, 'track/')",
    time="to_timestamp(e.time)",
    extract="treadle.field(data, '{path}')",
    cast="{value}::{kind}",
    false="false",
    count_if="count(*) FILTER (WHERE {condition})",
    find="strpos",
    create=("CREATE OR REPLACE VIEW treadle.{name} AS {query}",),
    setup=(FIELD_FUNCTION,),
)


def tracks(sql: SqlDialect) -> str:
    def conclusion(name: str) -> str:
        return newest(sql, f"conclusion.{name}", (e.TrackEnded, e.TrackResumed))

    def flag(name: str) -> str:
        return f"coalesce({sql.cast.format(value=conclusion(name), kind='boolean')}, {sql.false})"

    every = select(
        sql,
        (e.TrackStarted,),
        task=field(sql, "assignment.task"),
        workspace=field(sql, "assignment.workspace"),
        outcome=conclusion("outcome"),
        verified=flag("verified"),
        reason=conclusion("reason"),
        demonstrated=flag("demonstrated"),
    )
    return f"{every} AND e.stream = e.whole"


def turns(sql: SqlDialect) -> str:
    return select(
        sql,
        (e.TurnEnded,),
        **place(sql),
        ending=field(sql, "ending"),
        claim=field(sql, "claim"),
        seconds=field(sql, "seconds", "float8"),
        tokens=field(sql, "tokens", "bigint", "0"),
        cost=field(sql, "cost", "float8", "0.0"),
        run="e.run",
        item_track=item_track(),
    )


def checks(sql: SqlDialect) -> str:
    """Runs on the old code are left out, since a failure there is no failed check.

    So is an item's baseline, which repeats the results of the commit that it starts from.
    """
    latest_round = newest(sql, "purpose", (e.RoundStarted,), "AND version < e.version ")
    purpose = f"coalesce({latest_round}, '{Purpose.CLAIM}')"
    every = select(
        sql,
        (e.CheckFinished,),
        **place(sql),
        name=field(sql, "result.name"),
        passed=field(sql, "result.passed", "boolean"),
        attempt=field(sql, "result.attempt", "integer", "1"),
        seconds=field(sql, "result.seconds", "float8", "0.0"),
        summary=field(sql, "result.summary"),
        output=field(sql, "result.output", default="''"),
        run="e.run",
        purpose=purpose,
        tokens=field(sql, "result.tokens", "bigint", "0"),
        item_track=item_track(),
    )
    inherited = f"e.stream <> e.whole AND {purpose} = '{Purpose.BASELINE}'"
    return f"{every} AND {purpose} <> '{Purpose.OLD_CODE}' AND NOT ({inherited})"


def verdicts(sql: SqlDialect) -> str:
    reasons = (field(sql, path) for path in ("breach.reason", "reason", "unverified"))
    return select(
        sql,
        (e.ClaimAccepted, e.ClaimRejected, e.ClaimHeld),
        **place(sql),
        verdict="lower(substr(e.type, length('Claim') + 1))",
        reason=f"coalesce({', '.join(reasons)})",
        tree=field(sql, "tree"),
        run="e.run",
        item_track=item_track(),
    )


VIEWS: Mapping[str, Callable[[SqlDialect], str]] = {
    "tracks": tracks,
    "turns": turns,
    "checks": checks,
    "verdicts": verdicts,
}


@cache
def create_views(sql: SqlDialect) -> tuple[str, ...]:
    """The statements that make every view, or replace an older one."""
    queries = ((name, view(sql)) for name, view in VIEWS.items())
    made = (one.format(name=name, query=query) for name, query in queries for one in sql.create)
    return *sql.setup, *made


Kinds = tuple[type[Tagged], ...]


def select(sql: SqlDialect, kinds: Kinds, /, **columns: str) -> str:
    """A row for each event of these kinds. A column's SQL knows the event as `e`.

    The events of a parallel plan's item count as its track's, whose stream is `e.whole`.
    """
    whole = f"substr(stream, 1, {sql.find}(stream || '{ITEM_MARK}', '{ITEM_MARK}') - 1)"
    track = "substr(e.whole, length('track/') + 1)"
    columns = {"position": "e.position", "time": sql.time, "track": track} | columns
    listed = ",\n    ".join(f'{value} AS "{name}"' for name, value in columns.items())
    earlier_runs = sql.count_if.format(condition=type_in(e.RUN_BEGINNINGS))
    return f"""SELECT {listed}
FROM (
    SELECT *, {whole} AS whole,
        1 + {earlier_runs} OVER (PARTITION BY {whole} ORDER BY position) AS run
    FROM {sql.events} WHERE {sql.of_tracks} AND {type_in(kinds + e.RUN_BEGINNINGS)}
) e WHERE e.{type_in(kinds)}"""


def item_track() -> str:
    """`NAME--N` for an event of a parallel plan's item, and otherwise NULL."""
    return "CASE WHEN e.stream <> e.whole THEN substr(e.stream, length('track/') + 1) END"


def place(sql: SqlDialect) -> dict[str, str]:
    def number(path: str, kind: type[Tagged]) -> str:
        value = newest(sql, path, (kind,), "AND version < e.version ")
        return f"coalesce({sql.cast.format(value=value, kind='integer')}, 0)"

    return {
        "iteration": number("iteration", e.IterationStarted),
        "turn": number("number", e.TurnStarted),
    }


def newest(sql: SqlDialect, path: str, kinds: Kinds, bound: str = "") -> str:
    """A field of the stream's last event of these kinds, or NULL if a run has begun since."""
    return f"""(
        SELECT {extract(sql, path)} FROM {sql.events}
        WHERE stream = e.stream {bound}AND {type_in(kinds + e.RUN_BEGINNINGS)}
        ORDER BY version DESC LIMIT 1)"""


def field(sql: SqlDialect, path: str, kind: str = "text", default: str = "NULL") -> str:
    """Events leave their defaults out."""
    return f"coalesce({sql.cast.format(value=extract(sql, path), kind=kind)}, {default})"


def extract(sql: SqlDialect, path: str) -> str:
    return in_any_shape(path, lambda stored: sql.extract.format(path=stored))


def type_in(kinds: Kinds) -> str:
    return f"type IN ({', '.join(repr(stored_name(kind)) for kind in kinds)})"
