"""The `other` fixture: `project` as a second machine has it, with one PostgreSQL between them."""

import copy

import pytest


@pytest.fixture
def other(project, database):
    project.environment |= {"TREADLE_LOG": database, "TREADLE_LEASE": "2s"}
    other = copy.copy(project)
    other.home = project.home.with_name("other")
    other.environment = project.environment | {"TREADLE_HOME": str(other.home)}
    yield other
    other.end_processes()
