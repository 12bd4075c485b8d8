"""A real PostgreSQL on a private loopback port. Tests that use it are `heavy`.

project.environment["TREADLE_LOG"] = database   # The URL of a new, empty database.
postgres.restart()                              # Or `with postgres.away(): ...`
postgres.sql(database, "SELECT count(*) FROM treadle.events")
"""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.waiting import wait_until

PASSWORD = "made-up-Pa55word"
CACHE = Path(__file__).parents[2] / ".cache/postgres/bin"


def find_programs():
    """Where tools/setup.sh looks."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    found = shutil.which(
        "initdb", path=os.pathsep.join(map(str, [*debian, *os.get_exec_path(), CACHE]))
    )
    assert found, "PostgreSQL is not installed. `tools/test --all` installs it."
    return Path(found).resolve().parent


class Postgres:
    def __init__(self, folder, durable):
        self._programs, self._folder, self._durable = find_programs(), folder, durable
        self._numbers, self._server = itertools.count(), None
        self._options = {"cwd": folder, "env": {"PATH": os.defpath}, "stdin": subprocess.DEVNULL}
        (folder / "password").write_text(PASSWORD)
        if os.getuid() == 0:  # PostgreSQL does not run as root.
            nobody = pwd.getpwnam("nobody")
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        flags = "-D data -U treadle -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N"
        subprocess.check_output([self._programs / "initdb", *flags.split()], **self._options)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def url(self, name="postgres"):
        return f"postgresql://treadle:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def create(self):
        """Give the URL of a new database."""
        name = f"log{next(self._numbers)}"
        self.sql(self.url(), f"CREATE DATABASE {name}")
        return self.url(name)

    def sql(self, url, statement, values=None):
        import psycopg

        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement, values)
            return cursor.fetchall() if cursor.description else []

    def start(self):
        flags = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        flags += [] if self._durable else ["-F"]
        output = self._folder / "output"
        with output.open("ab") as file:
            self._server = subprocess.Popen(
                [self._programs / "postgres", *flags], stdout=file, stderr=file, **self._options
            )
        wait_until(self._answers, output.read_text)

    def stop(self):
        """As a crash does: no connection is waited for, and the next start recovers."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait()

    @contextmanager
    def away(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def restart(self):
        self.stop()
        self.start()

    def _answers(self):
        import psycopg

        assert self._server.poll() is None, (self._folder / "output").read_text()
        with suppress(psycopg.OperationalError):
            return self.sql(self.url(), "SELECT 1")


@contextmanager
def running(durable=False):
    # pytest's own folders are closed to the user that the server may run as.
    with tempfile.TemporaryDirectory(prefix="treadle-postgres-", dir="/tmp") as folder:
        server = Postgres(Path(folder), durable)
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    with running() as server:
        yield server


@pytest.fixture
def database(postgres):
    return postgres.create()
