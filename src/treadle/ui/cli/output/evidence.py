"""A track's evidence, its review and the remarks on its work, as lines."""

from collections.abc import Iterator, Sequence

from treadle.actors.checks import JUDGED
from treadle.actors.track.actor import TRACK
from treadle.actors.track.wording import REVIEW_WORDS
from treadle.app.tracks import Tracks
from treadle.engine.replica import decode
from treadle.text.excerpts import counted, headline
from treadle.views.history import RunRecord, history_of
from treadle.views.narration import Line, remark_lines
from treadle.views.status import Status


def evidence(status: Status) -> Iterator[Line]:
    found = status.evidence
    if status.checks:
        yield Line("plain", f"Evidence: {found.summary}", "  ")
    yield from (Line("plain", line, "    ") for line in found.notable)
    if found.demonstration:
        yield Line("good" if status.demonstrated else "plain", found.demonstration, "  ")
    if review := status.review:
        yield Line("plain", f"  {review.title}: {REVIEW_WORDS[review.verdict]}")
        if not status.held_by_review:
            yield from remark_lines(review.remarks)
    for check in status.checks:
        if check.remarks:
            yield Line("plain", f"Remarks of {headline(check.name, 60)}:", "  ")
            yield from remark_lines(check.remarks)


def earlier_remarks(tracks: Tracks, status: Status) -> Sequence[Line]:
    """Those that the status no longer has. Only a track that may have any is read for them."""
    settings = tracks.get(status.name).settings
    judged = status.review or any(check.source.kind in JUDGED for check in settings.checks)
    if status.iteration == 1 or not judged:
        return []
    records = tracks.log.read(TRACK.stream(status.name))
    run = history_of((record, decode(TRACK, record)) for record in records).run
    return list(remarks_not_in(status, run))


def remarks_not_in(status: Status, run: RunRecord) -> Iterator[Line]:
    if left_out := run.remarks_left_out:
        more = f"  For {counted(left_out, 'earlier remark')}: treadle log {status.name}"
        yield Line("quiet", more)
    for remark in run.remarks:
        if remark.text not in status.remarks:
            yield Line("plain", f"{remark.title}:", "  ")
            yield from remark_lines(remark.text)
