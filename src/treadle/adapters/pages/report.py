"""A recording as one page that needs nothing but itself."""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from hashlib import sha256

from markupsafe import Markup

from treadle.adapters.pages.chapters import MAX_ATTEMPTS, abridged, chapters_of, latest
from treadle.adapters.pages.charts import ChartSpan, chart_of, span_of
from treadle.adapters.pages.renderer import render, stylesheet
from treadle.adapters.pages.schedule import schedule_of
from treadle.adapters.replay.recording import Recording
from treadle.views.causes import explain
from treadle.views.history import TrackHistory
from treadle.views.item_history import ItemRecord
from treadle.views.own_history import AttemptRecord, IterationRecord
from treadle.views.timeline import TimelineStep, chapter_of, timeline_of


def report_of(recording: Recording, at: int | None = None) -> str:
    """The page, as of a position or of the last event."""
    spans: list[ChartSpan] = []

    def noted(steps: Iterable[TimelineStep]) -> Iterator[TimelineStep]:
        for step in steps:
            spans.extend(filter(None, [span_of(step)]))
            yield step

    steps, left_out = latest(abridged(noted(recording.steps(at))))
    timeline = timeline_of(recording.name, steps)
    history = TrackHistory(AttemptRecord, IterationRecord, ItemRecord)
    past = None if recording.trajectory else recording.past(at, history)
    why = explain(past.track, past.status, history) if past else None
    causes, attempts = (why.causes, why.trail) if why else ((), ())
    remarks = history.run.remarks
    remarked = [remark.check.at.position for remark in remarks]
    chapters = {
        one.position: chapter_of(one.run, one.number, of_plan=one.of_plan)
        for one in history.all(IterationRecord)
    } | {
        one.started.position: chapter_of(one.run, one.iteration, one.number)
        for one in history.all(ItemRecord)
    }
    known = recording.diffs if at is None else {}
    diffs = {chapters[position]: diff for position, diff in known.items() if position in chapters}
    style = stylesheet()
    return render(
        "report.html",
        name=recording.name,
        notes=recording.notes,
        at=at,
        past=past,
        # The outcome says the rest.
        causes=[cause for cause in causes if cause.position not in (None, *remarked)],
        remarks=[one for one in remarks if past and one.text not in past.status.remarks],
        of_repair=why and why.of_repair,
        attempts=attempts[-MAX_ATTEMPTS:],
        attempts_left_out=len(attempts[:-MAX_ATTEMPTS]),
        ending=timeline.ending,
        chart=chart_of(spans),
        schedule=schedule_of(history.all(ItemRecord), past.time) if past else None,
        chapters=chapters_of(timeline.iterations, diffs),
        left_out=left_out,
        style=Markup(style),
        style_hash=b64encode(sha256(style.encode()).digest()).decode(),
    )
