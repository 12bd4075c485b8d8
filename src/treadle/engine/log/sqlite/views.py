"""SQL views for people who query log.db. Their names and columns are public: only ever add."""

from treadle.engine.log.upcasts import in_any_shape

RUN_BEGINNINGS = "'TrackRestarted', 'ErrandStarted'"


def extract(path: str) -> str:
    return in_any_shape(path, lambda stored: f"json_extract(data, '$.{stored}')")


def field(path: str, default: str = "NULL") -> str:
    """Events leave their defaults out."""
    return f"coalesce({extract(path)}, {default})"


def latest(path: str, kind: str, default: str = "NULL") -> str:
    """A field of the stream's last event of a type before this one, in the same run."""
    return f"""coalesce((
        SELECT {extract(path)} FROM events
        WHERE stream = e.stream AND version < e.version AND type IN ('{kind}', {RUN_BEGINNINGS})
        ORDER BY version DESC LIMIT 1), {default})"""


def conclusion(name: str) -> str:
    return f"""(
        SELECT {extract(f"conclusion.{name}")} FROM events
        WHERE stream = e.stream AND type IN ('TrackEnded', 'TrackResumed', {RUN_BEGINNINGS})
        ORDER BY version DESC LIMIT 1)"""


def select(kinds: str, **columns: str) -> str:
    common = {
        "position": "e.position",
        "time": "strftime('%Y-%m-%dT%H:%M:%fZ', e.time, 'unixepoch')",
        "track": "substr(e.stream, length('track/') + 1)",
    }
    listed = ",\n    ".join(f'{sql} AS "{name}"' for name, sql in (common | columns).items())
    types = ", ".join(f"'{kind}'" for kind in kinds.split())
    return f"""SELECT {listed}
FROM (
    SELECT *, 1 + sum(type IN ({RUN_BEGINNINGS})) OVER (PARTITION BY stream ORDER BY version) AS run
    FROM events WHERE stream GLOB 'track/*' AND type IN ({types}, {RUN_BEGINNINGS})
) e WHERE e.type IN ({types})"""


PLACE = {
    "iteration": latest("iteration", "IterationStarted", "0"),
    "turn": latest("number", "TurnStarted", "0"),
}

VIEWS = {
    "tracks": select(
        "TrackStarted",
        task=field("assignment.task"),
        workspace=field("assignment.workspace"),
        outcome=conclusion("outcome"),
        verified=f"coalesce({conclusion('verified')}, 0)",
        reason=conclusion("reason"),
    ),
    "turns": select(
        "TurnCounted",
        **PLACE,
        ending=field("ending"),
        claim=field("claim"),
        seconds=field("seconds"),
        tokens=field("tokens", "0"),
        cost=field("cost", "0.0"),
        run="e.run",
    ),
    "checks": select(
        "CheckFinished",
        **PLACE,
        name=field("result.name"),
        passed=field("result.passed"),
        attempt=field("result.attempt", "1"),
        seconds=field("result.seconds", "0.0"),
        summary=field("result.summary"),
        output=field("result.output", "''"),
        run="e.run",
    ),
    "verdicts": select(
        "ClaimAccepted ClaimRejected ClaimHeld",
        **PLACE,
        verdict="lower(substr(e.type, length('Claim') + 1))",
        reason=field("breach.reason", field("reason", field("unverified"))),
        tree=field("tree"),
        run="e.run",
    ),
}
