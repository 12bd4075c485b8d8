"""A track's evidence and review as `status --json` prints them, and in words.

Names of tests and remarks are outside text. Whoever shows them must escape them.
"""

from typing import Literal

from treadle.actors.track import wording
from treadle.actors.track.evidence import evidence_of
from treadle.actors.track.state import Track
from treadle.actors.track.wording import in_words
from treadle.engine.actor import Value

TITLES = {
    "changed": "Changed",
    "removed": "Removed",
    "skipped": "Skipped",
    "flaky": "Flaky",
    "fixed": "Fixed",
    "added": "Added",
    "fail_without_change": "Fail without the change",
}


class EvidenceTotals(Value, frozen=True):
    """The true length of each list in `EvidenceView`, which has only the first names."""

    fixed: int
    added: int
    changed: int
    removed: int
    skipped: int
    flaky: int
    fail_without_change: int


class EvidenceView(Value, frozen=True):
    """What the latest round of checks showed, compared with the start."""

    summary: str
    demonstration: str
    """Whether the work is demonstrated, as a sentence. Empty unless it is verified."""
    notable: tuple[str, ...]
    """Lines that name the first tests that were changed, removed, skipped or flaky."""
    counted: bool
    """Whether any check's tests were. If not, only exit codes are known."""
    passed: int
    failed: int
    fixed: tuple[str, ...]
    added: tuple[str, ...]
    changed: tuple[str, ...]
    """They do not pass as they were written at the start."""
    removed: tuple[str, ...]
    skipped: tuple[str, ...]
    flaky: tuple[str, ...]
    fail_without_change: tuple[str, ...]
    """New or changed tests that fail on the old code."""
    totals: EvidenceTotals
    checks_fail_without_change: tuple[str, ...]
    reviewed: bool
    """Whether a review has passed the latest claim."""

    @property
    def lists(self) -> list[tuple[str, tuple[str, ...], int]]:
        """Each kind of test that there is: its title, the first names, and how many in all."""
        kinds = ((kind, getattr(self.totals, kind)) for kind in TITLES)
        return [(TITLES[kind], getattr(self, kind), total) for kind, total in kinds if total]


class ReviewView(Value, frozen=True):
    """The latest review. Its tokens and cost are those of all the run's reviews."""

    verdict: Literal["PASS", "FAIL"] | None
    remarks: str
    tokens: int
    cost: float | None
    of_earlier_claim: bool

    @property
    def title(self) -> str:
        return "Review of an earlier claim" if self.of_earlier_claim else "Review"


def evidence_view(track: Track) -> EvidenceView:
    found = evidence_of(track)
    lists = {kind: getattr(found, kind) for kind in EvidenceTotals.__struct_fields__}
    return EvidenceView(
        summary=in_words(found),
        demonstration=wording.demonstration(track, found),
        notable=wording.notable(found),
        counted=found.counted,
        passed=found.passed,
        failed=found.failed,
        **{kind: tests.names for kind, tests in lists.items()},
        totals=EvidenceTotals(*(tests.count for tests in lists.values())),
        checks_fail_without_change=found.checks_fail_without_change,
        reviewed=found.reviewed,
    )


def review_view(track: Track) -> ReviewView | None:
    review, spent = track.run.review, track.run.spent
    if review is None:
        return None
    cost = round(spent.review_cost, 6) or None
    verdict, remarks = review.verdict, wording.remarks_in(review)
    earlier = track.iteration.findings.review is None
    return ReviewView(verdict, remarks, spent.review_tokens, cost, earlier)
