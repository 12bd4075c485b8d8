"""The PostgreSQL schema, as the steps that build it. A log's format is the number applied."""

from collections.abc import Sequence

from treadle.engine.log.postgres.connection import Connection
from treadle.engine.log.store import LogError

CHANNEL = "treadle_events"
CACHE_CHANNEL = "treadle_commons"
LISTENER = "treadle host"
"""The application name of the connection on which a host listens."""

LOCK = f"pg_advisory_xact_lock({int.from_bytes(b'Trdl')})"
"""Writers take turns, so positions have no gaps and commit in order: no reader can miss one."""

EVENTS = """
CREATE SCHEMA IF NOT EXISTS treadle;
CREATE TABLE treadle.format (version integer NOT NULL, copying boolean NOT NULL DEFAULT false);
INSERT INTO treadle.format VALUES (0);

CREATE TABLE treadle.events (
    position bigint PRIMARY KEY,
    stream text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    time double precision NOT NULL,
    cause text COLLATE "C" NOT NULL,
    type text NOT NULL,
    data text NOT NULL,
    hash text NOT NULL,
    commit_id uuid,
    UNIQUE (stream, version)
);
CREATE INDEX events_by_cause ON treadle.events (stream, cause);
CREATE INDEX events_first ON treadle.events (stream) WHERE version = 1;

CREATE FUNCTION treadle.refuse() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN RAISE 'the log is append-only'; END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON treadle.events
EXECUTE FUNCTION treadle.refuse();
"""

LEASES = """
CREATE TABLE treadle.leases (
    host text PRIMARY KEY,
    length interval NOT NULL,
    since timestamptz NOT NULL,
    renewed timestamptz NOT NULL,
    stopped boolean NOT NULL DEFAULT false,
    card text NOT NULL
);
"""

# A cache. Unlogged, it costs no sync to write, and a crash or a failover empties it.
SHARED_CACHE = """
CREATE UNLOGGED TABLE treadle.commons (
    key text PRIMARY KEY,
    at double precision NOT NULL DEFAULT 0,
    content bytea NOT NULL DEFAULT '',
    claimed double precision NOT NULL DEFAULT 0
);
"""

APPEND = f"""
-- Gives the position before the first record, or NULL if a stream is not as the writer supposed.
CREATE OR REPLACE FUNCTION treadle.append(known integer, id uuid, tips json, records json)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    head bigint;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    PERFORM {LOCK};
    IF (SELECT version FROM treadle.format) > known THEN
        RAISE 'a newer Treadle has changed its format. Upgrade Treadle';
    END IF;
    IF EXISTS (
        SELECT FROM json_to_recordset(tips)
            supposed (stream text, version bigint, hash text, cause text)
        LEFT JOIN LATERAL (
            SELECT version, hash FROM treadle.events WHERE stream = supposed.stream
            ORDER BY version DESC LIMIT 1) tip ON true
        WHERE supposed.version <> coalesce(tip.version, 0) OR supposed.hash <> tip.hash OR (
            SELECT true FROM treadle.events
            WHERE stream = supposed.stream AND cause = supposed.cause LIMIT 1)
    ) THEN
        -- What moved the stream may be this very commit, if the answer to it was lost.
        RETURN (
            SELECT position - 1 FROM treadle.events WHERE stream = records->0->>'stream'
                AND version = (records->0->>'version')::bigint AND commit_id = id);
    END IF;
    SELECT coalesce(max(position), 0) INTO head FROM treadle.events;
    INSERT INTO treadle.events
    SELECT head + position, stream, version, time, cause, type, data, hash, id
    FROM json_populate_recordset(NULL::treadle.events, records);
    NOTIFY {CHANNEL};
    RETURN head;
END $$;
"""

# No table changes. The higher format keeps out releases that would misread the events.
NEWER_EVENTS = ""

# Only ever add to the end.
STEPS = [EVENTS + LEASES, SHARED_CACHE, APPEND, NEWER_EVENTS, NEWER_EVENTS, NEWER_EVENTS]

# These wait for the first append, so that to look at a log does not shut an older release out.
ONLY_FOR_WRITING = {NEWER_EVENTS}


def is_readable(version: int) -> bool:
    return ONLY_FOR_WRITING.issuperset(STEPS[version:])


def format_of(connection: Connection) -> int:
    """0 if the database holds no log. Refuses one that is not ours to write."""
    tables = "SELECT FROM pg_tables WHERE schemaname = 'treadle' AND tablename = 'format'"
    if not connection.rows(f"SELECT EXISTS ({tables})")[0][0]:
        return 0
    [(version,)] = connection.rows("SELECT version FROM treadle.format")
    if version > len(STEPS):
        raise LogError(
            f"the log {connection.url} has format {version}, and this Treadle knows formats up to "
            f"{len(STEPS)}. Upgrade Treadle."
        )
    return int(version)


def migrate(connection: Connection, views: Sequence[str]) -> None:
    """Apply the missing steps. Of several processes that try at once, the first does it."""
    create_views = "".join(f"{statement};" for statement in views)
    while (version := format_of(connection)) < len(STEPS):
        connection.rows(f"""
            DO $step$ BEGIN
                PERFORM {LOCK};
                IF EXISTS (
                    SELECT FROM pg_tables WHERE schemaname = 'treadle' AND tablename = 'format'
                ) THEN
                    IF (SELECT version FROM treadle.format) > {version} THEN RETURN; END IF;
                END IF;
                {STEPS[version]}
                {create_views}
                UPDATE treadle.format SET version = {version + 1};
            END $step$""")
