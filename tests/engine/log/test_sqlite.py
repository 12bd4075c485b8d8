import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from treadle.engine.log.sqlite import log as sqlite
from treadle.engine.log.sqlite.log import SqliteLog
from treadle.engine.log.store import Append, LogError

PRELUDE = """
import os, sys
from pathlib import Path
from treadle.engine.log.sqlite import log as sqlite
from treadle.engine.log.sqlite.log import SqliteLog
from treadle.engine.log.store import Append
path = Path(sys.argv[1])

def append_three(log):
    last = log.last("a")
    event = ("Noted", b"{}")
    [result] = log.append([Append("a", last.version if last else 0, 0.0, "m", [event] * 3)])
    return isinstance(result, list) and result[-1].version
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?#% home" / "log.db"


@pytest.fixture
def log(path):
    with closing(SqliteLog(path)) as log:
        yield log


def start(script, path):
    command = [sys.executable, "-c", PRELUDE + script, path]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def note(log, stream, data=b'{"n":1}', count=1, cause="m"):
    last = log.last(stream)
    events = [("Noted", data)] * count
    return log.append([Append(stream, last.version if last else 0, 0.0, cause, events)])[0]


def by_hand(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def versions(path):
    with closing(SqliteLog(path)) as log:
        return [record.version for record in log.read("a")]


def assert_refused_untouched(path, words):
    before = path.read_bytes()
    with pytest.raises(LogError, match=words) as raised:
        versions(path)
    assert str(path) in str(raised.value)
    assert path.read_bytes() == before


@contextmanager
def disk_of(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_log_is_private_durable_and_easy_to_query(log, path):
    note(log, "a")
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
    assert by_hand(path, "PRAGMA journal_mode") == [("wal",)]
    assert log._writer.execute("PRAGMA synchronous").fetchall() == [(2,)]
    assert by_hand(path, "SELECT data, json_extract(data, '$.n') FROM events") == [('{"n":1}', 1)]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET data = '{}'",
        "DELETE FROM events",
        "REPLACE INTO events VALUES (1, 'b', 1, 0, '', '', '', '')",
        "REPLACE INTO events VALUES (2, 'a', 1, 0, '', '', '', '')",
    ],
)
def test_history_cannot_be_rewritten_by_hand(log, path, statement):
    note(log, "a")
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        by_hand(path, statement)


def test_worker_threads_append_while_another_reads(log):
    appends = [[Append("a", n, 0.0, "m", [("Noted", b"{}")])] for n in range(50)]
    seen = []
    with ThreadPoolExecutor(1) as worker:
        for _ in worker.map(log.append, appends):
            seen += [record.position for record in log.scan(len(seen), ["a"])]
    assert seen == list(range(1, 51))


def test_opening_a_current_log_does_not_import_sqlite_utils(log, path):
    process = start("SqliteLog(path); print('sqlite_utils' in sys.modules)", path)
    assert process.communicate()[0] == "False\n"


def test_processes_that_race_to_create_and_append_each_win_different_versions(path):
    script = """
import sqlite_utils
print(flush=True); input()
log = SqliteLog(path)
won = []
while len(won) < 10:
    won += filter(None, [append_three(log)])
