"""Replaying and appending a real track's events, beside eventsourcing 9.5.6 on SQLite."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import fmean

import trio

from tools.benchmarks.harness import Figure, Project, medians, one_core, peer
from tools.benchmarks.logs import MODEL, fill
from treadle.actors.track.actor import TRACK
from treadle.adapters.home import Home
from treadle.engine.actor import Actor, Tagged
from treadle.engine.host import Host
from treadle.engine.log.sqlite.log import SqliteLog
from treadle.engine.log.store import Log
from treadle.engine.owner import HostId
from treadle.engine.replica import Replica, decode

TRACKS, ITERATIONS = 100, 20
ACTORS, APPENDS = 100, 50
REPLAY_GOAL = 15  # A round replays as often, so that both sides are exposed to noise as long.

# Each message is one event, so that this side too commits each event before its actor goes on.
ECHO = Actor("echo", TRACK.events, None, lambda _, e, now: [e], lambda _, e: e, lambda _: [])


def measure(scratch: Path) -> Iterator[Figure]:
    project = Project(scratch, {})
    fill(project, iterations=ITERATIONS, tracks=TRACKS)
    with closing(SqliteLog(Home(project.home).log)) as log:
        model = list(log.read(TRACK.stream(MODEL)))
        plain = [json.loads(record.data) for record in model]
        with one_core():
            times = medians(
                [
                    lambda: fmean(replay(log) for _ in range(REPLAY_GOAL)),
                    partial(theirs, scratch, "replay", [plain] * TRACKS),
                ]
            )
    yield from compared("replay", len(model) * TRACKS, *times, goal=REPLAY_GOAL)
    events = [decode(TRACK, record) for record in model[:APPENDS]]
    times = medians(
        [
            partial(trio.run, append, scratch, events),
            partial(theirs, scratch, "append", [plain[:APPENDS]] * ACTORS),
        ]
    )
    yield from compared("append", ACTORS * APPENDS, *times, goal=5)


def compared(what: str, events: int, ours: float, others: float, goal: int) -> Iterator[Figure]:
    yield Figure(f"{what}, treadle", events / ours, "events/s")
    yield Figure(f"{what}, eventsourcing", events / others, "events/s")
    yield Figure(f"{what}, ratio", others / ours, "times", at_least=goal)


def replay(log: SqliteLog) -> float:
    """With no saved states: each event's data is read, checked, decoded and folded."""
    began = time.perf_counter()
    tracks = [Replica(log, TRACK, stream).state for stream in log.streams(TRACK.stream(""))]
    seconds = time.perf_counter() - began
    assert sum(track.conclusion is not None for track in tracks) == TRACKS
    return seconds


async def append(scratch: Path, events: list[Tagged]) -> float:
    with closing(SqliteLog(Path(tempfile.mkdtemp(dir=scratch)) / "log.db")) as log:
        return await append_to(log, events)


async def append_to(log: Log, events: list[Tagged]) -> float:
    """As on the other side, connecting and making the actors are not timed."""

    async def act(stream: str) -> None:
        for number, event in enumerate(events):
            await host.tell(stream, event, f"message-{number}")

    host = Host(HostId("benchmark", 0), log, [ECHO])
    await host.tell(ECHO.stream("first"), events[0], "connect")
    streams = [ECHO.stream(str(number)) for number in range(ACTORS)]
    held = list(map(host._cell, streams))  # As while a host drives them.
    began = time.perf_counter()
    async with trio.open_nursery() as nursery:
        for stream in streams:
            nursery.start_soon(act, stream)
    seconds = time.perf_counter() - began
    assert {cell.replica.version for cell in held} == {len(events)}
    return seconds


def theirs(scratch: Path, what: str, streams: list[list[object]]) -> float:
    python = peer("eventsourcing==9.5.6") / "python"
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (events := folder / "events.json").write_text(json.dumps(streams))
    script = Path(__file__).with_name("peer_events.py")
    return float(subprocess.check_output([python, "-P", script, what, events, folder / "peer.db"]))
