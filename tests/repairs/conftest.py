import pytest

from tests.repairs.branch import Branch


@pytest.fixture
def branch(project, github):
    return Branch(project, github)
