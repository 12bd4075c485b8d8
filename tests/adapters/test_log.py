import sys

import pytest

from treadle.adapters.log import open_log
from treadle.engine.log.store import LogError
from treadle.engine.log.url import Url


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:hunter2@db/work",
        " POSTGRES://me:hunter2@DB:5432/work\r\n",
        "postgresql:///work?host=db&password=hunter2",
    ],
)
def test_a_url_prints_one_way_and_without_its_password(text):
    url = Url.parse(text, "TREADLE_LOG")
    assert str(url) == "postgresql://db:5432/work"
    assert "hunter2" not in repr(url)


@pytest.mark.parametrize(
    "text",
    [
        "mysql://me:hunter2@db/work",
        "host=db password=hunter2",
        "postgresql://me:hunter2@db",
        "postgresql://me:hunter2/work",
        "postgresql://me:12/hunter2@db/work",
        "postgresql://me:a@hunter2@db/work",
        "postgresql://me:a#hunter2@db/work",
    ],
)
def test_a_mistyped_url_is_refused_without_being_quoted(text):
    with pytest.raises(LogError, match="TREADLE_LOG is not a URL") as raised:
        Url.parse(text, "TREADLE_LOG")
    assert "hunter2" not in str(raised.value)


def test_without_psycopg_the_error_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "treadle.engine.log.postgres.log", raising=False)
    monkeypatch.delitem(sys.modules, "treadle.engine.log.postgres.connection", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(LogError, match=r"\.\[postgres\]"):
        open_log(Url.parse("postgresql://127.0.0.1/work", "the URL"))
