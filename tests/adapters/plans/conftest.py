import pytest

from tests.adapters.plans.samples import Folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return Folder(tmp_path / "work")
