import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import sqlite_utils
from click.testing import CliRunner
from sqlite_utils.cli import cli

from treadle.adapters.log import open_log
from treadle.engine.log.store import Append
from treadle.views.sql import VIEWS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/log.md").read_text()
GUIDE = (ROOT / "docs/guides/history.md").read_text()


@pytest.fixture
def path(tmp_path):
    path = Path(shutil.copy(ROOT / "tests/adapters/replay/fixtures/0.1.0/log.db", tmp_path))
    open_log(path).close()
    return path


@pytest.fixture
def db(path):
    db = sqlite_utils.Database(path)
    yield db
    db.close()


def rows(db, query):
    return db.execute(query).fetchall()


def test_the_views_tell_the_story_of_the_stored_log(db):
    assert rows(db, "SELECT track, outcome, verified FROM tracks ORDER BY position") == [
        ("mend-it", "complete", 1),
        ("limited", "max_iterations", 0),
    ]
    of_track = "WHERE track = 'mend-it' ORDER BY position"
    assert rows(db, f"SELECT iteration, turn, claim, tokens FROM turns {of_track}") == [
        (1, 1, "COMPLETE", 0),
        (1, 2, "NEXT", 0),
        (2, 3, "BLOCKED", 0),
        (2, 4, "COMPLETE", 0),
    ]
    assert rows(db, f"SELECT turn, passed FROM checks {of_track}") == [
        (0, 0),
        (1, 0),
        (2, 1),
        (4, 1),
    ]
    verdicts = rows(db, f"SELECT turn, verdict FROM verdicts {of_track}")
    assert (verdicts[0], verdicts[-1]) == ((1, "rejected"), (4, "accepted"))


def test_a_track_that_goes_on_after_its_end_has_no_outcome(db, path):
    log = open_log(path)
    resumed = [("TrackResumed", b'{"type":"TrackResumed"}')]
    log.append([Append("track/limited", log.last("track/limited").version, 1, "again", resumed)])
    log.close()
    assert rows(db, "SELECT outcome FROM tracks WHERE track = 'limited'") == [(None,)]


@pytest.mark.parametrize("view", VIEWS)
def test_every_column_is_documented(db, view):
    [row] = re.findall(rf"^\| `{view}` .*", PAGE, re.MULTILINE)
    assert [name for name in list(db[view].columns_dict)[3:] if f"`{name}`" not in row] == []


@pytest.mark.parametrize("command", re.findall(r'^sqlite-utils (?:[^"\n]|"[^"]*")*', GUIDE, re.M))
def test_each_documented_command_finds_rows(path, command):
    arguments = shlex.split(command.replace("$TREADLE_HOME", str(path.parent)))[1:]
    shapes = {"--table", "--csv"}
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    assert json.loads(CliRunner().invoke(cli, [a for a in arguments if a not in shapes]).output)
