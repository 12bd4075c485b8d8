"""What each release stored, as `python -m tools.fixtures` made it, must open for ever."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from tests.support.project import NAME
from tools.fixtures import readings
from tools.fixtures.relocation import PLACE, read_log, relocate
from treadle.actors.inbox import CHECK, Action, Settle
from treadle.adapters.replay.export import appends_of
from treadle.engine.log.store import MemoryLog
from treadle.engine.log.upcasts import UPCASTS, upcast
from treadle.engine.replica import Replica, decode

OF_PROMOTION = "promoted_into", "not_promoted", "promotable", "next_command"


def changes(then, now, where=""):
    """How one JSON value differs from an earlier one. An object may gain keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            if key in now:
                yield from changes(value, now[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} was {value!r}, and is gone"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from changes(*pair, f"{where}[{index}]")
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{where} was {then!r}, and is {now!r}"


def assert_none(found):
    found = list(found)
    assert not found, "\n".join([f"{len(found)} differences:", *found[:20]])


@pytest.fixture(scope="module")
def homes(release, tmp_path_factory):
    """For each log: a copy that today's code has opened, and what the release said of it."""
    folder = tmp_path_factory.mktemp("homes")
    homes = {shutil.copytree(log, folder / log.name): release.expected[log] for log in release.logs}
    for home in homes:
        readings.command(home, "status")
    return homes


def test_its_logs_are_sound_and_their_events_are_never_rewritten(release, homes):
    for log, home in zip(release.logs, homes, strict=True):
        readings.command(home, "replay", "--verify")
        sql = "SELECT position, stream, version, time, cause, type, data, hash FROM events"
        assert readings.query(home, sql) == readings.query(log, sql)


@pytest.mark.parametrize("part", ["reports", "views"])
def test_status_inbox_and_the_sql_views_say_the_same(homes, part):
    read = getattr(readings, part)
    assert_none(
        change
        for home, then in homes.items()
        for change in changes(then[part], read(home), home.name)
    )


def test_its_exports_are_sound_and_replay_to_the_same_status(homes, tmp_path):
    found = []
    for home, then in homes.items():
        in_log = {one["name"]: one for one in then["reports"]["status"]}
        for name, status in then["exports"].items():
            live = in_log[status["name"]]
            if live.get("promoted_into") or live.get("not_promoted"):  # An export once ignored it.
                status = status | {key: live[key] for key in OF_PROMOTION if key in status}
            readings.command(tmp_path, "replay", str(home / name), "--verify")
            found += changes(
                status, readings.replayed(tmp_path, home / name), f"{home.name}/{name}"
            )
    assert_none(found)


def test_every_stored_value_survives_decoding(homes):
    """A decoder skips a key that it does not know, and the field then has its default."""
    found = []
    for home in homes:
        for record in read_log(home / "log.db"):
            kept = msgspec.json.encode(decode(readings.actor_of(record.stream), record))
            where = f"{home.name}, event {record.position}: {record.type}"
            stored = json.loads(upcast(record.data))
            for dropped in (one for one in UPCASTS if one.new is None):
                dropped.apply(stored)
            found += changes(stored, json.loads(kept), where)
    assert_none(found)


def test_unfinished_work_goes_on_and_the_same_notifications_are_owed(homes):
    found = []
    for home, then in homes.items():
        pending = readings.pending(home)
        found += (
            f"{home.name}: {one} has nothing to do" for one in then["busy"] if not pending[one]
        )
        owed = {stream: readings.notifications(effects) for stream, effects in pending.items()}
        found += changes(then["notifications"], owed, home.name)
    assert_none(found)


def test_each_open_item_can_be_settled_in_each_way_that_was_offered(homes):
    for home, then in homes.items():
        records = read_log(home / "log.db")
        for item in then["reports"]["inbox"]:
            stream = f"watch/{item['watch']}" if item["watch"] else f"track/{item['track']}"
            for action in {choice["action"] for choice in item["choices"]} - {CHECK}:
                (log := MemoryLog()).append(appends_of(records))
                replica = Replica(log, readings.actor_of(stream), stream)
                text = "no sandbox" if action == Action.ANSWER else ""
                settle = Settle(item["id"], Action(action), "someone", text)
                assert replica.submit(settle, "command/new", records[-1].time), (home.name, settle)
                assert item["id"] not in [one.id for one in replica.state.inbox]
                replica.actor.pending(replica.state)


@pytest.mark.parametrize("where", ["in-place", "worktree"])
def test_a_turn_that_finished_with_no_host_is_adopted_and_counts_once(project, release, where):
    recorded, scratch = release.folder / "in-flight" / where, project.root.parent
    shutil.rmtree(project.root)
    for part in (project.root, project.home):
        (recorded / part.name).rename(part)
    relocate(project.root, project.home, {PLACE: str(scratch)})
    assert not project.events("TurnFinished")
    project.treadle("resume", NAME)
    assert len(project.events("TurnCounted")) == 1
    status = project.status()
    assert (status["turns"], status["errors"], status["verified"]) == (1, 0, True)
    assert project.prompts() == []
    assert Path(status["workspace"], "totals.py").read_text() == "total = 2\n"
    if where == "worktree":
        project.treadle("promote", NAME)
        assert project.git("show", "main:totals.py") == "total = 2"
    project.treadle("replay", "--verify")


def test_the_sample_log_and_export_that_other_tests_read_say_the_same(tmp_path):
    sample = Path(__file__).parent / "fixtures/0.1.0"
    shutil.copy(sample / "log.db", tmp_path)
    then = json.loads((sample / "status.json").read_text())
    assert_none(changes(then, readings.reports(tmp_path)["status"]))
    assert readings.replayed(tmp_path, sample / "export.jsonl")["verified"]
