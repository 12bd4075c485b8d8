from contextlib import closing

import pytest

from tests.engine.log.test_store import noted
from treadle.adapters.home import Home
from treadle.adapters.log import open_log
from treadle.app.history import migration
from treadle.engine.log.url import Url
from treadle.errors import TreadleError
from treadle.views.sql import VIEWS

heavy = pytest.mark.heavy


def events(location):
    with closing(open_log(location)) as log:
        return list(log.scan())


def add(location, *streams):
    with closing(open_log(location)) as log:
        log.append([noted(stream, count=2) for stream in streams])


@pytest.fixture
def home(tmp_path):
    add(tmp_path / "log.db", "a", "b", "c")
    return Home(tmp_path)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=heavy)])
def target(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "copy.db"
    return Url.parse(request.getfixturevalue("database"), "the URL")


@heavy
def test_a_log_goes_to_postgres_grows_there_and_comes_back(project, database):
    shared, log = {"TREADLE_LOG": database}, project.home / "log.db"
    project.run("--check", "true")
    before = log.read_bytes()
    project.treadle("migrate", "--to", database)
    assert log.read_bytes() == before
    project.run("--name", "second", env=shared)
    project.treadle("migrate", "--to", "sqlite", env=shared)
    assert events(log) == events(Url.parse(database, "the URL"))
    project.treadle("replay", "second")


def test_a_target_with_other_events_is_refused_and_left_usable(home, target):
    add(target, "a", "z")
    before = events(target)
    with pytest.raises(TreadleError, match="other events, from position 3"):
        migration.migrate(home, target)
    assert events(target) == before


def test_a_copy_of_a_growing_log_is_unusable_until_it_is_repeated(home, target, monkeypatch):
    def write_while_verifying(copy, *rest):
        if copy.head():
            add(home.log, "late")

    with monkeypatch.context() as patch, pytest.raises(TreadleError, match="grew"):
        patch.setattr(migration, "require_prefix", write_while_verifying)
        migration.migrate(home, target)
    if isinstance(target, Url):
        with pytest.raises(TreadleError, match="unfinished copy"):
            open_log(target)
    else:
        assert not target.exists()
    assert migration.migrate(home, target) == 8
    assert events(target) == events(home.log)


def test_a_log_with_a_host_is_not_copied(project, tmp_path):
    project.agent("gate busy")
    project.start_run()
    project.reached("busy")
    assert "in use" in project.treadle("migrate", "--to", f"sqlite://{tmp_path}/to.db", code=1).err


def test_a_damaged_log_is_not_copied(project):
    add(project.home / "log.db", "a")
    with project.database() as log:
        log.executescript("DROP TRIGGER events_no_update; UPDATE events SET data = '{}'")
    with pytest.raises(TreadleError, match=r"event 1 of .* does not match its hash"):
        migration.migrate(Home(project.home), project.notes / "to.db")


@heavy
def test_the_views_answer_alike_in_both_logs(project, postgres, database):
    project.agent("[ -e first ] && touch fixed; touch first; claim COMPLETE")
    project.run("--check", "test -e fixed")
    project.treadle("migrate", "--to", database)
    for view in VIEWS:
        query = f"SELECT * FROM {{}}{view} ORDER BY position"
        with project.database() as log:
            ours, theirs = (
                log.execute(query.format("")),
                postgres.sql(database, query.format("treadle.")),
            )
            assert [row[2:] for row in ours] == [row[2:] for row in theirs] != []
    text = r'{"a": "\u0000\u0000\\u0000"}'
    assert postgres.sql(database, "SELECT treadle.field(%s, 'a')", [text]) == [
        ("\ufffd\ufffd\\u0000",)
    ]
