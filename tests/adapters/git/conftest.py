import pytest

from tests.adapters.git.repository import Repository


@pytest.fixture
def repo(tmp_path):
    return Repository.create(tmp_path)


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("treadle.adapters.git.guard.journal.next_second", lambda: None)
