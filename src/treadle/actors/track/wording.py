"""A track's result in words, for notifications, pull requests and the views alike."""

from typing import Literal

from treadle.actors.checks import CheckResult
from treadle.actors.counting import Names
from treadle.actors.track.evidence import Evidence, evidence_of, in_words, named
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome
from treadle.text.excerpts import clip, headline

MAX_REMARKS = 2_000  # Characters of one judge's, in a notification or a pull request.
NOT_DEMONSTRATED = "Not demonstrated: no test or check was seen to fail without the work."
REVIEW_WORDS = {"PASS": "passed", "FAIL": "failed", None: "no verdict"}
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


def passing_remarks(result: CheckResult) -> str:
    return remarks_in(result) if result.passed and verdict_in(result) else ""


def demonstration(track: Track, found: Evidence) -> str:
    """Whether verified work is demonstrated. Of any other work, nothing is said."""
    conclusion = track.conclusion
    if conclusion is None or not conclusion.verified:
        return ""
    if not conclusion.demonstrated:
        # A release that did not decide this recorded "no", whatever the checks had shown.
        return "" if found.demonstrates else NOT_DEMONSTRATED
    by_tests, checks = found.fixed or found.fail_without_change, found.checks_fail_without_change
    what = "a test" if by_tests or not checks else f"`{headline(checks[0], 60)}`"
    return f"Demonstrated: {what} fails without the work and passes with it."


def report(track: Track) -> str:
    """The evidence, the review and all remarks on the latest claim. It has outside text."""
    found, review = evidence_of(track), track.iteration.findings.review
    complete = track.conclusion is not None and track.conclusion.outcome is Outcome.COMPLETE
    worth_saying = track.run.latest and (complete or found.counted)
    lines = [
        f"Evidence: {in_words(found)}" if worth_saying else "",
        demonstration(track, found),
    ]
    lines += notable(found)
    if review:
        lines += [f"Review: {REVIEW_WORDS[verdict_in(review)]}", indented(remarks_in(review))]
    for result in track.run.latest:
        if remarks := passing_remarks(result):
            lines += [f"`{headline(result.name, 60)}` passed, with remarks:", indented(remarks)]
    return "\n".join(filter(None, lines))


def notable(found: Evidence) -> tuple[str, ...]:
    """The tests that a reader should know by name, even in a short account."""
    kinds = {
        "Changed": found.changed,
        "Removed": found.removed,
        "Skipped": found.skipped,
        "Flaky": found.flaky,
    }
    return tuple(f"{title}: {on_one_line(tests)}" for title, tests in kinds.items() if tests)


def on_one_line(tests: Names) -> str:
    """A test's name may have line breaks, and must not pass for lines of Treadle's own."""
    return " ".join(named(tests).split())


def indented(remarks: str) -> str:
    return "\n".join(f"  {line}" for line in clip(remarks, MAX_REMARKS).splitlines())
