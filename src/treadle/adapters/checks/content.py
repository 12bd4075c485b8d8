"""What a report says, whatever its format."""

from typing import NamedTuple


class ReportContent(NamedTuple):
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    tests: int | None = None
    """How many ran, if it is a report of tests."""
