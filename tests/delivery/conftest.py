"""What is verified is what is delivered, and nothing is lost or leaked.

These tests see Treadle only from outside. To try them on another installation, set
`TREADLE_TEST_PYTHON` to its Python.
"""

import pytest

pytest.register_assert_rewrite("tests.delivery.support")

from tests.delivery.support import PYTHON  # noqa: E402
from tests.support import commands  # noqa: E402


@pytest.fixture(autouse=True)
def command_under_test(monkeypatch):
    monkeypatch.setattr(commands, "TREADLE", (PYTHON, *commands.TREADLE[1:]))
