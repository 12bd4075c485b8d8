"""A stream whose events are whole, but make the code raise, harms no other."""

import json
from contextlib import closing

import msgspec
import pytest

from tests.support.project import NAME
from tests.support.web import Web
from treadle.actors.outbox import NotificationSent
from treadle.actors.settings import Assignment, Settings
from treadle.actors.track import events as e
from treadle.actors.track.actor import TRACK
from treadle.actors.track.values import Purpose
from treadle.actors.watch import events as watch
from treadle.actors.watch.events import WatchTerms
from treadle.engine.actor import stored_name
from treadle.engine.log.sqlite.log import SqliteLog
from treadle.engine.log.store import Append, MemoryLog
from treadle.engine.replica import SPAN, Replica, UnreadableStream

NEVER = 1e18  # No calendar has it.
WATCHING = watch.WatchStarted(WatchTerms("acme/shop", "/shop", "origin", "main", Settings()))


def started(name):
    return e.TrackStarted(Assignment(name, f"{name}-1", "Fail", "/nowhere"), Settings(detach=True))


BROKEN = {
    "track/fold": [started("fold"), NotificationSent(7)],
    "track/pending": [started("pending"), e.RoundStarted(1, Purpose.GUARD)],
    "track/status": [started("status"), e.WaitStarted("retry", 0, NEVER)],
    "watch/acme/fold": [WATCHING, watch.TryFailed(7)],
    "fleet/garbled": [NotificationSent(7)],
}


def store(log, stream, events):
    encoded = [(stored_name(type(event)), msgspec.json.encode(event)) for event in events]
    log.append([Append(stream, 0, 1, "planted", encoded)])


def test_the_event_that_cannot_be_folded_is_named_even_within_a_span():
    log = MemoryLog()
    store(log, "track/a", [started("a"), NotificationSent(7), *[e.AgentGone()] * SPAN])
    with pytest.raises(UnreadableStream, match=r"event 2 of track/a .* cannot follow"):
        Replica(log, TRACK, "track/a")


def test_commands_the_daemon_and_the_page_go_on_beside_broken_streams(project):
    with closing(SqliteLog(project.home / "log.db")) as log:
        for stream, events in BROKEN.items():
            store(log, stream, events)
    project.detach()
    project.recorded("TrackEnded")
    daemon = project.daemon_pid()

    listing = project.treadle("status", "--json")
    assert {one["name"]: one for one in json.loads(listing.out)}[NAME]["outcome"] == "complete"
    assert "track/fold" in listing.err and "track/status" in listing.err
    for command in ("inbox", "watch status", "gc --dry-run", "hosts", f"why {NAME}"):
        project.treadle(*command.split())
    for command in ("status status", "why fold", "replay status", "stop fold"):
        error = project.treadle(*command.split(), code=1).err
        assert "cannot be read" in error and "Traceback" not in error

    web = Web(project).sign_in()
    with closing(web.client):
        overview = web.get("/")
        assert overview.status_code == 200
        assert all(name in overview.text for name in (NAME, "track/fold", "watch/acme/fold"))
        assert "cannot be read" in web.get("/tracks/status").text

    project.treadle("fleet", "Race", "--agent-command", "agent", "--size", "2", "--detach")
    project.recorded("TrackEnded", 3)
    assert project.daemon_pid() == daemon
    assert "track/pending cannot be read" in project.daemon_output()
    assert "Traceback" not in project.daemon_output() + web.command.err
