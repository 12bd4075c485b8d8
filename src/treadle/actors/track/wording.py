"""A track's result in words, for notifications, pull requests and the views alike."""

from collections.abc import Iterable

from treadle.actors.checks import CheckResult
from treadle.actors.counting import MAX_NAMES, Names
from treadle.actors.track.evidence import Evidence, evidence_of
from treadle.actors.track.state import Track
from treadle.actors.track.values import Outcome
from treadle.text.shorten import clip, counted, headline

MAX_REMARKS = 2_000  # Characters of one judge's, in a notification or a pull request.
NOT_DEMONSTRATED = "Not demonstrated: no test or check was seen to fail without the work."
REVIEW_WORDS = {"PASS": "passed", "FAIL": "failed", None: "no verdict"}


def remarks_in(result: CheckResult) -> str:
    """What a judge or reviewer said before its verdict, which is its last sentence or line."""
    if result.verdict is None:
        return result.output.strip()
    said = result.output.rstrip(" \t\r\n*_`#.!")
    return said[: max(map(said.rfind, ".!\n")) + 1].strip()


def passing_remarks(result: CheckResult) -> str:
    return remarks_in(result) if result.passed and result.verdict else ""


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
    worth_saying = track.run.latest_results and (complete or found.counted)
    lines = [
        f"Evidence: {in_words(found)}" if worth_saying else "",
        demonstration(track, found),
    ]
    lines += notable(found)
    if review:
        lines += [f"Review: {REVIEW_WORDS[review.verdict]}", indented(remarks_in(review))]
    for result in track.run.latest_results:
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


def needing_the_change(new: Names, failing: Names) -> str:
    """Of long lists only the first names are known, and so only a lower bound."""
    both = len(set(new.names) & set(failing.names))
    least = "at least " * (new.count > both and max(new.count, failing.count) > MAX_NAMES)
    return f" ({least}{both} {'fails' if both == 1 else 'fail'} without the change)" * bool(both)


def in_words(evidence: Evidence) -> str:
    """Such as "3 tests fixed, 5 added (4 fail without the change); 212 pass"."""
    if not evidence.counted:
        return "tests were not counted"
    proof = needing_the_change(evidence.added or evidence.changed, evidence.fail_without_change)
    reviewed = " and reviewed" * evidence.reviewed
    kinds = (
        (evidence.fixed, "fixed"),
        (evidence.added, f"added{proof}"),
        (evidence.changed, f"changed{reviewed}{'' if evidence.added else proof}"),
        (evidence.removed, f"removed{reviewed}" if evidence.passed else "did not run"),
        (evidence.skipped, f"skipped{reviewed}"),
        (evidence.flaky, "flaky"),
    )
    parts: list[str] = []
    for names, what in kinds:
        if names:
            parts.append(f"{f'{names.count:,}' if parts else counted(names.count, 'test')} {what}")
    passing = f"{evidence.passed:,}" if parts else counted(evidence.passed, "test")
    totals = f"{passing} {'passes' if evidence.passed == 1 else 'pass'}"
    if evidence.failed:
        totals += f", {evidence.failed:,} {'fails' if evidence.failed == 1 else 'fail'}"
    return f"{', '.join(parts)}; {totals}" if parts else totals


def named(names: Names, most: int = 3) -> str:
    shown, more = names.names[:most], names.count - len(names.names[:most])
    if not shown:
        return counted(more, "test")
    return ", ".join(shown) + (f" and {more:,} more" if more else "")


# The web page knows these by their words.
CHANGES_TITLE = "The changes in question"
ENDS_TRACK = STOP_TRACK, END_AS_TAMPERED = "stop the track", "end the track as tampered"


def check_names(results: Iterable[CheckResult]) -> str:
    return ", ".join(f"`{result.name}`" for result in results)
