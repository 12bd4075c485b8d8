"""The other side of `events`, run by the Python that has `eventsourcing`. Prints seconds.

It uses the library as its tutorial does: an aggregate, an application and the SQLite module, which
commits to a WAL with SQLite's default of a full sync. Folding an event only keeps its data.
"""

import json
import sys
import time
from pathlib import Path

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event


class Stream(Aggregate):
    @event("Happened")
    def happen(self, data: dict) -> None:
        self.last = data


def replay(application: Application, streams: list[list[dict]]) -> float:
    ids = []
    for events in streams:
        stream = Stream()
        for data in events[1:]:  # Its creation is an event too.
            stream.happen(data)
        application.save(stream)
        ids.append(stream.id)
    began = time.perf_counter()
    versions = [application.repository.get(one).version for one in ids]
    seconds = time.perf_counter() - began
    assert versions == list(map(len, streams))
    return seconds


def append(application: Application, streams: list[list[dict]]) -> float:
    actors = [Stream() for _ in streams]
    application.save(*actors)
    began = time.perf_counter()
    for round_ in zip(*streams, strict=True):
        for actor, data in zip(actors, round_, strict=True):
            actor.happen(data)
            application.save(actor)
    return time.perf_counter() - began


if __name__ == "__main__":
    what, events, database = sys.argv[1:]
    application = Application(
        {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": database}
    )
    with application.recorder.datastore.transaction(commit=False) as cursor:
        for pragma, wanted in ("synchronous", 2), ("journal_mode", "wal"):
            cursor.execute(f"PRAGMA {pragma}")
            assert cursor.fetchone()[0] == wanted
    measured = {"replay": replay, "append": append}[what]
    print(measured(application, json.loads(Path(events).read_text())))
