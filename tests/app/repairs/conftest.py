import pytest

from tests.app.repairs.branch import Branch


@pytest.fixture
def branch(project, github):
    return Branch(project, github)
