"""The SQLite views, for PostgreSQL, with the same names and columns: only ever add."""

from treadle.engine.log.sqlite.views import RUN_BEGINNINGS
from treadle.engine.log.upcasts import in_any_shape

# PostgreSQL reads no field of a document that has a NUL anywhere, and a check may print one.
FIELD = r"""
CREATE OR REPLACE FUNCTION treadle.field(data text, path text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN replace(replace(data, '\\', '\u005c'), '\u0000', '\ufffd')::json
    #>> string_to_array(path, '.');
"""


def extract(path: str) -> str:
    return in_any_shape(path, lambda stored: f"treadle.field(data, '{stored}')")


def field(path: str, kind: str = "text", default: str = "NULL") -> str:
    return f"coalesce({extract(path)}::{kind}, {default})"


def newest(path: str, kinds: str, bound: str = "true") -> str:
    return f"""(
        SELECT {extract(path)} FROM treadle.events
        WHERE stream = e.stream AND {bound} AND type IN ({kinds}, {RUN_BEGINNINGS})
        ORDER BY version DESC LIMIT 1)"""


def latest(path: str, kind: str) -> str:
    return f"coalesce({newest(path, repr(kind), 'version < e.version')}::integer, 0)"


def conclusion(name: str) -> str:
    return newest(f"conclusion.{name}", "'TrackEnded', 'TrackResumed'")


def select(kinds: str, **columns: str) -> str:
    listed = ", ".join(f'{sql} AS "{name}"' for name, sql in columns.items())
    types = ", ".join(map(repr, kinds.split()))
    return f"""
SELECT e.position, to_timestamp(e.time) AS time, substr(e.stream, length('track/') + 1) AS track,
    {listed}
FROM (
    SELECT *, 1 + count(*) FILTER (WHERE type IN ({RUN_BEGINNINGS}))
        OVER (PARTITION BY stream ORDER BY version) AS run
    FROM treadle.events
    WHERE starts_with(stream, 'track/') AND type IN ({types}, {RUN_BEGINNINGS})
) e WHERE e.type IN ({types})"""


PLACE = {
    "iteration": latest("iteration", "IterationStarted"),
    "turn": latest("number", "TurnStarted"),
}

VIEWS = {
    "tracks": select(
        "TrackStarted",
        task=field("assignment.task"),
        workspace=field("assignment.workspace"),
        outcome=conclusion("outcome"),
        verified=f"coalesce({conclusion('verified')}::boolean, false)",
        reason=conclusion("reason"),
    ),
    "turns": select(
        "TurnCounted",
        **PLACE,
        ending=field("ending"),
        claim=field("claim"),
        seconds=field("seconds", "float8"),
        tokens=field("tokens", "bigint", "0"),
        cost=field("cost", "float8", "0"),
        run="e.run",
    ),
    "checks": select(
        "CheckFinished",
        **PLACE,
        name=field("result.name"),
        passed=field("result.passed", "boolean"),
        attempt=field("result.attempt", "integer", "1"),
        seconds=field("result.seconds", "float8", "0"),
        summary=field("result.summary"),
        output=field("result.output", "text", "''"),
        run="e.run",
    ),
    "verdicts": select(
        "ClaimAccepted ClaimRejected ClaimHeld",
        **PLACE,
        verdict="lower(substr(e.type, length('Claim') + 1))",
        reason=field("breach.reason", "text", field("reason", "text", field("unverified"))),
        tree=field("tree"),
        run="e.run",
    ),
}

CREATE_VIEWS = FIELD + "".join(
    f"CREATE OR REPLACE VIEW treadle.{name} AS {query};" for name, query in VIEWS.items()
)
