"""Saved states spare a replay, and whatever happens to them costs only time."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tests.actors.watch.story import Story
from tests.engine.toys import LIST, Added, errands, evolve, submit
from treadle.actors.watch.actor import WATCH
from treadle.engine.log.saved import Saved, SavedStates
from treadle.engine.log.store import MemoryLog
from treadle.engine.replica import MOST_UNSAVED, Replica

STREAM = "list/a"
STATE = Saved(1, "hash", b"[]")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.db"


def log_of(count, word="errand"):
    log = MemoryLog()
    writer = Replica(log, LIST, STREAM)
    for number in range(count):
        writer.submit(Added(f"{word}-{number}"), str(number), 7)
    return log


def folds(log, path, code="code"):
    """How many events a new reader folds. Its state must be that of a whole replay."""
    folded = []

    def counting(state, event):
        folded.append(event)
        return evolve(state, event)

    actor = replace(LIST, evolve=counting, saved_state_type=tuple[str, ...])
    with closing(SavedStates(path, code)) as saved:
        replica = Replica(log, actor, STREAM, saved)
    last = log.last(STREAM)
    assert replica.state == errands(log, STREAM)
    assert (replica.version, replica.hash, replica.updated) == (last.version, last.hash, last.time)
    return len(folded)


def test_a_watch_with_issues_is_saved_and_restored(path):
    watch, log = Story(2, 1).watch, log_of(SavedStates.worth_saving)
    with closing(SavedStates(path, "code")) as saved:
        Replica(
            log,
            replace(LIST, evolve=lambda *_: watch, saved_state_type=WATCH.saved_state_type),
            STREAM,
            saved,
        )
        assert Replica(log, WATCH, STREAM, saved).state == watch


def test_a_reader_folds_only_what_came_after_the_saved_state(path):
    log = log_of(SavedStates.worth_saving)
    assert [folds(log, path), folds(log, path)] == [SavedStates.worth_saving, 0]
    submit(log, STREAM, Added("later"))
    assert folds(log, path) == 1


def test_a_short_stream_is_not_saved(path):
    log = log_of(3)
    assert [folds(log, path), folds(log, path)] == [3, 3]


def test_a_state_that_keeps_moving_is_saved_on_the_way(path):
    log = MemoryLog()
    with closing(SavedStates(path, "code")) as saved:
        writer = Replica(log, replace(LIST, saved_state_type=tuple[str, ...]), STREAM, saved)
        for number in range(MOST_UNSAVED + 2):
            writer.submit(Added(str(number)), str(number), 7)
    assert folds(log, path) == 2


def test_a_state_that_other_code_made_is_not_used(path):
    log = log_of(SavedStates.worth_saving)
    folds(log, path, "old")
    assert [folds(log, path, "new"), folds(log, path, "new")] == [SavedStates.worth_saving, 0]


@pytest.mark.parametrize("count", [3, SavedStates.worth_saving], ids=["shorter", "as long"])
def test_a_state_from_another_history_is_not_used(path, count):
    folds(log_of(SavedStates.worth_saving), path)
    assert folds(log_of(count, "other"), path) == count


@pytest.mark.parametrize("state", [b"[", b"{}", b'["\xff"]'])
def test_a_state_that_cannot_be_decoded_is_made_again(path, state):
    log = log_of(SavedStates.worth_saving)
    with closing(SavedStates(path, "code")) as saved:
        saved.save(STREAM, Saved(SavedStates.worth_saving, log.last(STREAM).hash, state))
    assert [folds(log, path), folds(log, path)] == [SavedStates.worth_saving, 0]


def test_a_damaged_file_is_replaced(path):
    path.write_text("not a database\n" * 100)
    log = log_of(SavedStates.worth_saving)
    assert [folds(log, path) for _ in range(3)] == [
        SavedStates.worth_saving,
        SavedStates.worth_saving,
        0,
    ]


def test_a_file_that_cannot_be_made_is_done_without(tmp_path):
    log, path = log_of(SavedStates.worth_saving), tmp_path / "missing/cache.db"
    assert [folds(log, path), folds(log, path)] == [
        SavedStates.worth_saving,
        SavedStates.worth_saving,
    ]


def test_a_save_gives_way_to_another_writer(path):
    with closing(SavedStates(path, "code")) as saved, closing(sqlite3.connect(path)) as rival:
        saved.save(STREAM, STATE)
        rival.execute("BEGIN IMMEDIATE")
        saved.save(STREAM, STATE._replace(version=2))
        assert saved.load(STREAM) == STATE


def test_clearing_forgets_every_state(path):
    with closing(SavedStates(path, "code")) as saved:
        saved.save(STREAM, STATE)
        saved.clear()
        assert saved.load(STREAM) is None
