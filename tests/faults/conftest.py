import pytest

from tests.faults.disk import Disk, can_mount
from tests.support import commands


@pytest.fixture
def disk(project, monkeypatch):
    if not can_mount():
        pytest.skip("needs user and mount namespaces")
    with Disk.under(project) as disk:
        monkeypatch.setattr(commands, "TREADLE", (*disk.enter, *commands.TREADLE))
        yield disk