print(*won)
"""
    racers = [start(script, path) for _ in range(6)]
    for racer in racers:
        racer.stdout.readline()
    for racer in racers:
        print(file=racer.stdin, flush=True)
    won = [int(version) for racer in racers for version in racer.communicate()[0].split()]
    assert sorted(won) == list(range(3, 181, 3))
    assert versions(path) == list(range(1, 181))


def test_a_kill_during_appends_loses_nothing_acknowledged_and_splits_no_append(path):
    script = "log = SqliteLog(path)\nwhile True: print(append_three(log), flush=True)"
    for lines in (1, 7, 40):
        with start(script, path) as process:
            acknowledged = [process.stdout.readline() for _ in range(lines)]
            process.kill()
            acknowledged += process.stdout.read().split()
        stored = versions(path)
        assert stored == list(range(1, len(stored) + 1))
        assert len(stored) >= int(acknowledged[-1])
        assert len(stored) % 3 == 0


@pytest.mark.parametrize(
    "trap",
    [
        "SqliteLog._enable_wal = die",
        "SqliteLog._transaction = die",
        "sqlite.STEPS.append(die)",
    ],
)
def test_a_kill_during_creation_is_harmless(path, trap):
    with start(f"def die(_): os.kill(os.getpid(), 9)\n{trap}\nSqliteLog(path)", path) as process:
        assert process.wait() == -9
    with closing(SqliteLog(path)) as log:
        note(log, "a")
    assert versions(path) == [1]
    assert by_hand(path, "PRAGMA journal_mode") == [("wal",)]


def test_a_full_disk_stores_nothing_of_an_append_and_the_log_goes_on_afterwards(log, path):
    note(log, "a")
    before = path.read_bytes()
    with disk_of(200_000), pytest.raises(LogError, match="Free some space"):
        note(log, "a", b'"%s"' % (b"x" * 1000), count=500)
    assert path.read_bytes() == before
    note(log, "a")
    assert versions(path) == [1, 2]


def test_a_log_that_a_full_disk_left_unfinished_is_finished_later(path):
    with disk_of(8192), pytest.raises(LogError, match="Free some space"):
        SqliteLog(path)
    assert versions(path) == []


def test_a_writer_that_never_lets_go_is_named(log, path, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.01)
    with closing(sqlite3.connect(path)) as rival, closing(SqliteLog(path)) as impatient:
        rival.execute("BEGIN IMMEDIATE")
        with pytest.raises(LogError, match="Another process holds it"):
            note(impatient, "a")


def test_a_newer_format_is_refused_even_with_commits_still_in_its_wal(path):
    script = "SqliteLog(path)._writer.execute('PRAGMA user_version = 99') and os._exit(0)"
    start(script, path).communicate()
    assert_refused_untouched(path, "format 99.*Upgrade Treadle")


def test_a_log_that_a_newer_treadle_migrates_while_it_is_open_is_not_written(log, path):
    by_hand(path, "PRAGMA user_version = 99")
    with pytest.raises(LogError, match="Upgrade Treadle"):
        note(log, "a")


def test_another_programs_database_is_refused(tmp_path):
    by_hand(tmp_path / "log.db", "CREATE TABLE events (name)")
    assert_refused_untouched(tmp_path / "log.db", "another program's database")


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"Dear diary,\n",
        lambda content: content[: len(content) // 2],
        lambda content: content[:4096] + b"\xee" * (len(content) - 4096),
        lambda content: content.replace(b"CREATE TABLE", b"CREATE \xffABLE"),
    ],
    ids=["text", "truncated", "overwritten", "schema"],
)
def test_a_damaged_file_is_refused(log, path, damage):
    note(log, "a", count=300)
    log.close()
    path.write_bytes(damage(path.read_bytes()))
    assert_refused_untouched(path, "damaged.*move it aside")


def test_text_damaged_into_invalid_utf8_does_not_hide_other_streams(log, path):
    note(log, "a", b'"fragile"', cause="fragile")
    intact = note(log, "b")
    log.close()
    path.write_bytes(path.read_bytes().replace(b"fragile", b"fra\xffile"))
    with closing(SqliteLog(path)) as reopened:
        damaged, *rest = reopened.scan()
    assert damaged.data == b'"fra\xffile"'
    assert rest == intact


def test_a_read_only_folder_is_named():
    with tempfile.TemporaryDirectory() as name:  # Unlike tmp_path, another user can reach it.
        folder = Path(name)
        SqliteLog(folder / "log.db").close()
        (folder / "log.db").chmod(0o444)
        folder.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Root ignores permissions.
        try:
            assert_refused_untouched(folder / "log.db", "writable")
            with pytest.raises(LogError, match=r"cannot create.*writable"):
                SqliteLog(folder / "new.db")
        finally:
            os.seteuid(user)


def test_an_older_log_is_migrated_once_and_stays_append_only(log, path, monkeypatch):
    def rename_noted(db):
        db.execute("UPDATE events SET type = type || 'Again'")

    note(log, "a")
    monkeypatch.setattr(sqlite, "STEPS", [*sqlite.STEPS, rename_noted])
    assert versions(path) == versions(path) == [1]
    assert by_hand(path, "SELECT type FROM events") == [("NotedAgain",)]
    assert by_hand(path, "PRAGMA user_version") == [(len(sqlite.STEPS),)]
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        by_hand(path, "DELETE FROM events")


def test_newer_events_raise_the_format_and_reading_does_not(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sqlite, "STEPS", sqlite.STEPS[:1])
        with closing(SqliteLog(path)) as old:
            note(old, "a")
    with closing(SqliteLog(path)) as log:
        assert log.head() == 1
        assert by_hand(path, "PRAGMA user_version") == [(1,)]
        note(log, "b")
    assert by_hand(path, "PRAGMA user_version") == [(len(sqlite.STEPS),)]


def test_a_migration_that_fails_changes_nothing(log, path, monkeypatch):
    def empty(db):
        db.execute("DELETE FROM events")

    def fail(db):
        db.execute("SELECT * FROM nowhere")

    note(log, "a")
    log.close()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite, "STEPS", [*sqlite.STEPS, empty, fail])
        assert_refused_untouched(path, "nowhere")
    assert versions(path) == [1]
