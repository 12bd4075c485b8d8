"""A track's result in words, for notifications, pull requests and the views alike."""

from typing import Literal

from treadle.actors.checks import CheckResult

VERDICTS: dict[str, Literal["PASS", "FAIL"]] = {"verdict PASS": "PASS", "verdict FAIL": "FAIL"}


def verdict_in(result: CheckResult) -> Literal["PASS", "FAIL"] | None:
    """None for a command, and for a judge that gave none."""
    return VERDICTS.get(result.summary)


def remarks_in(result: CheckResult) -> str:
    """What a judge or reviewer said before its verdict, which is its last sentence or line."""
    if verdict_in(result) is None:
        return result.output.strip()
    said = result.output.rstrip(" \t\r\n*_`#.!")
    return said[: max(map(said.rfind, ".!\n")) + 1].strip()
