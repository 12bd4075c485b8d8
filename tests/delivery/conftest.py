"""What is verified is what is delivered, and nothing is lost or leaked.

These tests see Treadle only from outside.
"""

import pytest

pytest.register_assert_rewrite("tests.delivery.support")
