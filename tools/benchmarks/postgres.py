"""Appending a real track's events to PostgreSQL, beside inserts of one a commit."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import psycopg
import trio

from tests.support.postgres import running
from tools.benchmarks.events import ACTORS, APPENDS, append_to
from tools.benchmarks.harness import Figure, Project, medians
from tools.benchmarks.logs import MODEL, fill
from treadle.actors.track.actor import TRACK
from treadle.adapters.home import Home
from treadle.adapters.log import open_log
from treadle.engine.log.store import Record
from treadle.engine.log.url import Url
from treadle.engine.replica import decode


def measure(scratch: Path) -> Iterator[Figure]:
    project = Project(scratch, {})
    fill(project, iterations=20, tracks=1)
    with closing(open_log(Home(project.home).log)) as log:
        model = list(log.read(TRACK.stream(MODEL)))[:APPENDS]
    with running(durable=True) as server:
        ours, plain = medians(
            [lambda: hosted(server.create(), model), lambda: inserted(server.create(), model)]
        )
    yield Figure("append, treadle", ACTORS * APPENDS / ours, "events/s")
    yield Figure("append, one insert a commit", ACTORS * APPENDS / plain, "events/s")
    yield Figure("append, ratio", plain / ours, "times", at_least=5)


def hosted(url: str, model: list[Record]) -> float:
    with closing(open_log(Url.parse(url, "the URL"))) as log:
        return trio.run(append_to, log, [decode(TRACK, record) for record in model])


def inserted(url: str, model: list[Record]) -> float:
    """Into the same table, from one connection, with no decision, hash or check."""
    open_log(Url.parse(url, "the URL")).close()
    rows = [(f"echo/{n}", *r[2:6], r.data.decode(), r.hash) for r in model for n in range(ACTORS)]
    insert = "INSERT INTO treadle.events VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"
    with psycopg.connect(url, autocommit=True) as connection:
        began = time.perf_counter()
        for position, row in enumerate(rows, start=1):
            connection.execute(insert, (position, *row))
        return time.perf_counter() - began
