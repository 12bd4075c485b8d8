import pytest

from tests.workspace.repository import Repository


@pytest.fixture
def repo(tmp_path):
    return Repository.create(tmp_path)
